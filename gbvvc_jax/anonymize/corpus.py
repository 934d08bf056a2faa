"""Anonymizing a whole corpus: checking its audio, planning names and targets, and converting the files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, compress, groupby
from pathlib import Path
from typing import Any, NamedTuple

from gbvvc_jax.anonymize import folder
from gbvvc_jax.anonymize.converters import Converter
from gbvvc_jax.anonymize.key import Entry, Key, digest, draws, new_name
from gbvvc_jax.anonymize.pieces import Piece, batches, pieces, spoken_pieces, whole_steps
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.audio.copies import Marked
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.extract import check_audio, with_marks
from gbvvc_jax.support import files
from gbvvc_jax.support.terminal import progress, say
from gbvvc_jax.support.text import listed
from gbvvc_jax.support.threads import in_parallel

SHORTEST = RATE // 10  # samples


class Clear(NamedTuple):
    """The original recordings that can be converted."""

    manifest: Manifest
    marked: list[Marked]  # each recording with its length and what copies of it are recognized by
    digest: str  # of their subjects, names and samples


def usable(manifest: Manifest) -> Clear:
    """Return the recordings of `manifest` that can be converted, and tell the user which are left out.

    Copies are looked for now, since they could no longer be recognized in new voices.
    """
    decoded = check_audio(manifest, shortest=SHORTEST)
    pairs, kept = list(zip(manifest.recordings, decoded, strict=True)), [not own.dropped for own in decoded]
    for note in manifest.notes:
        say(note.text)
    if lost := [f"{each.name} ({each.origin})" for each, own in pairs if own.dropped]:
        say(f"Left out, as silent, repeated, unreadable or under {SHORTEST / RATE} s: {listed(lost, 10)}.")
    if damaged := [each.name for each, own in pairs if own.damaged]:
        say(f"Damaged moments become silence in {listed(damaged, 10)}.")
    if not any(kept):
        raise InputError("none of the recordings can be converted")
    recordings = tuple(compress(manifest.recordings, kept))
    facts = [(*_named(manifest, each), own.digest) for each, own in compress(pairs, kept)]
    marked = with_marks(recordings, list(compress(decoded, kept)))
    return Clear(replace(manifest, recordings=recordings), marked, digest(facts))


def plan(manifest: Manifest, converter: Converter, secret: str, made_from: Mapping[str, Any]) -> Key:
    """Give each recording its new name and its target voice.

    Args:
        manifest: The recordings.
        converter: What will convert them.
        secret: The source of every name and draw.
        made_from: The settings and digests that the key is valid for.

    Returns:
        The private key, which lists each recording's output file and target.
    """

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


def convert(clear: Clear, converter: Converter, key: Key, output: Path) -> None:
    """Convert the recordings whose output files do not exist yet.

    Files are written in the order of their random names, so their times do not reveal the corpus's order.

    Args:
        clear: The original recordings.
        converter: What converts each piece of them.
        key: Their new names and targets, from `plan`.
        output: The folder to write to.
    """
    missing = [n for n, entry in enumerate(key.entries) if not (output / entry.output).exists()]
    missing.sort(key=lambda n: Path(key.entries[n].output).name)
    if not missing:
        return
    (output / folder.MANIFEST).unlink(missing_ok=True)
    converter.prepare()

    def tasks() -> Iterator[tuple[int, Piece]]:
        for number in missing:
            entry, recording = key.entries[number], clear.manifest.recordings[number]
            target = Target(*key.targets[entry.target])
            for place, (samples, text) in enumerate(
                zip(spoken_pieces(recording), converter.texts(recording), strict=False)
            ):
                random = draws(key.secret, "noise", entry.subject, entry.recording, place)
                # Cut to whole steps of 20 ms, since an exact length would identify the original file.
                yield number, Piece(whole_steps(samples), target, random, text)

    def convert_batch(batch: list[tuple[int, Piece]]) -> list[tuple[int, Piece, Samples]]:
        converted = converter([piece for _, piece in batch])
        return [(*task, samples) for task, samples in zip(batch, converted, strict=True)]

    def counted(done: Iterator[tuple[int, Piece, Samples]]) -> Iterator[Samples]:
        for number, piece, samples in done:
            yield samples
            advance(len(piece.samples) / RATE)
            if piece.samples.any() and not samples.any():
                silenced.add(number)

    total, silenced = sum(each.seconds for each in clear.marked), set[int]()
    with progress("Anonymizing", total, total - sum(clear.marked[n].seconds for n in missing)) as advance:
        results = chain.from_iterable(in_parallel(convert_batch, batches(tasks(), converter.batch)))
        for number, done in groupby(results, lambda result: result[0]):
            path = output / key.entries[number].output
            files.private_folder(path.parent)
            folder.write_audio(path, counted(done))
    if names := [f"{key.entries[n].recording} ({key.entries[n].subject})" for n in sorted(silenced)]:
        say(f"Silence in whole or in part, where no words were left to say: {listed(names, 10)}.")


def _named(manifest: Manifest, recording: Recording) -> tuple[str, str]:
    return manifest.subjects.ids[recording.subject], recording.name
