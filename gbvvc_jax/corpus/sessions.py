"""Sessions: recordings that share a room and a microphone, and so must not be on two sides of a test."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus

Numbers = NDArray[np.integer]


def sessions(subject: Numbers, file: Numbers, part: Numbers) -> Numbers:
    """Number the session of each item. A file is a session. If a subject has only one, each part of it is.

    Args:
        subject: Each item's subject, [items].
        file: Its file, [items]. No two subjects share a number.
        part: The part of the file that it lies in, such as a segment or a clip, [items]. No two files
            share a number.

    Returns:
        [items]: the number of the session's first part.
    """
    _, first, place = np.unique(file, return_index=True, return_inverse=True)
    has_several = np.bincount(subject[first]) > 1
    return np.where(has_several[subject], part[first][place], part)


def row_files(corpus: Corpus) -> Numbers:
    """Number the file of each row of `corpus`, [rows]. In a table, each recording counts as one file."""
    files = corpus.recording_facts.get("file", range(len(corpus.recording_names)))
    return np.array(files, int)[corpus.recording]


def row_sessions(corpus: Corpus) -> Numbers:
    """Number the session of each row of `corpus`, [rows]."""
    return sessions(corpus.subject, row_files(corpus), corpus.recording)
