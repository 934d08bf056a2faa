"""Reading an audio file's header, choosing its decoder, and checking that the header fits the file's size."""

import mmap
import os
import re
import stat
import struct
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import soundfile
import xxhash

from gbvvc_jax.errors import InputError

ENDLESS = 2**62  # samples: stands for an unknown length, or for "to the end"
SLACK = 0.5  # seconds by which a stated length may be off
SPARE_BYTES = 8192  # for a header and its padding
REVISION = 2  # raise it with any change to how files are read: stores then discard what they cached
_WIDTHS = {"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
_WIDTHS |= {"FLOAT": 4, "DOUBLE": 8}
LOSSLESS = "lossless"
_CODECS = {  # by what libsndfile or FFmpeg calls them
    r"pcm_[su]8": "8-bit",
    r"(pcm_)?m?ulaw": "ulaw",
    r"(pcm_)?alaw": "alaw",
    r"pcm_.*|float|double|flac|alac.*|wmalossless": LOSSLESS,
    r"mp3.*": "mp3",
    r".*opus": "opus",
    r".*vorbis": "vorbis",
}
_CHUNKED = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">", b"FORM": ">"}  # WAV and AIFF, with their byte orders
_UNSTATED = 0x7F00_0000  # programs that write to a pipe state a size from here up
_COPY_AGAIN = "Copy it again from its source or, if no more was recorded, save it anew with an audio editor"
_JOINED = "is several files joined end to end: list the parts, or join them with an audio editor"


class Header(NamedTuple):
    """The length and format of an audio file, and how to decode it."""

    seconds: float
    rate: int  # Hz
    channels: int
    by_ffmpeg: bool = False  # or else libsndfile decodes it
    seekable: bool = True  # whether FFmpeg may jump to a segment
    codec: str = LOSSLESS  # in the same words whichever decoder reads it


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Keep soundfile from seeking after every read, which restarts a lossy decoder."""
        return False


def ffmpeg() -> ModuleType:
    """Import `audio.ffmpeg`. That takes a tenth of a second, and most corpora do not need it."""
    from gbvvc_jax.audio import ffmpeg

    return ffmpeg


def open_soundfile(path: Path) -> soundfile.SoundFile:
    """Open the file `path` with libsndfile, to be read from start to end."""
    return _Stream(os.fsencode(path.absolute()))


def stamp(path: Path) -> str:
    """Return a text that changes whenever the file `path` may have. Its contents are not read."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("is not a file")
    facts = (path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, REVISION)
    return xxhash.xxh3_128_hexdigest(ascii(facts).encode())


def read_header(path: Path) -> Header:
    """Read the header of the file `path`. Refuse a file that is cut short, or would be read only in part."""
    return _read_header(path, stamp(path))


@cache
def _read_header(path: Path, _stamp: str) -> Header:
    with path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            raise InputError("is empty")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            header = _by_soundfile(path, data) or _by_ffmpeg(path, data)
            _check_chunks(data, header)
            _check_last_page(data, header)
            return header


def _by_soundfile(path: Path, data: mmap.mmap) -> Header | None:
    """Return libsndfile's header, or None to use FFmpeg.

    libsndfile misjudges the length of an MP3, and of a FLAC that states none.
    """
    if path.suffix.lower() in (".mp3", ".raw"):
        return None
    try:
        with open_soundfile(path) as file:
            frames, rate, channels, subtype = file.frames, file.samplerate, file.channels, file.subtype
            is_compressed, is_mp3 = file.format in ("FLAC", "OGG"), file.format == "MP3"
            log = file.extra_info
    except soundfile.LibsndfileError:
        return None
    if is_mp3 or frames >= ENDLESS or (is_compressed and _starts_again(data)):
        return None
    if not is_compressed and subtype in _WIDTHS and data[:4] not in _CHUNKED:
        # libsndfile shortens a stated size to what is there, and says so only in its log. SPHERE's is text.
        sizes = [
            int(a) / max(int(b), 1)
            for a, b in re.findall(r"(\d+) \(should be (\d+)\)", log)
            if int(a) < _UNSTATED
        ]
        sizes += [int(count) / max(frames, 1) for count in re.findall(rb"sample_count -i (\d+)", data[:1024])]
        _check_length(frames / rate, frames / rate * max(sizes, default=0))
        _check_rest(data, frames * channels * _WIDTHS[subtype], frames / rate)
    return Header(frames / rate, rate, channels, codec=_codec(subtype))


