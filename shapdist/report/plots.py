"""``result.plot``: the report's plots on axes of the caller's."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from shapdist.errors import InputError
from shapdist.report import charts, tables
from shapdist.report.canvas import Canvas
from shapdist.report.reading import Reading

if TYPE_CHECKING:
    from shapdist.results.result import Result

_FIGURE_WIDTH = 6.4


def _canvas(ax: Axes | None) -> Canvas:
    def axes(height: float, left: float, top: float) -> Axes:
        if ax is not None:
            return ax
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(_FIGURE_WIDTH, height + top + 0.7), layout="constrained")[1]

    return axes


class Plots:
    """Each plot is drawn on ``ax``, or else in a new figure, and returns its axes.

    ``most`` is the number of players to show, from the most important down.
    """

    def __init__(self, result: "Result") -> None:
        self._reading = Reading(result)

    def importance(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Shapley values, with their corrected values and intervals."""
        return charts.importance(_canvas(ax), self._reading, most)

    __call__ = importance

    def first_and_last(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's gain alone and on top of all others; or each input's first-order and total index."""
        return charts.first_and_last(_canvas(ax), self._reading, most)

    sobol = first_and_last

    def conditional(self, ax: Axes | None = None) -> Axes:
        """Each player's mean gain by the size of the model."""
        self._need("dominance", "conditional", why="It needs a run under method: exact.")
        return charts.conditional(_canvas(ax), self._reading)

    def dominance(self, ax: Axes | None = None, most: int = 14) -> Axes:
        """Who dominates whom (● completely, ◐ conditionally, ○ generally), in what % of replicates."""
        self._need("dominance", why="A sensitivity analysis has none.")
        return charts.shaded(_canvas(ax), tables.dominance(self._reading, most))

    def groups(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each group's value as one player."""
        self._need("groups", why="Give groups to the analysis.")
        return charts.groups(_canvas(ax), self._reading, most)

    def parts(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's value in a hurdle's two parts."""
        self._need("parts", why="It needs a hurdle family.")
        return charts.shaded(_canvas(ax), tables.side_by_side(self._reading, "parts", most))

    def segments(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's value in each segment."""
        self._need("segments", why="Give by to the analysis.")
        return charts.shaded(_canvas(ax), tables.side_by_side(self._reading, "segments", most))

    def rootogram(self, ax: Axes | None = None) -> Axes:
        """A count model's observed frequencies, hanging from the expected ones."""
        self._need("rootogram", why="It needs a model of counts, fitted to rows.")
        return charts.rootogram(_canvas(ax), self._reading)

    def calibration(self, ax: Axes | None = None) -> Axes:
        """Observed against fitted means, in groups of rows."""
        self._need("calibration", why="It needs a model fitted to rows.")
        return charts.calibration(_canvas(ax), self._reading)

    def _need(self, *path: str, why: str) -> None:
        def holds(content: Any) -> bool:
            for key in path:
                if key not in content:
                    return False
                content = content[key]
            return True

        content = self._reading.content
        if not holds(content):
            if parts := [name for name, part in content.get("parts", {}).items() if holds(part)]:
                why = f'Plot it for one part: result.parts["{parts[-1]}"].plot.'
            raise InputError(f"This result has no {'.'.join(path)} to plot. {why}")
