"""``result.plot``: the report's plots on axes of the caller's."""

from collections.abc import Callable
from typing import TypeVar

from matplotlib.axes import Axes

from shapdist.config.wording import quoted, suggestion
from shapdist.errors import InputError
from shapdist.report import charts, decision_charts, driver_charts, gap_charts, search_tables, tables
from shapdist.report.canvas import Canvas
from shapdist.report.gap_reading import GapReading, gap_reading
from shapdist.report.reading import GameReading, ModelReading, reading_of
from shapdist.report.relativities import size_name
from shapdist.schema.game import GameResult
from shapdist.schema.kinds import AnyResult
from shapdist.schema.model import ModelResult
from shapdist.schema.validation import Lift

T = TypeVar("T")
_FIGURE_WIDTH = 6.4
_INFERENCE = "It needs inference: true."


def _canvas(ax: Axes | None) -> Canvas:
    def axes(height: float, left: float, top: float) -> Axes:
        if ax is not None:
            return ax
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(_FIGURE_WIDTH, height + top + 0.7), layout="constrained")[1]

    return axes


def _chosen(argument: str, choice: str | None, choices: list[str]) -> str:
    if choice is not None and choice not in choices:
        raise InputError(f"{argument}: there is no plot of {quoted(choice)}. {suggestion(choice, choices)}")
    return choices[0] if choice is None else choice


