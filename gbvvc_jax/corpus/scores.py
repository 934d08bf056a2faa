"""Reading speaker verification scores: a table with `score` and `mated`, or Kaldi's trials and scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gbvvc_jax.corpus.formats import MOST_BYTES, read_sheet, read_text
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.sheet import Sheet, Texts, numbered
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

SCORE = ({"score"}, {"scores", "llr", "similarity"})
MATED = ({"mated"}, {"target", "istarget", "same", "samespeaker", "genuine"}, {"label", "key"})
ENROLMENT = ({name + end for name in ("enrol", "enroll", "enrolment", "enrollment") for end in ("", "id")},)
TEST = ({"test", "testid"},)
YES = ("1", "true", "yes", "target", "mated", "tgt", "genuine")
NO = ("0", "false", "no", "nontarget", "non-target", "nonmated", "non-mated", "imp", "impostor")


class Trials(NamedTuple):
    """Speaker verification trials, each of which compares two recordings. Each array is [trials]."""

    scores: NDArray[np.float64]
    mated: NDArray[np.bool_]  # whether both are of the same speaker: a target trial
    enrolment: Texts | None = None  # IDs, if the files have them
    test: Texts | None = None


def read_trials(paths: Sequence[Path], data: DataSettings) -> Trials:
    """Read verification trials and their scores.

    Args:
        paths: One table, Kaldi's two files in either order, or a folder that holds `trials` and `scores`.
        data: The `data.*` settings, for the encoding, the decimal mark and a workbook's sheet.
    """
    if len(paths) == 1 and paths[0].is_dir():
        paths = [paths[0] / "trials", paths[0] / "scores"]
    if len(paths) == 2:
        return _join_kaldi(*(_kaldi_sheet(path, data) for path in paths))
    if len(paths) != 1:
        raise InputError("give a table with the columns score and mated, or Kaldi's trials and scores")
    sheet = read_sheet(paths[0], data)
    score, mated, enrolment, test = (sheet.find(usual) for usual in (SCORE, MATED, ENROLMENT, TEST))
    if not (score and mated):
        raise InputError(
            f"{sheet.name} needs a header with the columns score and mated, but has "
            f"{listed(sheet.table.column_names, 8)}. Kaldi's trials and scores are given as two files"
        )
    trials = Trials(_scores(sheet, score), _mated(sheet, mated))
    refuse(sheet.problems)
    return Trials(*trials[:2], sheet.text(enrolment), sheet.text(test)) if enrolment and test else trials


def _scores(sheet: Sheet, column: str) -> NDArray[np.float64]:
    scores = sheet.numbers(column)
    sheet.report(
        ~np.isfinite(scores),
        lambda row: f"the score {sheet.table[column][row].as_py()!r} is not a finite number",
    )
    return scores


def _mated(sheet: Sheet, column: str) -> NDArray[np.bool_]:
    spellings, number = numbered(sheet.text(column))
    yes, no = (np.isin([label_key(cell) for cell in spellings], words)[number] for words in (YES, NO))
    sheet.report(
        ~(yes | no), lambda row: f"{spellings[number[row]]!r} is none of 1, 0, target, nontarget, true, false"
    )
    return yes


def _kaldi_sheet(path: Path, data: DataSettings) -> Sheet:
    """Read a file whose lines have three words: enrolment, test, and a value."""
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is past the limit of {MOST_BYTES // 10**6:,} MB: keep fewer trials")
    text = pc.utf8_trim_whitespace(pa.array(read_text(path, data).split("\n"), pa.string()))
    lines = np.flatnonzero(pc.utf8_length(text).to_numpy())
    if not len(lines):
        raise InputError(f"{path} is empty")
    words = pc.utf8_split_whitespace(text.take(lines))
    sheet = Sheet(path.name, pa.table({}), lambda row: f"{path.name} line {lines[row] + 1}", data.decimal)
    sheet.report(
        pc.list_value_length(words).to_numpy() != 3,
        lambda _: "expected three words: enrolment, test, and a score or target/nontarget",
    )
    refuse(sheet.problems)
    sheet.table = pa.table(
        {name: pc.list_element(words, n) for n, name in enumerate(("enrol", "test", "value"))}
    )
    return sheet


def _join_kaldi(one: Sheet, other: Sheet) -> Trials:
    """Match trials with their scores. As in Kaldi, a score whose pair is not a trial is left out."""
    is_key = [sheet.matches("value", "target$").any() for sheet in (one, other)]
    if sum(is_key) != 1:
        raise InputError(
            f"exactly one of {one.name} and {other.name} must end its lines in target or nontarget"
        )
    key, scored = (one, other) if is_key[0] else (other, one)
    mated, scores = _mated(key, "value"), _scores(scored, "value")
    wanted, given = (
        pc.binary_join_element_wise(sheet.table["enrol"], sheet.table["test"], " ") for sheet in (key, scored)
    )

    def first_lines(sheet: Sheet, pairs: pa.Array, values: NDArray[np.generic]) -> NDArray[np.bool_]:
        first = pc.index_in(pairs, pairs).to_numpy()
        sheet.report(
            values != values[first], lambda row: f"{sheet.where(first[row])} gives this pair otherwise"
        )
        return first == np.arange(len(first))

    refuse(key.problems + scored.problems)
    kept, _ = first_lines(key, wanted, mated), first_lines(scored, given, scores)
    place = pc.index_in(wanted, given).fill_null(-1).to_numpy()
    key.report(place < 0, lambda row: f"{scored.name} has no score for {wanted[row].as_py()}")
    refuse(key.problems + scored.problems)
    return Trials(scores[place[kept]], mated[kept], key.text("enrol")[kept], key.text("test")[kept])
