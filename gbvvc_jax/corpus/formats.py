"""Reading text tables, workbooks, Parquet files and DataFrames into a `Sheet`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from gbvvc_jax.corpus.checks import size_problems
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.sheet import AUDIO_SUFFIXES, PATH, SUBJECT, Sheet, clean, key
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

if TYPE_CHECKING:
    import pandas as pd

MOST_BYTES = 2 * 10**9
MOST_WORKBOOK_BYTES = 100 * 10**6
HEAD = 100  # lines that settle the separator and the header
OTHER_COLUMNS = 10  # room for columns that are not features, in the limits checked while reading
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TOO_LONG = "more cells than the header has: quote the cells that hold the separator, or name the column"

Ragged = dict[int, list[str]]  # row -> its cells


class NoRowsError(InputError):
    """A table has a header, but no rows."""


def read_sheet(path: Path, data: DataSettings, flag: str = "sheet") -> Sheet:
    """Read a table in any supported format.

    Args:
        path: A delimited text file, an ARFF file, a workbook or a Parquet file.
        data: The `data.*` settings, for the encoding, the decimal mark and the column of subjects.
        flag: The setting `data.<flag>` chooses among a workbook's sheets.

    Returns:
        The rows below the header, without titles and empty lines.
    """
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > (most := MOST_WORKBOOK_BYTES if suffix in WORKBOOKS else MOST_BYTES):
            raise InputError(
                f"{path} is past the limit of {most // 10**6:,} MB: keep fewer rows, or use Parquet"
            )
        if suffix in WORKBOOKS:
            return _read_workbook(path, data, flag)
        return _read_parquet(path, data) if suffix in (".parquet", ".pq") else _read_delimited(path, data)
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_text(path: Path, data: DataSettings) -> str:
    """Read the file `path` as text in `data.encoding`, without any byte order mark."""
    try:
        return path.read_text(encoding=data.encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {data.encoding} text: save it as CSV UTF-8, or set data.encoding "
            "(Excel on Windows writes cp1252, and utf-16 for Unicode text)"
        ) from error


def with_index_as_columns(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Return the frame with its index among its columns, if that has a name such as `subject`."""
    is_named = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index() if is_named else frame


def sheet_from_frame(frame: "pd.DataFrame", data: DataSettings) -> Sheet:
    """Convert the DataFrame `frame` to a `Sheet`, with `data.decimal` for numbers that it holds as text."""
    frame = with_index_as_columns(frame)
    columns = [column for _, column in frame.items()]
    cells = [c.map(_cell_text, na_action="ignore") if c.dtype == object else c for c in columns]
    return _from_typed_columns(
        "the DataFrame", [pa.array(c) for c in cells], [str(name) for name in frame], data
    )


def _read_parquet(path: Path, data: DataSettings) -> Sheet:
    with pyarrow.parquet.ParquetFile(path) as file:
        _check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    return _from_typed_columns(path.name, table.columns, table.column_names, data)


def _from_typed_columns(
    name: str, columns: Sequence[Any], header: Sequence[str], data: DataSettings
) -> Sheet:
    def plain(cells: Any) -> Any:
        if pa.types.is_duration(cells.type):
            return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), from_pandas=True)
        if pa.types.is_nested(cells.type):
            return pa.array(["(a list)"] * len(cells))
        is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        return cells if is_number else cells.cast(pa.string())

    if not columns or not len(columns[0]):
        raise InputError(f"{name} has no rows")
    table = pa.table([plain(cells) for cells in columns], names=_names(name, header))
    return Sheet(name, table, lambda row: f"{name} row {row + 1}", data.decimal)


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _grid(rows: Iterable[Sequence[str]], width: int) -> pa.Table:
    cells = np.array([[*row, *[""] * width][:width] for row in rows], object).reshape(-1, width)
    return pa.table({str(number): pa.array(cells[:, number], pa.string()) for number in range(width)})


