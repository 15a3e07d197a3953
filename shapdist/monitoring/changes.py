"""What has changed in a run since the one before it and since its baseline, and whether that is an alarm."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from shapdist.config.running import Monitor
from shapdist.errors import InputError
from shapdist.report import markup
from shapdist.report.compare import Comparison, compare
from shapdist.report.differences import are_of_one_model, why_unpaired
from shapdist.report.reading import reading_of
from shapdist.schema.kinds import AnyResult


class Dated(Protocol):
    """A day's run. Its ``record`` is None where it cannot be read."""

    @property
    def day(self) -> dt.date: ...

    @property
    def record(self) -> AnyResult | None: ...


Run = TypeVar("Run", bound=Dated)


@dataclass(frozen=True)
class Since:
    """A run's comparison with the run of an earlier ``day``, or the ``problem`` that keeps them from one."""

    day: dt.date
    heading: str
    comparison: Comparison | None
    problem: str = ""

    @property
    def alarm(self) -> bool:
        return self.comparison is not None and self.comparison.alarm


@dataclass(frozen=True)
class Changes:
    """A run's comparisons. The ``baseline`` may be the run ``before`` too."""

    before: Since
    baseline: Since | None

    @property
    def each(self) -> list[Since]:
        return [self.before, *([self.baseline] if self.baseline and self.baseline is not self.before else [])]

    @property
    def alarm(self) -> bool:
        """Whether either comparison raises one."""
        return any(since.alarm for since in self.each)

    @property
    def is_conclusive(self) -> bool:
        """Whether a real move would have shown in both, so that no alarm is good news."""
        return all(since.comparison and since.comparison.is_conclusive for since in self.each)

    @property
    def flagged(self) -> list[str]:
        """The names of all that raises the alarm, in either comparison."""
        found = [since.comparison for since in self.each if since.comparison]
        return list(dict.fromkeys(name for each in found for name in each.flagged))

    def summarised(self, *, names_segments: bool) -> list[str]:
        """A line for each comparison. Under an alarm, only for those that raise it."""
        return [
            f"{since.heading}: "
            + (
                since.comparison.summarised(names_segments=names_segments)
                if since.comparison
                else since.problem
            )
            for since in self.each
            if since.alarm or not self.alarm
        ]

    @property
    def summary(self) -> str:
        return "\n".join(self.summarised(names_segments=True))

    def to_markdown(self, *, names_segments: bool = True) -> str:
        """The tables of both comparisons. A segment's name is a value of the data, and can be left out."""
        blocks = ["**Alarm.**"] if self.alarm else []
        for since in self.each:
            tables = since.comparison.tables(names_segments=names_segments) if since.comparison else []
            blocks += [since.heading, markup.markdown(tables) or markup.markdown_text(since.problem)]
        return "\n\n".join(blocks) + "\n"

    def __repr__(self) -> str:
        return f"Alarm. {self.summary}" if self.alarm else self.summary


def may_be_baseline(earlier: Sequence[Run], day: dt.date, monitor: Monitor) -> list[Run]:
    """Those of the earlier runs whose days allow that, from the earliest on."""
    if monitor.baseline is False:
        return []
    # As a tuple, since the 29th of February has no day a year before it.
    first = monitor.baseline.timetuple()[:3] if monitor.baseline else (day.year - 1, day.month, day.day)
    allowed = [run for run in earlier if run.day < day and run.day.timetuple()[:3] >= first]
    return sorted(allowed, key=lambda run: run.day)


def baseline_of(earlier: Sequence[Run], day: dt.date, record: AnyResult, monitor: Monitor) -> Run | None:
    """The first run from the day that is given, or else the first of the same model in the last year.

    Of those, one that is paired with this run goes before any that is not, which would hide a slow drift.
    """
    reading, unpaired = reading_of(record), None
    for run in may_be_baseline(earlier, day, monitor):
        if run.record and monitor.baseline:
            return run
        if run.record and are_of_one_model(reading_of(run.record), reading):
            if why_unpaired(record, record) or not why_unpaired(run.record, record):
                return run
            unpaired = unpaired or run
    return unpaired


def changes_since(
    earlier: Sequence[Dated], day: dt.date, record: AnyResult, monitor: Monitor, analyses: int = 1
) -> Changes | None:
    """Compare a day's result with the last of the ``earlier`` runs and with its baseline; None without any.

    The false alarms are shared between the two, and among an experiment's ``analyses``.
    """
    before = next((run for run in reversed(earlier) if run.record), None)
    if before is None:
        return None
    baseline = baseline_of(earlier, day, record, monitor)
    is_apart = baseline is not None and baseline is not before

    def since(run: Dated, role: str) -> Since:
        assert run.record is not None
        heading, rate = f"Since the {role} of {run.day}", monitor.false_alarms / analyses / (1 + is_apart)
        try:
            return Since(run.day, heading, compare(run.record, record, rate))
        except InputError as error:
            return Since(run.day, heading, None, str(error))

    last = since(before, "run")
    if baseline is None:
        return Changes(last, None)
    return Changes(last, since(baseline, "baseline") if is_apart else last)
