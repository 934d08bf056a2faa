"""A table whose columns can be read as text, numbers or times, and whose rows know where they came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.names import PEOPLE
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.files import unescape_cell
from gbvvc_jax.support.text import listed

Texts = NDArray[np.object_]

# Usual names of columns, as `key` spells them. A later group counts only if no earlier one is there.
SUBJECT = ({name + end for name in PEOPLE for end in ("", "id", "#")}, {"id"}, {"recordid"})
PATH = ({"path"}, {"file", "filepath", "audiopath", "wavpath"}, {"filename", "audio", "audiofile", "wav"})
RECORDING = ({"recording", "recordingid"}, *PATH)
TIME = ({"second"}, {"timestamp"}, {"start"}, {"time", "frametime", "seconds"})

MOST_ROWS_REPORTED = 50  # rows that are listed for one kind of problem
NONE = "none"  # in `data.missing`: numbers that look like codes are real values
# A missing value as R, pandas, SPSS and Praat write it, and a spreadsheet's errors in any language.
_MISSING = re.compile(
    r"|n/?a|<na>|na[nt]|null|\?|\.|--undefined--|unknown|missing|n\.[ad]\.|#n/?[adv]|#[^\s\d#]\S*[!?]",
    re.IGNORECASE,
)
# Among text these are values. Among numbers they are gaps, as Python, C, Stata and LibreOffice write them.
_NO_NUMBER = re.compile(
    r"-+|none|<?undefined>?|n/d|-?nan(\(ind\))?|-?1\.#(qnan|ind)|\.[a-z]|err:\d+", re.IGNORECASE
)
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".au", ".snd"),
    *(".caf", ".w64", ".rf64", ".voc", ".mp3", ".m4a", ".mp4", ".mov", ".3gp", ".3gpp", ".3ga", ".aac"),
    *(".webm", ".mka", ".mkv", ".amr", ".wma"),
)
NUMBER_LIKE = r"^\s*[-+\x{2212}]?(\d+|\d{1,3}([.,'\s\x{a0}\x{202f}]\d{3})+)?([.,]\d*)?([eE][-+]?\d+)?\s*$"
_DURATION = r"(?:(\d+) days?,? ?)?(?:(?:(\d+):)?(\d+):(\d\d(?:[.,]\d*)?))?"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@lru_cache(maxsize=4096)  # a folder of tables repeats its names
def key(name: str) -> str:
    """Return a column's `name` without case, spacing, dots and underscores, so that its spellings match."""
    spaced = re.sub(r"[\s._]+", " ", clean(name)).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)  # f1_11 is not f11_1


def clean(cell: str) -> str:
    """Return a `cell` in normalized Unicode, without padding, enclosing single quotes or formula escape."""
    text = unicodedata.normalize("NFC", cell).strip("\0\ufeff\u200b").strip()
    if len(text) > 1 and text[0] == text[-1] == "'" and "'" not in text[1:-1]:  # as openSMILE quotes names
        return text[1:-1]
    return unescape_cell(text)


def codes_for(column: str, codes: Iterable[str]) -> set[str]:
    """Return the `codes` of `data.missing` that hold for `column`: general (`-99`) or its own (`group:9`)."""
    pairs = (code.rpartition(":") for code in codes)
    return {label_key(code) for name, _, code in pairs if not name or key(name) == key(column)}


def numbered(texts: Texts) -> tuple[Texts, NDArray[np.int32]]:
    """Return the distinct `texts`, sorted, and each text's position among them."""
    distinct = sorted(set(texts))
    position = {text: number for number, text in enumerate(distinct)}
    return np.array(distinct, object), np.fromiter(map(position.__getitem__, texts), np.int32, len(texts))


