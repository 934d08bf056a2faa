"""`gbvvc assess`: what anonymization hid of the speakers, and kept of words, melody and condition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gbvvc_jax.anonymize.assessment import (
    AssessedSpeaker,
    AssessmentResults,
    Attacks,
    Condition,
    ConditionRun,
    Pitch,
)
from gbvvc_jax.anonymize.attacks import Clips, attack
from gbvvc_jax.anonymize.corpus import Clear, usable
from gbvvc_jax.anonymize.folder import MANIFEST
from gbvvc_jax.anonymize.key import Key, digest, key_path, read_key
from gbvvc_jax.anonymize.outside import read_outside
from gbvvc_jax.anonymize.pieces import clips
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.transcripts import Errors, Transcriber, count_errors, error_rates, word_figures
from gbvvc_jax.anonymize.utility import pitch_correlation
from gbvvc_jax.anonymize.verifier import ClipFeatures, clip_features
from gbvvc_jax.anonymize.wording import embed_words
from gbvvc_jax.audio.inventory import digest_subjects, known_problems, take_inventory
from gbvvc_jax.commands.compare import compare_runs
from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.run import run_study
from gbvvc_jax.commands.steps.load import open_recordings
from gbvvc_jax.commands.steps.outputs import SpeakerReport
from gbvvc_jax.config import RECOMMENDED, Changes, Config, load_settings
from gbvvc_jax.corpus.checks import class_problems
from gbvvc_jax.corpus.sessions import sessions
from gbvvc_jax.corpus.types import Manifest
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.features.extract import extract
from gbvvc_jax.fields.anonymization import CONVERSION
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.pretrained.hub import import_optional
from gbvvc_jax.privacy.groups import speaker_groups
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.types import SpeakerRisk
from gbvvc_jax.report.assessment import assessment_text, attack_notes, condition_notes, write_assessment_page
from gbvvc_jax.storage import identity
from gbvvc_jax.storage.audits import AuditFiles, assessment_figures, assessment_files
from gbvvc_jax.storage.json_values import as_json
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import files, runtime
from gbvvc_jax.support.terminal import progress, say
from gbvvc_jax.support.text import listed
from gbvvc_jax.support.threads import in_parallel


def main(request: Request) -> int:
    """Print the assessment of `--anonymized`, and write its files into the workdir."""
    flags = request.flags
    if not (anonymized := flags.get("anonymized")):
        raise InputError("give --anonymized=DIR, the output of `gbvvc anonymize`")
    embeddings = flags["embeddings"].split(",") if "embeddings" in flags else ()
    report, paths = _assess(request.settings, anonymized, request.workdir, embeddings)
    print(f"\n{report}", flush=True)
    say(f"Wrote {paths.page}, {paths.figures} and, with the subjects' IDs, {paths.speakers}")
    return 0


def assess(
    data: str | Path,
    anonymized: str | Path,
    workdir: str | Path,
    embeddings: Sequence[str | Path] = (),
    config: Config = RECOMMENDED,
    changes: Changes = None,
) -> SpeakerReport:
    """Measure what `anonymize_corpus` hid, and what it kept.

    Args:
        data: The original corpus.
        anonymized: The folder that was made of it.
        workdir: Where the page and the figures go. Outputs of one corpus that share a workdir also share
            the clear audio's transcripts and its study of the condition.
        embeddings: Two tables from a verifier of your own: of the clear and of the anonymized recordings.
        config: As for `load_config`. It also sets how the condition is studied.
        changes: Settings by dotted name, such as `{"assess.language": "de"}`.

    Returns:
        The `figures` of the assessment's JSON file, and those of each of the `speakers`.
    """
    return _assess(
        load_settings(config, {**(changes or {}), "data.path": data}), anonymized, workdir, embeddings
    )[0]


def _assess(
    settings: Settings, anonymized: str | Path, workdir: str | Path, embeddings: Sequence[str | Path]
) -> tuple[SpeakerReport, AuditFiles]:
    output, work = (Path(each).expanduser().resolve() for each in (anonymized, workdir))
    if work.is_relative_to(output):
        raise InputError("the workdir leads back to the originals: choose one outside the anonymized folder")
    if len(embeddings) not in (0, 2):
        raise InputError("--embeddings takes two tables: CLEAR,ANONYMIZED")
    import_optional("pyworld")
    paths, key = assessment_files(work, output.name), _finished_key(output, settings.anonymize.key)
    clear = usable(open_recordings(settings))
    if paths.figures.exists() and _corpus_name(clear) not in paths.figures.read_text(encoding="utf-8"):
        raise InputError(f"{paths.figures} is of another corpus: give another --workdir")
    results = _measure(settings, clear, key, output, work, embeddings)
    figures = assessment_figures(results, attack_notes(results.attacks), condition_notes(results.condition))
    report = SpeakerReport(figures, [as_json(own) for own in results.speakers], assessment_text(results))
    paths.write(report.figures, report.speakers)
    write_assessment_page(paths.page, results)
    return report, paths


def _measure(
    settings: Settings, clear: Clear, key: Key, output: Path, work: Path, embeddings: Sequence[str | Path]
) -> AssessmentResults:
    before, after = clear.manifest, _anonymized(clear, key, output)
    refuse(known_problems(after, inventory := take_inventory(after, None)))
    within, group = speaker_groups(before.subjects, settings.audit.within)
    outside = [
        read_outside(Path(path).expanduser(), manifest.recordings)
        for path, manifest in zip(embeddings, (before, after), strict=False)
    ]
    if outside and outside[0].shape != outside[1].shape:
        raise InputError("--embeddings: the two tables must have one width")
    runtime.start(settings.runtime.cpu_devices)
    most = settings.assess.transcribed
    if not work.exists():
        files.private_folder(work)
    maker = key.made_from.get("anonymize.whisper")
    transcriber = Transcriber(settings.assess, work / "transcripts.json", before, maker) if most else None
    condition = _condition(
        settings, work, before, after, [clear.digest, digest(digest_subjects(after, inventory))]
    )

    analysed = [_analyse(manifest, name) for name, manifest in (("clear", before), ("anonymized", after))]
    if key.made_from.get("anonymize.level") == "words":  # its recordings have lengths of their own
        for pair in zip(*analysed, strict=True):
            for own in pair:
                del own[min(map(len, pair)) :]
    counts = np.array([*map(len, analysed[0])])
    if changed := [key.entries[n].output for n, own in enumerate(analysed[1]) if len(own) != counts[n]]:
        raise InputError(f"{output} was changed after it was written: {listed(changed, 3)}")
    targets = [Target(name, tuple(vector)) for name, vector in key.targets]
    errors, worded = count_errors(before, after, counts, most, transcriber) if transcriber else None, None
    if errors and len(errors.recording):
        both = [version[n] for version in analysed for n in errors.recording]
        embedded = np.split(embed_words([*errors.texts[0], *errors.texts[1]], both), 2)
        worded = errors.recording, embedded[0], embedded[1]
    say("Attacking")
    original, converted = ([clip for own in recordings for clip in own] for recordings in analysed)
    supplied = (outside[0], outside[1]) if outside else None
    attacks, risks = attack(
        _clips(before, key, counts, group), original, converted, targets, supplied, worded
    )
    if isinstance(attacks, Attacks):
        voices = np.array([targets[entry.target].name for entry in key.entries])
        by_target = {
            name: replace(own, wer=error_rates(errors, voices == name)[1])
            for name, own in attacks.by_target.items()
        }
        attacks = replace(attacks, by_target=by_target)
    owners = np.array([recording.subject for recording in before.recordings])
    return AssessmentResults(
        settings=_applied(key.made_from),
        corpus=_corpus_name(clear),
        recordings=len(owners),
        attacks=attacks,
        within=within,
        words=word_figures(errors, owners, transcriber.model) if transcriber else None,
        pitch=_pitch(original, converted),
        condition=condition,
        speakers=_speakers(key, owners, risks, errors),
    )


def _corpus_name(clear: Clear) -> str:
    return digest(["study", clear.digest])[:16]


def _applied(made_from: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shaped the sound. The seed and the digests stay private."""
    names = [
        f"anonymize.{name}"
        for name, needs in {"method": {}, "level": {}, **CONVERSION}.items()
        if name != "model" and all(made_from.get(f"anonymize.{other}") == v for other, v in needs.items())
    ]
    return {name: made_from[name] for name in names if name in made_from}


