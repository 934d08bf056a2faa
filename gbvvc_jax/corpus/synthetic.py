"""The built-in cohort: seeded source-filter voices, with a planted condition effect of any size."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from gbvvc_jax.corpus.types import Manifest, Recording, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import CohortSettings
from gbvvc_jax.support import files, terminal
from gbvvc_jax.support.threads import thread_count, thread_pool

FORMAT_VERSION = 1  # raise it with any change to the sound
MARK = "cohort.json"
RATE = 16_000
SYLLABLE = 4000  # samples; each is filtered on its own, and fades in and out
HERTZ = np.fft.rfftfreq(SYLLABLE, 1 / RATE).astype(np.float32)
# Rough formants of /i/, /e/, /a/, /o/ and /u/ in a woman's voice, and their bandwidths.
VOWELS = np.array(
    [[330, 2700, 3300, 4400], [520, 2200, 2950, 4300], [850, 1350, 2800, 4200], [540, 1000, 2800, 4100],
     [370, 900, 2700, 4100]]
)  # fmt: skip
BANDWIDTHS = np.array([110, 130, 190, 260])
RIPPLES = np.cos(np.pi * np.outer(np.arange(1, 11), np.sqrt(HERTZ / HERTZ[-1])))  # smooth spectral shapes
# Distance between the classes at effect 1 on each affected trait, in standard deviations between speakers.
SHIFT = 2.4


class Voice(NamedTuple):
    """The traits of one synthetic speaker."""

    f0: float  # Hz
    melody: float  # deviation of log F0 between syllables
    tract: float  # factor on the formants
    tilt: float  # exponent of the source's fall with frequency
    breath: float  # noise, relative to the pulses
    pauses: float  # share of syllables left unsaid
    timbre: NDArray[np.float64]  # weights of RIPPLES, in nepers


def synthesize(cohort: CohortSettings, folder: Path) -> Manifest:
    """Write the `cohort`'s audio and `manifest.csv` into `folder` if it lacks them, and list the audio."""
    ids = tuple(f"S{number + 1:0{len(str(cohort.subjects))}}" for number in range(cohort.subjects))
    # Labels and ages have their own random stream, so only the planted effect links them to a voice.
    random = np.random.default_rng([cohort.seed, 0])
    is_case = random.permutation(cohort.subjects) % 2 == 1
    labels = tuple("case" if case else "control" for case in is_case)
    ages = tuple(str(age) for age in random.integers(20, 70, cohort.subjects))
    takes = [(subject, take) for subject in range(len(ids)) for take in range(cohort.recordings)]
    names = [f"{ids[subject]}_{take + 1:0{len(str(cohort.recordings))}}.wav" for subject, take in takes]
    recordings = tuple(
        Recording(subject, name, folder / name, f"manifest.csv line {line}")
        for line, ((subject, _), name) in enumerate(zip(takes, names, strict=True), 2)
    )

    def record(number: int) -> None:
        subject, take = takes[number]
        voice = _voice(np.random.default_rng([cohort.seed, 1, subject]), cohort.effect * is_case[subject])
        sound = _speak(np.random.default_rng([cohort.seed, 2, subject, take]), voice, cohort.seconds)
        files.write_wav(recordings[number].path, [sound], RATE)

    settings = {"format_version": FORMAT_VERSION, **asdict(cohort)}
    _claim(folder, settings)
    missing = [number for number, recording in enumerate(recordings) if not recording.path.exists()]
    if missing:
        with (
            terminal.progress("Synthetic voices", len(missing)) as advance,
            thread_pool(thread_count()) as pool,
        ):
            for _ in pool.map(record, missing):
                advance(1)
    if not (folder / "manifest.csv").exists():
        lines = ((r.name, ids[r.subject], labels[r.subject], ages[r.subject]) for r in recordings)
        files.write_csv(folder / "manifest.csv", ("path", "subject", "condition", "age"), lines)
    return Manifest(Subjects(ids, labels, {"age": ages}), recordings, synthetic=True)


