"""Audio files to blocks of mono samples at 16 kHz, in constant memory."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError

Samples = NDArray[np.float32]

RATE = 16_000
BLOCK = 16 * RATE
_ENDLESS = 2**62

# Containers only: FFmpeg would also follow playlists, which name other files and hosts.
_FFMPEG = {"format_whitelist": "mov,mp3,aac,matroska,ogg,amr,asf,wav,flac", "protocol_whitelist": "file"}


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Keep soundfile from seeking after every read, which restarts a lossy decoder."""
        return False


def _open_soundfile(path: Path) -> _Stream | None:
    """The file, unless it is one for FFmpeg. libsndfile misjudges an MP3 or FLAC that states no length."""
    if path.suffix.lower() in (".mp3", ".raw"):
        return None
    try:
        file = _Stream(os.fsencode(path.absolute()))
    except soundfile.LibsndfileError:
        return None
    return file if file.frames < _ENDLESS else file.close()


@contextmanager
def _open_ffmpeg(path: Path) -> Iterator[tuple[Any, Any]]:
    import av

    # Before release 19, PyAV refuses a file whose tags are not UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with av.open(str(path.absolute()), container_options=_FFMPEG, **lenient) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise InputError("holds no audio")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise InputError(f"cannot be decoded as audio ({error.strerror})") from error


def read_header(path: Path) -> tuple[float, int]:
    """A file's length in seconds and its sample rate, without decoding it."""
    if (file := _open_soundfile(path)) is not None:
        with file:
            return file.frames / file.samplerate, file.samplerate
    with _open_ffmpeg(path) as (container, stream):
        if container.duration is None:  # as browsers record
            last = max((packet.pts or 0 for packet in container.demux(stream)), default=0)
            return float(last * stream.time_base), stream.codec_context.sample_rate
        return container.duration / 1e6, stream.codec_context.sample_rate


def decode(recording: Recording, rate: int) -> Iterator[Samples]:
    """Mono pieces of any length, at the file's own rate."""
    start = round(recording.start * rate)
    stop = _ENDLESS if recording.end is None else round(recording.end * rate)
    file = _open_soundfile(recording.path)
    if file is None:
        return _decode_ffmpeg(recording.path, rate, start, stop)
    return _decode_soundfile(file, start, stop)


def _decode_soundfile(file: _Stream, start: int, stop: int) -> Iterator[Samples]:
    try:
        with file:
            if start:
                file.seek(min(start, file.frames))
            stop = min(stop, file.frames)
            # NumPy scales 16-bit samples several times faster than libsndfile, to the same values.
            dtype, scale = ("int16", 2**-15) if file.subtype == "PCM_16" else ("float32", 1)
            for position in range(start, stop, BLOCK):
                piece = file.read(min(BLOCK, stop - position), dtype, always_2d=True)
                if not len(piece):
                    return
                yield _mono(np.multiply(piece, scale, dtype=np.float32).T)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot be decoded as audio ({error.error_string})") from error


def _decode_ffmpeg(path: Path, rate: int, start: int, stop: int) -> Iterator[Samples]:
    import av

    with _open_ffmpeg(path) as (container, stream):
        origin, position = stream.start_time or 0, 0
        if seeking := start > 2 * rate:  # a second early, for the decoder to settle
            container.seek(origin + int((start / rate - 1) / stream.time_base), stream=stream)
        to_float = av.AudioResampler("fltp", rate=rate)
        for coded in container.decode(stream):
            if seeking:
                position, seeking = round((coded.pts - origin) * stream.time_base * rate), False
            for frame in to_float.resample(coded):
                yield _mono(frame.to_ndarray())[max(start - position, 0) : stop - position]
                position += frame.samples
                if position >= stop:
                    return


def _mono(channels: NDArray[Any]) -> Samples:
    return channels[0] if len(channels) == 1 else sum(channels[1:], channels[0]) / len(channels)


def resample(pieces: Iterable[Samples], rate: int) -> Iterator[Samples]:
    """What `librosa.resample` gives for the whole signal, in blocks of `BLOCK` samples and a remainder."""
    return _blocks(pieces if rate == RATE else _soxr(pieces, rate))


def _soxr(pieces: Iterable[Samples], rate: int) -> Iterator[Samples]:
    stream = soxr.ResampleStream(rate, RATE, 1, quality="HQ")
    taken = given = 0
    for piece in pieces:
        yield (resampled := stream.resample_chunk(piece))
        taken, given = taken + len(piece), given + len(resampled)
    rest = stream.resample_chunk(np.zeros(0, np.float32), last=True)
    yield np.append(rest, np.float32(0))[: math.ceil(taken * RATE / rate) - given]  # librosa rounds up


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
