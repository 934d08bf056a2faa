"""Attackers who know more and more of the anonymizer. Each uses the verifier that serves her best."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbvvc_jax.anonymize.pieces import in_parallel
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.verifier import Heard, Views, views
from gbvvc_jax.privacy.backends import principal_axes
from gbvvc_jax.privacy.inversion import audit_inversion
from gbvvc_jax.privacy.metrics import Floats, Ints
from gbvvc_jax.privacy.trials import AGAINST_SPEAKERS, Embeddings
from gbvvc_jax.privacy.verification import Audit, audit_embeddings

OUTSIDE = "outside"  # the verifier whose embeddings the user supplies
CLIP, _, POOLED = AGAINST_SPEAKERS
MOST_TARGETS = 12  # that get figures of their own


class Clips(NamedTuple):
    """Whose each clip is. The same in the clear and in the anonymized corpus."""

    recording: Ints  # position in the manifest
    speaker: Ints
    session: Ints  # clips of one session are never compared
    group: Ints
    target: Ints  # position among the targets


class Sets(NamedTuple):
    test: Embeddings
    enrolment: Embeddings
    training: Embeddings


class Attacks(NamedTuple):
    figures: dict[str, Any]  # fit for JSON, and naming nobody
    speakers: dict[int, dict[str, float]]  # her lowest `eer` and highest `linkability` among all attackers


def attack(
    clips: Clips,
    clear: Sequence[Heard],
    anonymized: Sequence[Heard],
    targets: Sequence[Target],
    outside: tuple[Floats, Floats] | None = None,  # clear and anonymized, [recordings, width]
) -> Attacks:
    first = np.unique(clips.recording, return_index=True)[1]

    def per_recording(values: Floats) -> Embeddings:
        return Embeddings(values, clips.speaker[first], clips.session[first], clips.group[first])

    def labelled(own: Views, supplied: int) -> dict[str, Embeddings]:
        rows = {name: Embeddings(v, clips.speaker, clips.session, clips.group) for name, v in own.items()}
        return rows | ({OUTSIDE: per_recording(outside[supplied])} if outside else {})

    as_clear, (retrained,) = views(clear, anonymized), views(anonymized)
    before, unprepared, after = labelled(as_clear[0], 0), labelled(as_clear[1], 1), labelled(retrained, 1)
    plans = {
        "clear": {name: Sets(own, own, own) for name, own in before.items()},
        "ignorant": {name: Sets(unprepared[name], own, own) for name, own in before.items()},
        "lazy_informed": {name: Sets(own, own, before[name]) for name, own in unprepared.items()},
        "semi_informed": {name: Sets(own, own, own) for name, own in after.items()},
    }
    if len(targets) > 1:
        vectors = np.array([target.vector for target in targets])[clips.target]
        known = labelled({name: _without_targets(own, vectors) for name, own in retrained.items()}, 1)
        known["targets"] = per_recording(vectors[first])  # its clips share one draw
        plans["informed"] = {name: Sets(own, own, own) for name, own in known.items()}
    tasks = (sets for plan in plans.values() for sets in plan.values())
    done = iter([*in_parallel(lambda sets: audit_embeddings(*sets, kinds=AGAINST_SPEAKERS), tasks)])
    audits = {attacker: {name: next(done) for name in plan} for attacker, plan in plans.items()}
    if reason := audits["clear"]["joined"].figures["reason"]:
        return Attacks({"reason": reason}, {})
    audits.setdefault("informed", audits["semi_informed"])  # one target leaves nothing more to know
    attackers = {attacker: _strongest(own) for attacker, own in audits.items()}
    strongest = min([*attackers][1:], key=lambda attacker: attackers[attacker]["eer"]["value"])
    verifier = attackers["semi_informed"]["verifier"]
    inversions = {
        name: audit_inversion(before[name], after[name]) for name in ("joined", OUTSIDE) if name in before
    }
    figures = {
        "reason": None,
        "speakers": len(audits["clear"]["joined"].speakers),
        "notes": _notes(clips, audits["clear"]),
        "strongest": strongest,
        "attackers": attackers,
        "targets_eer": audits["informed"]["targets"].figures["eer"] if len(targets) > 1 else 0.5,
        "by_target": _by_target(after[verifier if verifier != OUTSIDE else "joined"], clips, targets),
        "inversion": inversions,
    }
    on_anonymized = [audit for name, own in audits.items() if name != "clear" for audit in own.values()]
    return Attacks(figures, _worst_for_each(on_anonymized))


def _notes(clips: Clips, audits: Mapping[str, Audit]) -> list[str]:
    notes = []
    if untested := audits["joined"].figures["untested_speakers"]:
        notes.append(f"{untested:,} more speakers had too little speech: assume that they can be recognized.")
    if len(np.unique(clips.session)) > len(np.unique(clips.recording)):
        notes.append(
            "Some speakers have one file, whose clips share a session and a target: their risk is overstated."
        )
    if OUTSIDE in audits and (reason := audits[OUTSIDE].figures["reason"]):
        notes.append(f"The outside verifier is not among the attackers: {reason}.")
    return notes


def _without_targets(rows: Floats, vectors: Floats) -> Floats:
    """As if all clips had one target: what a cubic in the target's main axes explains is taken out."""
    standard = (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-9)
    where = standard @ principal_axes(standard, max(len(rows) // 60, 1))[1]
    basis = np.hstack([np.ones((len(rows), 1)), where, where**2, where**3])
    return rows - basis @ np.linalg.lstsq(basis, rows, rcond=1e-8)[0]


def _strongest(audits: Mapping[str, Audit]) -> dict[str, Any]:
    """Each figure by the verifier that does best on it."""
    trials = {name: audit.figures["trials"] for name, audit in audits.items() if not audit.figures["reason"]}

    def best(kind: str, metric: str, pick: Any = min) -> dict[str, float] | None:
        measured = [own[kind] for own in trials.values() if own[kind]]
        if not measured:
            return None
        own = pick(measured, key=lambda figures: figures[metric])
        return dict(zip(("value", "low", "high"), [own[metric], *own["intervals"][metric]], strict=False))

    verifier = min(trials, key=lambda name: trials[name][CLIP]["eer"])
    return {
        "eer": best(CLIP, "eer"),
        "d_sys": best(CLIP, "d_sys", max),
        "min_cllr": best(CLIP, "min_cllr"),
        "eer_pooled": best(POOLED, "eer"),
        "verifier": verifier,
        "histogram": trials[verifier][CLIP]["histogram"],
        "verifiers": {
            name: {
                "eer": own[CLIP]["eer"],
                "d_sys": own[CLIP]["d_sys"],
                "eer_pooled": own[POOLED] and own[POOLED]["eer"],
            }
            for name, own in trials.items()
        },
    }


def _by_target(rows: Embeddings, clips: Clips, targets: Sequence[Target]) -> dict[str, dict[str, Any]]:
    """The semi-informed attacker on the clips that were given each of the commonest voices."""
    given = np.array([target.name for target in targets])[clips.target]
    names, counts = np.unique(given, return_counts=True)
    figures = {}
    for name in sorted(names[np.argsort(-counts)[:MOST_TARGETS]].tolist()):
        audit = audit_embeddings(rows.take(given == name), rows, rows, AGAINST_SPEAKERS[:2]).figures
        figures[name] = {"clips": int((given == name).sum()), "eer": audit["eer"], "d_sys": audit["d_sys"]}
    return figures


def _worst_for_each(audits: Sequence[Audit]) -> dict[int, dict[str, float]]:
    found: dict[int, list[dict[str, float]]] = {}
    for audit in audits:
        for speaker, own in audit.speakers.items():
            found.setdefault(speaker, []).append(own)
    return {
        speaker: {
            "eer": min(each["eer"] for each in own),
            "linkability": max(each["linkability"] for each in own),
        }
        for speaker, own in found.items()
    }
