"""A panel as SVG."""

import io
import re
import warnings

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from gbvvc_jax.report.blocks import COLOURS, Panel

INCHES_WIDE = 3.6  # 346 pixels, so that a phone shows text of 9 points at 12 pixels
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


def as_svg(panel: Panel) -> str:
    """Draw a panel, and return it as the text of an SVG file."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the viewer's fonts draw the text
        figure, text = Figure((INCHES_WIDE, panel.inches_high), 150, layout="constrained"), io.StringIO()
        panel.draw(figure.subplots())
        # `savefig` would draw it twice.
        FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Date", "Creator")))
    return _NOT_XML.sub(" ", text.getvalue())
