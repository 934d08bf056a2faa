"""Which speakers, and which of their recordings, may be compared with each other."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.sessions import row_sessions
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.text import listed


def speaker_groups(subjects: Subjects, within: str) -> tuple[str | None, NDArray[np.intp]]:
    """Group the speakers, so that an attacker is not helped by their class or sex.

    Args:
        subjects: The speakers.
        within: The setting `audit.within`.

    Returns:
        The name of what a group shares, or None if there is one group, and each subject's group number.
    """
    values, name = subjects.labels, "class"
    if label_key(within) == "none":
        values = ("",) * len(values)
    elif label_key(within) not in ("", "class", "condition"):
        known = {label_key(column): column for column in subjects.covariates}
        if label_key(within) not in known:
            choices = listed(["class", "none", *subjects.covariates])
            raise InputError(f"audit.within must be one of {choices}, not {within!r}")
        values = subjects.covariates[name := known[label_key(within)]]
    return name if any(values) else None, np.unique(values, return_inverse=True)[1]


def trial_sessions(corpus: Corpus) -> NDArray[np.integer]:
    """Return the session number of each row of `corpus`, [rows]. Enrolment and test never share a session."""
    if corpus.rows_are_recordings:  # they are sorted by value, which would make a speaker's two halves alike
        return np.random.default_rng(0).permutation(len(corpus.recording))
    return row_sessions(corpus)
