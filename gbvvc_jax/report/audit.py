"""What `gbvvc audit` prints, and its page."""

from pathlib import Path

import numpy as np

from gbvvc_jax.privacy.types import AuditResults
from gbvvc_jax.report import privacy
from gbvvc_jax.report.blocks import (
    GUIDE,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    Text,
    legend_below,
)
from gbvvc_jax.report.page import write_page


def audit_notes(results: AuditResults) -> list[str]:
    """List what must be read beside the figures."""
    notes = []
    if results.retrained_folds:
        notes.append(
            f"The run leaves too few speakers unseen by one encoder, so these are {results.retrained_folds} "
            "folds trained with its settings."
        )
    if not results.is_of_a_run:
        notes.append(
            "A table does not say whether its encoder was trained on these speakers. If it was, the figures "
            "say nothing about new speakers."
        )
    if not (results.is_of_a_run or results.privacy.within):
        notes.append("All speakers are compared, so class and sex help to tell them apart: see audit.within.")
    if results.rows_are_recordings:
        notes.append(
            "There is no recording column, so each row counts as a recording. Rows that share a session look "
            "more linkable than sessions are, and an attacker who averages many rows does better than shown."
        )
    return notes


def audit_text(results: AuditResults) -> str:
    """Give the answer and the main figures, for a terminal."""
    audit, notes = results.privacy, audit_notes(results)
    parts = [str(privacy.privacy_answer(audit))]
    if audit.measured:
        titles = privacy.SETS | {role.key: role.abbreviation for role in audit.roles}
        key = ", ".join(["EER: equal error rate", *(f"{r.abbreviation}: {r.title}" for r in audit.roles)])
        parts.append(f"{_brief(privacy.verification_table(audit, titles))}\n({key})")
        notes += privacy.not_measured(audit.sets, privacy.set_titles(audit))
    if results.inversion:
        block = privacy.inversion_table(results.inversion, "")
        parts.append(block.text if isinstance(block, Text) else _brief(block))
    return "\n\n".join([*parts, "\n".join([*notes, privacy.NO_GUARANTEE])])


def write_audit_page(path: Path, results: AuditResults, public: bool) -> None:
    """Write the audit's page to `path`. A `public` one shows aliases in place of IDs."""
    sections = [
        Section("Findings", [privacy.privacy_answer(results.privacy), *map(Text, audit_notes(results))]),
        Section("Speaker privacy", privacy.privacy_blocks(results.privacy, results.bottleneck)),
        Section("Who stays linkable", _speakers(results, public, path.with_suffix(".speakers.csv").name)),
    ]
    if results.inversion:
        table = privacy.inversion_table(results.inversion, "privacy_inversion")
        sections.append(Section("Inversion", [Text(privacy.HOW_INVERTED), table]))
    write_page(path, "Speaker privacy audit", sections, "SYNTHETIC data" * results.synthetic)


def _speakers(results: AuditResults, public: bool, key_file: str) -> list[Block]:
    if not (keys := list(results.privacy.measured)):
        return []
    titles, lines = privacy.set_titles(results.privacy), [x for x in results.speakers if keys[-1] in x.risks]

    def draw(axes: Axes) -> None:
        for key in keys:
            rates = [100 * line.risks[key].eer if key in line.risks else np.nan for line in lines]
            size, alpha = (14, 1) if key == keys[-1] else (6, 0.6)
            places = range(1, len(lines) + 1)
            axes.scatter(places, rates, size, alpha=alpha, label=titles[key], rasterized=len(lines) > 500)
        axes.axhline(50, label="Guessing", **GUIDE)
        axes.set(xlabel="Speakers", ylabel="EER, %", ylim=(-2, 53))
        legend_below(axes)

    rows: list[list[Cell]] = [
        [
            *(line.alias if public else line.subject, own.tests, Number(own.eer, ".1%")),
            *(Number(own.linkability, ".2f"), Number(own.top_1, ".1%")),
            *(Number(own.eer_recording, ".1%"), Number(own.linkability_recording, ".2f")),
        ]
        for line in lines
        for own in [line.risks[keys[-1]]]
    ]
    header = ("Speaker", "Rows", "EER", "Linkability", "Top 1", "EER, recordings", "Linkability, recordings")
    text = (
        "A speaker's EER is that of all tests against their known recordings, by the attacker who does best "
        "on that speaker. With few rows, some speakers look linkable by chance."
    )
    caption = "Each speaker's EER on single rows, from the most linkable to the least."
    return [
        Text(text + f" The private file {key_file} says who is behind each alias." * public),
        Plot("privacy_speakers_eer", caption, [Panel("", draw, 4)]),
        Table("privacy_speakers", f"{titles[keys[-1]]}, speaker by speaker", header, rows, len(rows) > 20),
    ]


def _brief(table: Table) -> str:
    """Leave out the intervals, which a terminal has no room for."""
    points = [[cell.point if isinstance(cell, Number) else cell for cell in row] for row in table.rows]
    return str(table._replace(rows=points))
