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

from shapdist.report.canvas import GREY, INK, WIDTH, width_of

_RIGHT, _BELOW, _LABEL = 0.22, 0.52, 0.36
_STYLE = {
    # Text stays text, so that the browser sets every script and a reader can search it.
    "svg.fonttype": "none",
    # Each text would repeat the whole list of fonts, which the page overrides anyway.
    "font.family": "DejaVu Sans",
    # The same result gives the same page.
    "svg.hashsalt": "shapdist",
    "axes.edgecolor": GREY,
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_TAG = re.compile(r"(<[^>]*>)(?:\n *(?=<))?")
# Groups' ids would repeat from plot to plot, and a hundredth of a point is as fine as anyone sees.
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|(?<=\.\d\d)\d+')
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
        _make_room_for_ticks(chart(canvas, *arguments), width)
        figure.savefig(text, format="svg", metadata=_NO_METADATA, dpi=120)
    drawn = text.getvalue()
    return _TAG.sub(lambda tag: _NEEDLESS.sub("", tag[1]), drawn[drawn.index("<svg") :])


def _make_room_for_ticks(ax: Axes, width: float) -> None:
    """Numbers up the side are known only once the data are drawn."""
    if ax.get_ylabel():
        ticks = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
        box = ax.get_position()
        box.x0 = max(box.x0, (width_of(ticks) + _LABEL) / width)
        ax.set_position(box)
