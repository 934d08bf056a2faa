"""A table as CSV, and as LaTeX that fits an A4 page with no package but booktabs."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gbvvc_jax.report.blocks import Cell, Number, Table, shown
from gbvvc_jax.storage.tables import Column, write_table

LINE_WIDTH = 81  # digits at \footnotesize in the article class, whose text is 345 points wide
GAP = 1.5  # digits between two columns
MOST_LINES = 44  # in one float, which leaves room for a long caption
LONGEST_WORD = 12  # a longer one may be broken
_WIDTHS = dict.fromkeys("MW", 2.1) | dict.fromkeys("mw%+=<>&#@", 1.65) | dict.fromkeys(" -()", 0.75)
_WIDTHS |= dict.fromkeys(".,il", 0.6)
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "λ": r"$\lambda$"}
    | {"[": "{[}", "*": "{*}"}  # after a line's end, these would be its options
    | dict.fromkeys(map(chr, range(32)), " ")
)


def write_csv(path: Path, table: Table) -> None:
    """Write a table in which figures stay numbers, and an interval gets two columns of its own."""
    columns = []
    for number, title in enumerate(table.header):
        cells = [row[number] for row in table.rows]
        columns.append(Column(title, [cell.value if isinstance(cell, Number) else cell for cell in cells]))
        if any(isinstance(cell, Number) and cell.interval for cell in cells):
            columns += [
                Column(f"{title} {end}", [getattr(c, end, None) for c in cells]) for end in ("low", "high")
            ]
    write_table(path, columns)


def as_latex(table: Table) -> str:
    """Return `table` floats. Cells wrap to fit the line, and a long table goes on in further floats."""
    widths = _widths(table)
    columns = "".join(
        rf"p{{\dimexpr{(w + GAP) / LINE_WIDTH:.3f}\linewidth-2\tabcolsep\relax}}" for w in widths
    )
    alignments = [r"\raggedleft" if numeric else r"\raggedright" for numeric in table.numeric]

    def line(cells: Sequence[Cell]) -> str:
        texts = (r"\\ ".join(map(_escaped, _lines(cell))) for cell in cells)
        return (
            " & ".join(f"{how} {text}" for how, text in zip(alignments, texts, strict=True))
            + r" \tabularnewline"
        )

    parts, lines = list(_pages(table, widths)), [r"% Needs \usepackage{booktabs}"]
    for number, rows in enumerate(parts):
        lines += [r"\begin{table}", r"\centering"]
        lines += [
            r"\addtocounter{table}{-1}\caption[]{(continued)}"
            if number
            else rf"\caption{{{_escaped(table.caption)}}}"
        ]
        lines += [
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
        ]
        lines += [
            line(table.header),
            r"\midrule",
            *map(line, rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        lines += [r"\clearpage"] * (number % 10 == 9)  # LaTeX holds back only so many floats
    return "\n".join([*lines, ""])


def _lines(cell: Cell) -> list[str]:
    """An interval stands below its value, in its shortest form."""
    if isinstance(cell, Number) and cell.interval:
        return [cell.point, "({}, {})".format(*(end.removesuffix("%") for end in cell.ends))]
    return [shown(cell)]


def _pieces(word: str) -> list[str]:
    return [word] if len(word) <= LONGEST_WORD else re.findall(r".{1,7}?[_.,/=-]|.{1,8}", word)


def _escaped(text: str) -> str:
    words = (
        r"\allowbreak{}".join(piece.translate(_ESCAPES) for piece in _pieces(word)) for word in text.split()
    )
    return " ".join(words)


def _length(text: str) -> float:
    """Estimate the width of a text, in digits."""
    return sum(_WIDTHS.get(c, 1.6 if c.isupper() else 1.1 if c.isalpha() else 1) for c in text)


def _widths(table: Table) -> list[float]:
    """Give each column its longest word, then room for its intervals, then for its other cells."""
    words, figures, everything = [], [], []
    for number, title in enumerate(table.header):
        cells = {row[number] for row in table.rows}
        texts = {line for cell in cells for line in _lines(cell)}
        pieces = (piece for text in (title, *texts) for word in text.split() for piece in _pieces(word))
        words.append(max(map(_length, pieces), default=1))
        intervals = (line for cell in cells if isinstance(cell, Number) for line in _lines(cell))
        figures.append(max([words[-1], *map(_length, intervals)]))
        everything.append(max(figures[-1], min(_length(title), 14), *map(_length, texts)))
    steps = np.array([[0] * len(words), words, figures, everything], float)
    room = LINE_WIDTH - GAP * len(words) - 0.5
    return [float(np.interp(room, steps.sum(1), own)) for own in steps.T]


def _pages(table: Table, widths: Sequence[float]) -> Iterator[list[Sequence[Cell]]]:
    def height(cell: Cell, width: float) -> int:
        fills = (_length(line) / width for line in _lines(cell))
        return sum(1 if fill <= 1 else math.ceil(1.3 * fill) for fill in fills)  # wrapped lines are not full

    rows: list[Sequence[Cell]] = []
    used = 0
    for row in table.rows:
        own = max(map(height, row, widths))
        if rows and used + own > MOST_LINES:
            yield rows
            rows, used = [], 0
        rows.append(row)
        used += own
    yield rows
