"""A manifest to a corpus: reuse what the store has, compute the rest, and say what was left out."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from ml_collections import ConfigDict

from gbvvc_jax import files, terminal
from gbvvc_jax.corpus.types import Corpus, Manifest, Recording, Subjects
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.features import inventory as inventories
from gbvvc_jax.features import store as stores
from gbvvc_jax.features.audio import RATE, Samples
from gbvvc_jax.features.inventory import Inventory, length, place, subject_digests
from gbvvc_jax.features.subject import REPEATED, SHORT, SILENT, Extractor, Outcome, feature_set
from gbvvc_jax.features.threads import cores, thread_pool

__all__ = ["check_audio", "extract", "feature_settings", "features_config", "subject_digests"]

# Raise it with any change to the rows that given audio yields: stores and models then know.
REVISION = 1
# A recording's mel bands wait in memory for its loudest frame, 184 MB an hour.
HOURS_AT_ONCE = 16


class Part(NamedTuple):
    """One subject's share of the corpus."""

    outcomes: list[Outcome]
    rows: Samples | None


def feature_settings(features: ConfigDict) -> dict[str, Any]:
    return {"revision": REVISION, "set": features.set, "drop_silence": features.drop_silence}


def features_config(settings: Mapping[str, Any]) -> ConfigDict:
    """The `features` argument with which `extract` repeats a corpus's or a model's preprocessing."""
    if settings.get("revision") != REVISION:
        raise InputError(
            "these features were defined by another release of gbvvc-jax: use it, or train again"
        )
    return ConfigDict({"set": settings["set"], "drop_silence": settings["drop_silence"]})


def extract(manifest: Manifest, features: ConfigDict, store: Path | None) -> Corpus:
    """Rows of features for every whole second. With a store, only changed subjects are computed."""
    settings = feature_settings(features)
    names = feature_set(features.set).NAMES
    inventory = inventories.take_inventory(manifest, store)
    doomed = bool(inventories.known_problems(manifest, inventory))
    caches: list[Path | None] = [None] * len(manifest.subjects.ids)
    with stores.writing(store) if store and not doomed else nullcontext():
        if store:
            digests = inventories.digest_subjects(manifest, inventory).values()
            keys = (xxhash.xxh3_128_hexdigest(json.dumps([each, settings]).encode()) for each in digests)
            caches = [store / stores.CACHE / f"{key}.npz" for key in keys]
            if not doomed:
                files.private_folder(store / stores.CACHE)
                inventories.remember(inventory, store)
        parts = _gather(manifest, inventory, settings, caches, doomed)
        outcomes = [outcome for part in parts for outcome in part.outcomes]
        refuse([*manifest.problems, *_problems(manifest, outcomes)])
        corpus = _assemble(manifest, inventory, parts, names, settings)
        if store:
            stores.save(store, corpus)
            for stale in {*(store / stores.CACHE).iterdir()} - {*caches, store / stores.CACHE / "files.json"}:
                stale.unlink()
    return corpus


def check_audio(manifest: Manifest) -> list[Outcome]:
    """Decode every recording, and refuse what `extract` would. No rows are computed."""
    inventory = inventories.take_inventory(manifest, None)
    parts = _gather(manifest, inventory, {}, [None] * len(manifest.subjects.ids), doomed=True)
    outcomes = [outcome for part in parts for outcome in part.outcomes]
    refuse([*manifest.problems, *_problems(manifest, outcomes)])
    return outcomes


def _gather(
    manifest: Manifest,
    inventory: Inventory,
    settings: Mapping[str, Any],
    caches: Sequence[Path | None],
    doomed: bool,
) -> list[Part]:
    """Every subject's part, from her cache file or from her audio."""
    from threadpoolctl import threadpool_limits

    parts = {subject: part for subject, cache in enumerate(caches) if cache and (part := _load(cache))}
    missing: dict[int, list[Recording]] = {s: [] for s in range(len(caches)) if s not in parts}
    for recording in manifest.recordings:
        missing.get(recording.subject, []).append(recording)
    lengths = [length(recording, inventory) for recordings in missing.values() for recording in recordings]

    def compute(subject: int) -> None:
        parts[subject] = part = Part(*extractor(missing[subject]))
        if (cache := caches[subject]) and part.rows is not None:
            _save(cache, part.outcomes, part.rows)

    if missing:
        np.empty(30_000_000, np.uint8)  # once glibc has freed this much, it reuses our blocks' memory
        threads = min(cores(), int(HOURS_AT_ONCE * 3600 / max([1, *lengths])))
        with (
            terminal.progress("Checking audio" if doomed else "Features", sum(lengths)) as advance,
            threadpool_limits(1, "blas"),  # our threads fill the cores, and BLAS's would change the rounding
            thread_pool(threads + 1) as subjects,  # these only wait for the workers
            thread_pool(threads) as workers,
        ):
            extractor = Extractor(inventory, settings, workers, advance, doomed)
            try:
                for done in as_completed([subjects.submit(compute, subject) for subject in missing]):
                    done.result()
            finally:
                extractor.stop.set()
    return [parts[subject] for subject in range(len(caches))]