def _claim(folder: Path, settings: dict[str, float]) -> None:
    """Leave `folder` marked with these settings, and holding nothing made under others."""
    mark = folder / MARK
    if not mark.exists() and any(not path.name.startswith(f".{MARK}.") for path in files.contents(folder)):
        raise InputError(f"{folder} is not empty and holds no synthetic cohort: choose another folder")
    files.private_folder(folder)
    if not mark.exists() or json.loads(mark.read_bytes()) != settings:
        for pattern in ("manifest.csv", "S[0-9]*_[0-9]*.wav"):
            for path in folder.glob(pattern):
                path.unlink()
        files.write_json(mark, settings)
    for path in folder.glob(f".*{files.PARTIAL_SUFFIX}"):
        path.unlink()


def _voice(random: np.random.Generator, effect: float) -> Voice:
    """Draw a speaker. The condition makes a voice breathier, duller, flatter and more halting."""
    f0, tract = random.normal(size=2)
    melody, tilt, breath, pauses = random.normal(size=4) + SHIFT * effect * np.array([-1, 1, 1, 1])
    return Voice(
        f0=200 * np.exp(0.13 * f0),
        melody=0.08 * np.exp(0.25 * melody),
        tract=np.exp(0.05 * tract),
        tilt=1.0 + 0.12 * tilt,
        breath=0.12 * np.exp(0.35 * breath),
        pauses=0.4 / (1 + np.exp(1 - 0.3 * pauses)),
        timbre=random.normal(0, 0.18, len(RIPPLES)),
    )


def _speak(random: np.random.Generator, voice: Voice, mean_seconds: float) -> NDArray[np.int16]:
    samples = int(RATE * max(1, mean_seconds * random.uniform(0.8, 1.2) + 0.5))  # rows lose half a second
    count = -(-samples // SYLLABLE)

    # Source: one pulse a period, shared between two samples, along a wandering pitch; and breath.
    tune = voice.f0 * np.exp(random.normal(0, 0.02) + random.normal(0, voice.melody, count + 1))
    time = np.arange(count * SYLLABLE)
    cycles = np.cumsum(np.interp(time, SYLLABLE * np.arange(count + 1), tune / RATE))
    instants = np.interp(np.arange(1, int(cycles[-2])), cycles, time)
    pulses = np.zeros(len(time), np.float32)
    pulses[instants.astype(int)], pulses[instants.astype(int) + 1] = 1 - instants % 1, instants % 1
    source = fft.rfft(pulses.reshape(count, SYLLABLE)) * np.sqrt(RATE / voice.f0, dtype=np.float32)
    source *= (1 + (HERTZ / 300) ** 2) ** np.float32(-(voice.tilt + random.normal(0, 0.02)) / 2)
    source += fft.rfft(_noise(random, len(time)).reshape(count, SYLLABLE)) * np.float32(voice.breath / 4)

    # Filter: a vowel's resonances, the speaker's timbre and this recording's channel.
    formants = (voice.tract * VOWELS)[:, :, None]  # [vowels, formants, 1]
    resonances = (
        1j * HERTZ * BANDWIDTHS[:, None] / (formants**2 - HERTZ**2 + 1j * HERTZ * BANDWIDTHS[:, None])
    )
    colour = np.exp(np.einsum("r,rh->h", voice.timbre + random.normal(0, 0.05, len(RIPPLES)), RIPPLES))
    vowels = ((resonances.sum(1) + 0.05) * colour).astype(np.complex64)
    syllables = fft.irfft(source * vowels[random.integers(len(VOWELS), size=count)])

    stress = np.exp(random.normal(0, 0.2, count)) * (random.random(count) > voice.pauses)
    stress[0] = 1  # never a recording without speech
    syllables *= (stress / syllables.std(1)).astype(np.float32)[:, None]
    syllables *= np.sin(np.linspace(0, np.pi, SYLLABLE, dtype=np.float32))
    room = _noise(random, samples) * np.float32(10 ** (random.uniform(-56, -50) / 20))
    level = np.float32(32768 * 10 ** (random.uniform(-28, -24) / 20))
    return ((syllables.ravel()[:samples] + room) * level).clip(-32768, 32767).round().astype(np.int16)


def _noise(random: np.random.Generator, samples: int) -> NDArray[np.float32]:
    """Return white noise with unit variance."""
    return (random.random(samples, np.float32) - 0.5) * np.float32(np.sqrt(12))
