"""Synthetic embeddings in which each speaker is a cluster."""

import numpy as np

from gbvvc_jax.privacy.trials import Embeddings


def voices(speakers=24, recordings=4, rows=3, width=6, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    number = np.arange(speakers * recordings * rows) // rows
    speaker = number // recordings
    values = random.normal(size=(speakers, width))[speaker] + noise * random.normal(
        size=(len(speaker), width)
    )
    return Embeddings(values, speaker, number % recordings, speaker % 2)
