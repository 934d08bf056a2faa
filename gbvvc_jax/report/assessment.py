"""What `gbvvc assess` prints, and its page."""

from collections.abc import Sequence
from pathlib import Path

from gbvvc_jax.anonymize.assessment import (
    CLEAR,
    AssessedSpeaker,
    AssessmentResults,
    Attacks,
    Condition,
    Survival,
)
from gbvvc_jax.privacy.findings import Recognition
from gbvvc_jax.privacy.types import NotMeasured
from gbvvc_jax.report import privacy
from gbvvc_jax.report.blocks import POINTS, Answer, Block, Cell, Number, Plot, Section, Table, Text
from gbvvc_jax.report.comparison import pairing_notes
from gbvvc_jax.report.page import write_page

ATTACKERS = {
    CLEAR: "Clear audio",
    "ignorant": "Ignorant",
    "lazy_informed": "Lazy-informed",
    "semi_informed": "Semi-informed",
    "informed": "Informed",
}
SURVIVAL = {
    Survival.PROBABLY: "Probably.",
    Survival.LESS_WELL: "Probably, but less well.",
    Survival.NO_EVIDENCE: "No evidence that it can: the detector does not clearly beat chance on this audio.",
}
HOW_TO_READ = (
    "An attacker knows half of a speaker's recordings, and decides whether a clip of up to 16 s from the "
    "other half is that speaker's, or all of that half pooled. An equal error rate (EER) of 50% is "
    "guessing. The ignorant attacker knows the speaker's clear speech. The lazy-informed one anonymizes it "
    "first. The semi-informed one also trains its verifier on other speakers' anonymized speech, and the "
    "informed one knows each clip's target voice. Each figure is that of the verifier that does best on "
    "it, and the 95% intervals resample speakers."
)
NO_GUARANTEE = (
    "These attackers give a lower bound on the risk: a verifier trained on thousands of speakers may do "
    "better. Words and timing still identify people: at most, these attackers count the words of a sample, "
    "and a listener understands them."
)


def assessment_text(results: AssessmentResults) -> str:
    """Give the answers and the attackers' figures, for a terminal."""
    parts = [str(answer) for answer in _answers(results)]
    if isinstance(results.attacks, Attacks):
        parts.append(str(_attackers(results.attacks, results.within)))
    return "\n\n".join([*parts, NO_GUARANTEE])


def attack_notes(attacks: Attacks | NotMeasured) -> list[str]:
    """Say why the attackers' figures may be off."""
    if isinstance(attacks, NotMeasured):
        return []
    doubts, notes = attacks.doubts, []
    if untested := doubts.untested_speakers:
        notes.append(f"{untested:,} more speakers had too little speech: assume that they can be recognized.")
    if doubts.shares_sessions:
        notes.append(
            "Some speakers have one file, whose clips share a session and a target: their risk is overstated."
        )
    if doubts.outside:
        notes.append(f"The outside verifier is not among the attackers: {doubts.outside.reason}.")
    return notes


def condition_notes(condition: Condition | None, of_rows: bool = True) -> list[str]:
    """Say how the two studies of the condition differ. Their rows always do, which `of_rows` mentions."""
    return pairing_notes(condition.pairing, condition.overview, of_rows) if condition else []


def write_assessment_page(path: Path, results: AssessmentResults) -> None:
    """Write the assessment's page to `path`. It names nobody."""
    sections = [Section("Findings", [*_answers(results), Text(NO_GUARANTEE, warning=True)])]
    if isinstance(attacks := results.attacks, Attacks):
        inversions = [
            privacy.inversion_table(own, f"{name}_inversion", f"On the {name} verifier's embeddings. ")
            for name, own in attacks.inversion.items()
        ]
        sections += [
            Section("Attackers", _attack_blocks(attacks, results.within)),
            Section("Inversion", [Text(privacy.HOW_INVERTED), *inversions]),
            Section("Target voices", _target_blocks(attacks)),
        ]
    settings = [[name, str(value)] for name, value in results.settings.items()]
    sections += [
        Section("Speakers", _speaker_blocks(results.speakers)),
        Section("Settings", [Table("settings", "How the audio was made", ("Field", "Value"), settings)]),
    ]
    write_page(path, "Anonymization: what is hidden, and what is kept", sections)


def _answers(results: AssessmentResults) -> list[Answer]:
    return [_hidden(results.attacks), _words(results), _condition(results.condition)]


def _hidden(attacks: Attacks | NotMeasured) -> Answer:
    question = "Can speakers still be recognized?"
    if isinstance(attacks, NotMeasured):
        return privacy.recognition_answer(question, Recognition.NOT_MEASURED, privacy.why_not(attacks))
    reasons = [
        f"The strongest attacker ({ATTACKERS[attacks.strongest].lower()}) errs on "
        f"{Number.of(attacks.attackers[attacks.strongest].eer, '.1%')} of clips, where 50% is guessing. On "
        f"the clear audio it errs on {attacks.attackers[CLEAR].eer.value:.1%}."
    ]
    if attacks.pooled:
        reasons.append(
            f"Pooling the clips that share an alias, it errs on {Number.of(attacks.pooled, '.1%')}."
        )
    if attacks.is_weak:
        reasons.append("It is weak even on the clear audio, so the risk is higher than this shows.")
    return privacy.recognition_answer(
        question, attacks.recognition, " ".join([*reasons, *attack_notes(attacks)])
    )


