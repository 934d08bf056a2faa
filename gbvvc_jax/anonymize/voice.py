"""The target voice: its audio, and the decoder that is trained on it once and kept in the user's cache."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import soxr
from scipy import fft

from gbvvc_jax.anonymize import decoder, vocoder
from gbvvc_jax.anonymize.decoder import Arrays, Example
from gbvvc_jax.anonymize.key import digest
from gbvvc_jax.anonymize.pieces import STEP, pieces
from gbvvc_jax.anonymize.voice_frames import voice_vector
from gbvvc_jax.audio.copies import Marked
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.folders import walk
from gbvvc_jax.corpus.types import Manifest, Recording, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.extract import check_audio, with_marks
from gbvvc_jax.pretrained.wav2vec2 import Recognizer
from gbvvc_jax.support import files, terminal
from gbvvc_jax.support.threads import in_parallel

FORMAT_VERSION = 1
LEAST_SECONDS, LEAST_EACH, MOST_SECONDS = 55, 5, 600  # "a minute" of audio is often a little less
LEVEL, MARGIN = 0.05, 15 * STEP  # the deviation of each piece, and the silence around it
DISTURBED_COPIES = 1


class TargetAudio(NamedTuple):
    """The checked recordings of the target voice, or of a pool of voices."""

    manifest: Manifest  # whose subjects are the voices
    digests: list[str]  # of each recording's samples
    marked: list[Marked]  # for finding copies of them in the corpus


def open_target(path: Path) -> TargetAudio:
    """List and check the target's audio at `path`, which is a file or a folder.

    A folder's own files are one voice, and each folder within it is another.
    """
    if not path.exists():
        raise InputError(f"--target: no such file or folder: {path}")
    folder, found = (path, walk(path)[0]) if path.is_dir() else (path.parent, [path.name])
    owners = [name.partition("/")[0] if "/" in name else "" for name in found]
    voices = sorted(set(owners))
    recordings = [
        Recording(voices.index(o), n, folder / n, "--target") for o, n in zip(owners, found, strict=True)
    ]
    names = tuple(voice or "target" for voice in voices)
    recordings.sort(key=lambda recording: recording.subject)
    manifest = Manifest(Subjects(names, ("",) * len(names)), tuple(recordings))
    decoded = check_audio(manifest, near_copies=False)
    seconds = np.zeros(len(names))
    for recording, outcome in zip(recordings, decoded, strict=True):
        seconds[recording.subject] += outcome.samples / RATE * (not outcome.dropped)
    if seconds.sum() < LEAST_SECONDS:
        raise InputError(
            f"--target: {path} has {seconds.sum():.0f} s of sound, and a voice needs a minute or more"
        )
    if seconds.min() < LEAST_EACH:
        raise InputError(f"--target: the voice {names[seconds.argmin()]} has under {LEAST_EACH} s of sound")
    return TargetAudio(manifest, [outcome.digest for outcome in decoded], with_marks(recordings, decoded))


def load_or_train(target: TargetAudio, recognizer: Recognizer, recipe: Mapping[str, Any]) -> Arrays:
    """Load the target's decoder from the cache, or else train it and save it there.

    Args:
        target: The audio to train on.
        recognizer: The wav2vec2 model that gives content features.
        recipe: The bottleneck's settings, and whatever else must match for a cached decoder to be used.

    Returns:
        The decoder's arrays and the voices' `vectors`. They hold nothing of any corpus.
    """
    owners = [recording.subject for recording in target.manifest.recordings]
    name = digest([FORMAT_VERSION, owners, target.digests, recipe])
    path = platformdirs.user_cache_path("gbvvc-jax") / "voices" / f"{name[:32]}.npz"
    with suppress(OSError, InputError):
        return files.read_arrays(path, FORMAT_VERSION)
    arrays = _train(target.manifest, recognizer, recipe)
    with suppress(OSError):  # a read-only home costs only time
        files.private_folder(path.parent)
        files.write_arrays(path, arrays, FORMAT_VERSION)
    return arrays


def _train(manifest: Manifest, recognizer: Recognizer, recipe: Mapping[str, Any]) -> Arrays:
    def example(task: tuple[int, tuple[int, Samples]]) -> Example:
        number, (voice, samples) = task
        samples = np.pad((samples - samples.mean()) * (LEVEL / samples.std()), MARGIN)
        f0, random = vocoder.pitch(samples), np.random.default_rng(number)
        versions = [(samples, 1.0), *(_disturbed(samples, random) for _ in range(DISTURBED_COPIES))]
        contents = [(decoder.content_of(recognizer, copy), speed) for copy, speed in versions]
        return Example(voice, f0, vocoder.analyse(samples, f0), contents)

    chosen, examples = list(_training_pieces(manifest)), []
    with terminal.progress("Learning the target voice", len(chosen)) as advance:
        for each in in_parallel(example, enumerate(chosen)):
            examples.append(each)
            advance(1)
    vectors = []
    for voice, name in enumerate(manifest.subjects.ids):
        own = [each for each in examples if each.voice == voice]
        if sum((each.f0 > 0).sum() for each in own) * vocoder.HOP < RATE:
            raise InputError(f"--target: the voice {name} has under a second of voiced speech")
        vectors.append(voice_vector(np.concatenate([e.f0 for e in own]), np.vstack([e.frames for e in own])))
    return decoder.fit(examples, np.array(vectors), recipe) | {"vectors": np.array(vectors)}


def _training_pieces(manifest: Manifest) -> Iterator[tuple[int, Samples]]:
    """Yield the first pieces of each voice with its number, up to its share of MOST_SECONDS."""
    voices = len(manifest.subjects.ids)
    for voice in range(voices):
        left = max(MOST_SECONDS / voices, LEAST_EACH) * RATE
        for piece in (p for each in manifest.recordings if each.subject == voice for p in pieces(each)):
            if len(piece) >= RATE and np.ptp(piece):
                yield voice, piece
                if (left := left - len(piece)) <= 0:
                    break


def _disturbed(samples: Samples, random: np.random.Generator) -> tuple[Samples, float]:
    """Return a copy as if from another vocal tract, room and microphone, and the factor of its speed.

    The decoder learns to ignore such differences.
    """
    speed = float(np.exp(random.uniform(-0.3, 0.2)))
    x = soxr.resample(samples, RATE * speed, RATE)
    echo = random.normal(size=RATE // 4) * np.exp(-np.arange(RATE // 4) / RATE / random.uniform(0.005, 0.05))
    echo = np.append(1, echo * random.uniform(0, 0.7) / np.linalg.norm(echo))
    length = fft.next_fast_len(len(x) + len(echo), real=True)
    hertz = np.linspace(0, 1, length // 2 + 1)

    def coloured(spectrum: np.ndarray) -> np.ndarray:
        decibels = np.interp(hertz**0.5, np.linspace(0, 1, 8), random.normal(0, 7, 8))
        sound = fft.irfft(spectrum * 10 ** (decibels / 20), length)[: len(x)]
        return sound / sound.std()

    speech = coloured(fft.rfft(x, length) * fft.rfft(echo, length))
    noise = coloured(fft.rfft(random.normal(size=length)) / (hertz + 0.02) ** random.uniform())
    return (speech + noise * 10 ** -random.uniform(0.5, 2)).astype(np.float32), speed
