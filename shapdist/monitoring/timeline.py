"""The runs of a folder in the order of their days, each with its changes."""

import datetime as dt
from dataclasses import dataclass

from shapdist.config.running import Monitor
from shapdist.engine.directory import Directory
from shapdist.engine.faults import SetupError
from shapdist.monitoring.changes import Changes, changes_since
from shapdist.monitoring.series import runs_in
from shapdist.report.gap_reading import gap_reading
from shapdist.report.moves import Move
from shapdist.report.ranking import Figures
from shapdist.report.reading import AnyReading, reading_of
from shapdist.schema.model import ModelResult


@dataclass(frozen=True)
class Point:
    """One run. The first of a series has no ``changes``."""

    day: dt.date
    folder: str
    reading: AnyReading
    changes: Changes | None

    @property
    def model(self) -> ModelResult | None:
        return self.reading.record if isinstance(self.reading.record, ModelResult) else None

    @property
    def rows(self) -> int | None:
        return self.model.rows if self.model else None

    @property
    def mean_response(self) -> float | None:
        return self.model.mean_response if self.model else None

    @property
    def total(self) -> Figures | None:
        """The value of the model with all players, net of chance where the run has that."""
        if self.model is None:
            return None
        if self.model.bootstrap and (found := self.model.bootstrap.total):
            return Figures(self.model.total, found.corrected, (found.lower, found.upper))
        return Figures(self.model.total)

    @property
    def unexplained(self) -> Figures | None:
        """The part of a gap that is no player's."""
        gap = gap_reading(self.reading)
        return Figures(gap.left.value, interval=(gap.left.lower, gap.left.upper)) if gap else None

    @property
    def alarm(self) -> bool | None:
        """None where there is no alarm, but a real move might have raised none either."""
        if self.changes is None:
            return None
        return self.changes.alarm or (False if self.changes.is_conclusive else None)

    def real_move(self, player: str) -> Move | None:
        """The player's move beyond noise since the run before, or else since the baseline."""
        found = (since.comparison for since in (self.changes.each if self.changes else ()))
        return next((each.of_players[player] for each in found if each and player in each.moved), None)


@dataclass(frozen=True)
class Timeline:
    """The runs of one config, or of one of an experiment's analyses. ``is_current`` unless that has ended.

    ``missed`` is the experiment's latest day, if the analysis was part of it and has no result.
    """

    name: str
    points: list[Point]
    is_current: bool
    missed: dt.date | None

    @property
    def latest(self) -> Point:
        return self.points[-1]

    @property
    def comparable(self) -> list[Point]:
        """The runs whose values are on the latest one's scale."""
        return [point for point in self.points if point.reading.measure == self.latest.reading.measure]

    @property
    def players(self) -> list[str]:
        """Those of any run: the latest one's by their importance, and then those that are gone."""
        return list(dict.fromkeys(name for point in self.comparable[::-1] for name in point.reading.order))

    def name_of(self, player: str) -> str:
        return self.latest.reading.name(player)


def timelines_in(directory: Directory, overruling: Monitor) -> tuple[list[Timeline], list[str]]:
    """The folder's timelines, and the folders in it that cannot be read.

    Each run is compared under its own `monitor`, but for the keys that are given in ``overruling``.
    """
    found = runs_in(directory)
    if not any(found.series.values()):
        raise SetupError(
            f"{directory} holds no finished run. Give the folder with one for each day, such as runs/NAME."
        )
    last_day = max((found.series[name][-1].day for name in found.of_experiment), default=None)
    timelines = []
    for name, runs in found.series.items():
        points, is_analysis = [], name in found.of_experiment
        for place, run in enumerate(runs):
            assert run.manifest is not None
            assert run.record is not None
            given = run.manifest.config.get("monitor") or {}
            monitor = Monitor.model_validate(
                given | overruling.model_dump(exclude_unset=True), extra="ignore"
            )
            shares = max(len(found.analyses.get(run.day, ())), 1) if is_analysis else 1
            changes = changes_since(runs[:place], run.day, run.record, monitor, shares)
            reading = reading_of(run.record)
            points.append(Point(run.day, str(run.directory), gap_reading(reading) or reading, changes))
        is_current = not is_analysis or runs[-1].day == last_day
        has_missed = not is_current and last_day and name in found.analyses[last_day]
        timelines.append(Timeline(name, points, is_current, last_day if has_missed else None))
    return timelines, found.unread
