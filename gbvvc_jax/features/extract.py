"""A manifest to a corpus: reuse what the store has, compute the rest, and say what was left out."""

import io
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from gbvvc_jax.audio import header
from gbvvc_jax.audio import inventory as inventories
from gbvvc_jax.audio.copies import MARK, Marked, find_copies
from gbvvc_jax.audio.inventory import Inventory, length, place
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.checks import size_problems
from gbvvc_jax.corpus.notes import Note, Topic
from gbvvc_jax.corpus.types import Corpus, Manifest, Recording
from gbvvc_jax.errors import MOST_LISTED, InputError, refuse
from gbvvc_jax.features import store as stores
from gbvvc_jax.features.feature_set import feature_set
from gbvvc_jax.features.recorded import feature_settings
from gbvvc_jax.features.subject import REPEATED, SHORT, SILENT, UNREADABLE, Decoded, Extractor
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.support import files, terminal
from gbvvc_jax.support.text import counted
from gbvvc_jax.support.threads import one_blas_thread, thread_count, thread_pool

# A recording's mel bands wait in memory for its loudest frame, 184 MB an hour.
HOURS_AT_ONCE = 16


class Part(NamedTuple):
    """One subject's share of the corpus."""

    outcomes: list[Decoded]
    rows: Samples | None


def extract(
    manifest: Manifest,
    features: FeatureSettings,
    store: Path | None,
    *,
    borrowed: Path | None = None,
    for_training: bool = True,
) -> Corpus:
    """Rows of features for every whole second.

    Only those subjects are computed who are neither in `store` nor in the `borrowed` one, which is only read.
    Rows that are not `for_training` may be more than training takes, and may hold near copies.
    """
    settings = feature_settings(features)
    names = feature_set(features.set).names
    remembering = store or borrowed
    inventory = inventories.take_inventory(manifest, remembering / stores.CACHE if remembering else None)
    if for_training:
        seconds = sum(int(length(recording, inventory)) for recording in manifest.recordings)
        refuse(
            [f"{seconds:,} seconds of audio would give {each}" for each in size_problems(seconds, len(names))]
        )
    only_checks = bool(inventories.known_problems(manifest, inventory))
    keys = []
    if store or borrowed:
        for digest in inventories.digest_subjects(manifest, inventory).values():
            keys.append(xxhash.xxh3_128_hexdigest(json.dumps([digest, settings, header.REVISION]).encode()))
    known = {
        subject: part
        for subject, key in enumerate(keys)
        for folder in filter(None, (borrowed, store))
        if (part := _load(folder / stores.CACHE / f"{key}.npz", len(names)))
    }
    caches = [store / stores.CACHE / f"{key}.npz" for key in keys] if store else []
    with stores.writing(store) if store and not only_checks else nullcontext():
        if store and not only_checks:
            files.private_folder(store / stores.CACHE)
            inventories.remember(inventory, store / stores.CACHE)
        parts = _gather(manifest, inventory, features, known, caches, only_checks)
        outcomes = [outcome for part in parts for outcome in part.outcomes]
        refuse(_problems(manifest, outcomes, for_training))
        corpus = _assemble(manifest, inventory, parts, names, settings)
        if store:
            stores.save(store, corpus)
            current = {*caches, store / stores.CACHE / inventories.REMEMBERED}
            for stale in {*(store / stores.CACHE).iterdir()} - current:
                stale.unlink()
    return corpus


def check_audio(manifest: Manifest, near_copies: bool = True, shortest: int = RATE) -> list[Decoded]:
    """Decode every recording, and refuse what `extract` would. No rows are computed."""
    inventory = inventories.take_inventory(manifest, None)
    parts = _gather(manifest, inventory, FeatureSettings(), {}, [], only_checks=True, shortest=shortest)
    outcomes = [outcome for part in parts for outcome in part.outcomes]
    refuse(_problems(manifest, outcomes, near_copies))
    return outcomes


def with_marks(recordings: Sequence[Recording], outcomes: Sequence[Decoded]) -> list[Marked]:
    return [
        Marked(each, own.samples / RATE, own.marks) for each, own in zip(recordings, outcomes, strict=True)
    ]


def _gather(
    manifest: Manifest,
    inventory: Inventory,
    settings: FeatureSettings,
    known: Mapping[int, Part],
    caches: Sequence[Path],
    only_checks: bool,
    shortest: int = RATE,
) -> list[Part]:
    """Every subject's part, `known` already or from the audio. Each new one goes to its file of `caches`."""
    parts, everyone = dict(known), range(len(manifest.subjects.ids))
    missing: dict[int, list[Recording]] = {subject: [] for subject in everyone if subject not in parts}
    for recording in manifest.recordings:
        missing.get(recording.subject, []).append(recording)
    lengths = [length(recording, inventory) for recordings in missing.values() for recording in recordings]

    def compute(subject: int) -> None:
        parts[subject] = part = Part(*extractor(missing[subject]))
        if caches and part.rows is not None:
            _save(caches[subject], part.outcomes, part.rows)

    if missing:
        np.empty(30_000_000, np.uint8)  # once glibc has freed this much, it reuses our blocks' memory
        threads = min(thread_count(), int(HOURS_AT_ONCE * 3600 / max([1, *lengths])))
        with (
            terminal.progress("Checking audio" if only_checks else "Features", sum(lengths)) as advance,
            one_blas_thread(),
            thread_pool(threads + 1) as subjects,  # these only wait for the workers
            thread_pool(threads) as workers,
        ):
            extractor = Extractor(
                inventory, settings, workers, advance, only_checks, manifest.skips_unreadable, shortest
            )
            try:
                for done in as_completed([subjects.submit(compute, subject) for subject in missing]):
                    done.result()
            finally:
                extractor.stop.set()
    return [parts[subject] for subject in everyone]


