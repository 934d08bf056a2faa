"""What is known of a manifest's files before any is decoded: lengths, sample rates and digests."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from gbvvc_jax.audio.header import SLACK, read_header, stamp
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.support import files
from gbvvc_jax.support.threads import thread_count, thread_pool

FORMAT_VERSION = 1
REMEMBERED = "files.json"  # in a feature store's cache
MOST_HOURS_EACH, MOST_HOURS_IN_ALL = 6, 1000
LOWEST_RATE, HIGHEST_RATE = 4000, 768_000


@dataclass
class AudioFile:
    """What is known of one file without decoding it."""

    stamp: str = ""  # changes whenever the file may have
    seconds: float = 0
    rate: int = 0  # Hz
    channels: int = 0
    digest: str = ""  # of the file's bytes, once `digest_subjects` has read them
    problem: str = ""  # why it cannot be read, worded to follow its name


Inventory = dict[Path, AudioFile]

_seen: dict[str, AudioFile] = {}  # by stamp, so that a process reads no file for its digest twice


def take_inventory(manifest: Manifest, cache: Path | None) -> Inventory:
    """Read the header of every file in `manifest`, and refuse audio that is longer than the limits.

    Args:
        manifest: The recordings.
        cache: A folder that `save_inventory` may have written to. Unchanged files are not opened.

    Returns:
        The facts of each file, by its path. An unreadable file has a `problem`.
    """
    if cache:
        with suppress(OSError, InputError, KeyError, TypeError):  # only a shortcut
            for saved in files.read_versioned_json(cache / REMEMBERED, FORMAT_VERSION)["files"]:
                _seen.setdefault(saved["stamp"], AudioFile(**saved))
    inventory = {path: _inspect(path) for path in {recording.path for recording in manifest.recordings}}
    hours = [length(recording, inventory) / 3600 for recording in manifest.recordings]
    too_long = [
        f"{location(recording)} lasts {taken:.1f} hours, and the limit is {MOST_HOURS_EACH}: "
        "cut it with start and end columns"
        for recording, taken in zip(manifest.recordings, hours, strict=True)
        if taken > MOST_HOURS_EACH
    ]
    if sum(hours) > MOST_HOURS_IN_ALL:
        too_long.append(
            f"the recordings last {sum(hours):.0f} hours, and the limit is {MOST_HOURS_IN_ALL}: list fewer"
        )
    if too_long:
        refuse([*too_long, *known_problems(manifest, inventory)])
    return inventory


def save_inventory(inventory: Inventory, cache: Path) -> None:
    """Save the `inventory` in the folder `cache`, for `take_inventory` to reuse."""
    saved = sorted((vars(file) for file in inventory.values()), key=lambda file: file["stamp"])
    files.write_json(cache / REMEMBERED, {"format_version": FORMAT_VERSION, "files": saved})


def _inspect(path: Path) -> AudioFile:
    try:
        if (now := stamp(path)) not in _seen:
            header = read_header(path)
            _seen[now] = AudioFile(now, header.seconds, header.rate, header.channels)
        return _seen[now]
    except OSError as error:
        return AudioFile(problem=f"cannot be read ({error.strerror})")
    except ValueError as error:
        return AudioFile(problem=str(error))


def location(recording: Recording) -> str:
    """Return where a `recording` is listed and its file's name, to begin a message with."""
    return f"{recording.origin}: {recording.path.name}"


def length(recording: Recording, inventory: Inventory) -> float:
    """Return the length of a `recording` in seconds, going by its file's header in the `inventory`."""
    whole = inventory[recording.path].seconds
    return max(0, (whole if recording.end is None else min(whole, recording.end)) - recording.start)


def file_problem(file: AudioFile) -> str:
    """Return why a `file` cannot be used at all, or an empty string."""
    if file.problem or LOWEST_RATE <= file.rate <= HIGHEST_RATE:
        return file.problem
    return f"has a sample rate of {file.rate} Hz, outside {LOWEST_RATE} to {HIGHEST_RATE}"


def header_problem(recording: Recording, inventory: Inventory) -> str:
    """Return why a `recording`'s file, channel or segment cannot be used, or an empty string."""
    if problem := file_problem(file := inventory[recording.path]):
        return problem
    if (recording.channel or 0) >= file.channels:
        return f"has no channel {recording.channel}: it has {file.channels}, counted from 0"
    if recording.start > file.seconds or (recording.end or 0) > file.seconds + SLACK:
        return f"lasts {file.seconds:.2f} s, so the segment passes its end; start and end are in seconds"
    return ""


def known_problems(manifest: Manifest, inventory: Inventory) -> list[str]:
    """Return the `manifest`'s own problems, and those that the `inventory` shows without any decoding."""
    counted = (
        r for r in manifest.recordings if not (manifest.skips_unreadable and file_problem(inventory[r.path]))
    )
    found = ((recording, header_problem(recording, inventory)) for recording in counted)
    of_files = [f"{location(recording)} {problem}" for recording, problem in found if problem]
    return [*manifest.problems, *manifest.class_problems, *of_files]


def digest_subjects(manifest: Manifest, inventory: Inventory) -> dict[str, str]:
    """Return a digest for each subject ID in `manifest`, and add the files' digests to the `inventory`.

    A subject's digest covers the names, segments and file contents of their recordings, but not where the
    files lie on disk.
    """

    def digest_file(path: Path) -> None:
        with path.open("rb", buffering=0) as file:
            inventory[path].digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]

    with thread_pool(thread_count()) as pool:
        list(
            pool.map(digest_file, [path for path, file in inventory.items() if file.rate and not file.digest])
        )
    digests = [xxhash.xxh3_128() for _ in manifest.subjects.ids]
    for each in manifest.recordings:
        facts = [each.name, float(each.start), each.end and float(each.end), inventory[each.path].digest]
        facts += [] if each.channel is None else [each.channel]
        digests[each.subject].update(json.dumps(facts).encode())
    return {
        subject: digest.hexdigest() for subject, digest in zip(manifest.subjects.ids, digests, strict=True)
    }
