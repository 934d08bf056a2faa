"""What `study` says where the classes are random, and one of them was recorded differently.

    python benchmarks/altered_audio.py speech78/manifest.csv WORKDIR [--recordings=4] [ALTERATION ...]

All audio is saved as 16-bit WAV, so no header gives a codec away.
"""

import argparse
import io
from pathlib import Path

import av
import numpy as np
import pandas as pd
import soundfile
import soxr
from headline import Headline

from gbvvc_jax.commands.steps.load import open_source, to_corpus
from gbvvc_jax.config import load_settings
from gbvvc_jax.evaluation.findings import findings_of

RATE = 16_000
RANDOM = np.random.default_rng(0)


def with_noise(sound: np.ndarray, decibels: float) -> np.ndarray:
    return sound + RANDOM.normal(size=len(sound)) * sound.std() * 10 ** (-decibels / 20)


def narrowed(sound: np.ndarray, rate: float) -> np.ndarray:
    return soxr.resample(soxr.resample(sound, RATE, rate), rate, RATE)


def recoded(sound: np.ndarray, codec: str, container: str, bit_rate: int) -> np.ndarray:
    with av.open(file := io.BytesIO(), "w", format=container) as output:
        stream = output.add_stream(codec, RATE, {"b": str(bit_rate)}, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32(sound)[None], format="flt", layout="mono")
        frame.sample_rate = RATE
        output.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue())) as encoded:
        resampler = av.AudioResampler("flt", "mono", RATE)
        frames = (part for each in encoded.decode(audio=0) for part in resampler.resample(each))
        return np.concatenate([each.to_ndarray()[0] for each in frames])


ALTERATIONS = {
    "none": lambda sound: sound,
    "noise_40": lambda sound: with_noise(sound, 40),
    "noise_50": lambda sound: with_noise(sound, 50),
    "noise_60": lambda sound: with_noise(sound, 60),
    "band_6k": lambda sound: narrowed(sound, 12_000),
    "mp3_32k": lambda sound: recoded(sound, "mp3", "mp3", 32_000),
    "opus_12k": lambda sound: recoded(sound, "libopus", "ogg", 12_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("alterations", nargs="*", default=[*ALTERATIONS])
    parser.add_argument("--recordings", type=int, default=4)
    arguments = parser.parse_intermixed_args()
    lines = pd.read_csv(arguments.manifest, dtype=str).groupby("speaker").head(arguments.recordings)
    cases = np.random.default_rng(0).permutation(lines.speaker.unique())[::2]
    lines["condition"] = np.where(lines.speaker.isin(cases), "case", "control")
    names, manifest = [f"{n}.wav" for n in range(len(lines))], arguments.workdir / "manifest.csv"
    arguments.workdir.mkdir(parents=True, exist_ok=True)
    lines.assign(path=names).to_csv(manifest, index=False)
    settings = load_settings("study", {"data.path": str(manifest)})
    for alteration in arguments.alterations:
        for line, name in zip(lines.itertuples(), names, strict=True):
            sound = soundfile.read(arguments.manifest.parent / line.path)[0]
            sound = ALTERATIONS[alteration](sound) if line.condition == "case" else sound
            soundfile.write(arguments.workdir / name, sound.clip(-1, 1), RATE, "PCM_16")
        corpus = to_corpus(open_source(settings), settings.features, arguments.workdir / "store")
        with Headline(corpus, settings) as headline:
            evaluation = headline.evaluate(corpus)
        found, logistic = findings_of(evaluation), evaluation.baselines["logistic"].performance.auc.value
        print(
            f"{alteration}: {found.detection.detected}, {found.differing}; logistic AUC {logistic:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
