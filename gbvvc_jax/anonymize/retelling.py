"""The levels `words` and `timing`: recognize the words, and have a synthetic voice say them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise, repeat
from typing import Any

import numpy as np

from gbvvc_jax.anonymize import speaking
from gbvvc_jax.anonymize.alignment import Word, corresponding, is_held, stretches, timed_words, voiced_steps
from gbvvc_jax.anonymize.key import digest
from gbvvc_jax.anonymize.pieces import Piece, batches, pieces, spoken_pieces, whole_steps
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.utility import words
from gbvvc_jax.audio.copies import Marked
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.corpus.sheet import key
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.anonymization import AnonymizeSettings
from gbvvc_jax.pretrained.piper import Voice
from gbvvc_jax.pretrained.weights import file_digest
from gbvvc_jax.pretrained.whisper import BATCH, Transcript, Whisper
from gbvvc_jax.support.text import listed

REVISION = 1  # raise it with any change to the sound, so that older outputs are not resumed
NO_SPEECH, DOUBTFUL, UNSURE = 0.8, 0.6, -1.0  # two of Whisper's probabilities of no speech, and a confidence
HEARD_IN_NOISE = {"you", "thank", "thanks", "for", "watching", "bye"}
FEWEST_VOICED = 3  # steps of 20 ms
SAMPLED = 2 * BATCH  # recordings, by which a corpus is judged
LEAST_WITH_WORDS, LEAST_IN_LANGUAGE = 0.25, 0.25
_MELODY = "give --target=VOICE, which converts the sound itself at anonymize.level=melody"


class Retelling:
    """The converter that passes on nothing but words and, at the level `timing`, when they were said."""

    batch = BATCH

    def __init__(self, settings: AnonymizeSettings, manifest: Manifest) -> None:
        self._settings, self._texts = settings, _transcripts(manifest, settings.transcript)
        self._voice = Voice(settings.voice)
        self._muted = {form for name in words(settings.mute) for form in self._forms(name)}
        self.identity: dict[str, Any] = {
            "anonymize.method": settings.method,
            "anonymize.level": settings.level,
            "anonymize.voice": self._voice.digest,
            "anonymize.whisper": file_digest(settings.whisper),
            "anonymize.transcript": digest([*self._texts.values()]),
            "anonymize.mute": sorted(words(settings.mute)),
            "release": REVISION,
        }

    @cached_property
    def _whisper(self) -> Whisper:
        whisper = Whisper(self._settings.whisper, trims=True)
        if self._voice.language not in whisper.languages or not whisper.can_align:
            raise InputError(
                f"anonymize.whisper: {self._settings.whisper} cannot recognize and align the voice's "
                f"language, {self._voice.language!r}"
            )
        return whisper

    def check(self, corpus: Sequence[Marked]) -> None:
        """Refuse a `corpus` without words, or in another language than the voice's. A sample decides."""
        spread = np.unique(np.linspace(0, len(corpus) - 1, SAMPLED).astype(int))
        clips = [whole_steps(_telling_piece(corpus[number].recording)) for number in spread]
        spoken = [clip for clip, own in zip(clips, self._recognized(clips), strict=True) if own]
        if len(spoken) < LEAST_WITH_WORDS * len(clips) and not self._texts:
            raise InputError(
                f"{len(clips) - len(spoken)} of {len(clips)} sampled recordings hold no words, as with "
                f"sustained vowels, and anonymize.level={self._settings.level} keeps only words: {_MELODY}"
            )
        if not spoken:
            return
        shares = np.vstack([*map(self._whisper.language_shares, batches(spoken, BATCH))]).mean(0)
        heard = dict(zip(self._whisper.languages, shares, strict=True))
        likeliest = max(heard, key=heard.__getitem__)
        if likeliest != self._voice.language and heard[self._voice.language] < LEAST_IN_LANGUAGE:
            raise InputError(
                f"the corpus seems to be in the language {likeliest!r}, and the voice speaks "
                f"{self._voice.language!r}: name a Piper voice of its language as anonymize.voice, "
                f"or {_MELODY}"
            )

    def prepare(self) -> None:
        """Load the models, before several threads need them."""
        self._recognized([])
        speaking.at_own_pace(self._voice, [Word("a", 0, 0)])

    def choose(self, _: Callable[[], Samples], __: np.random.Generator) -> Target:
        """Return the one voice that everybody gets."""
        return Target("synthetic voice", ())

    def texts(self, recording: Recording) -> Iterator[str | None]:
        """Yield the part of the user's transcript that belongs to each of a `recording`'s pieces, if any."""
        if recording not in self._texts:
            return repeat(None)
        text = self._texts[recording]
        if len([*islice(pieces(recording), 2)]) == 1:
            return iter([text])
        heard = [
            [each.text for each in found]
            for some in batches(map(whole_steps, spoken_pieces(recording)), BATCH)
            for found in self._recognized(some)
        ]
        return iter(_shared_out(text.split(), heard))

    def __call__(self, some: Sequence[Piece]) -> list[Samples]:
        """Say up to `batch` pieces again. One without words becomes silence."""
        found = self._recognized([each.samples for each in some], [each.text for each in some])
        kept = ([word for word in own if not self._is_muted(word)] for own in found)
        if self._settings.level == "words":
            return [whole_steps(speaking.at_own_pace(self._voice, own)) for own in kept]
        return [
            speaking.in_time(self._voice, own, len(each.samples))
            for own, each in zip(kept, some, strict=True)
        ]

    def _recognized(self, clips: Sequence[Samples], texts: Sequence[str | None] = ()) -> list[list[Word]]:
        whisper, spoken, texts = self._whisper, [*map(stretches, clips)], texts or [None] * len(clips)
        found: list[list[Word]] = [[] for _ in clips]
        sounding = [
            n
            for n, text in enumerate(texts)
            if spoken[n] and (_may_be_speech(clips[n], spoken[n]) if text is None else text)
        ]
        for some in batches(sounding, BATCH):
            heard = whisper.transcripts(
                [clips[n] for n in some], self._voice.language, [texts[n] for n in some]
            )
            for n, transcript in zip(some, heard, strict=True):
                if texts[n] or not _is_invented(transcript):
                    found[n] = timed_words(transcript, spoken[n])
        return found

    def _forms(self, word: str) -> set[str]:
        """A name counts by its sound too, since Whisper may spell it in another way."""
        return {word, f"/{self._voice.phonemes(word).replace('ˌ', 'ˈ')}/"} - {"//"}  # noqa: RUF001

    def _is_muted(self, word: Word) -> bool:
        parts = (part for each in words(word.text) for part in (each, *each.split("'")))
        return bool(self._muted) and any(self._forms(part) & self._muted for part in parts)


