"""Decoding audio files to blocks of mono samples at 16 kHz, in constant memory."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from gbvvc_jax.audio.header import ENDLESS, SLACK, ffmpeg, open_soundfile, read_header
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError

Samples = NDArray[np.float32]

RATE = 16_000
BLOCK = 16 * RATE
MOST_LOST = 0.1  # share of a recording that may be damaged before it is refused
OPPOSED = -0.5  # correlation with the first channel, below which another channel is inverted


class Decoding:
    """A recording to iterate over, as mono pieces of any length at its file's own sample rate."""

    def __init__(self, recording: Recording, rate: int):
        self.recording, self.rate = recording, rate
        self.lost = 0.0  # seconds of damaged audio, known once the iteration has ended

    def __iter__(self) -> Iterator[Samples]:
        recording, rate, header = self.recording, self.rate, read_header(self.recording.path)
        start = round(recording.start * rate)
        stop = ENDLESS if recording.end is None else round(recording.end * rate)
        if header.by_ffmpeg:
            frames = ffmpeg().decode(recording.path, rate, start, stop, header.seekable, self._lose)
            pieces = _gathered(frames)
        else:
            pieces = _read(open_soundfile(recording.path), start, stop)
        decoded = 0
        for piece in _mono(pieces, recording.channel):
            decoded += len(piece)
            yield piece
        expected = min(stop / rate, header.seconds) - recording.start
        if expected - decoded / rate > SLACK:
            self._lose(expected - decoded / rate)
        if self.lost > max(MOST_LOST * expected, SLACK):
            raise InputError(
                f"is damaged: {self.lost:.1f} s of {expected:.1f} s cannot be decoded. Copy it again from "
                "its source"
            )

    def _lose(self, seconds: float) -> None:
        self.lost += seconds


def _read(file: soundfile.SoundFile, start: int, stop: int) -> Iterator[Samples]:  # [channels, samples]
    try:
        with file:
            if start and soundfile.SoundFile.seekable(file):
                file.seek(min(start, file.frames))
            else:  # such as GSM
                for position in range(0, start, BLOCK):
                    file.read(min(BLOCK, start - position), "int16")
            stop = min(stop, file.frames)
            # NumPy scales 16-bit samples several times faster than libsndfile, to the same values.
            dtype, scale = ("int16", 2**-15) if file.subtype == "PCM_16" else ("float32", 1)
            for position in range(start, stop, BLOCK):
                piece = file.read(min(BLOCK, stop - position), dtype, always_2d=True)
                if not len(piece):
                    return
                yield np.multiply(piece, scale, dtype=np.float32).T
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot be decoded as audio ({error.error_string})") from error


def _gathered(frames: Iterable[Samples]) -> Iterator[Samples]:  # [channels, samples]
    held: list[Samples] = []
    count = 0
    for frame in frames:
        held.append(frame)
        if (count := count + frame.shape[1]) >= BLOCK:
            yield np.concatenate(held, axis=1)
            held, count = [], 0
    if count:
        yield np.concatenate(held, axis=1)


def _mono(pieces: Iterable[Samples], channel: int | None) -> Iterator[Samples]:
    """Yield one channel, or the mean of all. One in opposite phase would cancel speech, so it is inverted."""
    products = np.zeros(())  # of the channels so far, so that a pause cannot change the decision
    for channels in pieces:
        if channel is not None or len(channels) == 1:
            yield np.ascontiguousarray(channels[channel or 0])
            continue
        some = channels[:, ::31].astype(np.float64)
        some -= some.mean(1, keepdims=True)
        products = products + some @ some.T
        # Compare with the first channel that carries sound, since channel 0 may be silent.
        lead = int(np.argmax(products.diagonal() >= products.diagonal().max() / 100))
        opposed = products[lead] < OPPOSED * np.sqrt(products[lead, lead] * products.diagonal())
        first, *others = (-own if invert else own for own, invert in zip(channels, opposed, strict=True))
        yield sum(others, first) / len(channels)


def resample(pieces: Iterable[Samples], rate: int) -> Iterator[Samples]:
    """Resample `pieces` from `rate` to 16 kHz, in blocks of `BLOCK` samples and a remainder.

    The samples are those that `librosa.resample` gives for the whole signal.
    """
    return _blocks(pieces if rate == RATE else _soxr(pieces, rate))


def _soxr(pieces: Iterable[Samples], rate: int) -> Iterator[Samples]:
    stream = soxr.ResampleStream(rate, RATE, 1, quality="HQ")
    taken = given = 0
    for piece in pieces:
        yield (resampled := stream.resample_chunk(piece))
        taken, given = taken + len(piece), given + len(resampled)
    rest = stream.resample_chunk(np.zeros(0, np.float32), last=True)
    yield np.append(rest, np.float32(0))[: math.ceil(taken * RATE / rate) - given]  # librosa rounds up


def blocks(recording: Recording) -> Iterator[Samples]:
    """Decode a `recording` to mono at 16 kHz, in blocks of `BLOCK` samples and a remainder."""
    rate = read_header(recording.path).rate
    return resample(Decoding(recording, rate), rate)


def _blocks(pieces: Iterable[Samples]) -> Iterator[Samples]:
    held: list[Samples] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= BLOCK:
            joined = np.concatenate(held) if len(held) > 1 else piece
            count %= BLOCK
            yield from joined[: len(joined) - count].reshape(-1, BLOCK)
            held = [joined[-count:]] if count else []
    if count:
        yield np.concatenate(held) if len(held) > 1 else held[0]
