"""Whether the choice of a target gives the source away: the EER of the chosen targets themselves.

    python benchmarks/anonymization_targets.py MANIFEST.csv

Every third speaker of speech78 is the pool. The others are the sources, with eight recordings each.
"""

import sys

import numpy as np

from gbvvc_jax.anonymize import pieces, vocoder, voice_frames
from gbvvc_jax.anonymize.selection import Pool
from gbvvc_jax.commands.steps.load import open_recordings
from gbvvc_jax.config import load_settings
from gbvvc_jax.privacy.backends import means_by
from gbvvc_jax.privacy.trials import Embeddings, rank_within
from gbvvc_jax.privacy.verification import audit_embeddings
from gbvvc_jax.support.threads import in_parallel


def voice_of(recording):
    f0 = vocoder.pitch(samples := next(pieces.pieces(recording)))
    return voice_frames.voice_vector(f0, vocoder.analyse(samples, f0))


def main(path: str) -> None:
    manifest = open_recordings(load_settings("final", {"data.path": path, "data.label": "sex"}))
    speaker = np.array([recording.subject for recording in manifest.recordings])
    taken = np.flatnonzero(rank_within(speaker, np.arange(len(speaker))) < 8)
    vectors = np.array([*in_parallel(voice_of, (manifest.recordings[n] for n in taken))])
    speaker, random = speaker[taken], np.random.default_rng(0)
    is_source = speaker % 3 > 0
    voices = means_by(vectors[~is_source], speaker[~is_source])[0]
    pool, speaker = Pool([*map(str, range(len(voices)))], voices), speaker[is_source]
    for strategy in ("constant", "random_speaker", "random_vector", "farthest", "dense"):
        chosen = [pool.choose(strategy, lambda own=own: own, random).vector for own in vectors[is_source]]
        rows = Embeddings(np.array(chosen), speaker, None, manifest.subjects.class_numbers[speaker])
        print(f"{strategy}: {audit_embeddings(rows).figures.rows.eer.value:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
