"""Word error rates before and after anonymization, on a sample of the recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from gbvvc_jax.anonymize.assessment import Words
from gbvvc_jax.anonymize.pieces import pieces
from gbvvc_jax.anonymize.utility import word_errors, words
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.corpus.sheet import key
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.anonymization import AssessSettings
from gbvvc_jax.fields.data import WHISPER
from gbvvc_jax.pretrained.weights import file_digest
from gbvvc_jax.pretrained.whisper import BATCH, Whisper
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import rank_within
from gbvvc_jax.privacy.verification import FEWEST_SPEAKERS
from gbvvc_jax.support import files, terminal

FORMAT_VERSION = 1
SECOND_OPINION = "openai/whisper-small"
TEXT = ("text", "transcript", "transcription", "sentence")  # names of a column of reference texts


class Errors(NamedTuple):
    """The numbers of reference words and of word errors, for each recording that was transcribed."""

    recording: Ints  # position in the manifest
    words: Ints
    clear: Ints | None  # None where the clear audio's transcript is the reference
    anonymized: Ints
    language: str
    texts: tuple[list[str], list[str]]  # the transcripts of the clear and of the anonymized audio


class Transcriber:
    """Whisper, with a cache of transcripts so that no piece of audio is transcribed twice.

    Args:
        settings: They name the model, and may name the language.
        path: The JSON file that holds the cache.
        clear: The original corpus, on which the language is detected if the settings name none.
        maker: The digest of the recognizer whose words the anonymized audio says, if any.
    """

    def __init__(self, settings: AssessSettings, path: Path, clear: Manifest, maker: str | None) -> None:
        self.model, self._path = settings.whisper or WHISPER, path
        is_maker = maker is not None and file_digest(self.model) == maker
        if is_maker and settings.whisper:
            raise InputError(f"assess.whisper: {self.model} made the words, so it would miss its own errors")
        self.model = SECOND_OPINION if is_maker else self.model
        self._whisper = Whisper(self.model, trims=is_maker)  # or that larger model would take hours
        if settings.language and settings.language not in self._whisper.languages:
            raise InputError(f"assess.language: {self.model} knows no language {settings.language!r}")
        # One language for both corpora, so that a changed voice cannot change it.
        spread = np.unique(np.linspace(0, len(clear.recordings) - 1, BATCH).astype(int))
        self.language = settings.language or self._whisper.language_of(
            [next(pieces(clear.recordings[n])) for n in spread]
        )
        if not settings.language:
            terminal.say(f"Whisper detected the language {self.language!r}; assess.language sets another.")
        self._cache_prefix = f"{self.model} {self.language}" + " trimmed" * is_maker
        self._known = files.read_versioned_json(path, FORMAT_VERSION)["texts"] if path.exists() else {}

    def __call__(self, recordings: Sequence[Recording], title: str) -> list[str]:
        """Return the transcript of each of the `recordings`, under a progress bar with this `title`."""
        waiting: dict[str, Samples] = {}
        names: list[list[str]] = []
        with terminal.progress(title, len(recordings)) as advance:
            for recording in recordings:
                names.append([])
                for piece in pieces(recording):
                    names[-1].append(
                        name := f"{self._cache_prefix} {xxhash.xxh3_128_hexdigest(piece.tobytes())}"
                    )
                    if name not in self._known:
                        waiting[name] = piece
                    if len(waiting) == BATCH:
                        self._transcribe(waiting)
                advance(1)
            self._transcribe(waiting)
        return [" ".join(self._known[name] for name in own) for own in names]

    def _transcribe(self, waiting: dict[str, Samples]) -> None:
        if waiting:
            self._known.update(zip(waiting, self._whisper([*waiting.values()], self.language), strict=True))
            files.write_json(self._path, {"format_version": FORMAT_VERSION, "texts": self._known})
            waiting.clear()


def count_errors(
    clear: Manifest, anonymized: Manifest, clips: Ints, most: int, transcribe: Transcriber
) -> Errors:
    """Transcribe a sample of the recordings before and after anonymization, and count the word errors.

    Args:
        clear: The original recordings. The reference is their column of text, or else their transcript.
        anonymized: The converted recordings, in the same order.
        clips: The number of clips in each recording.
        most: Recordings are taken from each subject in turn, until together they have this many clips.
        transcribe: Turns recordings into text.

    Returns:
        The counts for each recording in the sample.
    """
    texts = next(filter(any, (clear.column(name) for name in clear.columns if key(name) in TEXT)), None)
    owners = np.array([recording.subject for recording in clear.recordings])
    chosen = np.flatnonzero([bool(words(text)) for text in texts]) if texts else np.arange(len(owners))
    shuffled = np.random.default_rng(0).random(len(chosen))
    chosen = chosen[np.lexsort((shuffled, rank_within(owners[chosen], shuffled)))]
    chosen = np.sort(chosen[np.cumsum(clips[chosen]) - clips[chosen] < most])
    before, after = (
        transcribe([manifest.recordings[n] for n in chosen], f"Transcribing the {name} audio")
        for name, manifest in (("clear", clear), ("anonymized", anonymized))
    )
    said = [texts[n] for n in chosen] if texts else before
    (lost, count), (lost_after, _) = (
        np.array([*map(word_errors, said, transcripts)], int).reshape(-1, 2).T
        for transcripts in (before, after)
    )
    return Errors(chosen, count, lost if texts else None, lost_after, transcribe.language, (before, after))


def error_rates(errors: Errors | None, among: NDArray[np.bool_]) -> tuple[float | None, float | None]:
    """Return the word error rates before and after, from the `errors` of recordings that `among` marks."""
    if not errors or not (count := errors.words[own := among[errors.recording]].sum()):
        return None, None
    clear = None if errors.clear is None else float(errors.clear[own].sum() / count)
    return clear, float(errors.anonymized[own].sum() / count)


def word_figures(errors: Errors | None, owners: Ints, model: str) -> Words | None:
    """Turn the counts of word errors into overall rates.

    Args:
        errors: The counts, if anything was transcribed.
        owners: Each recording's subject. The 95% interval of the rise resamples these.
        model: The transcriber's name or folder.

    Returns:
        The rates before and after, and their difference, or None if there are no reference words.
    """
    if not errors or not errors.words.sum():
        return None
    subject = np.unique(owners[errors.recording], return_inverse=True)[1]
    more = errors.anonymized - (0 if errors.clear is None else errors.clear)
    added, said = (np.bincount(subject, counts) for counts in (more, errors.words))
    interval = None
    if len(said) >= FEWEST_SPEAKERS:
        drawn = np.random.default_rng(0).integers(len(said), size=(2000, len(said)))
        low, high = np.percentile(added[drawn].sum(1) / said[drawn].sum(1).clip(1), [2.5, 97.5]).tolist()
        interval = low, high
    counts, rates = (len(errors.words), int(said.sum())), error_rates(errors, owners >= 0)
    return Words(
        Path(model).name, errors.language, *counts, *rates, float(added.sum() / said.sum()), interval
    )
