"""Decoding with FFmpeg what libsndfile cannot read. Whole files and segments share one timeline."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.errors import InputError

Channels = NDArray[np.float32]  # [channels, samples]

JUMP = 0.2  # seconds; timestamps that are off by less are jitter
_PIECE = 2**16  # samples
_LARGEST_FRAME = 8192  # bytes, in a stream without a container
# Containers only: FFmpeg would also follow playlists, which name other files and hosts.
_OPTIONS = {"format_whitelist": "mov,mp3,aac,matroska,ogg,amr,asf,wav,flac", "protocol_whitelist": "file"}
_BARE = ("mp3", "aac", "amr")  # FFmpeg guesses their length from the bit rate, unless they state one


class Survey(NamedTuple):
    """What a pass over a file's packets shows about its audio."""

    seconds: float  # that the packets span, with the pauses between them
    rate: int  # Hz
    channels: int
    stated: float  # the length in seconds that the file states, or 0
    seekable: bool  # whether its timestamps can be trusted to find a segment
    is_mp4: bool
    codec: str


@contextmanager
def _open(path: Path) -> Iterator[tuple[Any, Any]]:
    # Before release 19, PyAV refuses a file whose tags are not UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with av.open(str(path.absolute()), container_options=_OPTIONS, **lenient) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise InputError("holds no audio")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise InputError(f"cannot be decoded as audio ({error.strerror})") from error


class _Clock:
    """Seconds from a stream's start. Where timestamps begin again, as in joined files, time goes on."""

    def __init__(self, stream: Any):
        self.tick, self.end, self.restarts = float(stream.time_base), 0.0, False
        self._shift = -(stream.start_time or 0) * self.tick

    def start_of(self, packet: Any) -> float:
        """Return the time at which the next `packet` starts, and move on to its end."""
        start = self.end if packet.pts is None else packet.pts * self.tick + self._shift
        if self.end > 0 and start < self.end - JUMP:
            self._shift, start, self.restarts = self._shift + self.end - start, self.end, True
        self.end = start + (packet.duration or 0) * self.tick
        return start


def survey(path: Path) -> Survey:
    """Measure the file `path` from its packets, since a stated length may be absent, guessed or wrong."""
    with _open(path) as (container, stream):
        clock, form, rate = _Clock(stream), container.format.name, stream.codec_context.sample_rate
        channels, aac_rates = stream.codec_context.layout.nb_channels, set()
        size, codec = 0, stream.codec_context.name
        for packet in container.demux(stream):
            clock.start_of(packet)
            size += packet.size
            if form == "aac" and packet.size > 2:
                aac_rates.add(memoryview(packet)[2] & 0x3C)
        stated = (stream.duration or 0) * clock.tick
        if not stated and len(container.streams) == 1:  # a video may go on after its sound
            stated = (container.duration or 0) / 1e6 - (stream.start_time or 0) * clock.tick
        if form in _BARE and stated * (stream.codec_context.bit_rate or 0) / 8 < 1.02 * container.size:
            stated = 0
        # FFmpeg passes over damage in AAC without a trace. Decoding then falls short of this length.
        is_checked = form == "aac" and len(container.streams) == 1
        filled = len(path.read_bytes().rstrip(b"\0").partition(b"APETAGEX")[0]) if is_checked else 0
        seconds = clock.end * (filled / max(size, 1) if filled - size > _LARGEST_FRAME else 1)
    if len(aac_rates) > 1:  # FFmpeg times every packet by the first one's rate
        samples = sum(piece.shape[1] for piece in decode(path, rate, 0, 2**62, False, lambda _: None))
        return Survey(samples / rate, rate, channels, 0, False, False, codec)
    return Survey(seconds, rate, channels, stated, not clock.restarts, "mp4" in form, codec)


def decode(
    path: Path, rate: int, start: int, stop: int, seekable: bool, lose: Callable[[float], None]
) -> Iterator[Channels]:
    """Decode part of a file. Gaps in its timestamps and damaged audio become silence.

    Args:
        path: The audio file.
        rate: The sample rate to decode at, in Hz.
        start: The first sample, at that rate.
        stop: The sample after the last. It may lie past the end.
        seekable: Whether to jump to `start`, instead of decoding all that comes before it.
        lose: Is called with the length in seconds of each damaged stretch.

    Yields:
        Consecutive pieces, [channels, samples].
    """
    with _open(path) as (container, stream):
        if seeking := seekable and start > 2 * rate:  # a second early, for the decoder to settle
            container.seek(
                (stream.start_time or 0) + int((start / rate - 1) / stream.time_base), stream=stream
            )
        clock, is_bare, converter = _Clock(stream), container.format.name in _BARE, _Converter(stream, rate)
        position, read_to, is_alone = 0, math.inf, len(container.streams) == 1
        for packet in container.demux(stream):
            began = round(clock.start_of(packet) * rate)
            try:
                frames, lost = packet.decode(), 0.0
            except av.InvalidDataError:
                frames, lost = [], (packet.duration or 0) * clock.tick
            # Where bytes were overwritten, FFmpeg hands them on as one packet, or passes over them.
            skipped, read_to = (packet.pos or 0) - read_to, (packet.pos or math.inf) + packet.size
            if is_bare and packet.size > _LARGEST_FRAME and b"ID3" not in bytes(packet):
                lost = 8 * packet.size / (stream.codec_context.bit_rate or math.inf)
            elif is_alone and skipped > _LARGEST_FRAME and began - position > JUMP * rate and not seeking:
                lost = (began - position) / rate
            if seeking:
                if not frames:
                    continue
                position, seeking = (
                    round((frames[0].pts - (stream.start_time or 0)) * clock.tick * rate),
                    False,
                )
            if lost and position >= start:
                lose(lost)
            pause = round(lost * rate) if is_bare or began - position < JUMP * rate else began - position
            for piece in converter.pieces(pause, frames):
                if position + piece.shape[1] > start:
                    yield piece[:, max(start - position, 0) : stop - position]
                if (position := position + piece.shape[1]) >= stop:
                    return


class _Converter:
    """Converts frames to floats at one rate and channel layout, though a stream may change both midway."""

    def __init__(self, stream: Any, rate: int):
        self._layout, self._rate = stream.codec_context.layout, rate
        self._resamplers: dict[tuple[int, int, str], Any] = {}

    def pieces(self, pause: int, frames: list[Any]) -> Iterator[Channels]:
        """Yield `pause` samples of silence, and then the converted `frames`."""
        for done in range(0, pause, _PIECE):
            yield np.zeros((self._layout.nb_channels, min(_PIECE, pause - done)), np.float32)
        for frame in frames:
            kind = frame.sample_rate, frame.layout.nb_channels, frame.format.name
            if kind not in self._resamplers:
                self._resamplers[kind] = av.AudioResampler("fltp", self._layout, self._rate)
            frame.pts = None
            for converted in self._resamplers[kind].resample(frame):
                yield converted.to_ndarray()