def _by_ffmpeg(path: Path, data: mmap.mmap) -> Header:
    found = ffmpeg().survey(path)
    if found.is_mp4 and _starts_again(data):
        raise InputError(_JOINED)
    _check_length(found.seconds, found.stated)
    return Header(found.seconds, found.rate, found.channels, True, found.seekable, _codec(found.codec))


def _codec(name: str) -> str:
    return next(
        (ours for theirs, ours in _CODECS.items() if re.fullmatch(theirs, name.lower())), name.lower()
    )


def _starts_again(data: mmap.mmap) -> bool:
    """Return whether the first eight bytes recur. In FLAC, Ogg and MP4, that means that files were joined."""
    return data.find(data[:8], 8) >= 0


def _check_length(seconds: float, stated: float) -> None:
    if stated > seconds + SLACK and seconds >= 1:  # a shorter one is listed as dropped anyway
        raise InputError(f"is cut short: it states {stated:.1f} s and holds {seconds:.1f} s. {_COPY_AGAIN}")


def _check_chunks(data: mmap.mmap, header: Header) -> None:
    """Refuse a WAV or AIFF file whose chunks, one of samples and any of tags, do not add up to its size."""
    if not (order := _CHUNKED.get(data[:4])):
        return
    at, used = 12, 0
    while at + 8 <= len(data) and re.fullmatch(rb"[ -~]{4}", name := data[at : at + 4]) and name != data[:4]:
        (size,), room = struct.unpack_from(f"{order}I", data, at + 4), len(data) - at - 8
        if name == b"data" and data[12:16] == b"ds64":  # RF64 states it there
            size = int.from_bytes(data[28:36], "little")
        if name in (b"data", b"SSND"):
            if used:
                raise InputError(_JOINED)
            if 0 < room < size < _UNSTATED:
                _check_length(header.seconds, header.seconds * size / room)
            # libsndfile reads to the end if the recorder stopped before it wrote the size.
            used = size = room if not size and header.seconds else size
        elif size > room:
            break
        at += 8 + size
        at += size % 2 and not data[at : at + 1].isalpha()  # some programs leave out the byte of padding
    if data[at : at + 4] == data[:4]:
        raise InputError(_JOINED)
    if data[at : at + 3] not in (b"ID3", b"APE"):
        _check_rest(data, at, header.seconds)


def _check_last_page(data: mmap.mmap, header: Header) -> None:
    """Refuse an Ogg file whose last page is cut short. The file states no length, but each page does."""
    if data[:4] == b"OggS" and header.seconds >= 1:
        at = data.rfind(b"OggS\0") + 27
        sizes = data[at : at + data[at - 1]] if at <= len(data) else b""
        if at + len(sizes) + sum(sizes) > len(data):
            raise InputError(f"is cut short: it breaks off after {header.seconds:.1f} s. {_COPY_AGAIN}")


def _check_rest(data: mmap.mmap, explained: int, seconds: float) -> None:
    if len(data) - explained > SPARE_BYTES and data[explained:].strip(data[-1:]):
        raise InputError(
            f"has a wrong header: it states {seconds:.1f} s, and leaves out {1 - explained / len(data):.0%} "
            f"of the file. For a WAV file, `ffmpeg -ignore_length 1 -i OLD.wav NEW.wav` repairs it"
        )
