"""A corpus in, and the same corpus out in another voice and under aliases."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict

from gbvvc_jax import files, terminal
from gbvvc_jax.anonymize import folder
from gbvvc_jax.anonymize.converters import Converter, open_converter
from gbvvc_jax.anonymize.key import Entry, Key, digest, draws, key_path, new_name, new_secret, read_key
from gbvvc_jax.anonymize.pieces import in_parallel, pieces, spoken_pieces, whole_steps
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.config import RECOMMENDED, load_config
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.audio import RATE, Samples
from gbvvc_jax.features.copies import Heard
from gbvvc_jax.features.extract import as_heard, check_audio
from gbvvc_jax.features.subject import SILENT
from gbvvc_jax.loading import open_with_any_classes

SHORTEST = RATE // 10


class Clear(NamedTuple):
    manifest: Manifest  # of the recordings that can be converted
    heard: list[Heard]
    digest: str  # of their subjects, names and samples


def anonymize_corpus(
    data: str | Path,
    output: str | Path,
    target: str | Path | None = None,
    keep: Sequence[str] = (),
    config: str | Path | ConfigDict = RECOMMENDED,
    changes: dict | None = None,
) -> Path:
    """Write audio and `manifest.csv` to `output`, or go on with that. Returns the path of the private key."""
    settings = load_config(config, {**(changes or {}), "data.path": data})
    output, voice = Path(output).expanduser().resolve(), Path(target).expanduser() if target else None
    path = key_path(output, settings.anonymize.key)
    manifest = open_manifest(settings)
    folder.kept_columns(manifest, keep := keep.split(",") if isinstance(keep, str) else keep)
    folder.check_classes(manifest, keep)
    given = [Path(each).expanduser() for each in (data, voice, settings.data.subjects) if each]
    folder.check_places(output, path, {*given, *(recording.path for recording in manifest.recordings)})
    converter = open_converter(settings, voice)
    clear = usable(manifest)
    converter.check_apart_from(clear.heard)
    made_from = {"audio": clear.digest, "anonymize.seed": settings.anonymize.seed, **converter.identity}
    with folder.claimed(path):
        key = read_key(path) if path.exists() else None
        if key and (changed := [name for name in made_from if key.made_from.get(name) != made_from[name]]):
            raise InputError(
                f"{path} is the key of an output with another {listed(changed)}: choose another --output"
                + " and anonymize.key" * bool(settings.anonymize.key)
            )
        folder.tidy(output, key)
        if not key:
            key = _plan(
                clear.manifest, converter, new_secret(settings.anonymize.seed, clear.digest), made_from
            )
            key.write(path)
        _convert(clear, converter, key, files.private_folder(output))
        labels = [manifest.subjects.labels[recording.subject] for recording in clear.manifest.recordings]
        columns = ({"condition": labels} if any(labels) else {}) | folder.kept_columns(clear.manifest, keep)
        folder.write_manifest(output, key, columns)
        if any(labels):
            terminal.say(f"The manifest shows each subject's class: {listed(sorted(set(labels)), 10)}.")
    return path


def open_manifest(config: ConfigDict) -> Manifest:
    if not config.data.path:
        raise InputError("give the corpus: a manifest, a folder or an audio file")
    with tempfile.TemporaryDirectory() as unused:
        source = open_with_any_classes(config, Path(unused))
    if not isinstance(source, Manifest):
        raise InputError(f"{config.data.path} holds features, and this needs the audio")
    return source


def usable(manifest: Manifest) -> Clear:
    """Copies are found now: once they have their own voices and noise, training could not tell them."""
    outcomes = check_audio(manifest)
    first: dict[tuple[int, str], int] = {}
    kept = [  # extraction looks no further at a recording under a second
        own.samples >= SHORTEST
        and own.squares > 0
        and own.dropped != SILENT
        and first.setdefault((each.subject, own.digest), number) == number
        for number, (each, own) in enumerate(zip(manifest.recordings, outcomes, strict=True))
    ]
    lost = [
        f"{each.name} ({each.origin})" for each, ok in zip(manifest.recordings, kept, strict=True) if not ok
    ]
    for note in manifest.notes:
        terminal.say(note)
    if lost:
        terminal.say(
            f"Left out, as silent, repeated, unreadable or under {SHORTEST / RATE} s: {listed(lost, 10)}."
        )
    if damaged := [r.name for r, own in zip(manifest.recordings, outcomes, strict=True) if own.damaged]:
        terminal.say(f"Damaged moments become silence in {listed(damaged, 10)}.")
    if not any(kept):
        raise InputError("no recording is left")
    recordings, outcomes = tuple(compress(manifest.recordings, kept)), list(compress(outcomes, kept))
    columns = {name: tuple(compress(cells, kept)) for name, cells in manifest.columns.items()}
    facts = [(*_named(manifest, each), own.digest) for each, own in zip(recordings, outcomes, strict=True)]
    left = replace(manifest, recordings=recordings, columns=columns)
    return Clear(left, as_heard(recordings, outcomes), digest(facts))


def _named(manifest: Manifest, recording: Recording) -> tuple[str, str]:
    return manifest.subjects.ids[recording.subject], recording.name


def _plan(manifest: Manifest, converter: Converter, secret: str, made_from: dict) -> Key:
    def choose(recording: Recording) -> Target:
        random = draws(secret, "target", *_named(manifest, recording))
        return converter.choose(lambda: next(pieces(recording)), random)

    converter.prepare()
    targets: dict[Target, int] = {}
    entries = []
    for recording, target in zip(manifest.recordings, in_parallel(choose, manifest.recordings), strict=True):
        subject, name = _named(manifest, recording)
        output = f"{new_name(secret, subject)}/{new_name(secret, subject, name)}.wav"
        entries.append(
            Entry(subject, name, str(recording.path), output, targets.setdefault(target, len(targets)))
        )
    return Key(secret, made_from, list(targets), entries)


def _convert(clear: Clear, converter: Converter, key: Key, output: Path) -> None:
    """In the order of the random names, so that the files' times tell nothing of the corpus's order."""
    missing = [n for n, entry in enumerate(key.entries) if not (output / entry.output).exists()]
    missing.sort(key=lambda n: Path(key.entries[n].output).name)
    if not missing:
        return
    (output / folder.MANIFEST).unlink(missing_ok=True)
    converter.prepare()

    def convert(task: tuple[int, int, Samples]) -> tuple[str, Samples]:
        number, place, samples = task
        entry = key.entries[number]
        random = draws(key.secret, "noise", entry.subject, entry.recording, place)
        # Whole steps, since an exact length is a file's fingerprint.
        return entry.output, converter(whole_steps(samples), Target(*key.targets[entry.target]), random)

    def counted(done: Iterator[tuple[str, Samples]]) -> Iterator[Samples]:
        for _, samples in done:
            yield samples
            advance(len(samples) / RATE)

    tasks = ((n, *piece) for n in missing for piece in enumerate(spoken_pieces(clear.manifest.recordings[n])))
    total = sum(each.seconds for each in clear.heard)
    with terminal.progress(
        "Anonymizing", total, total - sum(clear.heard[n].seconds for n in missing)
    ) as advance:
        for name, done in groupby(in_parallel(convert, tasks), lambda result: result[0]):
            files.private_folder((output / name).parent)
            folder.write_audio(output / name, counted(done))
