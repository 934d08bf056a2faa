"""What `gbvvc audit` prints and writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gbvvc_jax import files
from gbvvc_jax.errors import InputError
from gbvvc_jax.report import privacy
from gbvvc_jax.report.blocks import Block, Cell, Number, Plot, Section, Table, Text, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
OWN_FIGURES = ("tests", "eer", "linkability", "top_1", "eer_recording", "linkability_recording")


class AuditReport(NamedTuple):
    figures: dict[str, Any]  # audit.json, which names nobody
    speakers: list[dict[str, Any]]  # a line per subject, the most linkable first

    def __str__(self) -> str:
        sets = {privacy.TITLES[name]: own for name, own in self.figures["privacy"].items()}
        finding = privacy.privacy_finding(self.figures)
        parts = [f"{finding.question}\n{finding.answer}"]
        if measured := {title: own for title, own in sets.items() if not own["reason"]}:
            parts.append(_brief(privacy.who(measured), ["", *measured], privacy.side_by_side(measured)))
        notes = [*self.figures["notes"], *(privacy.not_measured(sets) if measured else [])]
        if (inversion := self.figures["inversion"]) and inversion["reason"]:
            notes.append(f"Inversion was not measured: {inversion['reason']}.")
        elif inversion:
            caption = f"Inversion. ACC by chance is {inversion['chance_acc']:.1%}."
            parts.append(_brief(caption, ["", "ACC", "EER"], privacy.inversion_rows(inversion)))
        return "\n\n".join([*parts, "\n".join([*notes, privacy.NO_GUARANTEE])])


class AuditFiles(NamedTuple):
    figures: Path
    speakers: Path
    page: Path


def audit_files(output: Path) -> AuditFiles:
    """`output` is a folder, or names the JSON file or the page. Only an earlier audit is replaced."""
    if output.is_dir() or output.suffix.lower() not in (".json", ".html", ".csv"):
        output /= "audit.json"
    return own_files(output, "audited", "--output")


def own_files(output: Path, mark: str, flag: str) -> AuditFiles:
    """Named like `output`. They may exist only if the JSON file has the key `mark`."""
    paths = AuditFiles(*(output.with_suffix(suffix) for suffix in (".json", ".speakers.csv", ".html")))
    taken = [path for path in paths if path.exists()]
    if taken and not (paths.figures.is_file() and f'"{mark}"'.encode() in paths.figures.read_bytes()):
        raise InputError(f"this would overwrite {taken[0]}: give another {flag}")
    return paths


def write_figures(
    figures: Mapping[str, Any], speakers: Sequence[Mapping[str, Any]], paths: AuditFiles
) -> None:
    files.write_json(paths.figures, {"format_version": FORMAT_VERSION, **figures})
    files.write_csv(paths.speakers, list(speakers[0]), (list(line.values()) for line in speakers))


def write_audit(report: AuditReport, paths: AuditFiles, aliased: bool = True) -> None:
    figures = report.figures
    write_figures(*report, paths)
    from gbvvc_jax.report.page import write_page  # only now: a GPU host may be unable to draw

    top: list[Block] = [privacy.privacy_finding(figures), *map(Text, figures["notes"])]
    sections = [Section("Findings", top), *privacy.privacy_sections(figures)]
    sections.append(Section("Who stays linkable", _speaker_blocks(report, "alias" if aliased else "subject")))
    if figures["inversion"]:
        sections.append(Section("Inversion", privacy.inversion_blocks(figures["inversion"], "privacy")))
    write_page(paths.page, "Speaker privacy audit", sections, "SYNTHETIC data" * figures["synthetic"])


def _speaker_blocks(report: AuditReport, named_by: str) -> list[Block]:
    names = [name for name, own in report.figures["privacy"].items() if not own["reason"]]
    if not names:
        return []
    last, title = names[-1], privacy.TITLES[names[-1]]
    lines = [line for line in report.speakers if line[f"{last}_eer"] is not None]
    rows: list[list[Cell]] = [
        [line[named_by], line[f"{last}_tests"]]
        + [Number(line[f"{last}_{own}"], ".2f" if "link" in own else ".1%") for own in OWN_FIGURES[1:]]
        for line in lines
    ]
    header = ("Speaker", "Rows", "EER", "Linkability", "Top 1", "EER, recordings", "Linkability, recordings")
    return [
        Text(
            "A speaker's EER is that of all tests against her enrolment, by the attacker who does best on "
            "her. With few rows, some speakers look linkable by chance."
        ),
        Plot(
            "privacy_speakers_eer",
            f"Each speaker's EER on single rows, from the most linkable ({title}) to the least.",
            lambda figure: _draw_speakers(figure, lines, names),
        ),
        Table("privacy_speakers", f"{title}, speaker by speaker", header, rows, folded=len(rows) > 20),
    ]


def _draw_speakers(figure: "Figure", lines: Sequence[Mapping[str, Any]], names: Sequence[str]) -> None:
    axes = figure.subplots()
    for name in names:
        rates = [float("nan") if (rate := line[f"{name}_eer"]) is None else 100 * rate for line in lines]
        size, alpha = (22, 1) if name == names[-1] else (9, 0.6)
        places = range(1, len(lines) + 1)
        axes.scatter(
            places, rates, size, alpha=alpha, label=privacy.TITLES[name], rasterized=len(lines) > 500
        )
    axes.axhline(50, color="grey", linewidth=0.8, linestyle=":", label="Guessing")
    axes.set(xlabel="Speakers", ylabel="EER, %", ylim=(-2, 53))
    figure.legend(loc="outside right upper")


def _brief(caption: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Without intervals, which a terminal has no room for."""
    points = [[cell.point if isinstance(cell, Number) else cell for cell in row] for row in rows]
    return as_text(Table("", caption, header, points)).rstrip()
