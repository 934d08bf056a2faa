"""Attacks on anonymized audio, by attackers who know more and more about the anonymizer.

Each attacker tries every speaker verifier, and the most successful one counts.
"""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gbvvc_jax.anonymize.assessment import CLEAR, Attacker, Attacks, Doubts, TargetFigures, VerifierFigures
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.verifier import ClipFeatures, Views, embed_clips
from gbvvc_jax.privacy.backends import principal_axes
from gbvvc_jax.privacy.inversion import audit_inversion
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import Embeddings
from gbvvc_jax.privacy.types import (
    AGAINST_SPEAKERS,
    POOLED,
    RECORDING,
    ROW,
    NotMeasured,
    SpeakerRisk,
    Verification,
)
from gbvvc_jax.privacy.verification import Audit, audit_embeddings
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import in_parallel

OUTSIDE = "outside"  # the verifier whose embeddings the user supplies
WORDS = "words"  # the one that reads the transcripts
MOST_TARGETS = 12  # that get figures of their own


class Clips(NamedTuple):
    """The labels of the clips, each [clips]. They are the same in the clear and in the anonymized corpus."""

    recording: Ints  # position in the manifest
    speaker: Ints
    session: Ints  # clips of one session are never compared
    group: Ints
    target: Ints  # position among the targets


class Sets(NamedTuple):
    """The embeddings that one attacker tests, enrols on and trains on."""

    test: Embeddings
    enrolment: Embeddings
    training: Embeddings


def attack(
    clips: Clips,
    clear: Sequence[ClipFeatures],
    anonymized: Sequence[ClipFeatures],
    targets: Sequence[Target],
    outside: tuple[Floats, Floats] | None = None,
    worded: tuple[Ints, Floats, Floats] | None = None,
) -> tuple[Attacks | NotMeasured, dict[int, list[SpeakerRisk]]]:
    """Run every attacker with every verifier.

    Args:
        clips: The speaker, recording and target of each clip.
        clear: The verifiers' features of each original clip.
        anonymized: The same for each anonymized clip.
        targets: The voices that `clips.target` numbers.
        outside: The clear and the anonymized embeddings of the user's own verifier, if there is one.
            Each is [recordings, width].
        worded: The recordings that were transcribed, and `embed_words` of each version of them.

    Returns:
        The overall figures, and each speaker's own under every attack on the anonymized audio.
    """
    first = np.unique(clips.recording, return_index=True)[1]

    def per_recording(values: Floats) -> Embeddings:
        return Embeddings(values, clips.speaker[first], clips.session[first], clips.group[first])

    def labelled(own: Views, supplied: int) -> dict[str, Embeddings]:
        rows = {name: Embeddings(v, clips.speaker, clips.session, clips.group) for name, v in own.items()}
        if worded:
            heads, values = first[worded[0]], worded[2] if supplied else worded[1]
            rows[WORDS] = Embeddings(values, clips.speaker[heads], clips.session[heads], clips.group[heads])
        return rows | ({OUTSIDE: per_recording(outside[supplied])} if outside else {})

    as_clear, (retrained,) = embed_clips(clear, anonymized), embed_clips(anonymized)
    before, unprepared, after = labelled(as_clear[0], 0), labelled(as_clear[1], 1), labelled(retrained, 1)
    plans = {
        CLEAR: {name: Sets(own, own, own) for name, own in before.items()},
        "ignorant": {name: Sets(unprepared[name], own, own) for name, own in before.items()},
        "lazy_informed": {name: Sets(own, own, before[name]) for name, own in unprepared.items()},
        "semi_informed": {name: Sets(own, own, own) for name, own in after.items()},
    }
    if len(targets) > 1:
        vectors = np.array([target.vector for target in targets])[clips.target]
        known = labelled({name: _without_targets(own, vectors) for name, own in retrained.items()}, 1)
        known["targets"] = per_recording(vectors[first])  # a recording's clips share one target
        plans["informed"] = {name: Sets(own, own, own) for name, own in known.items()}
    tasks = (sets for plan in plans.values() for sets in plan.values())
    done = iter([*in_parallel(lambda sets: audit_embeddings(*sets, kinds=AGAINST_SPEAKERS), tasks)])
    audits = {attacker: {name: next(done) for name in plan} for attacker, plan in plans.items()}
    if isinstance(on_clear := audits[CLEAR]["joined"].figures, NotMeasured):
        return on_clear, {}
    audits.setdefault("informed", audits["semi_informed"])  # one target leaves nothing more to know
    attackers = {attacker: _strongest(own) for attacker, own in audits.items()}
    verifier = attackers["semi_informed"].verifier
    figures = Attacks(
        speakers=on_clear.speakers,
        doubts=_doubts(clips, on_clear, audits[CLEAR].get(OUTSIDE)),
        strongest=min(
            (name for name in attackers if name != CLEAR), key=lambda name: attackers[name].eer.value
        ),
        attackers=attackers,
        targets_eer=_eer_and_linkability(audits["informed"]["targets"])[0] if len(targets) > 1 else 0.5,
        by_target=_by_target(after[verifier if verifier in retrained else "joined"], clips, targets),
        inversion={
            name: audit_inversion(before[name], after[name]) for name in ("joined", OUTSIDE) if name in before
        },
    )
    risks: dict[int, list[SpeakerRisk]] = {}
    for audit in (audit for name, own in audits.items() if name != CLEAR for audit in own.values()):
        for speaker, risk in audit.speakers.items():
            risks.setdefault(speaker, []).append(risk)
    return figures, risks


