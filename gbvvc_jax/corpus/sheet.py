"""Named columns whose rows know where they came from, read as text, numbers or times."""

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

MOST_ALIKE = 50
NONE = "none"  # in `data.missing`: numbers that look like codes are real values
# As R, pandas, SPSS and Praat write it, and a spreadsheet's errors in any language.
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
    """What is left of a column's name once case, spacing, dots and underscores are set aside."""
    spaced = re.sub(r"[\s._]+", " ", clean(name)).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)  # f1_11 is not f11_1


def clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell).strip("\0\ufeff\u200b").strip()
    if len(text) > 1 and text[0] == text[-1] == "'" and "'" not in text[1:-1]:  # as openSMILE quotes names
        return text[1:-1]
    return unescape_cell(text)


def codes_for(column: str, codes: Iterable[str]) -> set[str]:
    """Those of `data.missing` that hold for every column, such as `-99`, or for this one: `group:9`."""
    pairs = (code.rpartition(":") for code in codes)
    return {label_key(code) for name, _, code in pairs if not name or key(name) == key(column)}


def numbered(texts: Texts) -> tuple[Texts, NDArray[np.int32]]:
    """The sorted distinct texts, and each text's position among them."""
    distinct = sorted(set(texts))
    position = {text: number for number, text in enumerate(distinct)}
    return np.array(distinct, object), np.fromiter(map(position.__getitem__, texts), np.int32, len(texts))


@dataclass
class Sheet:
    name: str
    table: pa.Table  # columns of text, or of numbers where the file had types
    where: Callable[[int], str]  # row -> "manifest.csv line 7"
    decimal: str = "auto"
    notes: list[Note] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    subject_column: str = ""  # set where a folder's layout has settled it
    lines: NDArray[np.int_] | None = None  # [rows], if the table is one file of lines
    classes_are_folders: bool = False
    codes: tuple[str, ...] = ()  # of `data.missing`

    @classmethod
    def of(cls, name: str, columns: Mapping[str, Sequence[str]], origins: Sequence[str]) -> "Sheet":
        """Columns that we have put together, `subject` among them."""
        table = pa.table({column: pa.array(cells, pa.string()) for column, cells in columns.items()})
        return cls(name, table, origins.__getitem__, subject_column="subject")

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def columns(self) -> dict[str, str]:
        """Names by their `key`."""
        return {key(name): name for name in self.table.column_names}

    def places(self, rows: NDArray[np.intp]) -> tuple[str, ...]:
        """Where the user finds each row: "line 17"."""
        word, numbers = ("row", rows + 1) if self.lines is None else ("line", self.lines[rows])
        return tuple(f"{word} {number}" for number in numbers.tolist())

    def lookup(self, wanted: str) -> str | None:
        """The column of this name, or else of this number."""
        if wanted.strip().isdecimal() and key(wanted) not in self.columns:
            return dict(enumerate(self.table.column_names, 1)).get(int(wanted))
        return self.columns.get(key(wanted))

    def find(self, usual: Iterable[set[str]], wanted: str = "", flag: str = "") -> str | None:
        """The column that a flag names or, without one, the one that has a usual name."""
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
        """The columns of a comma-separated list."""
        names = [name.strip() for name in wanted.split(",") if name.strip()]
        return {self.lookup(name) or self.lacks(f"column {name!r}", flag) for name in names}

    def lacks(self, what: str, flag: str, error: type[InputError] = InputError) -> Any:
        raise error(
            f"{self.name} has no {what}: set {flag} to a name, or to a number counted from 1. "
            f"Its columns are {listed(self.table.column_names, 12)}"
        )

    def report(self, wrong: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        """Add a problem for each wrong row, or for the first few and a count."""
        rows = np.flatnonzero(wrong).tolist()
        self.problems += [f"{self.where(row)}: {why(row)}" for row in rows[:MOST_ALIKE]]
        if len(rows) > MOST_ALIKE:
            self.problems[-1] += f" (and {len(rows) - MOST_ALIKE:,} more such lines)"

    def text(self, column: str, tidy: Callable[[str], str] = clean) -> Texts:
        coded = self.table[column].cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        return np.array([tidy(cell) for cell in coded.dictionary.to_pylist()], object)[coded.indices]

    def kinds(self, column: str) -> NDArray[np.int32]:
        """A number for each row, which rows with the same cell share."""
        return self.table[column].combine_chunks().dictionary_encode("encode").indices.to_numpy()

    def recorded(self, column: str) -> Texts:
        """`text`, but empty where a cell says that nothing was recorded."""
        return self.text(column, lambda cell: "" if self.is_missing(column, text := clean(cell)) else text)

    def is_missing(self, column: str, cell: str) -> bool:
        return bool(_MISSING.fullmatch(cell)) or self.is_code(column, cell)

    def is_code(self, column: str, cell: str) -> bool:
        codes = codes_for(column, self.codes) - {NONE}
        return bool(codes) and label_key(cell.replace("\N{MINUS SIGN}", "-")) in codes

    def gaps(self, column: str, values: NDArray) -> NDArray[np.bool_]:
        """Where a column of numbers says that nothing was recorded."""
        gaps = np.isnan(values)
        cells = self.table[column].filter(gaps).cast(pa.string()).fill_null("").to_pylist()
        is_gap = {
            cell: self.is_missing(column, clean(cell)) or bool(_NO_NUMBER.fullmatch(clean(cell)))
            for cell in set(cells)
        }
        gaps[gaps] = [is_gap[cell] for cell in cells]
        return gaps

    def matches(self, column: str, pattern: str) -> NDArray[np.bool_]:
        cells = self.table[column].cast(pa.string()).fill_null("")
        return pc.match_substring_regex(cells, pattern, ignore_case=True).to_numpy()

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN stands for every cell that is not beyond doubt a number, or is a code for a missing one."""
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
            # A lone 1,234 may be a slip of the decimal mark, so it takes the user's word to be thousands.
            tail = r"(\.\d*)?" if self.decimal != "auto" else r"(\.\d*|,\d{3})"
            grouped = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}(,\d{{3}})+{tail}$")
            cells = pc.if_else(grouped, pc.replace_substring(cells, ",", ""), cells)
            cells = pc.replace_substring_regex(cells, r"['\s\x{a0}\x{202f}](\d{3})", r"\1")
            return (
                pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None).cast("float64").to_numpy()
            )

    def seconds(self, column: str) -> NDArray[np.float64]:
        """Numbers of seconds, `1:02.5`, or `0 days 00:01:02.5` as audformat has them."""
        seconds = self._parsed(column).copy()
        rows = np.flatnonzero(np.isnan(seconds))
        for row, cell in zip(rows, self.text(column)[rows] if len(rows) else (), strict=True):
            if cell and (time := re.fullmatch(_DURATION, cell)):
                parts = [float((part or "0").replace(",", ".")) for part in time.groups()]
                seconds[row] = np.dot(parts, (86400, 3600, 60, 1))
        return seconds

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that more cells have where it cannot be a thousands separator."""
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