class Plots:
    """Each plot is drawn on ``ax``, or else in a new figure, and returns its axes.

    ``most`` is the number of players to show, from the most important down.
    """

    def __init__(self, record: AnyResult) -> None:
        reading = reading_of(record)
        self._reading = gap_reading(reading) or reading

    def importance(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Shapley values, net of chance where the result has that, with their intervals."""
        return charts.importance(_canvas(ax), self._reading, most)

    __call__ = importance

    def first_and_last(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's gain alone and on top of all others; or each input's first-order and total index."""
        return charts.first_and_last(_canvas(ax), self._reading, most)

    sobol = first_and_last

    def conditional(self, ax: Axes | None = None) -> Axes:
        """Each player's mean gain by the size of the model."""
        why = "It needs a run under method: exact."
        reading = self._game("dominance.conditional", lambda record: record.dominance.conditional, why)
        return charts.conditional(_canvas(ax), reading)

    def dominance(self, ax: Axes | None = None, most: int = 14) -> Axes:
        """Who dominates whom (● completely, ◐ conditionally, ○ generally), in what % of replicates."""
        why = "A sensitivity analysis and a gap have none."
        reading = self._game("dominance", lambda record: record.dominance.given() or None, why)
        return charts.shaded(_canvas(ax), tables.dominance(reading, most))

    def groups(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each group's value as one player."""
        reading = self._game("groups", lambda record: record.groups, "Give groups to the analysis.")
        return charts.groups(_canvas(ax), reading, most)

    def parts(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's value in a hurdle's two parts."""
        reading, _ = self._model("parts", lambda record: record.parts, "It needs a hurdle family.")
        return charts.shaded(_canvas(ax), tables.side_by_side(reading, reading.parts, most))

    def segments(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """Each player's value in each segment."""
        reading, _ = self._model("segments", lambda record: record.segments, "Give by to the analysis.")
        return charts.shaded(_canvas(ax), tables.side_by_side(reading, reading.segments, most))

    def best_models(self, ax: Axes | None = None) -> Axes:
        """The value of the best model of each size."""
        reading, _ = self._model("best_models", lambda record: record.best_models, "Ask for it under find.")
        return decision_charts.frontier(_canvas(ax), reading)

    def overlaps(self, ax: Axes | None = None, most: int = 12) -> Axes:
        """Which players stand in for each other, in percent of the largest overlap."""
        reading, _ = self._model("overlaps", lambda record: record.overlaps, "Ask for it under find.")
        return charts.shaded(_canvas(ax), search_tables.overlap_map(reading, most))

    def missing_interactions(self, ax: Axes | None = None, most: int = 10) -> Axes:
        """What the most promising interactions would add."""
        reading, _ = self._model(
            "missing_interactions",
            lambda record: record.missing_interactions or None,
            "Ask for it under find.",
        )
        return decision_charts.interactions(_canvas(ax), reading, search_tables.missing(reading), most)

    def waterfall(self, ax: Axes | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """From the observed gap, through what each player accounts for, to what is unexplained."""
        reading, _ = self._model("gap", lambda record: record.gap, "Give gap to the analysis.")
        return gap_charts.waterfall(_canvas(ax), GapReading(reading.record), most)

    def frontier(self, ax: Axes | None = None) -> Axes:
        """The best fit that each size of gap allows."""
        reading, _ = self._model(
            "frontier", lambda record: record.frontier, "It needs gap and method: exact."
        )
        return gap_charts.frontier(_canvas(ax), GapReading(reading.record))

    def lift(self, ax: Axes | None = None, double: bool = False) -> Axes:
        """Actual and predicted rates in tenths of the test rows: by prediction, or against the baseline."""

        def bands_of(record: ModelResult) -> Lift | None:
            found = record.validation
            return (found.double_lift if double else found.lift) if found else None

        why = "It needs measure: heldout_kl, and a response with a mean."
        reading, bands = self._model("validation.lift", bands_of, why)
        by = "model against baseline" if double else "prediction"
        return decision_charts.lift(_canvas(ax), reading, bands, by)

    def rootogram(self, ax: Axes | None = None) -> Axes:
        """A count model's observed frequencies, hanging from the expected ones."""
        why = "It needs a model of counts, fitted to rows."
        reading, _ = self._model("rootogram", lambda record: record.rootogram, why)
        return charts.rootogram(_canvas(ax), reading)

    def calibration(self, ax: Axes | None = None) -> Axes:
        """Observed against fitted means, in groups of rows."""
        why = "It needs a model fitted to rows."
        reading, _ = self._model("calibration", lambda record: record.calibration, why)
        return charts.calibration(_canvas(ax), reading)

    def scores(self, ax: Axes | None = None, name: str | None = None, most: int = charts.MOST_ROWS) -> Axes:
        """One of the driver scores, by default the first, with its signs."""
        reading, scores = self._model("scores", lambda record: record.scores, "Give scores to the analysis.")
        name = _chosen("name", name, list(scores))
        return driver_charts.scores(_canvas(ax), reading, scores[name], most)

    def effect(self, player: str, ax: Axes | None = None, term: str | None = None) -> Axes:
        """The predicted mean along one of a player's terms, by default the first, with its 95% band."""
        reading, effects = self._model(
            "model.effects", lambda record: record.model.effects if record.model else None, _INFERENCE
        )
        curves = {curve.term: curve for curve in effects[_chosen("player", player, list(effects))]}
        return driver_charts.effect(_canvas(ax), reading, curves[_chosen("term", term, list(curves))])

    def relativities(self, term: str | None = None, ax: Axes | None = None, most: int = 30) -> Axes:
        """A factor's relativities over its exposure, by default the first factor's."""
        reading, factors = self._model(
            "model.relativities",
            lambda record: record.model.relativities if record.model else None,
            "It needs inference: true, a log or logit link, and a factor that is in no interaction.",
        )
        levels = factors[_chosen("term", term, list(factors))]
        return decision_charts.relativities(_canvas(ax), levels, size_name(reading), most)

    def diagnostic(self, name: str, ax: Axes | None = None) -> Axes:
        """One plot of residuals or influence.

        The names are ``residuals``, ``qq``, ``scale_location``, ``residuals_by_leverage``,
        ``cook_by_leverage``, and by row ``cook``, ``studentized`` and ``leverage``.
        """
        why = f"{_INFERENCE} A multinomial or a Cox model has none."
        reading, points = self._model(
            "diagnostics.points",
            lambda record: record.diagnostics.points if record.diagnostics else None,
            why,
        )
        name = _chosen("name", name, driver_charts.SCATTERS_OF[points.kind])
        return driver_charts.scatter(_canvas(ax), reading, points, name)

    def heat_map(self, ax: Axes | None = None) -> Axes:
        """The number of rows by observed and predicted value, shaded on a log scale."""
        _, cells = self._model(
            "diagnostics.heat_map",
            lambda record: record.diagnostics.heat_map if record.diagnostics else None,
            _INFERENCE,
        )
        return driver_charts.heat_map(_canvas(ax), cells)

    def _game(self, key: str, value_of: Callable[[GameResult], object], why: str) -> GameReading:
        """The reading, if it is a game's and has this key. Otherwise an InputError says ``why`` not."""
        reading = self._reading
        if isinstance(reading, GameReading) and value_of(reading.record) is not None:
            return reading
        raise _nothing_to_plot(key, why)

    def _model(
        self, key: str, value_of: Callable[[ModelResult], T | None], why: str
    ) -> tuple[ModelReading, T]:
        """Likewise for a model's key, with its value. If a hurdle's part has it, the error points there."""
        reading = self._reading
        if isinstance(reading, ModelReading):
            if (value := value_of(reading.record)) is not None:
                return reading, value
            if parts := [name for name, part in reading.parts.items() if value_of(part.record) is not None]:
                why = f'Plot it for one part: result.parts["{parts[-1]}"].plot.'
        raise _nothing_to_plot(key, why)


def _nothing_to_plot(key: str, why: str) -> InputError:
    return InputError(f"This result has no {key} to plot. {why}")
