"""Sections as HTML, with each panel drawn into it."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from gbvvc_jax import __version__
from gbvvc_jax.report.blocks import Cell, Number, Panel, Plot, Section, Table, shown
from gbvvc_jax.report.drawing import as_svg
from gbvvc_jax.report.names import INTENDED_USE

LONGEST_WORD = 16  # characters; a longer one may be broken anywhere
# The characters that a table may need in a line, and the class that stacks its cells on narrower screens.
WIDTHS = {42: "narrow", 84: "wide"}


def render(title: str, subtitle: str, sections: Sequence[Section], folder: str) -> tuple[str, dict[str, str]]:
    """Return the page, and each panel's SVG by the name of its file in the exports' `folder`."""
    plots = (block for section in sections for block in section.blocks if isinstance(block, Plot))
    pictures = {_picture_file(plot, panel): as_svg(panel) for plot in plots for panel in plot.panels}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        folder=folder,
        pictures={name: base64.b64encode(svg.encode()).decode() for name, svg in pictures.items()},
        picture_file=_picture_file,
        kind=lambda value: type(value).__name__,
        shown=shown,
        width=_width,
        is_long=lambda cell: _longest_word(cell) > LONGEST_WORD and isinstance(cell, str),
        footer=f"Written by gbvvc-jax {__version__}. {INTENDED_USE}",
    )
    return page, pictures


def _picture_file(plot: Plot, panel: Panel) -> str:
    return f"{plot.name}_{panel.name}.svg" if panel.name else f"{plot.name}.svg"


def _longest_word(cell: Cell) -> int:
    if isinstance(cell, Number):  # neither its value nor its interval is broken
        return max(len(cell.point), len(cell.interval) + 2 if cell.interval else 0)
    return max(map(len, shown(cell).split()), default=0)


def _width(table: Table) -> str:
    columns = zip(table.header, *table.rows, strict=True)
    needed = sum(min(max(map(_longest_word, column)), LONGEST_WORD + 2) + 2 for column in columns)
    return next((name for most, name in WIDTHS.items() if needed <= most), "wider")