def _read_workbook(path: Path, data: DataSettings, flag: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook  # a GPU host may lack it

    wanted = getattr(data, flag)
    try:
        with CalamineWorkbook.from_path(path) as book:
            titles = [t for t in book.sheet_names if not wanted or key(t) == key(wanted)]
            if not titles:
                raise InputError(f"data.{flag} must be one of {listed(book.sheet_names)}, not {wanted!r}")
            pages = {t: rows for t in titles if (rows := _cells(book, t, path.suffix.lower() != ".ods"))}
    except CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from error
    tables = [t for t, rows in pages.items() if any(_names_a_column(row, data) for row in rows[:HEAD])]
    if len(tables := tables or list(pages)) > 1:
        raise InputError(f"{path} has the sheets {listed(tables)}: choose one with data.{flag}")
    rows = pages[tables[0]] if tables else [[""]]
    sheet = _below_header(path.name, _grid(rows, len(rows[0])), np.arange(len(rows)) + 1, {}, data)
    # A workbook's numeric cells are read with decimal points, however it displays them.
    return replace(sheet, decimal="auto") if data.decimal == "comma" else sheet


def _cells(book: Any, title: str, has_merges: bool) -> list[list[str]]:
    """Return a worksheet as text. A cell merged over several rows, such as an ID, is repeated in each."""
    page = book.get_sheet_by_name(title, load_merged_cells=has_merges)
    cells = page.to_python(skip_empty_area=False, preserve_errors=True)  # or an error would read as empty
    rows = [[_cell_text(getattr(cell, "value", cell)) for cell in row] for row in cells]
    for (top, left), (bottom, _) in page.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _read_delimited(path: Path, data: DataSettings) -> Sheet:
    text = read_text(path, data)
    if path.suffix.lower() == ".arff" or re.match(r"(?i)(\s*%.*\n)*\s*@relation\b", text):
        text = _arff_as_csv(path.name, text)
    head = re.match(rf"(.*\n?){{,{HEAD}}}", text.lstrip("\n"))[0].split("\n")  # type: ignore[index]
    separator = _separator(head, "\t;,|" if path.suffix.lower() == ".csv" else "\t;,| ", data)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |$)", "", text)
    if ' "' in text:  # Arrow treats a quote after a space as an ordinary character
        text = re.sub(rf'(?<={re.escape(separator)}) +"', '"', text)
    width = max(map(len, csv.reader(head, delimiter=separator))) or 1
    content = (text if text.endswith("\n") else text + "\n").encode()
    del text
    line_count = content.count(b"\n")
    _check_size(path.name, line_count - HEAD, width)
    grid, ragged = _parse(content, separator, width)
    del content

    wrong = {row: TOO_LONG for row, cells in ragged.items() if "".join(cells[width:]).strip()}
    breaks = np.zeros(len(grid), int)
    for column in grid.columns if len(grid) < line_count else ():  # some cells hold line breaks
        breaks += (inside := pc.count_substring(column, "\n").to_numpy())
        cuts = pc.count_substring_regex(column, rf"[{separator}]([^ ]|$)").to_numpy()
        unclosed = np.flatnonzero((inside > 0) & (cuts >= width - 1))
        wrong |= dict.fromkeys(unclosed.tolist(), "a quote is not closed, and takes in the next lines")
    lines = np.arange(len(grid)) + 1 + np.cumsum(breaks) - breaks
    refuse([f"{path.name} line {lines[row]}: {why}" for row, why in sorted(wrong.items())])
    return _below_header(path.name, grid, lines, ragged, data)


def _arff_as_csv(name: str, text: str) -> str:
    """Convert Weka's ARFF, which openSMILE writes whatever the file's name. Rows keep their line numbers."""
    if not (marker := re.search(r"(?im)^[ \t]*@data[ \t]*$", text)) or re.search(r"(?m)^\s*\{", text):
        raise InputError(f"{name} is not an ARFF file with a line `@data` and dense rows: save it as CSV")
    top = text[: marker.start()]
    names = [
        found[1] or found[2]
        for found in re.findall(r"""(?im)^\s*@attribute\s+(?:(['"])(.*?)\1|(\S+))""", top)
    ]
    lines = ("" if line.startswith("%") else line for line in text[marker.end() + 1 :].split("\n"))
    rows = csv.reader(lines, quotechar="'", escapechar="\\", skipinitialspace=True)
    csv.writer(written := io.StringIO(), lineterminator="\n").writerows([names, *rows])
    return "\n" * top.count("\n") + written.getvalue()


def _parse(content: bytes, separator: str, width: int) -> tuple[pa.Table, Ragged]:
    """Return every row as text, padded or cut to `width` cells, and the rows that had another width."""
    ragged: Ragged = {}  # Arrow takes only rows of one width

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = next(csv.reader(io.StringIO(row.text), delimiter=separator))
        return "skip"

    names = [str(number) for number in range(width)]
    grid = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    if ragged:
        even = np.delete(np.arange(len(grid) + len(ragged)), list(ragged))
        grid = pa.concat_tables([grid, _grid(ragged.values(), width)]).take(np.argsort([*even, *ragged]))
    return grid, ragged


