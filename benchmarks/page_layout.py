"""Check written pages in a real browser, and their LaTeX tables on A4.

    python benchmarks/page_layout.py RUN/report.html ... [--screenshots=DIR]

It needs `pip install playwright`, and `chromium` and `pdflatex` on the PATH. Each page is opened at 390 and
1280 pixels, light and dark, with every folded table open. The exit status is 1 if anything is clipped, any
text is under 11 pixels, or a table leaves its page.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

SMALLEST = 11  # pixels
MEASURE = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const all = [...document.querySelectorAll("body *")].filter(each => each.getClientRects().length);
  const edge = document.documentElement.clientWidth;
  const clipped = all.filter(each => each.getBoundingClientRect().right > edge + 0.5 ||
    each.scrollWidth > each.clientWidth + 1 && each.clientWidth);
  const sizes = all.map(each => parseFloat(getComputedStyle(each).fontSize));
  for (const image of document.images) {
    const svg = atob(image.src.split(",")[1]);
    const scale = image.getBoundingClientRect().width / svg.match(/viewBox="0 0 ([\\d.]+)/)[1];
    for (const [, size] of svg.matchAll(/font(?:-size)?: ([\\d.]+)px/g)) sizes.push(size * scale);
  }
  return [[...new Set(clipped.map(each => each.closest("[id]")?.id))], Math.min(...sizes)];
}"""


def check_in_browser(browser, path, screenshots):
    is_fine = True
    for width, scheme in product((390, 1280), ("light", "dark")):
        page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
        page.goto(path.resolve().as_uri())
        if screenshots:
            page.screenshot(path=screenshots / f"{path.stem}-{width}-{scheme}.png", full_page=True)
        clipped, smallest = page.evaluate(MEASURE)
        print(
            f"{path} at {width}, {scheme}: smallest text {smallest:.1f} px, clipped: {clipped or 'nothing'}"
        )
        is_fine &= not clipped and smallest >= SMALLEST
        page.close()
    return is_fine


def check_latex(folder, screenshots):
    tables = sorted(folder.glob("*.tex"))
    with tempfile.TemporaryDirectory() as scratch:
        body = "\\clearpage\n".join(table.read_text(encoding="utf-8") for table in tables)
        head = r"\documentclass[a4paper]{article}\usepackage{booktabs}\begin{document}"
        Path(scratch, "tables.tex").write_text(f"{head}\n{body}\\end{{document}}\n", encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "tables.tex"]
        log = subprocess.run(command, cwd=scratch, capture_output=True, check=False).stdout
        problems = re.findall(r"(?m)^(?:!|Overfull|LaTeX Warning: Float too large).*", log.decode("latin-1"))
        if screenshots:
            shutil.copy(Path(scratch, "tables.pdf"), screenshots / f"{folder.name}.pdf")
    print(f"{len(tables)} tables of {folder} on A4: {problems or 'all fit'}")
    return not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--screenshots", type=Path)
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        results = [check_in_browser(browser, path, arguments.screenshots) for path in arguments.pages]
    results += [check_latex(path.with_suffix(""), arguments.screenshots) for path in arguments.pages]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
