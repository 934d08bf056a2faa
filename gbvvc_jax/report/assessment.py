"""What `gbvvc assess` prints and writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gbvvc_jax.report import privacy
from gbvvc_jax.report.blocks import Block, Cell, Finding, Number, Plot, Section, Table, Text, as_text
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.privacy_audit import AuditFiles, own_files, write_figures

Figures = Mapping[str, Any]

REAL_ATTACKER = 0.05  # her EER on the clear audio, at most
ATTACKERS = {
    "clear": "Clear audio",
    "ignorant": "Ignorant",
    "lazy_informed": "Lazy-informed",
    "semi_informed": "Semi-informed",
    "informed": "Informed",
}
HOW_TO_READ = (
    "An attacker enrols a speaker on half of her recordings, and decides whether a clip of up to 16 s from "
    "the other half is hers, or all of that half pooled. An equal error rate (EER) of 50% is guessing. The "
    "ignorant attacker enrols on clear speech. The lazy-informed one anonymizes it first. The semi-informed "
    "one also trains her verifier on other speakers' anonymized speech, and the informed one knows each "
    "clip's target. Each figure is that of the verifier that does best on it; the 95% intervals resample "
    "speakers."
)
NO_GUARANTEE = (
    "These attackers give a lower bound on the risk: a verifier trained on thousands of speakers may do "
    "better. Words and timing still identify people, and none of these attackers listens to the words."
)


class Assessment(NamedTuple):
    figures: dict[str, Any]  # NAME.json, which names nobody
    speakers: list[dict[str, Any]]  # a line per subject, the most linkable first

    def __str__(self) -> str:
        parts = [f"{each.question}\n{each.answer}" for each in _findings(self.figures)]
        if not self.figures["privacy"]["reason"]:
            parts.append(as_text(_attackers(self.figures["privacy"])).rstrip())
        return "\n\n".join([*parts, NO_GUARANTEE])


def assessment_files(workdir: Path, name: str) -> AuditFiles:
    return own_files(workdir / f"{name}.assessment.json", "assessed", "--workdir")


def write_assessment(assessment: Assessment, paths: AuditFiles) -> None:
    figures, speakers = assessment
    write_figures(figures, speakers, paths)
    sections = [Section("Findings", [*_findings(figures), Text(NO_GUARANTEE, warning=True)])]
    if not (attacks := figures["privacy"])["reason"]:
        inversion = [
            block
            for name, own in attacks["inversion"].items()
            for block in (
                Text(f"On the {name} verifier's embeddings."),
                *privacy.inversion_blocks(own, name)[-1:],
            )
        ]
        sections += [
            Section("Attackers", _attack_blocks(attacks)),
            Section("Inversion", [Text(privacy.HOW_INVERTED), *inversion]),
            Section("Target voices", _target_blocks(attacks)),
        ]
    settings = [[name, str(value)] for name, value in figures["assessed"].items()]
    sections += [
        Section("Speakers", _speaker_blocks(speakers)),
        Section("Settings", [Table("settings", "How the audio was made", ("Field", "Value"), settings)]),
    ]
    write_page(paths.page, "Anonymization: what is hidden, and what is kept", sections)


def _findings(figures: Figures) -> list[Finding]:
    return [
        _hidden(figures["privacy"]),
        _words(figures["words"], figures["pitch"]),
        _condition(figures["condition"]),
    ]


def _hidden(attacks: Figures) -> Finding:
    question = "Can a speaker still be recognized?"
    if attacks["reason"]:
        return Finding(question, f"Not measured, so assume that she can: {attacks['reason']}.", "warning")
    clear, *others = attacks["attackers"].values()
    eer = attacks["attackers"][attacks["strongest"]]["eer"]
    pooled = min(filter(None, (own["eer_pooled"] for own in others)), key=lambda e: e["value"], default=None)
    errors = [(own["value"], own["low"], own["high"]) for own in (eer, pooled) if own]
    verdict = privacy.verdict(errors, [tuple(own["d_sys"].values()) for own in others])
    answer = (
        f"The strongest attacker ({ATTACKERS[attacks['strongest']].lower()}) errs on "
        f"{Number.of(eer, '.1%')} of clips, where 50% is guessing. On the clear audio she errs on "
        f"{clear['eer']['value']:.1%}."
    )
    if pooled:
        answer += f" Pooling the clips that share an alias, she errs on {Number.of(pooled, '.1%')}."
    weak = ["She is weak even on the clear audio, so the risk is higher than this shows."]
    if doubts := weak * (clear["eer"]["value"] > REAL_ATTACKER) + attacks["notes"]:
        verdict = verdict if verdict.startswith("Yes") else "It cannot be ruled out."
        answer = " ".join([answer, *doubts])
    return Finding(question, f"{verdict} {answer}", "good" if verdict.startswith("Hardly") else "warning")


def _words(words: Figures | None, pitch: Figures) -> Finding:
    answer = "The words were not measured."
    if words and words["clear"] is None:
        answer = (
            f"The corpus has no text. Of the words that {words['whisper']} hears in the clear audio, "
            f"{Number.of(words['rise'], '.1%')} change, on {words['recordings']:,} recordings."
        )
    elif words:
        answer = (
            f"The word error rate of {words['whisper']} goes from {words['clear']:.1%} to "
            f"{words['anonymized']:.1%}, a change of {Number.of(words['rise'], '+.1%')}, "
            f"on {words['words']:,} words of {words['recordings']:,} recordings."
        )
    if words:
        answer += f" The language was taken to be “{words['language']}” (assess.language)."
    answer += " Pitch correlates at {correlation:.2f}, or {voiced_correlation:.2f} if voiced.".format(**pitch)
    return Finding("Are words and melody kept?", answer)


def _condition(condition: Figures | None) -> Finding:
    question = "Can the condition still be studied?"
    if not condition:
        return Finding(
            question, "Not measured. It needs a corpus that can be trained on, and assess.condition."
        )
    (auc, uar), (auc_after, uar_after) = (
        (Number.of(condition[name]["auc"]), Number.of(condition[name]["balanced_accuracy"], ".1%"))
        for name in ("clear", "anonymized")
    )
    change = Number.of((condition["change"] or {}).get("auc"), "+.3f")
    if auc_after.low is None or auc_after.low <= 0.5:
        verdict = "Not shown."
    else:
        verdict = "Probably, but less well." if change.high is not None and change.high < 0 else "Probably."
    answer = (
        f"{verdict} DAM's AUC goes from {auc} to {auc_after}, a change of {change}. Its unweighted average "
        f"recall goes from {uar.point} to {uar_after.point}."
    )
    notes = [f" Note: {note}." for note in condition["notes"] if "other features" not in note]
    return Finding(question, answer + "".join(notes), "warning" if verdict == "Not shown." else "neutral")


def _attackers(attacks: Figures) -> Table:
    styles = {"eer": ".1%", "eer_pooled": ".1%", "d_sys": ".2f"}
    rows: list[list[Cell]] = [
        [
            ATTACKERS[name],
            *(Number.of(own[figure], style) for figure, style in styles.items()),
            own["verifier"],
        ]
        for name, own in attacks["attackers"].items()
    ]
    within = f", compared within one {attacks['within']}" if attacks["within"] else ""
    header = ("Attacker", "EER, a clip", "EER, pooled", "Linkability", "Verifier")
    return Table("attackers", f"{attacks['speakers']:,} speakers{within}", header, rows)


def _attack_blocks(attacks: Figures) -> list[Block]:
    shown = {
        ATTACKERS[name]: {**attacks["attackers"][name], "eer": attacks["attackers"][name]["eer"]["value"]}
        for name in ("clear", attacks["strongest"])
    }
    verifiers: list[list[Cell]] = [
        [
            ATTACKERS[attacker],
            name,
            Number(own["eer"], ".1%"),
            Number(own["eer_pooled"], ".1%"),
            Number(own["d_sys"], ".2f"),
        ]
        for attacker, figures in attacks["attackers"].items()
        for name, own in figures["verifiers"].items()
    ]
    header = ("Attacker", "Verifier", "EER, a clip", "EER, pooled", "Linkability")
    caption = "Scores of clips against enrolled speakers. The less the curves overlap, the more is revealed."
    return [
        Text(HOW_TO_READ),
        _attackers(attacks),
        Plot("scores", caption, lambda figure: privacy.draw_scores(figure, shown), (9.0, 2.6)),
        Table("verifiers", "Every attacker with every verifier", header, verifiers, folded=True),
    ]


def _target_blocks(attacks: Figures) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            name,
            own["clips"],
            Number(own["eer"], ".1%"),
            Number(own["d_sys"], ".2f"),
            Number(own["wer"], ".1%"),
        ]
        for name, own in attacks["by_target"].items()
    ]
    return [
        Text(
            f"EER from the chosen targets alone: {Number(attacks['targets_eer'], '.1%')}. "
            "Well below 50%, the choice itself gives speakers away."
        ),
        Table(
            "targets", "The semi-informed attacker", ("Target", "Clips", "EER", "Linkability", "WER"), rows
        ),
    ]


def _speaker_blocks(speakers: Sequence[Figures]) -> list[Block]:
    rows: list[list[Cell]] = [
        [line["alias"], Number(line["eer"], ".1%"), Number(line["linkability"], ".2f")]
        + [Number(line[name], ".0%") for name in ("wer_clear", "wer_anonymized")]
        for line in speakers
    ]
    header = ("Speaker", "EER", "Linkability", "WER, clear", "WER, anonymized")
    return [
        Text(
            "Each speaker's figures are her worst among all attackers and verifiers, so with few clips many "
            "look linkable by chance. Her WER rests on the few recordings of hers that were transcribed."
        ),
        Table("speakers", "From the most linkable to the least", header, rows, folded=len(rows) > 20),
    ]
