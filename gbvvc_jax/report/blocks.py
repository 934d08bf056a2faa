"""What a page is made of. All text is plain: the page escapes it, so it may come from users."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ABSENT = "-"
# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


class Number(NamedTuple):
    """A figure, perhaps with an interval. It is shown in `style`, and saved to CSV in full."""

    value: float | None
    style: str = ".3f"
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, estimate: Mapping[str, Any] | None, style: str = ".3f") -> "Number":
        """From a `value` with its `low` and `high`, as `results.json` has them."""
        return cls(style=style, **(estimate or {"value": None}))

    def __str__(self) -> str:
        return f"{self.point} ({self.interval})" if self.interval else self.point

    @property
    def point(self) -> str:
        return ABSENT if self.value is None else format(self.value, self.style)

    @property
    def interval(self) -> str:
        if self.value is None or self.low is None or self.high is None:
            return ""
        return f"{self.low:{self.style}} to {self.high:{self.style}}"


Cell = str | int | Number | None


def shown(cell: Cell) -> str:
    return ABSENT if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def label(text: str, width: int = 18) -> str:
    """Users' text, short enough to leave room for the plot."""
    return "\n".join(textwrap.wrap(text, width, max_lines=2, placeholder="…")) or "…"


def p_value(value: float | None) -> Number:
    return Number(value, ".0e" if value and value < 0.001 else ".3f")


class Finding(NamedTuple):
    """A question, and its answer in a few plain sentences."""

    question: str
    answer: str
    tone: Literal["good", "neutral", "warning"] = "neutral"


class Text(NamedTuple):
    text: str
    warning: bool = False


class Table(NamedTuple):
    name: str  # of its files; unique in the page
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False  # a long table opens on a click


def as_text(table: Table) -> str:
    """For a terminal."""
    lines = [list(table.header), *([shown(cell) for cell in row] for row in table.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    aligned = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
    return "\n".join([table.caption, *aligned, ""])


class Plot(NamedTuple):
    """`draw` gets an empty figure. `$` is plain text there, so a log axis needs a plain formatter."""

    name: str  # of its file; unique in the page
    caption: str
    draw: Callable[["Figure"], object]
    inches: tuple[float, float] = (9.0, 3.4)


Block = Finding | Text | Table | Plot


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
