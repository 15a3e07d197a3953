"""The plots of a gap, for the page and for ``result.plot`` alike."""

from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from shapdist.report.canvas import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    Canvas,
    Key,
    row_axes,
    xy_axes,
)
from shapdist.report.charts import MOST_ROWS, bars
from shapdist.report.gap_reading import GapReading, Whole
from shapdist.report.reading import NOISE_MARK

_THICKNESS = 0.2


class _Bar(NamedTuple):
    """It runs from ``start`` to ``end``, and its interval lies about that end."""

    name: str
    start: float
    end: float
    lower: float | None
    upper: float | None
    colour: str


def _steps(reading: GapReading, most: int) -> list[tuple[Whole, bool]]:
    """The parts that are taken off the observed gap in turn, and whether each may be 0."""
    steps = [(reading.baseline, reading.baseline.may_be_zero)] * reading.has_baseline
    for player in reading.order[:most]:
        row = reading.figures[player]
        steps.append((Whole(reading.marked(player), row.value, *row.interval), player in reading.noisy))
    if others := reading.order[most:]:
        steps.append((Whole(f"{len(others):,} more", sum(map(reading.value, others))), False))
    return steps


def _bars(reading: GapReading, most: int) -> list[_Bar]:
    observed, left = reading.observed, reading.left
    found = [_Bar(observed.name, 0.0, *observed[1:], GREY)]
    for (name, value, lower, upper), may_be_zero in _steps(reading, most):
        start = found[-1].end
        colour = PALE_GREY if may_be_zero else PALE_BLUE if value * observed.value >= 0 else ORANGE
        ends = (None if end is None else start - end for end in (upper, lower))
        found.append(_Bar(name, start, start - value, next(ends), next(ends), colour))
    return [*found, _Bar(left.name, 0.0, *left[1:], GREY)]


def waterfall(canvas: Canvas, reading: GapReading, most: int = MOST_ROWS) -> Axes:
    """From the observed gap, through what each player accounts for, to what is left."""
    names, starts, ends, lower, upper, colours = zip(*_bars(reading, most), strict=True)
    meanings = {PALE_BLUE: "part of the gap", ORANGE: "runs against it", PALE_GREY: f"{NOISE_MARK} may be 0"}
    legend: dict[str, Artist] = {text: Patch(color=own) for own, text in meanings.items() if own in colours}
    if reading.has_intervals:
        legend[reading.interval] = Line2D([], [], linewidth=1.3, color=INK)
    key = Key(list(legend))
    ax, places = row_axes(canvas, names, "gap that is left", key)
    bars(ax, places, starts, ends, _THICKNESS, False, facecolors=colours, linewidths=0)
    ax.vlines(ends[:-1], places[:-1], places[1:], GREY, linewidth=0.8)
    if reading.has_intervals:
        ax.hlines(places, np.array(lower, float), np.array(upper, float), INK, linewidth=1.3)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(axis="x", color="#eceef0")
    key.draw(ax, list(legend.values()))
    return ax


def frontier(canvas: Canvas, reading: GapReading) -> Axes:
    """The best fit that each size of gap allows. The numbers are those of the table's models."""
    models, numbered = reading.record.frontier or [], reading.distinct_models
    what = "explained" if reading.is_adjusted else "predicted"
    ax = xy_axes(canvas, f"size of the {what} gap", "Kullback-Leibler R²")
    sizes, fits = [abs(model.gap) for model in models], [model.fit for model in models]
    ax.step(sizes, fits, where="post", color=BLUE, linewidth=1.3)
    ax.plot([abs(model.gap) for model in numbered], [model.fit for model in numbered], "o", color=BLUE, ms=5)
    for place, model in enumerate(numbered, 1):
        at = abs(model.gap), model.fit
        ax.annotate(str(place), at, (-4, 3), textcoords="offset points", ha="right", fontsize=FONT_SIZE)
    ax.margins(0.09, 0.11)
    return ax
