"""What a page is made of. All text is plain: the page escapes it, so it may come from users."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from gbvvc_jax.evaluation.types import Estimate

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"  # only `drawing.py` imports the library

ABSENT = "-"
POINTS = "points"  # the style of a difference between two percentages
# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*"
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}  # a line of chance


class Number(NamedTuple):
    """A figure, perhaps with an interval. It is shown in `style`, and saved to CSV in full."""

    value: float | None
    style: str = ".3f"  # a format specification, or POINTS
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, estimate: Estimate | None, style: str = ".3f") -> "Number":
        """Show an estimate with its interval, or a dash if there is none."""
        return cls(estimate.value, style, estimate.low, estimate.high) if estimate else cls(None)

    def __str__(self) -> str:
        return f"{self.point} ({self.interval})" if self.interval else self.point

    @property
    def point(self) -> str:
        """The value as text."""
        return ABSENT if self.value is None else self._text(self.value) + " points" * (self.style == POINTS)

    @property
    def ends(self) -> list[str]:
        """The two ends of the interval as text, if there is one."""
        if self.value is None or self.low is None or self.high is None:
            return []
        return [self._text(self.low), self._text(self.high)]

    @property
    def interval(self) -> str:
        """The interval as text, or nothing."""
        return " to ".join(self.ends)

    def _text(self, value: float) -> str:
        return f"{100 * value:+.1f}" if self.style == POINTS else format(value, self.style)


Cell = str | int | Number | None


def shown(cell: Cell) -> str:
    """Return a cell as a reader sees it."""
    return ABSENT if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def p_value(value: float | None) -> Number:
    """Show a p-value, with an exponent if it is small."""
    return Number(value, ".0e" if value and value < 0.001 else ".3f")


class Answer(NamedTuple):
    """A question, its answer in a sentence, and the figures that the answer rests on."""

    question: str
    verdict: str
    reasons: str = ""
    tone: Literal["good", "neutral", "warning"] = "neutral"

    def __str__(self) -> str:
        return f"{self.question}\n{self.verdict} {self.reasons}".strip()


class Text(NamedTuple):
    """A paragraph."""

    text: str
    warning: bool = False


class Terms(NamedTuple):
    """Terms, each with what it means."""

    meanings: Sequence[tuple[str, str]]


class Table(NamedTuple):
    """A table, which is also written as CSV and LaTeX."""

    name: str  # of its files; unique in the page
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False  # a long table opens on a click

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures."""
        return [any(isinstance(row[n], int | Number) for row in self.rows) for n in range(len(self.header))]

    def __str__(self) -> str:
        lines = [list(self.header), *([shown(cell) for cell in row] for row in self.rows)]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
        return "\n".join([self.caption, *(line.rstrip() for line in aligned if line.strip())])


class Panel(NamedTuple):
    """One picture, as wide as a phone or a journal's column. In its text, `$` is only a dollar sign."""

    name: str  # follows the plot's in the name of its file; empty for a plot's only panel
    draw: Callable[[Axes], object]
    inches_high: float = 3.0


class Plot(NamedTuple):
    """Panels under one caption. They stand side by side where there is room."""

    name: str  # unique in the page
    caption: str
    panels: Sequence[Panel]


Block = Answer | Text | Terms | Table | Plot


class Section(NamedTuple):
    """A part of a page. One without blocks is left out."""

    title: str
    blocks: Sequence[Block]


def label(text: str, width: int = 14) -> str:
    """Shorten users' text to two lines of `width` characters, to leave room for the plot."""
    lines = "\n".join(textwrap.wrap(text, width, max_lines=2, placeholder="…")) or "…"
    return f" {lines}" if lines.startswith("_") else lines  # a legend would pass over it


def legend_below(axes: Axes, columns: int = 1) -> None:
    """Name all that is drawn with a label, where that hides nothing."""
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside lower center", ncols=columns, columnspacing=1, handlelength=1.5)
