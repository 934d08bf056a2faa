"""Small synthetic corpora and networks. Tests that share their shapes share compiled programs."""

import subprocess
import sys

import numpy as np
import pandas as pd

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer

SMALL = {
    "model.encoder": "12,N,8",
    "model.speaker": "8,N",
    "model.condition": "6",
    "train.epochs": 3,
    "train.batch": 8,
    "dam.batch": 4,
    "probe.epochs": 2,
    "probe.batch": 16,
    "optimizer.rate": 0.01,
    "optimizer.warmup_steps": 5,
    "optimizer.decay_steps": 10,
}


def small_settings(changes=None):
    return load_settings("final", {**SMALL, **(changes or {})})


def small_table(corpus, changes=None):
    return RunTable(corpus, small_settings(changes).recipe)


def small_corpus(subjects=6, classes=2, recordings=3, seed=0, effect=1.5):
    """Subjects differ in their number of rows, so folds differ in size."""
    random = np.random.default_rng(seed)
    seconds = np.repeat(2 + np.arange(subjects) % 4, recordings)
    recording = np.repeat(np.arange(len(seconds), dtype=np.int32), seconds)
    subject = recording // recordings
    voices = random.normal(size=(subjects, 5)) + effect * np.eye(5)[np.arange(subjects) % classes] * 2
    return Corpus(
        Subjects(
            tuple(f"s{n:02}" for n in range(subjects)), tuple("abcde"[n % classes] for n in range(subjects))
        ),
        tuple(f"f{n}" for n in range(5)),
        (voices[subject] + 0.5 * random.normal(size=(len(subject), 5))).astype(np.float32),
        subject,
        recording,
        np.concatenate([np.arange(n, dtype=np.int32) for n in seconds]),
        tuple(f"r{n % recordings}" for n in range(len(seconds))),
    )


def frame_of(corpus):
    keys = {
        "subject": np.array(corpus.subjects.ids)[corpus.subject],
        "condition": np.array(corpus.subjects.labels)[corpus.subject],
        "recording": np.array(corpus.recording_names)[corpus.recording],
        "second": corpus.second,
    }
    return pd.DataFrame({**keys, **dict(zip(corpus.feature_names, corpus.features.T, strict=True))})


def train(table, numbers, devices=(), width=0):
    with Trainer(table, table.protocol.phases, len(numbers), width, devices) as trainer:
        return trainer.train(numbers)


def flags(changes=None):
    changed = [f"--config.{name}={value}" for name, value in {**SMALL, **(changes or {})}.items()]
    return ["--config=final", *changed]


def command(*arguments):
    return [sys.executable, "-m", "gbvvc_jax.main", *map(str, arguments)]


def gbvvc(*arguments, **options):
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=300, check=False, **options
    )
