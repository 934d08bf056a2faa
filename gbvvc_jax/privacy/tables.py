"""Speaker verification on tables of embeddings, whatever made them."""

from collections.abc import Sequence

import numpy as np

from gbvvc_jax.corpus.imputation import fill_missing
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.privacy.groups import trial_sessions
from gbvvc_jax.privacy.inversion import audit_inversion
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import Embeddings, rank_within
from gbvvc_jax.privacy.types import Inversion, NotMeasured
from gbvvc_jax.privacy.verification import Audit, audit_embeddings


def audit_tables(
    tables: Sequence[Corpus], group: Ints
) -> tuple[dict[str, Audit], Inversion | NotMeasured | None]:
    """Attack one table, or a clear and a protected one of the same subjects and recordings.

    Args:
        tables: The one or two tables.
        group: Each subject's group. Only speakers of one group are compared.

    Returns:
        The audit of each set of embeddings by its key and, for two tables, the inversion attacks.
    """
    if len(tables) == 1:
        return {"embeddings": audit_embeddings(as_embeddings(tables[0], group))}, None
    names = sorted({name for table in tables for name in table.recording_names})
    clear, protected = (as_embeddings(table, group, names) for table in tables)
    before, after = (table.feature_names for table in tables)
    if {*before} == {*after}:  # in whatever order
        protected = protected._replace(values=protected.values[:, [after.index(name) for name in before]])
    inversion, audits = audit_inversion(clear, protected), {"clear": audit_embeddings(clear)}
    if len(before) == len(after):
        audits["against_clear"] = audit_embeddings(protected, clear, clear)
    return audits | {"protected": audit_embeddings(protected)}, inversion


def as_embeddings(corpus: Corpus, group: Ints, names: Sequence[str] = ()) -> Embeddings:
    """Label a corpus's rows for an attack.

    Args:
        corpus: The rows.
        group: Each subject's group.
        names: The sorted names of the recordings of two tables, which must be numbered alike in both.
            Rows without a recording column are paired by the order of each subject's lines.

    Returns:
        The rows, with missing cells filled in, and each one's speaker, recording and group number.
    """
    if not names:
        recording = trial_sessions(corpus)
    elif corpus.rows_are_recordings:
        recording = rank_within(corpus.subject, [int(name.split()[-1]) for name in corpus.recording_names])
    else:
        recording = np.searchsorted(names, corpus.recording_names)[corpus.recording]
    return Embeddings(fill_missing(corpus.features)[0], corpus.subject, recording, group[corpus.subject])
