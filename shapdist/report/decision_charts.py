"""The plots that a decision rests on, for the page and for ``result.plot`` alike."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from shapdist.report import search_tables
from shapdist.report.canvas import (
    BLUE,
    GREY,
    INK,
    PALE_BLUE,
    PALE_GREY,
    VERMILION,
    Canvas,
    Key,
    row_axes,
    xy_axes,
)
from shapdist.report.charts import bars, of_values
from shapdist.report.reading import ModelReading
from shapdist.report.relativities import commonest
from shapdist.report.text import plain
from shapdist.schema.drivers import Relativity
from shapdist.schema.searches import InteractionGain
from shapdist.schema.validation import Lift


def frontier(canvas: Canvas, reading: ModelReading) -> Axes:
    record, size = reading.record, search_tables.advised_size(reading)
    values = np.array([record.baseline, *(each.value for each in (record.best_models or {}).values())], float)
    key = Key(["best of its size", "advised"])
    ax = xy_axes(canvas, f"{reading.noun}s in the model", "raw value" if reading.corrected else "value", key)
    of_values(ax.yaxis, reading)
    line = ax.plot(values, "o-", color=BLUE, markersize=4 if len(values) < 25 else 2.5, linewidth=1.3)
    ring = ax.plot(size, values[size], "o", color=VERMILION, markerfacecolor="none", markersize=10)
    ax.axhline(record.total, color=GREY, linewidth=0.8, linestyle="--", zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(9, integer=True, min_n_ticks=1))
    key.draw(ax, line + ring)
    return ax


def _gains(
    canvas: Canvas, reading: ModelReading, gains: Mapping[str, float | None], are_sure: list[bool]
) -> tuple[Axes, list[float]]:
    key = Key(["passes the test", "may be chance"])
    ax, places = row_axes(canvas, list(gains), reading.scale, key)
    of_values(ax.xaxis, reading)
    colours = [PALE_BLUE if is_sure else PALE_GREY for is_sure in are_sure]
    bars(ax, places, 0, [gain or 0 for gain in gains.values()], 0.2, False, facecolors=colours, linewidths=0)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    key.draw(ax, [Patch(color=PALE_BLUE), Patch(color=PALE_GREY)])
    return ax, places


def keep_or_drop(canvas: Canvas, reading: ModelReading, most: int) -> Axes:
    """Each player's gain on top of all the others, with its interval."""
    rows, idle = (
        {name: reading.rows[name] for name in reading.order[:most]},
        search_tables.idle_players(reading),
    )
    gains = {reading.name(name): row.last_corrected for name, row in rows.items()}
    ax, places = _gains(canvas, reading, gains, [name not in idle for name in rows])
    lower, upper = np.array([(row.last_lower, row.last_upper) for row in rows.values()], float).T
    ax.hlines(places, lower, upper, INK, linewidth=1.3)
    return ax


def interactions(canvas: Canvas, reading: ModelReading, found: dict[str, InteractionGain], most: int) -> Axes:
    shown = dict(list(found.items())[:most])
    gains = {name: search_tables.net_gain(gain) for name, gain in shown.items()}
    return _gains(canvas, reading, gains, [search_tables.is_sure(reading, gain) for gain in shown.values()])[
        0
    ]


def lift(canvas: Canvas, reading: ModelReading, bands: Lift, by: str) -> Axes:
    key, places = Key(["actual", "full model", "baseline"]), np.arange(1, len(bands.actual) + 1)
    ax = xy_axes(
        canvas, f"tenths of the test rows, by {by}", "rate" if reading.record.exposure else "mean", key
    )
    actual, predicted, baseline = np.array([bands.actual, bands.predicted, bands.baseline], float)
    lines = [
        *ax.plot(places, actual, "o", color=INK, markersize=5, zorder=3),
        *ax.plot(places, predicted, color=BLUE, linewidth=1.6),
        *ax.plot(places, baseline, "--", color=VERMILION, linewidth=1.3),
    ]
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    key.draw(ax, lines)
    return ax


def ranges(canvas: Canvas, ends: dict[str, tuple[float, float]], centre: float, what: str) -> Axes:
    """A bar from the lower to the upper end of each range."""
    ax, places = row_axes(canvas, list(ends), what)
    lower, upper = np.array(list(ends.values())).T
    bars(ax, places, lower, upper, 0.2, False, facecolors=PALE_BLUE, linewidths=0)
    ax.axvline(centre, color=INK, linewidth=0.8)
    return ax


def relativities(canvas: Canvas, levels: dict[str, Relativity], size: str, most: int = 30) -> Axes:
    """The bars share the relativities' axis: the longest reaches a third of the way across.

    ``size`` is what they show, such as the exposure.
    """
    shown, key = commonest(levels, most), Key(["relativity", f"{size}, to scale"])
    ax, places = row_axes(canvas, list(map(plain, shown)), "relativity, with its 95% interval", key)
    value, lower, upper, exposure = np.array(
        [(row.value, row.lower, row.upper, row.exposure) for row in shown.values()], float
    ).T
    # A rare level's interval may run far beyond all estimates.
    end = 1.05 * min(np.nanmax([value, upper]), 3 * np.nanmax(value))
    bars(ax, places, 0, exposure / exposure.max() * end / 3, 0.2, False, facecolors=PALE_GREY, linewidths=0)
    ax.hlines(places, lower, upper, BLUE, linewidth=1.3)
    dots = ax.plot(value, places, "o", color=BLUE, markersize=5)
    ax.axvline(1, color=GREY, linewidth=0.8, zorder=1)
    ax.set_xlim(0, end)
    key.draw(ax, [*dots, Patch(color=PALE_GREY)])
    return ax