def _separator(head: Sequence[str], candidates: str, data: DataSettings) -> str:
    """Return the candidate that reveals a header, and cuts most lines into the same number of cells."""
    cuts = {
        s: [row for row in csv.reader(head, delimiter=s, skipinitialspace=True) if row[1:]]
        for s in candidates
    }
    agreeing = {s: max(Counter(map(len, rows)).values(), default=0) for s, rows in cuts.items()}
    # A title may be cut by chance, so the earlier candidates need only come close.
    close = [s for s in candidates if agreeing[s] >= 0.8 * max(agreeing.values())]
    return next((s for s in close if any(_names_a_column(row, data) for row in cuts[s][:10])), close[0])


def _check_size(name: str, rows: int, columns: int) -> None:
    refuse([f"{name}: {problem}" for problem in size_problems(rows, columns - OTHER_COLUMNS)])


def _names_a_column(row: Sequence[str], data: DataSettings) -> bool:
    usual = {key(data.subject), "timestamp"}.union(*SUBJECT, *PATH) - {""}
    return not data.subject.isdecimal() and any(key(cell) in usual for cell in row)


def _count_values(row: Sequence[str]) -> int:
    """Count the cells that are numbers or audio files, and so are unlikely to be names of columns."""
    return sum(
        bool(re.fullmatch(r"[-+\d.,]+([eE].\d*)?", c)) or c.lower().endswith(AUDIO_SUFFIXES) for c in row
    )


def _below_header(
    name: str, grid: pa.Table, lines: NDArray[np.int_], ragged: Ragged, data: DataSettings
) -> Sheet:
    """Drop titles, empty rows, empty margins and repeats of the header."""
    kept = ~_rows_like(grid, np.ones(len(grid), bool), dict.fromkeys(range(grid.num_columns), ""))
    if not kept.any():
        raise InputError(f"{name} is empty")
    top = np.flatnonzero(kept)[:HEAD]
    cells = [[cell.strip() for cell in c.slice(0, top[-1] + 1).to_pylist()] for c in grid.columns]
    head = [[column[row] for column in cells] for row in top]
    filled = np.array([sum(map(bool, row)) for row in head])
    usual = np.median(filled[len(filled) // 2 :])
    full = np.flatnonzero(filled > usual / 2).tolist()
    named = next((i for i in full if _names_a_column(head[i], data)), None)
    first = full[0] if named is None else named
    has_header = named is not None or _count_values(head[first]) <= _count_values(head[-1]) / 2
    header, start = head[first] if has_header else [""] * grid.num_columns, int(top[first])

    skipped = f"skipped what is above line {lines[start]}."
    notes = [Note(f"{name}: {skipped}", f"In a table, {skipped}")] if first else []
    kept[: start + has_header] = False
    if has_header:
        kept &= ~_rows_like(grid, kept, dict(enumerate(grid.slice(start, 1).to_pylist()[0].values())))
    if not kept.any():
        raise NoRowsError(f"{name} has no rows below its header")
    rows = np.flatnonzero(kept)
    if has_header and start in ragged:
        fitting = _rows_like(grid, kept, dict.fromkeys(range(len(ragged[start]), len(header)), ""))
        refuse([f"{name} line {line}: {TOO_LONG}" for line in lines[kept & ~fitting]])
    grid = grid.slice(rows[0], len(rows)) if kept[rows[0] : rows[-1]].all() else grid.take(rows)
    used = [i for i, c in enumerate(grid.columns) if header[i] or pc.max(pc.binary_length(c)).as_py()]
    inside = slice(used[0], used[-1] + 1)
    table = pa.table(grid.columns[inside], names=_names(name, header[inside], has_header))
    lines = lines[rows]
    return Sheet(name, table, lambda row: f"{name} line {lines[row]}", data.decimal, notes, lines=lines)


def _rows_like(grid: pa.Table, among: NDArray[np.bool_], cells: Mapping[int, str]) -> NDArray[np.bool_]:
    """Return which rows `among` the given ones have these `cells`, which are keyed by column number."""
    alike = among.copy()
    for column, cell in cells.items():
        if alike.any():
            found = pc.utf8_trim_whitespace(grid[column].filter(alike))
            alike[alike] = pc.equal(found, cell.strip()).to_numpy()
    return alike


def _names(name: str, header: Sequence[str], has_header: bool = True) -> list[str]:
    nameless = "Unnamed:" if has_header else "column"
    names = [" ".join(clean(cell).split()) or f"{nameless} {i}" for i, cell in enumerate(header, 1)]
    counts = Counter(map(key, names))
    if twice := [column for column in names if counts[key(column)] > 1]:
        raise InputError(f"{name} has columns of one name ({listed(twice, 6)}): rename or remove one")
    return names
