"""The files of `gbvvc audit` and `gbvvc assess`: figures that name nobody, and a table of speakers."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

from gbvvc_jax.anonymize.assessment import AssessmentResults, Attacks, Condition, Words
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.comparison import Paired
from gbvvc_jax.privacy.types import AuditResults, NotMeasured, SpeakerRisk
from gbvvc_jax.storage.json_values import Json, as_json
from gbvvc_jax.storage.privacy_figures import audit_as_json, bottleneck_as_json, inversion_as_json
from gbvvc_jax.support import files

FORMAT_VERSION = 1


class AuditFiles(NamedTuple):
    """Where an audit or an assessment is written."""

    figures: Path
    speakers: Path
    page: Path

    def write(self, figures: Json, speakers: Sequence[Json]) -> None:
        """Write the `figures`, and a line for each of the `speakers`."""
        files.write_json(self.figures, {"format_version": FORMAT_VERSION, **figures})
        files.write_csv(self.speakers, list(speakers[0]), (list(line.values()) for line in speakers))


def audit_files(output: Path) -> AuditFiles:
    """Name an audit's files. `output` is a folder or one of them. Only an earlier audit is replaced."""
    if output.is_dir() or output.suffix.lower() not in (".json", ".html", ".csv"):
        output /= "audit.json"
    return _own_files(output, "audited", "--output")


def assessment_files(workdir: Path, name: str) -> AuditFiles:
    """Name the files of the assessment of the folder `name`. Only an earlier assessment is replaced."""
    return _own_files(workdir / f"{name}.assessment.json", "assessed", "--workdir")


def audit_figures(results: AuditResults, notes: Sequence[str]) -> Json:
    """Lay out `audit.json`, with the `notes` that the report has worded."""
    return {
        "audited": "run" if results.is_of_a_run else "table",
        "synthetic": results.synthetic,
        "notes": list(notes),
        "privacy": audit_as_json(results.privacy),
        "inversion": inversion_as_json(results.inversion) if results.inversion else None,
        "bottleneck": bottleneck_as_json(results.bottleneck),
    }


def audit_speakers(results: AuditResults) -> list[Json]:
    """Lay out a line for each subject, with their figures in each set of embeddings."""
    columns = [(key, figure.name) for key in results.privacy.sets for figure in fields(SpeakerRisk)]
    return [
        {"subject": line.subject, "alias": line.alias}
        | {f"{key}_{figure}": getattr(line.risks.get(key), figure, None) for key, figure in columns}
        for line in results.speakers
    ]


def assessment_figures(
    results: AssessmentResults, attack_notes: Sequence[str], condition_notes: Sequence[str]
) -> Json:
    """Lay out `NAME.assessment.json`, with the notes that the report has worded."""
    return {
        "assessed": dict(results.settings),
        "corpus": results.corpus,
        "recordings": results.recordings,
        "privacy": _attacks(results.attacks, attack_notes) | {"within": results.within},
        "words": _words(results.words) if results.words else None,
        "pitch": as_json(results.pitch),
        "condition": _condition(results.condition, condition_notes) if results.condition else None,
    }


def paired_as_json(pairing: object) -> Json | None:
    """Lay out one run's gain over another, if they could be paired."""
    return {"subjects": pairing.subjects, **as_json(pairing.gain)} if isinstance(pairing, Paired) else None


def _own_files(output: Path, mark: str, flag: str) -> AuditFiles:
    """The files are named like `output`. They may exist only if the JSON file has the key `mark`."""
    paths = AuditFiles(*(output.with_suffix(suffix) for suffix in (".json", ".speakers.csv", ".html")))
    taken = [path for path in paths if path.exists()]
    if taken and not (paths.figures.is_file() and f'"{mark}"'.encode() in paths.figures.read_bytes()):
        raise InputError(f"this would overwrite {taken[0]}: give another {flag}")
    return paths


def _attacks(attacks: Attacks | NotMeasured, notes: Sequence[str]) -> Json:
    if isinstance(attacks, NotMeasured):
        return {"reason": attacks.reason}
    inversion = {name: inversion_as_json(own) for name, own in attacks.inversion.items()}
    figures = {name: own for name, own in as_json(attacks).items() if name != "doubts"}
    return {"reason": None, **figures, "notes": list(notes), "inversion": inversion}


def _words(words: Words) -> Json:
    figures: Json = as_json(words)
    interval = dict(zip(("low", "high"), figures.pop("rise_interval") or (), strict=False))
    return figures | {"rise": {"value": words.rise, **interval}}


def _condition(condition: Condition, notes: Sequence[str]) -> Json:
    runs = {"clear": as_json(condition.clear), "anonymized": as_json(condition.anonymized)}
    return runs | {"change": paired_as_json(condition.pairing), "notes": list(notes)}
