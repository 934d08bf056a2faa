"""What anonymization hid and what it kept: attackers, words, melody and the condition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax import experiment, files, runtime, terminal
from gbvvc_jax.anonymize import attacks, pieces
from gbvvc_jax.anonymize.folder import MANIFEST
from gbvvc_jax.anonymize.key import Key, digest, key_path, read_key
from gbvvc_jax.anonymize.outside import read_outside
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.transcripts import Transcriber, count_errors, error_rates, word_figures
from gbvvc_jax.anonymize.utility import pitch_correlation
from gbvvc_jax.anonymize.verifier import Heard, hear
from gbvvc_jax.anonymizing import Clear, open_manifest, usable
from gbvvc_jax.comparing import compare
from gbvvc_jax.config import RECOMMENDED, flatten, load_config
from gbvvc_jax.corpus.checks import class_problems
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.types import Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.extract import check_audio, extract
from gbvvc_jax.features.hub import optional
from gbvvc_jax.fields.anonymization import CONVERSION
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.report.assessment import Assessment, assessment_files, write_assessment
from gbvvc_jax.run_privacy import groups
from gbvvc_jax.workdir import Workdir


def assess(
    data: str | Path,
    anonymized: str | Path,
    workdir: str | Path,
    embeddings: Sequence[str | Path] = (),
    config: str | Path | ConfigDict = RECOMMENDED,
    changes: dict | None = None,
) -> Assessment:
    """`gbvvc assess`. Outputs of one corpus that share a `workdir` share the work on the clear audio."""
    settings = load_config(config, {**(changes or {}), "data.path": data})
    output, work = (Path(each).expanduser().resolve() for each in (anonymized, workdir))
    if work.is_relative_to(output):
        raise InputError("the workdir leads back to the originals: choose one outside the anonymized folder")
    if len(embeddings) not in (0, 2):
        raise InputError("--embeddings takes two tables: CLEAR,ANONYMIZED")
    optional("pyworld")
    paths, key = assessment_files(work, output.name), _finished_key(output, settings)
    clear = usable(open_manifest(settings))
    before, after = clear.manifest, _anonymized(clear, key, output)
    study = digest(["study", clear.digest])[:16]
    if paths.figures.exists() and study not in paths.figures.read_text(encoding="utf-8"):
        raise InputError(f"{paths.figures} is of another corpus: give another --workdir")
    made = digest([outcome.digest for outcome in check_audio(after, near_copies=False)])
    within, group = groups(before.subjects, settings.audit.within)
    outside = [
        read_outside(Path(path).expanduser(), manifest.recordings)
        for path, manifest in zip(embeddings, (before, after), strict=False)
    ]
    if outside and outside[0].shape != outside[1].shape:
        raise InputError("--embeddings: the two tables must have one width")
    runtime.start(settings.runtime)
    most = settings.assess.transcribed
    if not work.exists():
        files.private_folder(work)
    transcriber = Transcriber(settings.assess, work / "transcripts.json", before) if most else None
    condition = _condition(settings, work, before, after, [clear.digest, made])

    heard = [_listen(manifest, name) for name, manifest in (("clear", before), ("anonymized", after))]
    counts = np.array([*map(len, heard[0])])
    if changed := [key.entries[n].output for n, own in enumerate(heard[1]) if len(own) != counts[n]]:
        raise InputError(f"{output} was changed after it was written: {listed(changed, 3)}")
    targets = [Target(name, tuple(vector)) for name, vector in key.targets]
    clips = _clips(before, key, counts, group)
    terminal.say("Attacking")
    flat = ([clip for own in recordings for clip in own] for recordings in heard)
    attacked = attacks.attack(
        clips, next(flat), next(flat), targets, (outside[0], outside[1]) if outside else None
    )
    errors = count_errors(before, after, counts, most, transcriber) if transcriber else None

    owners = np.array([recording.subject for recording in before.recordings])
    voices = np.array([targets[entry.target].name for entry in key.entries])
    for name, own in attacked.figures.get("by_target", {}).items():
        own["wer"] = error_rates(errors, voices == name)["anonymized"]
    aliases = {entry.subject: entry.alias for entry in key.entries}
    speakers = [
        {"subject": subject, "alias": aliases[subject], "eer": None, "linkability": None}
        | attacked.speakers.get(number, {})
        | {f"wer_{name}": rate for name, rate in error_rates(errors, owners == number).items()}
        for number, subject in enumerate(before.subjects.ids)
        if subject in aliases
    ]
    speakers.sort(key=lambda line: (line["eer"] is None, line["eer"], line["alias"]))
    figures = {
        "assessed": _applied(key.made_from),
        "corpus": study,
        "recordings": len(owners),
        "privacy": attacked.figures | {"within": within},
        "words": word_figures(errors, owners, settings.assess.whisper),
        "pitch": _pitch(*heard),
        "condition": condition,
    }
    result = Assessment(figures, speakers)
    write_assessment(result, paths)
    return result


def _applied(made_from: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shaped the sound. The seed and the digests stay private."""
    names = [
        f"anonymize.{name}"
        for name, needs in {"method": {}, **CONVERSION}.items()
        if name != "model" and all(made_from.get(f"anonymize.{other}") == v for other, v in needs.items())
    ]
    return {name: made_from[name] for name in names if name in made_from}


