"""Sections to one self-contained HTML file, with its plots and tables in a folder beside it."""

from collections.abc import Sequence
from pathlib import Path

from gbvvc_jax.errors import InputError
from gbvvc_jax.report.blocks import Section, Table
from gbvvc_jax.report.exports import as_latex, write_csv
from gbvvc_jax.support import files

FORMAT_VERSION = 1
MARK = "gbvvc-page.json"  # the folder is ours, and so are the files that this lists


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write `NAME.html`, and in `NAME/` each panel as SVG and each table as CSV and LaTeX.

    Args:
        path: The page's file.
        title: Its heading.
        sections: Its contents.
        subtitle: A line below the heading.
    """
    from gbvvc_jax.report.markup import render  # matplotlib is slow to import, and a GPU host may lack it

    folder = path.with_suffix("")
    page, pictures = render(title, subtitle, sections, folder.name)
    tables = [block for section in sections for block in section.blocks if isinstance(block, Table)]
    texts = pictures | {f"{table.name}.tex": as_latex(table) for table in tables}
    _claim(folder, [*texts, *(f"{table.name}.csv" for table in tables)])
    for table in tables:
        write_csv(folder / f"{table.name}.csv", table)
    for name, text in texts.items():
        with files.replacing(folder / name) as file:
            file.write(text)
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
