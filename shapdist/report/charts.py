"""The plots of Shapley values and of the model's fit, for the page and for ``result.plot`` alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from shapdist.report import ranking, tables
from shapdist.report.canvas import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    LINE,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    SERIES,
    VERMILION,
    Canvas,
    Key,
    as_text,
    folded,
    in_percent,
    lines_of,
    row_axes,
    width_of,
    xy_axes,
)
from shapdist.report.ranking import Figures, any_given
from shapdist.report.reading import (
    NOISE_MARK,
    AnyReading,
    GameReading,
    ModelReading,
    Reading,
    SensitivityReading,
)
from shapdist.report.table import Cell, Table

MOST_ROWS = 25
_DOT = 4


def bars(ax: Axes, across: Any, start: Any, end: Any, thickness: float, upright: bool, **style: Any) -> Any:
    """Many bars as one artist, which is drawn far more quickly than one for each."""
    sides = np.asarray(across, float)[:, None] + thickness * np.array([-0.5, 0.5, 0.5, -0.5])
    ends = np.stack(np.broadcast_arrays(start, start, end, end), axis=1).astype(float)
    collection = PolyCollection(np.stack([sides, ends] if upright else [ends, sides], axis=2), **style)  # type: ignore[arg-type]
    ax.add_collection(collection)
    ax.autoscale_view()
    return collection


def of_values(axis: Axis, reading: Reading) -> None:
    """Give an axis of values the unit that the reading's tables have."""
    if reading.in_percent:
        in_percent(axis)


def _values(
    canvas: Canvas, reading: Reading, names: list[str], rows: list[Figures], noisy: list[bool]
) -> Axes:
    what = "Shapley value"
    if reading.corrected and not any_given(row.corrected for row in rows):
        what = "raw Shapley value"
    elif reading.corrected and not reading.is_plain:
        what = "corrected value"
    legend: dict[str, Artist] = {what: Patch(color=PALE_BLUE)}
    if any(noisy):
        legend[f"{NOISE_MARK} {reading.noise_label}"] = Patch(color=PALE_GREY)
    if bounded := any_given(row.interval[0] for row in rows):
        legend[reading.interval_heading(reading.interval)] = Line2D(
            [], [], linewidth=1.3, color=INK, marker="o", markersize=_DOT
        )
    key = Key([] if list(legend) == ["Shapley value"] else list(legend))
    ax, places = row_axes(canvas, names, reading.scale, key)
    of_values(ax.xaxis, reading)
    colours = [PALE_GREY if is_noise else PALE_BLUE for is_noise in noisy]
    bars(ax, places, 0, [row.value for row in rows], 0.2, False, facecolors=colours, linewidths=0)
    if bounded:
        lower, upper = np.array([row.interval for row in rows], float).T
        centres = [row.raw if reading.raw_intervals else row.value for row in rows]
        ax.hlines(places, lower, upper, INK, linewidth=1.3)
        ax.plot(np.where(np.isnan(lower), np.nan, centres), places, "o", color=INK, markersize=_DOT)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(axis="x", color="#eceef0")
    if key.labels:
        key.draw(ax, list(legend.values()))
    return ax


def importance(canvas: Canvas, reading: Reading, most: int = MOST_ROWS, reach: Sequence[float] = ()) -> Axes:
    """The axis covers the values in ``reach`` too, so that several plots can share a scale."""
    players = reading.order[:most]
    rows, noisy = [reading.figures[name] for name in players], [name in reading.noisy for name in players]
    ax = _values(canvas, reading, list(map(reading.marked, players)), rows, noisy)
    if reach:
        ax.update_datalim([(value, 0) for value in reach], updatey=False)
        ax.autoscale_view(scaley=False)
    return ax


def groups(canvas: Canvas, reading: GameReading, most: int = MOST_ROWS) -> Axes:
    rows = list(ranking.ordered_groups(reading.record).items())[:most]
    names = [tables.group_name(reading, name, row.players) for name, row in rows]
    noisy = [ranking.is_noise(reading.record, row.players) for _, row in rows]
    return _values(canvas, reading, names, [Figures.of_group(row) for _, row in rows], noisy)


def first_and_last(canvas: Canvas, reading: AnyReading, most: int = MOST_ROWS) -> Axes:
    players = reading.order[:most]
    if isinstance(reading, SensitivityReading):
        key = Key(["first-order", "Shapley", "total"])
        points = {name: (row.sobol_first, row.shapley, row.sobol_total) for name, row in reading.rows.items()}
    else:
        key = Key(["alone", "Shapley", "on top of all"])
        points = {name: (row.first, row.shapley, row.last) for name, row in reading.rows.items()}
    axis = f"raw {reading.scale}" if reading.corrected else reading.scale
    ax, places = row_axes(canvas, list(map(reading.marked, players)), axis, key)
    of_values(ax.xaxis, reading)
    first, shapley, last = values = np.array([points[player] for player in players], float).T
    ax.hlines(places, values.min(axis=0), values.max(axis=0), GREY, linewidth=1)
    handles = [
        *ax.plot(first, places, "o", color=BLUE, markerfacecolor="white", markersize=7, markeredgewidth=1.4),
        *ax.plot(shapley, places, "|", color=INK, markersize=11, markeredgewidth=1.4),
        *ax.plot(last, places, "D", color=VERMILION, markersize=4),
    ]
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(axis="x", color="#eceef0")
    key.draw(ax, handles)
    return ax