def _finished_key(output: Path, chosen: str) -> Key:
    path = key_path(output, chosen)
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
    return replace(clear.manifest, recordings=tuple(recordings), skips_unreadable=False)


def _analyse(manifest: Manifest, name: str) -> list[list[ClipFeatures]]:
    """Analyse each recording's clips for the verifiers."""
    analysed = []
    with progress(f"Analysing the {name} audio", len(manifest.recordings)) as advance:
        for own in in_parallel(lambda each: [*map(clip_features, clips(each))], manifest.recordings):
            analysed.append(own)
            advance(1)
    return analysed


def _clips(manifest: Manifest, key: Key, counts: Ints, group: Ints) -> Clips:
    recording = np.repeat(np.arange(len(counts)), counts)
    speaker = np.array([each.subject for each in manifest.recordings])[recording]
    session = sessions(speaker, np.array(manifest.file_numbers())[recording], np.arange(len(recording)))
    target = np.array([entry.target for entry in key.entries])[recording]
    return Clips(recording, speaker, session, group[speaker], target)


def _speakers(
    key: Key, owners: Ints, risks: Mapping[int, Sequence[SpeakerRisk]], errors: Errors | None
) -> tuple[AssessedSpeaker, ...]:
    entries = dict(zip(owners.tolist(), key.entries, strict=True))
    speakers = [
        AssessedSpeaker(
            entry.subject,
            entry.alias,
            min((risk.eer for risk in risks.get(number, ())), default=None),
            max((risk.linkability for risk in risks.get(number, ())), default=None),
            *error_rates(errors, owners == number),
        )
        for number, entry in entries.items()
    ]
    return tuple(sorted(speakers, key=lambda own: (np.inf if own.eer is None else own.eer, own.alias)))