def _may_be_speech(clip: Samples, spoken: list[range]) -> bool:
    return voiced_steps(clip, spoken) >= FEWEST_VOICED and not is_held(clip)


def _is_invented(transcript: Transcript) -> bool:
    """Whisper writes something for any sound."""
    is_weak = transcript.confidence < UNSURE or {*words(transcript.text)} <= HEARD_IN_NOISE
    return transcript.no_speech > (DOUBTFUL if is_weak else NO_SPEECH)


def _telling_piece(recording: Recording) -> Samples:
    """Return the first piece with sound in it, since a session may begin with silence."""
    return next((each for each in spoken_pieces(recording) if stretches(each)), np.zeros(0, np.float32))


def _transcripts(manifest: Manifest, column: str) -> dict[Recording, str]:
    if not column:
        return {}
    names = {key(name): name for name in manifest.columns}
    if key(column) not in names:
        known = listed([*names.values()]) or "none"
        raise InputError(f"anonymize.transcript: {column!r} is not among the columns: {known}")
    # Words in capitals would be spelt out.
    texts = (
        " ".join((cell.lower() if cell.isupper() else cell).split())
        for cell in manifest.column(names[key(column)])
    )
    return dict(zip(manifest.recordings, texts, strict=True))


def _shared_out(given: Sequence[str], heard: Sequence[Sequence[str]]) -> list[str]:
    """Cut the `given` words where the pieces end, going by the words that were `heard` in each."""
    ours, theirs = (
        ["".join(words(each)) for each in some] for some in (given, [w for own in heard for w in own])
    )
    cuts = corresponding(np.cumsum([*map(len, heard)])[:-1], theirs, ours)
    return [" ".join(given[first:last]) for first, last in pairwise([0, *cuts, len(given)])]
