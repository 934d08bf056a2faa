"""Tables with a line for each row of a corpus."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax import files
from gbvvc_jax.corpus.types import Corpus

Block = tuple[Sequence[Sequence[Any]], NDArray[np.float32]]  # leading columns, and numbers [rows, columns]
ROW_KEYS = ("subject", "recording", "second")


def row_keys(corpus: Corpus, rows: NDArray[np.integer]) -> list[list[Any]]:
    return [
        [corpus.subjects.ids[subject] for subject in corpus.subject[rows]],
        [corpus.recording_names[recording] for recording in corpus.recording[rows]],
        corpus.second[rows].tolist(),
    ]


def write_blocks(path: Path, header: Sequence[str], blocks: Iterable[Block]) -> None:
    lines = (
        [*keys, *values]
        for columns, numbers in blocks
        for *keys, values in zip(*columns, numbers, strict=True)
    )
    files.write_csv(path, header, lines)


def write_rows(path: Path, corpus: Corpus, names: Sequence[str], numbers: NDArray[np.float32]) -> None:
    """`subject`, `recording`, `second`, then the numbers [rows, names]."""
    write_blocks(path, [*ROW_KEYS, *names], [(row_keys(corpus, np.arange(len(numbers))), numbers)])