def _save(cache: Path, outcomes: Sequence[Outcome], rows: Samples) -> None:
    """Without waiting for the disk: a torn archive fails its CRCs, and is computed again."""
    text = json.dumps([vars(outcome) for outcome in outcomes]).encode()
    cache.touch(0o600)
    try:
        np.savez(cache, rows=rows, outcomes=np.frombuffer(text, np.uint8))
    except OSError as error:
        raise files.unwritable(cache, error) from error


def _load(cache: Path) -> Part | None:
    try:
        with cache.open("rb") as file, np.load(file) as saved:
            return Part([Outcome(**each) for each in json.loads(saved["outcomes"].tobytes())], saved["rows"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def _problems(manifest: Manifest, outcomes: Sequence[Outcome]) -> list[str]:
    problems, ids = [], manifest.subjects.ids
    first: dict[str, Recording] = {}
    for recording, outcome in zip(manifest.recordings, outcomes, strict=True):
        if outcome.problem:
            problems.append(f"{place(recording)} {outcome.problem}")
        elif not outcome.dropped and (other := first.setdefault(outcome.digest, recording)) is not recording:
            problems.append(
                f"the same audio is under two subjects: {ids[other.subject]} ({place(other)}) "
                f"and {ids[recording.subject]} ({place(recording)}); remove one"
            )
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
        raise InputError("\n  ".join(["no recording has a whole second of sound", *notes]))
    everyone, counts = manifest.subjects, [len(outcome.seconds) for _, outcome in kept]
    numbers = np.cumsum(present, dtype=np.int32) - 1
    sources: dict[tuple[int, Path], int] = {}
    return Corpus(
        subjects=Subjects(
            tuple(compress(everyone.ids, present)),
            tuple(compress(everyone.labels, present)),
            {name: tuple(compress(values, present)) for name, values in everyone.covariates.items()},
        ),
        feature_names=names,
        features=np.concatenate([part.rows for part in parts if part.rows is not None]),
        subject=numbers[[recording.subject for recording, _ in kept]].repeat(counts),
        recording=np.arange(len(kept), dtype=np.int32).repeat(counts),
        second=np.concatenate([outcome.seconds for _, outcome in kept], dtype=np.int32),
        recording_names=tuple(recording.name for recording, _ in kept),
        recording_facts={
            "seconds": tuple(outcome.samples / RATE for _, outcome in kept),
            "sample_rate": tuple(float(inventory[recording.path].rate) for recording, _ in kept),
            "file": tuple(sources.setdefault((r.subject, r.path), len(sources)) for r, _ in kept),
        },
        feature_settings=settings,
        notes=(*manifest.notes, *notes),
        synthetic=manifest.synthetic,
        read_with=manifest.read_with,
    )


def _notes(manifest: Manifest, outcomes: Sequence[Outcome], present: Sequence[bool]) -> list[str]:
    """A sentence for each kind of loss. Names follow its first colon, and never come before."""
    ids, notes = manifest.subjects.ids, []
    lost: dict[str, list[str]] = {SHORT: [], SILENT: [], REPEATED: [], "": []}
    for recording, outcome in zip(manifest.recordings, outcomes, strict=True):
        if not outcome.seconds:
            lost[outcome.dropped].append(f"{recording.name} ({ids[recording.subject]})")
    for reason, names in lost.items():
        if names:
            reason = reason or "silent throughout"
            notes.append(f"Dropped {_count(len(names), 'recording')}, {reason}: {', '.join(names)}.")
    used = [outcome for outcome in outcomes if not outcome.dropped]
    if ends := [outcome.samples % RATE for outcome in used if outcome.samples % RATE]:
        notes.append(f"Dropped {_count(len(ends), 'last partial second')}, {sum(ends) / RATE:.1f} s in all.")
    if silent := sum(outcome.samples // RATE - len(outcome.seconds) for outcome in used):
        notes.append(f"Dropped {_count(silent, 'silent second')}.")
    if absent := [subject for subject, there in zip(ids, present, strict=True) if not there]:
        notes.append(f"Dropped {_count(len(absent), 'subject')} left with no rows: {', '.join(absent)}.")
    return notes


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
