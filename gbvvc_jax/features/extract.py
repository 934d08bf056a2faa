"""Turning a manifest into a corpus: reuse what the store has, compute the rest, and note what is left out."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from gbvvc_jax.audio import conditions, header
from gbvvc_jax.audio import inventory as inventories
from gbvvc_jax.audio.copies import MARK, Marked, find_copies
from gbvvc_jax.audio.inventory import Inventory, length, location
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.checks import size_problems
from gbvvc_jax.corpus.notes import Note, Topic
from gbvvc_jax.corpus.types import Corpus, Manifest, Recording
from gbvvc_jax.errors import MOST_LISTED, InputError, refuse
from gbvvc_jax.features import store as stores
from gbvvc_jax.features import windows
from gbvvc_jax.features.joined import JoinedSets
from gbvvc_jax.features.recorded import MODELS, feature_settings
from gbvvc_jax.features.subject import REPEATED, SHORT, SILENT, UNREADABLE, Decoded, Extractor
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.support import files, terminal
from gbvvc_jax.support.text import counted
from gbvvc_jax.support.threads import one_blas_thread, thread_count, thread_pool

# A recording's mel bands stay in memory until its loudest frame is known, which takes 184 MB an hour.
HOURS_AT_ONCE = 16


class Part(NamedTuple):
    """One subject's part of the corpus."""

    decoded: list[Decoded]  # one for each recording
    rows: Samples | None  # [rows, features], or None if the audio was only checked


def extract(
    manifest: Manifest,
    features: FeatureSettings,
    store: Path | None,
    *,
    sets: JoinedSets | None = None,
    borrowed: Path | None = None,
    for_training: bool = True,
) -> Corpus:
    """Compute a row of features for every whole second of the recordings, or for every window.

    Args:
        manifest: The recordings. Its problems and those of the audio are raised together.
        features: The `features.*` settings.
        store: The feature store to write, if any. Subjects that it holds already are not computed again.
        sets: Those that `features` names, if they are loaded already.
        borrowed: A further store whose subjects are reused. It is only read.
        for_training: Whether to refuse more rows than training takes, and altered copies of one recording
            under two subjects. Exact copies are always refused.

    Returns:
        The rows, with notes on the audio that gave none.
    """
    cached_in, in_windows = store or borrowed, features.rows == "windows"
    inventory = inventories.take_inventory(manifest, cached_in / stores.CACHE if cached_in else None)
    lengths = [length(recording, inventory) for recording in manifest.recordings]
    rows = sum(windows.window_count(seconds * RATE) if in_windows else int(seconds) for seconds in lengths)

    def check_size(width: int) -> None:
        if for_training:
            seconds = sum(map(int, lengths))
            refuse([f"{seconds:,} seconds of audio would give {each}" for each in size_problems(rows, width)])

    check_size(1)
    if inventories.known_problems(manifest, inventory):  # before any model is downloaded
        check_audio(manifest, for_training, _shortest(features))
    sets = sets or JoinedSets(features)
    settings, names = feature_settings(features, sets.recorded), sets.names
    check_size(len(names))
    keys, made_with = [], {name: value for name, value in settings.items() if name not in MODELS}
    if store or borrowed:
        for digest in inventories.digest_subjects(manifest, inventory).values():
            keys.append(xxhash.xxh3_128_hexdigest(json.dumps([digest, made_with, header.REVISION]).encode()))
    known = {
        subject: part
        for subject, key in enumerate(keys)
        for folder in filter(None, (borrowed, store))
        if (part := _load(folder / stores.CACHE / f"{key}.npz", len(names)))
    }
    caches = [store / stores.CACHE / f"{key}.npz" for key in keys] if store else []
    with stores.writing(store) if store else nullcontext():
        if store:
            files.private_folder(store / stores.CACHE)
            inventories.save_inventory(inventory, store / stores.CACHE)
        parts = _gather(manifest, inventory, features, sets, known, caches, _shortest(features))
        decoded = [result for part in parts for result in part.decoded]
        refuse(_problems(manifest, decoded, for_training))
        corpus = _assemble(manifest, inventory, parts, names, settings)
        if store:
            stores.save(store, corpus)
            current = {*caches, store / stores.CACHE / inventories.REMEMBERED}
            for stale in {*(store / stores.CACHE).iterdir()} - current:
                stale.unlink()
    return corpus


def check_audio(manifest: Manifest, near_copies: bool = True, shortest: int = RATE) -> list[Decoded]:
    """Decode every recording, and refuse what `extract` would. No features are computed.

    Args:
        manifest: The recordings.
        near_copies: Whether to look for altered copies under two subjects, besides exact ones.
        shortest: The fewest samples at 16 kHz that a recording needs in order not to be dropped.

    Returns:
        What decoding showed about each recording, in the manifest's order.
    """
    inventory = inventories.take_inventory(manifest, None)
    parts = _gather(manifest, inventory, FeatureSettings(), None, {}, [], shortest)
    decoded = [result for part in parts for result in part.decoded]
    refuse(_problems(manifest, decoded, near_copies))
    return decoded


