"""How many altered copies of real recordings are found, and whether any other pair is taken for one.

    python benchmarks/copies.py MANIFEST [MANIFEST ...]

Copies of recordings over 1.25 s, drawn at random, are added to each corpus under new subjects.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import av
import librosa
import numpy as np
import soxr

from gbvvc_jax.audio import copies, waveform
from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.read import read_source
from gbvvc_jax.corpus.types import Recording

EACH = 15
# Suffix, codec, sample rate, bit rate, gain, and whether it is trimmed.
KINDS = {
    "quieter by 26 dB": ("wav", "pcm_s16le", 16_000, 0, 0.05, False),
    "trimmed": ("wav", "pcm_s16le", 16_000, 0, 1, True),
    "without pauses": ("wav", "pcm_s16le", 16_000, 0, 1, False),
    "telephone": ("wav", "pcm_mulaw", 8000, 0, 1, False),
    "AAC, 64 kbit/s": ("m4a", "aac", 44_100, 64_000, 1, False),
    "MP3, 32 kbit/s": ("mp3", "libmp3lame", 22_050, 32_000, 1, False),
    "trimmed MP3, 64 kbit/s": ("mp3", "libmp3lame", 44_100, 64_000, 0.5, True),
    "Opus, 16 kbit/s": ("ogg", "libopus", 48_000, 16_000, 1, False),
    "Opus, 8 kbit/s": ("ogg", "libopus", 16_000, 8000, 1, False),
}


def mark(recording: Recording) -> copies.Marked:
    marker, seconds = copies.Marker(), 0.0
    for block in waveform.blocks(recording):
        marker.add(0, block, seconds)
        seconds += len(block) / waveform.RATE
    return copies.Marked(recording, seconds, marker.marks(0))


def write_copy(original: Recording, kind: str, stem: Path, random: np.random.Generator) -> Path:
    suffix, codec, rate, bits, gain, is_trimmed = KINDS[kind]
    sound = gain * np.concatenate(list(waveform.blocks(original)))
    if kind == "without pauses":
        sound = np.concatenate([sound[start:end] for start, end in librosa.effects.split(sound, top_db=25)])
    if is_trimmed:
        length = max(17_000, int(len(sound) * random.uniform(0.4, 0.9)))
        sound = sound[random.integers(len(sound) - length) :][:length]
    with av.open(str(path := stem.with_suffix(f".{suffix}")), "w") as file:
        stream = file.add_stream(codec, rate=rate, layout="mono")
        stream.codec_context.bit_rate = bits
        frame = av.AudioFrame.from_ndarray(soxr.resample(sound, waveform.RATE, rate)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def main(*manifests: str) -> None:
    random = np.random.default_rng(1)
    for manifest in manifests:
        marked = [
            *map(
                mark,
                read_source(load_settings(changes={"data.path": manifest}).data, labelled=False).recordings,
            )
        ]
        long = [number for number, each in enumerate(marked) if each.seconds > 1.25]
        count, planted = len(marked), {}
        with tempfile.TemporaryDirectory() as folder:
            for original, kind in zip(random.permutation(long).tolist(), [*KINDS] * EACH, strict=False):
                path = write_copy(marked[original].recording, kind, Path(folder, str(original)), random)
                planted[original, len(marked)] = kind
                marked.append(mark(Recording(-len(marked), "", path, "")))
            found = {*copies.find_copies(marked, [each.recording.subject for each in marked])}
        hits = Counter(planted.get(pair) for pair in found)
        print(f"{manifest}: {count:,} recordings, {hits[None]} other pairs")
        print(
            *(f"  {kind}: {hits[kind]} of {total}" for kind, total in Counter(planted.values()).items()),
            sep="\n",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