def conditional(canvas: Canvas, reading: GameReading) -> Axes:
    order, by_size = reading.order, reading.record.dominance.conditional
    assert by_size is not None
    gains = {player: np.array(own, float) for player, own in by_size.items()}
    named, others = order[: len(SERIES)], order[len(SERIES) :]
    key = Key([*map(reading.marked, named), *(["the others"] if others else [])])
    gain = "mean raw gain" if reading.corrected else "mean gain"
    ax = xy_axes(canvas, f"{reading.noun}s in the model", gain, key)
    of_values(ax.yaxis, reading)
    sizes = np.arange(1, len(order) + 1)
    rest = (
        ax.plot(sizes, np.array([gains[name] for name in others]).T, color=PALE_GREY, lw=1) if others else []
    )
    lines = [
        ax.plot(sizes, gains[player], color=colour, marker=marker, markersize=4.5, linewidth=1.3)[0]
        for player, (colour, marker) in zip(named, SERIES, strict=False)
    ]
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(9, integer=True, min_n_ticks=1))
    key.draw(ax, lines + rest[:1])
    return ax


def rootogram(canvas: Canvas, reading: ModelReading) -> Axes:
    found = reading.record.rootogram
    assert found is not None
    counts, (observed, expected) = found.counts, np.sqrt(np.array([found.observed, found.expected], float))
    key = Key(["observed", "expected"])
    ax = xy_axes(canvas, f"count{reading.on_test_rows}", "square root of frequency", key)
    bars(ax, counts, expected - observed, expected, 0.8, True, facecolors=PALE_BLUE, linewidths=0)
    curve = ax.plot(
        counts, expected, "o-", color=VERMILION, markersize=4 if len(counts) < 25 else 2.5, lw=1.3
    )
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(9, integer=True, steps=[1, 2, 5, 10]))
    key.draw(ax, [Patch(color=PALE_BLUE), *curve])
    return ax


def calibration(canvas: Canvas, reading: ModelReading) -> Axes:
    found = reading.record.calibration
    assert found is not None
    fitted, observed = means = np.array([found.fitted, found.observed], float)
    what = "mean" if found.per is None else "rate"
    what = what if reading.record.events is None else "relative hazard"
    key = Key(["a group, ± 2 errors" if found.se else "a group", "perfect fit"])
    ax = xy_axes(canvas, f"predicted {what}{reading.on_test_rows}", f"observed {what}", key)
    ends = [np.nanmin(means), np.nanmax(means)]
    line = ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    if found.se:
        reach = 2 * np.array(found.se, float)
        ax.vlines(fitted, observed - reach, observed + reach, PALE_BLUE, linewidth=1.3, zorder=1)
    key.draw(ax, ax.plot(fitted, observed, "o", color=BLUE, markersize=5) + line)
    return ax


def shaded(canvas: Canvas, table: Table) -> Axes:
    """A matrix, with the page's colours."""
    columns = len(table.header) - 1
    # Past this, neither upright headings nor the cells' numbers have room, and the colours speak alone.
    crowded = not table.dense and columns > 8
    headings = [folded(heading, 30 if crowded else max(48 // columns, 8)) for heading in table.header[1:]]
    top = width_of(headings) if crowded else LINE * max(lines_of(headings))
    ax, places = row_axes(canvas, [str(row[0]) for row in table.rows], "", top=top)
    for place, row in zip(places, table.rows, strict=True):
        cells = [cell if isinstance(cell, Cell) else Cell(cell) for cell in row[1:]]
        colours = [to_rgba(BLUE if cell.tone == "high" else ORANGE, 0.5 * cell.shade) for cell in cells]
        ends = np.full(len(cells), place)
        bars(
            ax, np.arange(len(cells)), ends - 0.13, ends + 0.13, 0.96, True, facecolors=colours, linewidths=0
        )
        for column, cell in enumerate([] if crowded else cells):
            ax.text(column, place, cell.text, ha="center", va="center", fontsize=FONT_SIZE - 2)
    ax.set_xticks(range(columns), headings, **as_text(headings))
    if crowded:
        ax.tick_params(axis="x", labelrotation=90, labelsize=min(FONT_SIZE, 340 / columns))
    ax.set_xlim(-0.5, columns - 0.5)
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    ax.spines["bottom"].set_visible(False)
    return ax
