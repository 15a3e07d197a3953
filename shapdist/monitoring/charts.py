"""The plot of one figure over time."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from shapdist.report.canvas import BLUE, GREY, PALE_BLUE, VERMILION, Canvas, xy_axes
from shapdist.report.ranking import Figures

_TICKS, _MOST_DOTS = 4, 40
# Room at each end for half of a day's label, as a share of the days' span.
_MARGIN = 0.1


def over_time(
    canvas: Canvas,
    days: Sequence[dt.date],
    figures: Sequence[Figures | None],
    label: str,
    moves: Sequence[float] | None = None,
) -> Axes:
    """A line within its intervals. A player has ``moves``: its changes beyond noise, and else 0."""
    ax, x = xy_axes(canvas, "", label, height=1.35), np.array([day.toordinal() for day in days])
    rows = [(each.value, *each.interval) if each else (None,) * 3 for each in figures]
    value, lower, upper = np.array(rows, float).T
    if is_dotted := len(days) <= _MOST_DOTS:
        ax.vlines(x, lower, upper, PALE_BLUE, linewidth=4)
    else:
        ax.fill_between(x, lower, upper, color=PALE_BLUE, linewidth=0)
    ax.plot(x, value, "o-" if is_dotted else "-", color=BLUE, markersize=3.5, linewidth=1.3)
    if moves is not None:
        for marker, is_meant in (("^", np.greater(moves, 0)), ("v", np.less(moves, 0))):
            ax.plot(x[is_meant], value[is_meant], marker, color=VERMILION, markersize=7 if is_dotted else 4)
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.grid(axis="y", color="#eceef0")
    ax.locator_params(axis="y", nbins=4)
    _label_days(ax, days, x)
    return ax


def _label_days(ax: Axes, days: Sequence[dt.date], x: np.ndarray) -> None:
    """Ticks at some of the runs' own days, with room between them."""
    reach, chosen = max(x[-1] - x[0], 1), [len(x) - 1]
    is_monthly = len({(day.year, day.month) for day in days}) == len(days) > 1
    for place in range(len(x) - 2, -1, -1):
        if x[chosen[-1]] - x[place] >= reach / (_TICKS if is_monthly else _TICKS - 1.2):
            chosen.append(place)
    ax.set_xticks(x[chosen], [f"{days[place]:%Y-%m}" if is_monthly else str(days[place]) for place in chosen])
    ax.set_xlim(x[0] - _MARGIN * reach, x[-1] + _MARGIN * reach)