def with_conditions(corpus: Corpus, manifest: Manifest) -> Corpus:
    """Measure the recording conditions of a `corpus` that was stored without them, from its `manifest`."""
    names = ((manifest.subjects.ids[each.subject], each.name) for each in manifest.recordings)
    decoded = dict(zip(names, check_audio(manifest, near_copies=False), strict=True))
    ours = zip(corpus.recording_owners(), corpus.recording_names, strict=True)
    found = [decoded.get((corpus.subjects.ids[owner], name)) for owner, name in ours]
    return replace(corpus, recording_conditions=_by_key([*filter(None, found)]) if all(found) else {})


def _by_key(decoded: Sequence[Decoded]) -> dict[str, tuple[Any, ...]]:
    def frozen(value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    return {key: tuple(frozen(result.conditions.get(key)) for result in decoded) for key in conditions.KEYS}


def with_marks(recordings: Sequence[Recording], decoded: Sequence[Decoded]) -> list[Marked]:
    """Pair `recordings` with the lengths and marks in their `decoded` results, for `find_copies`."""
    return [
        Marked(each, own.samples / RATE, own.marks) for each, own in zip(recordings, decoded, strict=True)
    ]


def _shortest(features: FeatureSettings) -> int:
    return windows.SHORTEST if features.rows == "windows" else RATE


def _gather(
    manifest: Manifest,
    inventory: Inventory,
    settings: FeatureSettings,
    sets: JoinedSets | None,
    known: Mapping[int, Part],
    caches: Sequence[Path],
    shortest: int,
) -> list[Part]:
    """Return every subject's part, `known` already or from the audio. Save new ones in their `caches`."""
    parts, everyone = dict(known), range(len(manifest.subjects.ids))
    missing: dict[int, list[Recording]] = {subject: [] for subject in everyone if subject not in parts}
    for recording in manifest.recordings:
        missing.get(recording.subject, []).append(recording)
    lengths = [length(recording, inventory) for recordings in missing.values() for recording in recordings]

    def compute(subject: int) -> None:
        parts[subject] = part = Part(*extractor(missing[subject]))
        if caches and part.rows is not None:
            _save(caches[subject], part.decoded, part.rows)

    if missing:
        np.empty(30_000_000, np.uint8)  # once glibc has freed this much, it reuses our blocks' memory
        threads = min(thread_count(), int(HOURS_AT_ONCE * 3600 / max([1, *lengths])))
        with (
            terminal.progress("Features" if sets else "Checking audio", sum(lengths)) as advance,
            one_blas_thread(),
            thread_pool(threads + 1) as subjects,  # these only wait for the workers
            thread_pool(threads) as workers,
        ):
            extractor = Extractor(
                inventory, settings, sets, workers, advance, manifest.skips_unreadable, shortest
            )
            try:
                for done in as_completed([subjects.submit(compute, subject) for subject in missing]):
                    done.result()
            finally:
                extractor.stop.set()
    return [parts[subject] for subject in everyone]


def _save(cache: Path, decoded: Sequence[Decoded], rows: Samples) -> None:
    """Cache a subject's part without waiting for the disk: a damaged file fails its CRC, and is redone."""
    text = json.dumps([vars(result) | {"marks": len(result.marks)} for result in decoded]).encode()
    marks = b"".join(result.marks.tobytes() for result in decoded)
    # np.savez, or an archive's many small writes, take longer than a short recording's rows.
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("part", b"\n".join([text, marks + rows.tobytes()]))
    try:
        with open(cache, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.write(packed.getbuffer())
    except OSError as error:
        raise files.unwritable(cache, error) from error


def _load(cache: Path, features: int) -> Part | None:
    try:
        with zipfile.ZipFile(cache) as archive:
            text, _, packed = archive.read("part").partition(b"\n")
        facts = json.loads(text)
        ends = np.cumsum([0, *(each["marks"] for each in facts)])
        marks, rows = (
            np.frombuffer(packed, MARK, ends[-1]),
            np.frombuffer(packed, np.float32, offset=ends[-1] * MARK.itemsize),
        )
        decoded = [
            Decoded(**each | {"marks": marks[a:b]}) for each, a, b in zip(facts, ends, ends[1:], strict=False)
        ]
        is_current = all("conditions" in each for each in facts)
        return Part(decoded, rows.reshape(-1, features)) if is_current else None
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def _problems(manifest: Manifest, decoded: Sequence[Decoded], near_copies: bool) -> list[str]:
    recordings, ids = manifest.recordings, manifest.subjects.ids
    problems, skippable = [*manifest.problems, *manifest.class_problems], False
    first: dict[str, int] = {}
    pairs = []
    for number, result in enumerate(decoded):
        if result.is_refused(manifest.skips_unreadable):
            problems.append(f"{location(recordings[number])} {result.problem}")
            skippable |= result.dropped == UNREADABLE
        elif not result.dropped and first.setdefault(result.digest, number) != number:
            pairs.append((first[result.digest], number))
    if near_copies:
        distinct = [number for number in first.values() if decoded[number].samples >= RATE]
        marked = with_marks([recordings[n] for n in distinct], [decoded[n] for n in distinct])
        found = find_copies(marked, [each.recording.subject for each in marked])
        pairs += [(distinct[one], distinct[other]) for one, other in islice(found, MOST_LISTED)]
    for pair in sorted(pairs):
        one, other = (f"{ids[recordings[n].subject]} ({location(recordings[n])})" for n in pair)
        how = (
            ""
            if len({decoded[n].digest for n in pair}) == 1
            else ", though one is compressed, cut or quieter"
        )
        problems.append(
            f"the same audio is under two subjects{how}: {one} and {other}; remove one, or give them one ID"
        )
    if skippable:
        problems[-1] += " (data.skip_unreadable=true lists unreadable files and goes on without them)"
    return problems


def _assemble(
    manifest: Manifest,
    inventory: Inventory,
    parts: Sequence[Part],
    names: tuple[str, ...],
    settings: Mapping[str, Any],
) -> Corpus:
    decoded = [result for part in parts for result in part.decoded]
    kept = [pair for pair in zip(manifest.recordings, decoded, strict=True) if pair[1].seconds]
    present = [any(result.seconds for result in part.decoded) for part in parts]
    in_windows = settings.get("rows") == "windows"
    notes = _notes(manifest, decoded, present, in_windows)
    if not kept:
        least = "a tenth of a" if in_windows else "a whole"
        raise InputError("\n  ".join([f"no recording has {least} second of sound", *map(str, notes)]))
    counts = [len(result.seconds) for _, result in kept]
    numbers = np.cumsum(present, dtype=np.int32) - 1
    return Corpus(
        subjects=manifest.subjects.among(present),
        feature_names=names,
        features=np.concatenate([part.rows for part in parts if part.rows is not None]),
        subject=numbers[[recording.subject for recording, _ in kept]].repeat(counts),
        recording=np.arange(len(kept), dtype=np.int32).repeat(counts),
        second=np.concatenate([result.seconds for _, result in kept], dtype=np.int32),
        recording_names=tuple(recording.name for recording, _ in kept),
        recording_facts={
            "seconds": tuple(result.samples / RATE for _, result in kept),
            "sample_rate": tuple(float(inventory[recording.path].rate) for recording, _ in kept),
            "file": replace(manifest, recordings=tuple(recording for recording, _ in kept)).file_numbers(),
        },
        recording_conditions=_by_key([result for _, result in kept]),
        feature_settings=settings,
        notes=(*manifest.notes, *notes),
        synthetic=manifest.synthetic,
        read_with=manifest.read_with,
    )


def _notes(
    manifest: Manifest, decoded: Sequence[Decoded], present: Sequence[bool], in_windows: bool
) -> list[Note]:
    """Write a note for each kind of loss."""
    ids, notes = manifest.subjects.ids, []

    def dropped(what: str, names: Sequence[str] = ()) -> None:
        notes.append(Note.of(f"Dropped {what}", ", ".join(names), Topic.EXTRACTION))

    lost: dict[str, list[str]] = {UNREADABLE: [], SHORT: [], SILENT: [], REPEATED: [], "": []}
    damaged = []
    for recording, result in zip(manifest.recordings, decoded, strict=True):
        name = f"{recording.name} ({ids[recording.subject]})"
        if not result.seconds:
            lost[result.dropped].append(f"{name} {result.problem.partition(':')[0]}".strip())
        elif result.damaged:
            damaged.append(name)
    for reason, names in lost.items():
        if names:
            why = "shorter than a tenth of a second" if in_windows and reason == SHORT else reason
            dropped(f"{counted(len(names), 'recording')}, {why or 'silent throughout'}", names)
    if damaged:
        seconds = sum(result.damaged for result in decoded if result.seconds)
        dropped(f"{seconds:.2f} s of damaged audio in {counted(len(damaged), 'recording')}", damaged)
    used = [result for result in decoded if not result.dropped]
    for loss in _lost_of_windows(used) if in_windows else _lost_of_seconds(used):
        dropped(loss)
    if absent := [subject for subject, there in zip(ids, present, strict=True) if not there]:
        dropped(f"{counted(len(absent), 'subject')} left with no rows", absent)
    return notes


def _lost_of_seconds(used: Sequence[Decoded]) -> Iterator[str]:
    if ends := [result.samples % RATE for result in used if result.samples % RATE]:
        yield f"{counted(len(ends), 'last partial second')}, {sum(ends) / RATE:.1f} s in all"
    if spoilt := sum(len(result.spoilt) for result in used):
        yield f"{counted(spoilt, 'second')} of digital silence"
    if silent := sum(result.samples // RATE - len(result.seconds) for result in used) - spoilt:
        yield counted(silent, "silent second")


def _lost_of_windows(used: Sequence[Decoded]) -> Iterator[str]:
    if digital := sum(result.silence for result in used):
        yield f"{digital / RATE:.1f} s of digital silence"
    if quiet := sum(result.quiet for result in used):
        yield f"{quiet / RATE:.1f} s in silent windows"
