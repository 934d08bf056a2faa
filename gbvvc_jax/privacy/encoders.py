"""Speaker verification on a run's encoders, with the subjects that each was never trained on."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.imputation import fill_missing
from gbvvc_jax.privacy.groups import speaker_groups, trial_sessions
from gbvvc_jax.privacy.trials import MOST_TRAINING_ROWS, Embeddings, subsample
from gbvvc_jax.privacy.types import INPUT, KINDS, NotMeasured, PrivacyAudit
from gbvvc_jax.privacy.verification import Audit, Fold, audit_folds
from gbvvc_jax.training.predictions import Predictions


class Embedder(Protocol):
    """The part of a trained `Model` that an audit needs."""

    def embeddings(self, features: NDArray, random: np.random.Generator) -> NDArray:
        """Embed `features` [rows, features] as [rows, width], drawing any noise from `random`."""


def audit_encoders(
    predictions: Predictions,
    model_of: Callable[[int, str], Embedder],
    within: str,
    kinds: Sequence[str] = KINDS,
) -> tuple[PrivacyAudit, dict[str, Audit]]:
    """Attack the input features and each of the protocol's encoders, on the same trials.

    Args:
        predictions: The cross-validation, which says whom each fold never trained on.
        model_of: Gives a fold's model from the fold's number and the model's key. It raises
            `FileNotFoundError` for one that the run did not keep.
        within: The setting `audit.within`.
        kinds: The kinds of trial.

    Returns:
        The overall figures, and each encoder's `Audit` by its key. The latter has the figures of single
        speakers, by their position in the corpus.
    """
    corpus, roles = predictions.corpus, tuple(each.owner for each in predictions.protocol.encoders)
    shared, group = speaker_groups(corpus.subjects, within)
    rows = Embeddings(corpus.features, corpus.subject, trial_sessions(corpus), group[corpus.subject])
    held_out = {fold: predictions.held_out(fold) for fold in predictions.scored_folds}
    has_two = np.bincount(rows.speaker[np.unique(rows.recording, return_index=True)[1]]) > 1
    usable = {fold: own for fold, own in held_out.items() if np.bincount(group[own], has_two[own]).max() > 1}

    def folds(key: str) -> Iterator[Fold]:
        for fold, speakers in usable.items():
            unseen = np.isin(rows.speaker, speakers)
            seen = np.flatnonzero(~unseen)
            seen = seen[subsample(rows.speaker[seen], rows.recording[seen], MOST_TRAINING_ROWS)]
            test, training = rows.take(unseen), rows.take(seen)
            if key == INPUT:
                known, fill = fill_missing(training.values)
                test = test._replace(values=np.where(np.isnan(test.values), fill, test.values))
                training = training._replace(values=known)
            else:
                model, noise = model_of(fold, key), np.random.default_rng(fold)
                test, training = (
                    e._replace(values=model.embeddings(e.values, noise)) for e in (test, training)
                )
            yield Fold(test, test, training)

    def audit(key: str) -> Audit:
        try:
            return audit_folds(folds(key), len(corpus.subjects.ids), kinds)
        except FileNotFoundError:
            return Audit(NotMeasured("the run did not keep this encoder"), {})

    audits = {key: audit(key) for key in (INPUT, *(role.key for role in roles))}
    return PrivacyAudit({key: own.figures for key, own in audits.items()}, shared, roles), audits