@dataclass
class Sheet:
    """A table from any source, with the notes and problems that are collected while it is read."""

    name: str  # for messages
    table: pa.Table  # columns of text, or of numbers where the file had types
    where: Callable[[int], str]  # row -> "manifest.csv line 7"
    decimal: str = "auto"  # `data.decimal`
    notes: list[Note] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    subject_column: str = ""  # set where a folder's layout has settled it
    lines: NDArray[np.int_] | None = None  # [rows], line numbers, if the table is one file of lines
    classes_are_folders: bool = False  # the labels are folders' names
    codes: tuple[str, ...] = ()  # the missing-value codes in `data.missing`
    adjusted: frozenset[str] = frozenset()  # its columns that `data.adjust` names

    @classmethod
    def of(cls, name: str, columns: Mapping[str, Sequence[str]], origins: Sequence[str]) -> "Sheet":
        """Build a sheet from columns of text, as for a folder of audio.

        Args:
            name: What messages call it.
            columns: The cells by column name. One column must be `subject`.
            origins: Where each row came from, for messages.
        """
        table = pa.table({column: pa.array(cells, pa.string()) for column, cells in columns.items()})
        return cls(name, table, origins.__getitem__, subject_column="subject")

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def columns(self) -> dict[str, str]:
        """The names of the columns, by their `key`."""
        return {key(name): name for name in self.table.column_names}

    def places(self, rows: NDArray[np.intp]) -> tuple[str, ...]:
        """Return where the user finds each of the `rows`, such as "line 17"."""
        word, numbers = ("row", rows + 1) if self.lines is None else ("line", self.lines[rows])
        return tuple(f"{word} {number}" for number in numbers.tolist())

    def lookup(self, wanted: str) -> str | None:
        """Return the column whose name, or else whose number counted from 1, is `wanted`, or None."""
        if wanted.strip().isdecimal() and key(wanted) not in self.columns:
            return dict(enumerate(self.table.column_names, 1)).get(int(wanted))
        return self.columns.get(key(wanted))

    def find(self, usual: Iterable[set[str]], wanted: str = "", flag: str = "") -> str | None:
        """Find the column that the user named or, if none was named, the one that has a usual name.

        Args:
            usual: Groups of names, as `key` spells them. The first group that matches decides, and two
                matches within it are refused.
            wanted: The name or number that the user gave. It is refused if there is no such column.
            flag: The setting that gives `wanted`, for messages.

        Returns:
            The column's name, or None.
        """
        if wanted:
            return self.lookup(wanted) or self.lacks(f"column {wanted!r}", flag)
        for group in usual:
            found = [name for spelt, name in self.columns.items() if spelt in group]
            if len(found) > 1:
                fix = f"choose one with {flag}" if flag else "rename one"
                raise InputError(f"{self.name} has both {found[0]!r} and {found[1]!r}: {fix}")
            if found:
                return found[0]
        return None

    def find_all(self, wanted: str, flag: str) -> set[str]:
        """Return the columns in the comma-separated list `wanted`, the value of the setting `flag`."""
        names = [name.strip() for name in wanted.split(",") if name.strip()]
        return {self.lookup(name) or self.lacks(f"column {name!r}", flag) for name in names}

    def lacks(self, what: str, flag: str, error: type[InputError] = InputError) -> Any:
        """Raise `error`, saying that the table has no `what` and that the setting `flag` can name one."""
        raise error(
            f"{self.name} has no {what}: set {flag} to a name, or to a number counted from 1. "
            f"Its columns are {listed(self.table.column_names, 12)}"
        )

    def report(self, wrong: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        """Add a problem, worded by `why(row)`, for each `wrong` row, or for the first few and a count."""
        rows = np.flatnonzero(wrong).tolist()
        self.problems += [f"{self.where(row)}: {why(row)}" for row in rows[:MOST_ROWS_REPORTED]]
        if len(rows) > MOST_ROWS_REPORTED:
            self.problems[-1] += f" (and {len(rows) - MOST_ROWS_REPORTED:,} more such lines)"

    def text(self, column: str, tidy: Callable[[str], str] = clean) -> Texts:
        """Return a `column` as text, [rows], with `tidy` applied to each cell."""
        coded = self.table[column].cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        return np.array([tidy(cell) for cell in coded.dictionary.to_pylist()], object)[coded.indices]

    def kinds(self, column: str) -> NDArray[np.int32]:
        """Number the distinct cells of a `column`, and return each row's number."""
        return self.table[column].combine_chunks().dictionary_encode("encode").indices.to_numpy()

    def recorded(self, column: str) -> Texts:
        """Return a `column` as text, but empty where a cell says that nothing was recorded."""
        return self.text(column, lambda cell: "" if self.is_missing(column, text := clean(cell)) else text)

    def is_missing(self, column: str, cell: str) -> bool:
        """Return whether a `cell` of `column` is empty, a word such as NA, or a declared code."""
        return bool(_MISSING.fullmatch(cell)) or self.is_code(column, cell)

    def is_code(self, column: str, cell: str) -> bool:
        """Return whether `cell` is a code that `data.missing` declares for `column`."""
        codes = codes_for(column, self.codes) - {NONE}
        return bool(codes) and label_key(cell.replace("\N{MINUS SIGN}", "-")) in codes

    def gaps(self, column: str, values: NDArray) -> NDArray[np.bool_]:
        """Return which NaNs among a `column`'s `values` mean "not recorded", as opposed to other text."""
        gaps = np.isnan(values)
        cells = self.table[column].filter(gaps).cast(pa.string()).fill_null("").to_pylist()
        is_gap = {
            cell: self.is_missing(column, clean(cell)) or bool(_NO_NUMBER.fullmatch(clean(cell)))
            for cell in set(cells)
        }
        gaps[gaps] = [is_gap[cell] for cell in cells]
        return gaps

    def matches(self, column: str, pattern: str) -> NDArray[np.bool_]:
        """Return which cells of `column` contain the regular expression `pattern`, in any case."""
        cells = self.table[column].cast(pa.string()).fill_null("")
        return pc.match_substring_regex(cells, pattern, ignore_case=True).to_numpy()

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Return a `column` as numbers, with NaN for missing-value codes and all but unambiguous numbers."""
        values = self._parsed(column)
        codes = [float(code) for code in codes_for(column, self.codes) if re.fullmatch(_NUMBER, code)]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def _parsed(self, column: str) -> NDArray[np.float64]:
        cells = self.table[column]
        if not pa.types.is_string(cells.type):
            return cells.cast(pa.float64(), safe=False).to_numpy()
        if self.decimal_mark == ",":
            for old, new in ((".", "_"), (",", "."), ("_", ",")):
                cells = pc.replace_substring(cells, old, new)
        try:
            return cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
            # A lone 1,234 may have the wrong decimal mark, so it is 1234 only if data.decimal is set.
            tail = r"(\.\d*)?" if self.decimal != "auto" else r"(\.\d*|,\d{3})"
            grouped = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}(,\d{{3}})+{tail}$")
            cells = pc.if_else(grouped, pc.replace_substring(cells, ",", ""), cells)
            cells = pc.replace_substring_regex(cells, r"['\s\x{a0}\x{202f}](\d{3})", r"\1")
            return (
                pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None).cast("float64").to_numpy()
            )

    def seconds(self, column: str) -> NDArray[np.float64]:
        """Return a `column` of times in seconds, with NaN for other cells.

        A time may be a number, `1:02.5`, or `0 days 00:01:02.5` as audformat writes it.
        """
        seconds = self._parsed(column).copy()
        rows = np.flatnonzero(np.isnan(seconds))
        for row, cell in zip(rows, self.text(column)[rows] if len(rows) else (), strict=True):
            if cell and (time := re.fullmatch(_DURATION, cell)):
                parts = [float((part or "0").replace(",", ".")) for part in time.groups()]
                seconds[row] = np.dot(parts, (86400, 3600, 60, 1))
        return seconds

    @cached_property
    def decimal_mark(self) -> str:
        """The decimal mark: as set, or else the commoner one where it cannot be a thousands separator."""
        if self.decimal != "auto":
            return {"point": ".", "comma": ","}[self.decimal]
        sample = self.table.slice(0, 200_000 // self.table.num_columns).columns
        cells = pa.chunked_array([c for s in sample if s.type == "string" for c in s.chunks], "string")
        if not pc.any(pc.match_substring(cells, ",")).as_py():
            return "."
        numbers = cells.filter(pc.match_substring_regex(cells, NUMBER_LIKE))

        def count(mark: str) -> int:
            unlike_thousands = (
                rf"[{mark}](\d\d?\b|\d{{4}}|\d+[eE])|(^\D*0|\d{{4}}|\d\D\d{{3}})[{mark}]\d+\s*$"
            )
            return pc.sum(pc.match_substring_regex(numbers, unlike_thousands), min_count=0).as_py()

        return "," if count(",") > count(".") else "."