def _words(results: AssessmentResults) -> Answer:
    question, words, pitch = "Are words and melody kept?", results.words, results.pitch
    melody = (
        f"Pitch correlates at {pitch.correlation:.2f}, or {pitch.voiced_correlation:.2f} where it is voiced."
    )
    if not words:
        return Answer(question, "The words were not measured.", melody)
    ends = words.rise_interval or (None, None)
    if words.clear is None:
        verdict = f"{Number(words.rise, '.1%', *ends)} of the words change."
        source = f"The corpus has no text, so the reference is what {words.whisper} makes of the clear audio"
    else:
        verdict = f"The word error rate goes from {words.clear:.1%} to {words.anonymized:.1%}."
        source = f"That is a change of {Number(words.rise, POINTS, *ends)}, as {words.whisper} transcribes it"
    return Answer(
        question,
        verdict,
        f"{source}: {words.words:,} words of {words.recordings:,} recordings. The language was taken to be "
        f"“{words.language}” (assess.language). {melody}",
    )


def _condition(condition: Condition | None) -> Answer:
    question = "Can the condition still be studied?"
    if not condition:
        return Answer(
            question, "Not measured.", "It needs a corpus that can be trained on, and assess.condition."
        )
    runs = condition.clear, condition.anonymized
    before, after = (Number.of(run.balanced_accuracy, ".1%").point for run in runs)
    reasons = [
        f"The detector's AUC goes from {' to '.join(str(Number.of(run.auc)) for run in runs)}, a change of "
        f"{Number.of(condition.change, '+.3f')}. Its balanced accuracy, or unweighted average recall, goes "
        f"from {before} to {after}.",
        *(f"Note: {note}." for note in condition_notes(condition, of_rows=False)),
    ]
    is_lost = condition.survival is Survival.NO_EVIDENCE
    return Answer(
        question, SURVIVAL[condition.survival], " ".join(reasons), "warning" if is_lost else "neutral"
    )


def _attackers(attacks: Attacks, within: str | None) -> Table:
    rows: list[list[Cell]] = [
        [
            ATTACKERS[name],
            Number.of(own.eer, ".1%"),
            Number.of(own.eer_pooled, ".1%"),
            Number.of(own.d_sys, ".2f"),
            own.verifier,
        ]
        for name, own in attacks.attackers.items()
    ]
    compared = f", compared within one {within}" if within else ""
    caption = f"Equal error rates (EER) on {attacks.speakers:,} speakers{compared}"
    return Table(
        "attackers", caption, ("Attacker", "EER, a clip", "EER, pooled", "Linkability", "Verifier"), rows
    )


def _attack_blocks(attacks: Attacks, within: str | None) -> list[Block]:
    panels = [
        privacy.scores_panel(name, ATTACKERS[name], own.eer.value, own.histogram)
        for name, own in attacks.attackers.items()
        if name in (CLEAR, attacks.strongest)
    ]
    verifiers: list[list[Cell]] = [
        [
            ATTACKERS[attacker],
            name,
            Number(own.eer, ".1%"),
            Number(own.eer_pooled, ".1%"),
            Number(own.d_sys, ".2f"),
        ]
        for attacker, figures in attacks.attackers.items()
        for name, own in figures.verifiers.items()
    ]
    header = ("Attacker", "Verifier", "EER, a clip", "EER, pooled", "Linkability")
    caption = "Scores of clips against known speakers. The less the curves overlap, the more is revealed."
    return [
        Text(HOW_TO_READ),
        _attackers(attacks, within),
        Plot("scores", caption, panels),
        Table("verifiers", "Every attacker with every verifier", header, verifiers, folded=True),
    ]


def _target_blocks(attacks: Attacks) -> list[Block]:
    rows: list[list[Cell]] = [
        [name, own.clips, Number(own.eer, ".1%"), Number(own.d_sys, ".2f"), Number(own.wer, ".1%")]
        for name, own in attacks.by_target.items()
    ]
    header = ("Target", "Clips", "EER", "Linkability", "Word error rate")
    return [
        Text(
            f"EER from the chosen targets alone: {Number(attacks.targets_eer, '.1%')}. "
            "Well below 50%, the choice itself gives speakers away."
        ),
        Table("targets", "The semi-informed attacker", header, rows),
    ]


def _speaker_blocks(speakers: Sequence[AssessedSpeaker]) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            own.alias,
            Number(own.eer, ".1%"),
            Number(own.linkability, ".2f"),
            Number(own.wer_clear, ".0%"),
            Number(own.wer_anonymized, ".0%"),
        ]
        for own in speakers
    ]
    header = ("Speaker", "EER", "Linkability", "Word errors, clear", "Word errors, anonymized")
    return [
        Text(
            "Each speaker's figures are their worst among all attackers and verifiers, so with few clips "
            "many look linkable by chance. Their word errors rest on the few recordings that were "
            "transcribed."
        ),
        Table("speakers", "From the most linkable to the least", header, rows, folded=len(rows) > 20),
    ]
