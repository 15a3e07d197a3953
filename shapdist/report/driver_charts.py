"""The plots of a driver analysis: scores, effects and residuals."""

import re
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from rich.text import Text

from shapdist.families.catalog import family_of
from shapdist.report.canvas import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    PALE_BLUE,
    PALE_GREY,
    SERIES,
    Canvas,
    Key,
    as_text,
    folded,
    row_axes,
    width_of,
    xy_axes,
)
from shapdist.report.charts import MOST_ROWS, bars
from shapdist.report.directions import classes_of
from shapdist.report.driver_tables import (
    SIGNIFICANT,
    coefficient_sets,
    is_significant,
    score_order,
    signed_importance,
)
from shapdist.report.reading import ModelReading
from shapdist.report.text import plain
from shapdist.schema.diagnostics import HeatMap, Points
from shapdist.schema.drivers import ScoreTable
from shapdist.schema.effects import Effect

MOST_LEVELS, MOST_CLASSES = 30, 12
_BASIS = re.compile(r"\w+\((.+?)(?:,[^()]*)?\)")
_AXES = {
    "fitted": "fitted value",
    "residual": "deviance residual",
    "studentized": "studentized residual",
    "scale": "√|studentized residual|",
    "leverage": "leverage",
    "cook": "Cook's distance",
    "quantile": "normal quantile",
    "row": "row of the data",
}
_HELD_OUT_AXES = {"studentized": "standardized residual", "scale": "√|standardized residual|"}
_SURROGATE_AXES = {
    "fitted": "linear predictor",
    "residual": "surrogate residual",
    "quantile": "logistic quantile",
}


@dataclass(frozen=True)
class Scatter:
    title: str
    x: str
    y: str
    caption: str = ""


SCATTERS = {
    "residuals": Scatter(
        "Residuals against fitted values",
        "fitted",
        "residual",
        "They should average 0 all along. Counts and classes form bands.",
    ),
    "qq": Scatter(
        "Q–Q plot", "quantile", "studentized", "Residuals of counts or classes need not follow the line."
    ),
    "scale_location": Scatter(
        "Scale and location",
        "fitted",
        "scale",
        "Their mean height should be level, if the family has the variance right.",
    ),
    "residuals_by_leverage": Scatter("Residuals against leverage", "leverage", "studentized"),
    "cook_by_leverage": Scatter("Cook's distance against leverage", "leverage", "cook"),
    "cook": Scatter("Cook's distance by row", "row", "cook", "How far each row moves the coefficients."),
    "studentized": Scatter("Studentized residuals by row", "row", "studentized"),
    "leverage": Scatter("Leverage by row", "row", "leverage", "How unusual each row's predictors are."),
}
# The plots that each kind of residual has.
SCATTERS_OF = {
    "deviance": list(SCATTERS),
    "held_out": ["residuals", "qq", "scale_location"],
    "surrogate": ["residuals", "qq"],
}


def _coordinates(points: Points) -> dict[str, np.ndarray]:
    """What can be drawn along an axis, by its name in ``_AXES``. NaN stands for what does not exist."""
    studentized = np.array(points.studentized or points.standardized, float)
    return {
        "fitted": np.array(points.fitted, float),
        "residual": np.array(points.residual, float),
        "studentized": studentized,
        "scale": np.sqrt(np.abs(studentized)),
        "leverage": np.array(points.leverage, float),
        "cook": np.array(points.cook, float),
        "quantile": np.array(points.quantile, float),
        "row": np.array(points.row, float),
    }


def scatter(canvas: Canvas, reading: ModelReading, points: Points, name: str) -> Axes:
    """The plot of residuals or influence that ``SCATTERS`` has under that name."""
    plot, coordinates = SCATTERS[name], _coordinates(points)
    labels, down = _AXES, plot.y
    if points.kind == "surrogate":
        labels, down = _AXES | _SURROGATE_AXES, "residual"
    elif points.kind == "held_out":
        labels = _AXES | _HELD_OUT_AXES
    x, y = coordinates[plot.x], coordinates[down]
    ax = xy_axes(canvas, labels[plot.x] + reading.on_test_rows, labels[down], height=2.0)
    # As a bitmap the points take a tenth of the page's bytes.
    size, alpha = (4, 0.8) if len(x) < 300 else (3, 0.5)
    ax.plot(x, y, "o", color=BLUE, markersize=size, alpha=alpha, markeredgewidth=0, rasterized=True)
    if name == "qq":
        ax.axline((0, 0), slope=1, color=INK, linewidth=0.8, linestyle="--")
    elif down in ("residual", "studentized"):
        ax.axhline(0, color=INK, linewidth=0.8, linestyle="--")
    return ax


def heat_map(canvas: Canvas, found: HeatMap) -> Axes:
    """The number of rows by observed and predicted value, shaded on a log scale."""
    counts = np.array(found.counts, float)[::-1]
    across = [folded(plain(label), max(16, 3 * counts.shape[1])) for label in found.predicted]
    names = [plain(label) for label in found.observed[::-1]]
    ax, places = row_axes(canvas, names, "predicted (across), observed (down)", top=width_of(across))
    # Most rows lie in a few cells.
    shades = np.log1p(counts) / np.log1p(counts.max())
    edges = [0.0]
    for place in places:
        edges.append(2 * place - edges[-1])
    cells = np.ma.masked_equal(shades, 0)
    ax.pcolormesh(
        np.arange(len(across) + 1) - 0.5, edges, cells, cmap="Blues", vmin=-0.15, vmax=1, rasterized=True
    )
    if len(across) <= 4:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shades[row, column] > 0.6 else INK
            ax.text(column, places[row], f"{count:,.0f}", ha="center", va="center", color=colour, fontsize=8)
    small: dict[str, Any] = as_text(across) | {"fontsize": FONT_SIZE - 2}
    ax.set_xticks(range(len(across)), across, rotation=90, **small)
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    return ax