def _doubts(clips: Clips, on_clear: Verification, outside: Audit | None) -> Doubts:
    shares_sessions = len(np.unique(clips.session)) > len(np.unique(clips.recording))
    unused = outside.figures if outside and isinstance(outside.figures, NotMeasured) else None
    return Doubts(on_clear.untested_speakers, shares_sessions, unused)


def _without_targets(rows: Floats, vectors: Floats) -> Floats:
    """Make it as if all clips had one target, by regressing out a cubic in the targets' principal axes."""
    standard = (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-9)
    where = standard @ principal_axes(standard, max(len(rows) // 60, 1))[1]
    basis = np.hstack([np.ones((len(rows), 1)), where, where**2, where**3])
    return rows - basis @ np.linalg.lstsq(basis, rows, rcond=1e-8)[0]


def _strongest(audits: Mapping[str, Audit]) -> Attacker:
    """Take each figure from the verifier that does best on it."""
    measured = {name: own.figures for name, own in audits.items() if isinstance(own.figures, Verification)}
    clips = {name: own.rows for name, own in measured.items()}
    pooled = {name: trials.eer for name, own in measured.items() if (trials := own.trials[POOLED])}
    verifier, value = min(clips, key=lambda name: clips[name].eer.value), attrgetter("value")
    return Attacker(
        eer=clips[verifier].eer,
        d_sys=max((own.d_sys for own in clips.values()), key=value),
        min_cllr=min((own.min_cllr for own in clips.values()), key=value),
        eer_pooled=min(pooled.values(), key=value, default=None),
        verifier=verifier,
        histogram=clips[verifier].histogram,
        verifiers={
            name: VerifierFigures(
                own.eer.value, own.d_sys.value, pooled[name].value if name in pooled else None
            )
            for name, own in clips.items()
        },
    )


def _by_target(rows: Embeddings, clips: Clips, targets: Sequence[Target]) -> dict[str, TargetFigures]:
    """Run the semi-informed attacker on the clips that were given each of the commonest voices."""
    given = np.array([target.name for target in targets])[clips.target]
    names, counts = np.unique(given, return_counts=True)
    figures = {}
    for name in sorted(names[np.argsort(-counts)[:MOST_TARGETS]].tolist()):
        audit = audit_embeddings(rows.take(given == name), rows, rows, (ROW, RECORDING))
        figures[name] = TargetFigures(int((given == name).sum()), *_eer_and_linkability(audit))
    return figures


def _eer_and_linkability(audit: Audit) -> tuple[float | None, float | None]:
    if isinstance(audit.figures, NotMeasured):
        return None, None
    return audit.figures.rows.eer.value, audit.figures.rows.d_sys.value