def _pitch(clear: Sequence[ClipFeatures], anonymized: Sequence[ClipFeatures]) -> Pitch:
    pairs = [(before.f0, after.f0) for before, after in zip(clear, anonymized, strict=True)]
    means = (
        np.mean([pitch_correlation(*pair, voiced_only) for pair in pairs]) for voiced_only in (False, True)
    )
    return Pitch(*map(float, means))


def _condition(
    settings: Settings, work: Path, clear: Manifest, anonymized: Manifest, digests: Sequence[str]
) -> Condition | None:
    """Study the condition in each corpus with the same folds. The `digests` of their audio name the runs."""
    if not settings.assess.condition or class_problems(clear.subjects):
        return None
    ignored = ("anonymize.", "assess.", "runtime.", "data.path", "data.subjects")
    recipe = sorted((name, value) for name, value in settings.flat().items() if not name.startswith(ignored))
    folders = []
    for name, manifest, audio in zip(("clear", "anonymized"), (clear, anonymized), digests, strict=True):
        folders.append(Workdir(work / f"{name}-{digest([audio, clear.subjects.labels, recipe])[:12]}"))
        if not identity.is_finished(folders[-1], settings):
            say(f"Studying the condition in the {name} audio")
            try:
                run_study(
                    settings, folders[-1], extract(manifest, settings.features, None, for_training=False)
                )
            except InputError as error:  # the attacks need less than training does
                say(f"The condition is not measured: {error}")
                return None
    runs = compare_runs(folders)
    before, after = (
        ConditionRun(own.auc, own.balanced_accuracy, run.name) if own else ConditionRun(None, None, run.name)
        for run in runs
        for own in [run.compared.performance]
    )
    assert runs[1].compared.pairing
    return Condition(before, after, runs[1].compared.pairing, runs[1].evaluation.overview)
