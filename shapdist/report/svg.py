"""A plot as SVG for the page."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shapdist.report.canvas import GREY, INK, WIDTH

_RIGHT, _BELOW = 0.22, 0.52
_STYLE = {
    # Text stays text, so that the browser sets every script and a reader can search it.
    "svg.fonttype": "none",
    # The same result gives the same page.
    "svg.hashsalt": "shapdist",
    "axes.edgecolor": GREY,
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
# Matplotlib's settings belong to the whole process.
_DRAWING = threading.Lock()


def svg(chart: Callable[..., Axes], *arguments: Any, width: float = WIDTH) -> str:
    """Margins are fixed, since a layout engine would draw everything twice."""
    figure = Figure()

    def canvas(height: float, left: float, top: float) -> Axes:
        whole = height + top + _BELOW
        figure.set_size_inches(width, whole)
        return figure.add_axes((left / width, _BELOW / whole, 1 - (left + _RIGHT) / width, height / whole))

    text = io.StringIO()
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        chart(canvas, *arguments)
        figure.savefig(text, format="svg", metadata=_NO_METADATA, dpi=150)
    drawn = text.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", drawn[drawn.index("<svg") :])