def scores(canvas: Canvas, reading: ModelReading, table: ScoreTable, most: int = MOST_ROWS) -> Axes:
    """One score's importance as a bar for each player, with its sign."""
    players = score_order(reading, table)[:most]
    key = Key([f"p under {SIGNIFICANT}", "not significant"])
    ax, places = row_axes(canvas, list(map(reading.marked, players)), "raw importance, of 100", key)
    colours = [BLUE if is_significant(table[player].p) else PALE_GREY for player in players]
    values = [signed_importance(table[player]) or 0 for player in players]
    bars(ax, places, 0, values, 0.2, False, facecolors=colours, linewidths=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    key.draw(ax, [Patch(color=BLUE), Patch(color=PALE_GREY)])
    return ax


def effect(canvas: Canvas, reading: ModelReading, curve: Effect) -> Axes:
    """The predicted mean along one term, or each class's probability, with its band."""
    classes = list((curve.classes or {}).items())[:MOST_CLASSES]
    lines = {level: curve.replace(**band.given()) for level, band in classes}
    return _lines(canvas, reading, lines or {"": curve}, predicted(reading, curve))


def effect_by_segment(
    canvas: Canvas, reading: ModelReading, curves: dict[str, Effect], of_class: str | None
) -> Axes:
    """Each segment's predictions along one term. Of several classes it shows ``of_class``.

    Of ordered ones it shows the commoner end, since a rare class hides any effect.
    """
    first = next(iter(curves.values()))
    if not first.classes:
        return _lines(canvas, reading, curves, predicted(reading, first))

    def least_chance(name: str) -> float:
        bands = [own.classes[name] for own in curves.values() if own.classes and name in own.classes]
        return min((chance or 0 for band in bands for chance in band.mean), default=0)

    classes = classes_of(reading)
    shown = of_class or max(classes[-1], classes[0], key=least_chance)
    lines = {
        level: curve.replace(**curve.classes[shown].given())
        for level, curve in curves.items()
        if curve.classes and shown in curve.classes
    }
    return _lines(canvas, reading, lines, f"chance of “{_cut(plain(shown), 12)}”")


def predicted(reading: ModelReading, curve: Effect) -> str:
    """What the curve's heights are."""
    if family_of(reading.record.family).domain.most_labels:
        return "probability"
    if reading.record.events is not None:
        return "hazard ratio"
    return "predicted rate" if curve.per else "predicted mean"


def _cut(name: str, cells: int) -> str:
    """An axis has room for one line. The page gives the whole name above the plot."""
    text = Text(name)
    text.truncate(cells, overflow="ellipsis")
    return text.plain


def _along(reading: ModelReading, term: str) -> str:
    """What the axis of a number shows: the term, or for a basis such as bs(age, df=4) its number."""
    model = reading.record.model
    is_column = model is None or any(term in table for table in coefficient_sets(model).values())
    basis = None if is_column else _BASIS.fullmatch(term)
    return reading.name(basis[1] if basis else term)


def _lines(canvas: Canvas, reading: ModelReading, curves: dict[str, Effect], what: str) -> Axes:
    """Curves of one term, with a key unless the only one has no name."""
    key, first = Key([plain(name) for name in curves if name]), next(iter(curves.values()))
    styles: list[Any] = SERIES
    if len(curves) > len(SERIES):
        styles = list(zip(colormaps["viridis"](np.linspace(0, 0.92, len(curves))), cycle("os^Dv*")))
    levels = list(dict.fromkeys(level for own in curves.values() for level in own.levels or ()))[:MOST_LEVELS]
    if levels:
        ax, places = row_axes(canvas, [plain(level) for level in levels], what, key)
    else:
        ax = xy_axes(canvas, _cut(_along(reading, first.term), 26), what, key, height=1.8)
    handles, shifts = [], np.linspace(-0.12, 0.12, len(curves) + 2)[1:-1]
    for curve, (colour, marker), shift in zip(curves.values(), styles, shifts, strict=False):
        mean, lower, upper = np.array([curve.mean, curve.lower, curve.upper], float)
        if levels:
            place_of = dict(zip(levels, places + shift, strict=True))
            rows = np.array([place_of.get(level, np.nan) for level in curve.levels or ()])
            handles += ax.plot(mean, rows, marker, color=colour, markersize=4.5)
            ax.hlines(rows, lower, upper, [colour], linewidth=1.2)
        else:
            x = np.array(curve.x, float)
            marks = {"marker": marker, "markevery": 0.25, "markersize": 4.5} if key.labels else {}
            handles += ax.plot(x, mean, color=colour, **marks)
            band = {"color": colour, "alpha": 0.15} if key.labels else {"color": PALE_BLUE, "alpha": 0.6}
            ax.fill_between(x, lower, upper, linewidth=0, **band)
    if key.labels:
        key.draw(ax, handles)
    return ax
