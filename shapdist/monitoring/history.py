"""The history of a folder of dated runs."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from shapdist.config.running import Monitor
from shapdist.engine.directory import Directory
from shapdist.monitoring import tables
from shapdist.monitoring.changes import Since
from shapdist.monitoring.timeline import Point, timelines_in
from shapdist.report import terminal
from shapdist.report.moves import Move
from shapdist.report.text import plain
from shapdist.results.result import Destination, delivered
from shapdist.results.stored import csv_bytes

Row = dict[str, object]
# What a terminal shows of a long history.
_MOST_RUNS, _MOST_PLAYERS = 24, 12
_NUMBERS = ("value", "shapley", "lower", "upper", "change", "se", "baseline_change", "baseline_se")
_TYPES = {
    **dict.fromkeys((*_NUMBERS, "mean_response", "total", "total_lower", "total_upper"), "float64"),
    **dict.fromkeys(("beyond_noise", "baseline_beyond_noise", "alarm"), "boolean"),
    **dict.fromkeys(("date", "before", "baseline"), "datetime64[s]"),
    "rows": "Int64",
}


class History:
    """Each player's value and interval over time, beside the rows, the mean response and the total."""

    def __init__(self, directory: Directory, overruling: Monitor) -> None:
        self._name = str(directory).rstrip("/").rpartition("/")[2]
        self._timelines, unread = timelines_in(directory, overruling)
        self.warnings = tables.warnings(self._timelines, unread)

    def _points(self) -> Iterator[tuple[Row, Point]]:
        for timeline in self._timelines:
            yield from (({"analysis": timeline.name, "date": each.day}, each) for each in timeline.points)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each player of each run, with that run's own figures."""
        return _frame(
            [
                keys | _of_player(point, player) | _of_run(point)
                for keys, point in self._points()
                for player in point.reading.order
            ]
        )

    @property
    def runs(self) -> pd.DataFrame:
        """One row a run, with the ``summary`` of its changes and its ``folder``."""
        return _frame(
            [
                keys
                | _of_run(point)
                | {"summary": point.changes and point.changes.summary, "folder": point.folder}
                for keys, point in self._points()
            ]
        )

    @property
    def alarm(self) -> bool:
        """Whether the latest run raises one; of an experiment, in any analysis."""
        return any(timeline.is_current and timeline.latest.alarm for timeline in self._timelines)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write ``table``."""
        Path(path).expanduser().write_bytes(csv_bytes(self.table))

    def to_html(self, path: Destination = None) -> str | None:
        """Write one page that needs nothing else; or return it, where there is no path."""
        from shapdist.monitoring.page import history_html

        return delivered(history_html(self._name, self._timelines, self.warnings), path)

    def __rich__(self) -> RenderableType:
        blocks: list[RenderableType] = []
        for timeline in self._timelines:
            players = tables.shown_players(timeline, _MOST_PLAYERS)
            shown = [tables.runs(timeline, _MOST_RUNS), tables.values(timeline, _MOST_RUNS, players)]
            if len(self._timelines) > 1:
                shown[0] = replace(shown[0], title=f"{plain(timeline.name)} · {shown[0].title}")
            blocks += [terminal.render_tables(shown), Text("\n".join(tables.status(timeline)))]
        overview = [tables.overview(self._timelines)] if len(self._timelines) > 1 else []
        if overview or self.warnings:
            blocks.append(terminal.render_tables(overview, self.warnings))
        return Group(*[piece for block in blocks for piece in (Text(), block)][1:])

    def __repr__(self) -> str:
        return terminal.as_text(self.__rich__())


def _frame(rows: list[Row]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.astype({name: kind for name, kind in _TYPES.items() if name in frame})


def _of_run(point: Point) -> Row:
    total, changes = point.total, point.changes
    lower, upper = total.interval if total else (None, None)
    return {
        "rows": point.rows,
        "mean_response": point.mean_response,
        "total": total and total.value,
        "total_lower": lower,
        "total_upper": upper,
        "measure": getattr(point.reading.record, "measure", None),
        "before": changes and changes.before.day,
        "baseline": changes and changes.baseline and changes.baseline.day,
        "alarm": point.alarm,
    }


def _of_player(point: Point, player: str) -> Row:
    def moved(since: Since | None, prefix: str) -> Row:
        move = since.comparison.of_players[player] if since and since.comparison else Move()
        return {f"{prefix}{name}": getattr(move, name) for name in ("change", "se", "beyond_noise")}

    figures, changes = point.reading.figures[player], point.changes
    lower, upper = figures.interval
    return (
        {"player": player, "value": figures.value, "lower": lower, "upper": upper, "shapley": figures.raw}
        | moved(changes.before if changes else None, "")
        | moved(changes.baseline if changes else None, "baseline_")
    )