def _finished_key(output: Path, settings: ConfigDict) -> Key:
    path = key_path(output, settings.anonymize.key)
    if not (output / MANIFEST).is_file():
        raise InputError(f"{output} has no {MANIFEST}: give a finished output of `gbvvc anonymize`")
    if not path.is_file():
        raise InputError(f"there is no key at {path}: give its place as anonymize.key")
    return read_key(path)


def _anonymized(clear: Clear, key: Key, output: Path) -> Manifest:
    """The output under the clear corpus's names, so that both get the same folds and trials."""
    if key.made_from.get("audio") != clear.digest:
        raise InputError(f"{output} was made from other audio or subjects: give the corpus as it was then")
    if missing := [entry.output for entry in key.entries if not (output / entry.output).is_file()]:
        raise InputError(f"{output} lacks {listed(missing, 3)}: `gbvvc anonymize` writes them again")
    recordings = (
        replace(recording, path=output / entry.output, start=0.0, end=None, channel=None)
        for recording, entry in zip(clear.manifest.recordings, key.entries, strict=True)
    )
    return replace(clear.manifest, recordings=tuple(recordings))


def _listen(manifest: Manifest, name: str) -> list[list[Heard]]:
    """Each recording's clips."""
    heard = []
    with terminal.progress(f"Listening to the {name} audio", len(manifest.recordings)) as advance:
        for own in pieces.in_parallel(lambda each: [*map(hear, pieces.clips(each))], manifest.recordings):
            heard.append(own)
            advance(1)
    return heard


def _clips(manifest: Manifest, key: Key, counts: Ints, group: Ints) -> attacks.Clips:
    """A file is a session. If a subject has only one, each of its clips must stand for one."""
    recording = np.repeat(np.arange(len(counts)), counts)
    speaker = np.array([each.subject for each in manifest.recordings])[recording]
    first: dict[tuple[int, Path], int] = {}
    file = np.array([first.setdefault((e.subject, e.path), n) for n, e in enumerate(manifest.recordings)])
    has_one = np.bincount([subject for subject, _ in first]) == 1
    session = np.where(has_one[speaker], np.arange(len(speaker)), file[recording])
    target = np.array([entry.target for entry in key.entries])[recording]
    return attacks.Clips(recording, speaker, session, group[speaker], target)


def _pitch(clear: Sequence[Sequence[Heard]], anonymized: Sequence[Sequence[Heard]]) -> dict[str, float]:
    pairs = [(a.f0, b.f0) for own in zip(clear, anonymized, strict=True) for a, b in zip(*own, strict=True)]
    return {
        name: float(np.mean([pitch_correlation(*pair, voiced_only) for pair in pairs]))
        for name, voiced_only in (("correlation", False), ("voiced_correlation", True))
    }


def _condition(
    settings: ConfigDict, work: Path, clear: Manifest, anonymized: Manifest, identities: Sequence[str]
) -> dict[str, Any] | None:
    """DAM's figures on each corpus, trained on it with the same folds, and their paired difference."""
    if not settings.assess.condition or class_problems(clear.subjects):
        return None
    ignored = ("anonymize.", "assess.", "runtime.", "data.path", "data.subjects")
    recipe = [(name, value) for name, value in flatten(settings).items() if not name.startswith(ignored)]
    runs = []
    for name, manifest, identity in zip(
        ("clear", "anonymized"), (clear, anonymized), identities, strict=True
    ):
        runs.append(work / f"{name}-{digest([identity, clear.subjects.labels, recipe])[:12]}")
        if not Workdir(runs[-1]).is_finished(settings):
            terminal.say(f"Studying the condition in the {name} audio")
            try:
                experiment.run(
                    settings, runs[-1], extract(manifest, settings.features, None, for_training=False)
                )
            except InputError as error:  # the attacks need less than training does
                terminal.say(f"The condition is not measured: {error}")
                return None
    first, second = compare(*runs)
    figures = {
        name: {figure: run["dam"].get(figure) for figure in ("auc", "balanced_accuracy")}
        | {"run": run["name"]}
        for name, run in (("clear", first), ("anonymized", second))
    }
    return figures | {"change": second["gain"], "notes": second["notes"]}
