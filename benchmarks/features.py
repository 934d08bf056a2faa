"""Time feature extraction beside one librosa call per descriptor, from files to store, on synthetic audio.

    python benchmarks/features.py mixed clips 48khz long

Each side runs in a new process with all cores, so its time includes imports. The two stores must agree.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Manifest, Recording, Subjects
from gbvvc_jax.features.store import read_store, write_store
from gbvvc_jax.support.threads import cores

RATE = 16_000
# hours, shortest and longest recording in seconds, subjects, sample rate
WORKLOADS = {
    "mixed": (10, 3, 300, 78, RATE),
    "clips": (5000 * 2 / 3600, 2, 2, 100, RATE),
    "48khz": (2, 3, 300, 20, 48_000),
    "long": (3, 3 * 3600, 3 * 3600, 1, RATE),
}


def make_audio(workload: str, folder: Path, scale: float) -> None:
    """Synthetic voices, with log-uniform lengths, as `<subject>/<number>.wav`."""
    import soundfile
    import soxr

    from gbvvc_jax.corpus.synthetic import _speak, _voice

    hours, shortest, longest, subjects, rate = WORKLOADS[workload]
    random, left, number = np.random.default_rng(0), round(hours * scale * 3600 * rate), 0
    while left >= rate:
        samples = min(left, round(rate * shortest * (longest / shortest) ** random.random()))
        # No two may be alike, or they would be refused as copies. A long one repeats itself.
        sound = _speak(random, _voice(random, 0), min(samples / rate, 30))
        sound = np.resize(soxr.resample(sound, RATE, rate), samples)
        path = folder / "audio" / f"{number % subjects:03}" / f"{number:06}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, sound, rate)
        left, number = left - samples, number + 1


def list_audio(folder: Path) -> Manifest:
    people = sorted((folder / "audio").iterdir())
    recordings = tuple(
        Recording(number, path.name, path, path.name)
        for number, person in enumerate(people)
        for path in sorted(person.iterdir())
    )
    return Manifest(Subjects(tuple(person.name for person in people), ("",) * len(people)), recordings)


def librosa_rows(paths: list[Path]) -> list[np.ndarray]:
    """One subject's rows, recording by recording."""
    import librosa
    from threadpoolctl import threadpool_limits

    warnings.filterwarnings("ignore", "Empty filters")
    sounds = [librosa.load(path, sr=RATE)[0] for path in paths]
    everything = np.concatenate(sounds)
    mean, deviation = float(everything.mean()), float(everything.std())
    framing = {"frame_length": 320, "hop_length": 160}
    spectrum = {"n_fft": 320, "hop_length": 160, "pad_mode": "reflect"}
    rows = []
    with threadpool_limits(1):  # there is a process per core
        for sound in sounds:
            y = (sound - mean) / deviation
            pitches, heights = librosa.piptrack(y=y, sr=RATE, fmin=0, fmax=4000, threshold=0.1, **spectrum)
            frames = np.vstack(
                [
                    librosa.feature.mfcc(y=y, sr=RATE, n_mfcc=13, **spectrum),
                    librosa.feature.rms(y=y, pad_mode="reflect", **framing),
                    librosa.feature.zero_crossing_rate(y, **framing),
                    librosa.feature.spectral_centroid(y=y, sr=RATE, **spectrum),
                    librosa.feature.spectral_rolloff(y=y, sr=RATE, roll_percent=0.95, **spectrum),
                    librosa.feature.spectral_flatness(y=y, **spectrum),
                    np.take_along_axis(pitches, heights.argmax(0)[None], 0),
                ]
            )
            seconds = frames[:, : len(y) // RATE * 100].reshape(19, -1, 100)
            rows.append(np.vstack([seconds.mean(2), seconds.std(2)]).T.astype(np.float32))
    return rows


def run_librosa(manifest: Manifest, store: Path) -> None:
    ids, recordings = manifest.subjects.ids, manifest.recordings
    paths = [[each.path for each in recordings if each.subject == subject] for subject in range(len(ids))]
    with ProcessPoolExecutor(min(cores(), len(ids)), multiprocessing.get_context("spawn")) as pool:
        rows = [each for subject in pool.map(librosa_rows, paths) for each in subject]
    counts = [len(each) for each in rows]
    corpus = Corpus(
        manifest.subjects,
        tuple(map(str, range(38))),
        np.concatenate(rows),
        subject=np.array([each.subject for each in recordings], np.int32).repeat(counts),
        recording=np.arange(len(rows), dtype=np.int32).repeat(counts),
        second=np.concatenate([np.arange(count, dtype=np.int32) for count in counts]),
        recording_names=tuple(each.name for each in recordings),
    )
    write_store(store, corpus)


def run_ours(manifest: Manifest, store: Path) -> None:
    from gbvvc_jax.features.extract import extract

    extract(manifest, load_settings("fast").features, store)


def timed(side: str, folder: Path, store: str) -> tuple[float, float]:
    """Seconds, and gigabytes of the largest process."""
    start = time.perf_counter()
    command = [sys.executable, __file__, "--child", side, str(folder), store]
    peak = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return time.perf_counter() - start, peak


def peak_gigabytes() -> float:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def check_agreement(ours: Corpus, theirs: Corpus) -> str:
    """Rounding can tip one frame's rolloff, sign or highest peak, so a few values may differ visibly."""
    for index in ("subject", "recording", "second"):
        np.testing.assert_array_equal(getattr(ours, index), getattr(theirs, index))
    error = np.abs(ours.features - theirs.features) / theirs.features.std(0)
    apart = (error > 1e-3).mean()
    verdict = f"{apart:.4%} of values differ by over 0.001 of their column's deviation"
    if not apart < 1e-3:
        sys.exit(f"The two sides disagree: {verdict}")
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["mixed"], help=", ".join(WORKLOADS))
    parser.add_argument("--scale", type=float, default=1.0, help="factor on the hours of audio")
    parser.add_argument("--no-librosa", action="store_true", help="time our side only")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        side, folder, store = options.child
        {"ours": run_ours, "librosa": run_librosa}[side](list_audio(Path(folder)), Path(folder, store))
        print(peak_gigabytes())
        return
    for workload in options.workloads:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # A child's peak memory starts from its parent's, so this process stays small.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(make_audio, workload, folder, options.scale).result()
                pool.submit(make_audio, "clips", folder / "warm", 0.001).result()
            print(
                f"{workload}: {WORKLOADS[workload][0] * options.scale:.1f} synthetic hours, {cores()} cores"
            )
            os.sync()  # or the first side would wait for the audio to reach the disk
            ours, peak = timed("ours", folder, "ours")
            print(f"  ours    {ours:6.2f} s  {peak:.2f} GB; rerun {timed('ours', folder, 'ours')[0]:.2f} s")
            if not options.no_librosa:
                timed("librosa", folder / "warm", "librosa")  # a new installation compiles its functions once
                theirs, peak = timed("librosa", folder, "librosa")
                print(f"  librosa {theirs:6.2f} s  {peak:.2f} GB; {theirs / ours:.1f} times as long")
                print(f"  {check_agreement(read_store(folder / 'ours'), read_store(folder / 'librosa'))}")


if __name__ == "__main__":
    main()
