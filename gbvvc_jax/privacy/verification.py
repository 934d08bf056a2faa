"""The audit: how well the strongest attacker tells whether two recordings are of one speaker."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.figures import LINKABLE_EER, summarize
from gbvvc_jax.privacy.metrics import FEWEST_MATED
from gbvvc_jax.privacy.trials import Block, Embeddings, divide_speakers, score_trials
from gbvvc_jax.privacy.types import KINDS, RECORDING, ROW, NotMeasured, SpeakerRisk, Verification
from gbvvc_jax.support.threads import one_blas_thread

TRIALS = 200_000  # of each kind, about; larger sets are sampled
FEWEST_SPEAKERS = 4


class Audit(NamedTuple):
    """The overall figures of one set of embeddings, which name nobody, and the figures of each speaker."""

    figures: Verification | NotMeasured
    speakers: dict[Any, SpeakerRisk]


class Fold(NamedTuple):
    """Embeddings of one encoder, labelled by numbers that mean the same in every fold."""

    test: Embeddings
    enrolment: Embeddings
    training: Embeddings  # of other speakers


def audit_embeddings(
    test: Embeddings,
    enrolment: Embeddings | None = None,
    training: Embeddings | None = None,
    kinds: Sequence[str] = KINDS,
    trials: int = TRIALS,
) -> Audit:
    """Measure how well the strongest attacker recognizes the speakers of some embeddings.

    Half of each speaker's recordings are enrolled and the other half tested, then the other way round.
    A recording must have the same name in all three sets.

    Args:
        test: The embeddings to attack.
        enrolment: The embeddings to enrol on. By default, `test`.
        training: The embeddings from which the attackers learn. By default, `test`. They never learn from
            a speaker whom they score.
        kinds: The kinds of trial, which must include `ROW` and `RECORDING`.
        trials: About how many trials of each kind are scored at most.

    Returns:
        The overall figures, or why there are none, and each speaker's own by their label in `test`.
    """
    names, numbered = number_labels([test, enrolment or test, training or test])
    if len({rows.values.shape[1] for rows in numbered}) > 1:
        raise InputError("the test, enrolment and training embeddings must have the same width")
    audit = audit_folds(_cross_fitted(*numbered), len(np.unique(numbered[0].speaker)), kinds, trials)
    return Audit(audit.figures, {names[speaker]: own for speaker, own in audit.speakers.items()})


@one_blas_thread()
def audit_folds(
    folds: Iterable[Fold], speakers: int, kinds: Sequence[str] = KINDS, trials: int = TRIALS
) -> Audit:
    """Score the trials of each fold, and pool them into one audit.

    Args:
        folds: Embeddings to test, enrol and train on, for one set of tested speakers at a time.
        speakers: The number of speakers in all folds together, including any who cannot be tested.
        kinds: The kinds of trial, which must include `ROW` and `RECORDING`.
        trials: About how many trials of each kind are scored at most, in all folds together.

    Returns:
        The overall figures, or why there are none, and each speaker's own by speaker number.
    """
    blocks: dict[str, list[Block]] = {kind: [] for kind in kinds}
    for fold in folds:
        for kind, block in score_trials(*fold, kinds, trials / speakers):
            blocks[kind].append(block)
    tested = [speaker for block in blocks[ROW] for speaker in block.tested.tolist()]
    if len(set(tested)) < FEWEST_SPEAKERS or len(tested) < FEWEST_MATED:
        reason = (
            f"too few trials: there are {len(tested)} same-speaker trials from {len(set(tested))} speakers, "
            f"and at least {FEWEST_MATED} from {FEWEST_SPEAKERS} are needed. To be tested, a speaker needs "
            "two recordings, and must be held out together with another such speaker of the same group"
        )
        return Audit(NotMeasured(reason), {})
    details, risks = {}, {}
    for kind in kinds:
        details[kind], risks[kind] = summarize(blocks.pop(kind), kind.endswith("speaker"))
    each = risks[ROW] | {
        speaker: replace(risks[ROW][speaker], eer_recording=own.eer, linkability_recording=own.linkability)
        for speaker, own in risks[RECORDING].items()
    }
    linkable = sum(own.eer <= LINKABLE_EER for own in each.values())
    return Audit(Verification(len(each), speakers - len(each), linkable, details), each)


def number_labels(sets: Sequence[Embeddings]) -> tuple[list[Any], list[Embeddings]]:
    """Check `sets` of embeddings, and replace their labels with numbers that mean the same in every set.

    Returns:
        The speakers' original labels, in the order of their numbers, and the numbered sets.
    """
    sets = [_checked(rows) for rows in sets]
    (names, speaker), (takes, take), (_, group) = (
        np.unique(np.concatenate([rows[column] for rows in sets]), return_inverse=True)
        for column in (1, 2, 3)
    )
    recording = np.unique(speaker * len(takes) + take, return_inverse=True)[1]
    if len(np.unique(group * len(names) + speaker)) > len(names):
        raise InputError("a speaker is in two groups: each must have one class or sex")
    ends = np.cumsum([len(rows.values) for rows in sets])[:-1]
    labels = zip(*(np.split(column, ends) for column in (speaker, recording, group)), strict=True)
    return names.tolist(), [Embeddings(rows.values, *own) for rows, own in zip(sets, labels, strict=True)]


def _checked(rows: Embeddings) -> Embeddings:
    values = np.asarray(rows.values)
    if (
        values.ndim != 2
        or not values.size
        or values.dtype.kind not in "fiub"
        or not np.isfinite(values).all()
    ):
        raise InputError("embeddings must be finite numbers, shaped [rows, width]")
    # In random order: rows that come sorted by value would make a speaker's two halves alike.
    recording = (
        np.random.default_rng(0).permutation(len(values)) if rows.recording is None else rows.recording
    )
    group = np.zeros(len(values), int) if rows.group is None else rows.group
    labels = [np.asarray(column) for column in (rows.speaker, recording, group)]
    if any(column.shape != values.shape[:1] for column in labels):
        raise InputError("give one speaker, recording and group for each row of the embeddings")
    return Embeddings(values, *labels)


def _cross_fitted(test: Embeddings, enrolment: Embeddings, training: Embeddings) -> Iterator[Fold]:
    speakers, first = np.unique(test.speaker, return_index=True)
    if not np.isin(speakers, training.speaker).any():
        yield Fold(test, enrolment, training)
        return
    # More parts leave more speakers to learn from, and fewer to compare.
    parts = np.clip(len(speakers) // (8 * len(np.unique(test.group))), 2, 5)
    for part in divide_speakers(speakers, test.group[first], parts):
        scored = [rows.take(np.isin(rows.speaker, part)) for rows in (test, enrolment)]
        others = training.take(~np.isin(training.speaker, part))
        if all(len(rows.values) for rows in (*scored, others)):
            yield Fold(scored[0], scored[1], others)
