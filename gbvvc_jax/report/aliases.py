"""Names for subjects in pages that get passed around."""

import hashlib
import hmac
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.support import files


def aliases(corpus: Corpus) -> list[str]:  # [subjects]
    """Name the subjects `alias-01`, ... in an order that takes all of the features to work out.

    List and draw subjects in the order of their aliases: the order of their IDs would give them away.
    """
    secret = hashlib.sha256(np.ascontiguousarray(corpus.features).data).digest()
    digests = [hmac.digest(secret, subject.encode(), "sha256").hex() for subject in corpus.subjects.ids]
    return [f"alias-{rank + 1:0{len(str(len(digests)))}}" for rank in np.argsort(np.argsort(digests))]


def write_key(path: Path, ids: Sequence[str], names: Sequence[str]) -> None:
    """Write the private table that leads from each of the `names` back to its subject's ID."""
    files.write_csv(path, ("alias", "subject"), sorted(zip(names, ids, strict=True)))