def _save(cache: Path, outcomes: Sequence[Decoded], rows: Samples) -> None:
    """Without waiting for the disk: a torn archive fails its CRCs, and is computed again."""
    text = json.dumps([vars(outcome) | {"marks": len(outcome.marks)} for outcome in outcomes]).encode()
    marks = b"".join(outcome.marks.tobytes() for outcome in outcomes)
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
        outcomes = [
            Decoded(**each | {"marks": marks[a:b]}) for each, a, b in zip(facts, ends, ends[1:], strict=False)
        ]
        return Part(outcomes, rows.reshape(-1, features))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def _problems(manifest: Manifest, outcomes: Sequence[Decoded], near_copies: bool) -> list[str]:
    recordings, ids = manifest.recordings, manifest.subjects.ids
    problems, skippable = [*manifest.problems, *manifest.class_problems], False
    first: dict[str, int] = {}
    pairs = []
    for number, outcome in enumerate(outcomes):
        if outcome.is_refused(manifest.skips_unreadable):
            problems.append(f"{place(recordings[number])} {outcome.problem}")
            skippable |= outcome.dropped == UNREADABLE
        elif not outcome.dropped and first.setdefault(outcome.digest, number) != number:
            pairs.append((first[outcome.digest], number))
    if near_copies:
        distinct = [number for number in first.values() if outcomes[number].samples >= RATE]
        marked = with_marks([recordings[n] for n in distinct], [outcomes[n] for n in distinct])
        found = find_copies(marked, [each.recording.subject for each in marked])
        pairs += [(distinct[one], distinct[other]) for one, other in islice(found, MOST_LISTED)]
    for pair in sorted(pairs):
        one, other = (f"{ids[recordings[n].subject]} ({place(recordings[n])})" for n in pair)
        how = (
            ""
            if len({outcomes[n].digest for n in pair}) == 1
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
    outcomes = [outcome for part in parts for outcome in part.outcomes]
    kept = [pair for pair in zip(manifest.recordings, outcomes, strict=True) if pair[1].seconds]
    present = [any(outcome.seconds for outcome in part.outcomes) for part in parts]
    notes = _notes(manifest, outcomes, present)
    if not kept:
        raise InputError("\n  ".join(["no recording has a whole second of sound", *map(str, notes)]))
    counts = [len(outcome.seconds) for _, outcome in kept]
    numbers = np.cumsum(present, dtype=np.int32) - 1
    return Corpus(
        subjects=manifest.subjects.among(present),
        feature_names=names,
        features=np.concatenate([part.rows for part in parts if part.rows is not None]),
        subject=numbers[[recording.subject for recording, _ in kept]].repeat(counts),
        recording=np.arange(len(kept), dtype=np.int32).repeat(counts),
        second=np.concatenate([outcome.seconds for _, outcome in kept], dtype=np.int32),
        recording_names=tuple(recording.name for recording, _ in kept),
        recording_facts={
            "seconds": tuple(outcome.samples / RATE for _, outcome in kept),
            "sample_rate": tuple(float(inventory[recording.path].rate) for recording, _ in kept),
            "file": replace(manifest, recordings=tuple(recording for recording, _ in kept)).file_numbers(),
        },
        feature_settings=settings,
        notes=(*manifest.notes, *notes),
        synthetic=manifest.synthetic,
        read_with=manifest.read_with,
    )


def _notes(manifest: Manifest, outcomes: Sequence[Decoded], present: Sequence[bool]) -> list[Note]:
    """Write a note for each kind of loss."""
    ids, notes = manifest.subjects.ids, []

    def dropped(what: str, names: Sequence[str] = ()) -> None:
        notes.append(Note.of(f"Dropped {what}", ", ".join(names), Topic.EXTRACTION))

    lost: dict[str, list[str]] = {UNREADABLE: [], SHORT: [], SILENT: [], REPEATED: [], "": []}
    damaged = []
    for recording, outcome in zip(manifest.recordings, outcomes, strict=True):
        name = f"{recording.name} ({ids[recording.subject]})"
        if not outcome.seconds:
            lost[outcome.dropped].append(f"{name} {outcome.problem.partition(':')[0]}".strip())
        elif outcome.damaged:
            damaged.append(name)
    for reason, names in lost.items():
        if names:
            dropped(f"{counted(len(names), 'recording')}, {reason or 'silent throughout'}", names)
    if damaged:
        seconds = sum(outcome.damaged for outcome in outcomes if outcome.seconds)
        dropped(f"{seconds:.2f} s of damaged audio in {counted(len(damaged), 'recording')}", damaged)
    used = [outcome for outcome in outcomes if not outcome.dropped]
    if ends := [outcome.samples % RATE for outcome in used if outcome.samples % RATE]:
        dropped(f"{counted(len(ends), 'last partial second')}, {sum(ends) / RATE:.1f} s in all")
    if spoilt := sum(len(outcome.spoilt) for outcome in used):
        dropped(f"{counted(spoilt, 'second')} of digital silence")
    if silent := sum(outcome.samples // RATE - len(outcome.seconds) for outcome in used) - spoilt:
        dropped(counted(silent, "silent second"))
    if absent := [subject for subject, there in zip(ids, present, strict=True) if not there]:
        dropped(f"{counted(len(absent), 'subject')} left with no rows", absent)
    return notes
