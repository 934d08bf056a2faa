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
    """The figures of one set of embeddings, which name nobody, and each speaker's own."""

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
    """Attack `test`. Enrolment is on her other recordings, taken from `enrolment` if that is given.

    Back ends learn from `training`, or else from `test`, and never from a speaker whom they score.
    A recording must have one name in all three.
    """
    names, numbered = number_labels([test, enrolment or test, training or test])
    if len({rows.values.shape[1] for rows in numbered}) > 1:
        raise InputError("the test, enrolment and training embeddings must have one width")
    audit = audit_folds(_cross_fitted(*numbered), len(np.unique(numbered[0].speaker)), kinds, trials)
    return Audit(audit.figures, {names[speaker]: own for speaker, own in audit.speakers.items()})


@one_blas_thread()
def audit_folds(
    folds: Iterable[Fold], speakers: int, kinds: Sequence[str] = KINDS, trials: int = TRIALS
) -> Audit:
    """Pool folds that test `speakers` between them. `kinds` begins with the two against speakers."""
    blocks: dict[str, list[Block]] = {kind: [] for kind in kinds}
    for fold in folds:
        for kind, block in score_trials(*fold, kinds, trials / speakers):
            blocks[kind].append(block)
    tested = [speaker for block in blocks[ROW] for speaker in block.tested.tolist()]
    if len(set(tested)) < FEWEST_SPEAKERS or len(tested) < FEWEST_MATED:
        reason = (
            f"too few trials: {len(tested)} same-speaker ones of {len(set(tested))} speakers, where "
            f"{FEWEST_MATED} of {FEWEST_SPEAKERS} are the least. A speaker counts who has two recordings, "
            "and is held out together with another such speaker of the same group"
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
    """The speakers' names, and the checked sets with numbers for labels."""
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
        ours = [rows.take(np.isin(rows.speaker, part)) for rows in (test, enrolment)]
        others = training.take(~np.isin(training.speaker, part))
        if all(len(rows.values) for rows in (*ours, others)):
            yield Fold(ours[0], ours[1], others)
