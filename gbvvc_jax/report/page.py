"""Sections to one self-contained HTML file, with its plots and tables in a folder beside it."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from gbvvc_jax import __version__, files
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.blocks import COLOURS, Cell, Number, Plot, Section, Table, shown

FORMAT_VERSION = 1
MARK = "gbvvc-page.json"  # the folder is ours, and so are the files that this lists
STYLE = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gbvvc",  # the same bytes every time
    "text.parse_math": False,
}
_NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "λ": r"$\lambda$"}
    | {"[": "{[}", "*": "{*}"}  # after a line's end, these would be its options
    | dict.fromkeys(map(chr, range(32)), " ")
)


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write `NAME.html`, and in `NAME/` each plot as SVG and each table as CSV and LaTeX."""
    folder = path.with_suffix("")
    blocks = [block for section in sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table)]
    pictures = {block.name: _svg(block) for block in blocks if isinstance(block, Plot)}
    texts = {f"{name}.svg": svg for name, svg in pictures.items()}
    texts |= {f"{table.name}.tex": _latex(table) for table in tables}
    _claim(folder, [*texts, *(f"{table.name}.csv" for table in tables)])
    for table in tables:
        write_table(folder / f"{table.name}.csv", table)
    for name, text in texts.items():
        with files.replacing(folder / name) as file:
            file.write(text)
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
        pictures={name: base64.b64encode(svg.encode()).decode() for name, svg in pictures.items()},
        kind=lambda value: type(value).__name__,
        shown=shown,
        numeric=_numeric,
        version=__version__,
    )
    with files.replacing(path) as file:
        file.write(page)


def _claim(folder: Path, names: Sequence[str]) -> None:
    """Remove what an earlier page left, which may name subjects. Other files stay."""
    if (folder / MARK).exists():
        earlier = files.read_versioned_json(folder / MARK, FORMAT_VERSION)["files"]
        for path in folder.iterdir():
            if path.name in earlier and path.name not in names:
                path.unlink()
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"the page's plots and tables go to {folder}, which holds something else: move it")
    files.write_json(files.private_folder(folder) / MARK, {"format_version": FORMAT_VERSION, "files": names})


def _svg(plot: Plot) -> str:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the viewer's fonts draw the text
        figure, text = Figure(plot.inches, layout="constrained"), io.StringIO()
        plot.draw(figure)
        figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator")))
    return _NOT_XML.sub(" ", text.getvalue())


def _numeric(table: Table) -> list[bool]:
    """For each column, whether it holds figures."""
    return [any(isinstance(row[n], int | Number) for row in table.rows) for n in range(len(table.header))]


def write_table(path: Path, table: Table) -> None:
    """Figures stay numbers, and an interval gets two columns of its own."""
    columns: list[tuple[str, list[Any]]] = []
    for number, title in enumerate(table.header):
        cells = [row[number] for row in table.rows]
        columns.append((title, [cell.value if isinstance(cell, Number) else cell for cell in cells]))
        if any(isinstance(cell, Number) and cell.interval for cell in cells):
            columns += [(f"{title} {end}", [getattr(c, end, None) for c in cells]) for end in ("low", "high")]
    files.write_csv(path, [title for title, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _latex(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(shown(cell).translate(_LATEX) for cell in cells) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in _numeric(table))
    lines = [
        *(r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering"),
        rf"\caption{{{table.caption.translate(_LATEX)}}}",
        *(rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(table.header), r"\midrule"),
        *map(line, table.rows),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
