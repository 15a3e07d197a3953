"""A history as sentences and tables, for the terminal and the page alike."""

from collections.abc import Sequence

from shapdist.config.wording import counted, listed
from shapdist.monitoring.timeline import Point, Timeline
from shapdist.report.gap_reading import gap_reading
from shapdist.report.ranking import Figures, any_given
from shapdist.report.table import Cell, Table, from_columns
from shapdist.report.text import ABSENT, Format, aligned, joined, plain, span

OVERLAP = "Where runs share rows, a move can be real even though their intervals overlap."
_ROSE, _FELL = "▲", "▼"
_UNKNOWN = (
    "An alarm is unknown where a real move might have raised none: without intervals, or where no id pairs "
    "the run with the one before and with its baseline."
)


def _alarm(point: Point) -> str | Cell:
    if point.changes is None:
        return ABSENT
    return Cell("yes", 1, "low") if point.alarm else "unknown" if point.alarm is None else "no"


def _latest(count: int, most: int) -> list[str]:
    return [f"The latest {most} of {count:,} runs are shown."] if count > most else []


def status(timeline: Timeline) -> list[str]:
    """What the latest run says."""
    point = timeline.latest
    if point.changes is None:
        return [f"The run of {point.day} has no earlier one to be compared with."]
    heading = (
        f"The run of {point.day} raises an alarm." if point.alarm else f"The latest run is of {point.day}."
    )
    return [heading, *point.changes.summarised(names_segments=True)]


def warnings(timelines: Sequence[Timeline], unread: Sequence[str]) -> list[str]:
    found = [f"These runs are unfinished or damaged, and are left out: {listed(unread)}."] if unread else []
    for timeline in timelines:
        if others := len(timeline.points) - len(timeline.comparable):
            found.append(
                f"Of “{plain(timeline.name)}”, {counted(others, 'run')} under another measure than the "
                "latest cannot be set beside it. `shapdist report --measure` puts a run under another."
            )
    return found


def overview(timelines: Sequence[Timeline]) -> Table:
    """Each analysis's latest run."""
    latest = [timeline.latest for timeline in timelines]
    columns: dict[str, Sequence[str | Cell]] = {
        "analysis": [plain(timeline.name) for timeline in timelines],
        "latest run": [str(point.day) for point in latest],
        "alarm": list(map(_alarm, latest)),
        "runs": [f"{len(timeline.points):,}" for timeline in timelines],
        "alarms": [f"{sum(bool(point.alarm) for point in timeline.points):,}" for timeline in timelines],
    }
    notes = [*missed(timelines), *[_UNKNOWN] * ("unknown" in columns["alarm"])]
    return from_columns("The latest runs", columns, notes)


def missed(timelines: Sequence[Timeline]) -> list[str]:
    """A sentence on the analyses that failed on the latest day, whose silence is no sign that all is well."""
    names = [f"“{plain(timeline.name)}”" for timeline in timelines if timeline.missed]
    days = {timeline.missed for timeline in timelines if timeline.missed}
    return [f"There is no result of {joined(names)} on {day}." for day in days]


def runs(timeline: Timeline, most: int) -> Table:
    """The rows, the mean response and the total of each of the latest runs."""
    points, reading = timeline.comparable[-most:], timeline.latest.reading
    columns: dict[str, Sequence[str | Cell]] = {"run": [str(point.day) for point in points]}
    if any_given(point.rows for point in points):
        columns["rows"] = [f"{point.rows:,}" if point.rows else ABSENT for point in points]
    if any_given(means := [point.mean_response for point in points]):
        columns["mean response"] = list(map(aligned(means), means))
    if any_given(totals := [point.total for point in points]):
        columns["total"] = [reading.number(total.value if total else None) for total in totals]
        ends = [total.interval if total else (None, None) for total in totals]
        if any_given(lower for lower, _ in ends):
            columns[_interval(points)] = [span(*each, reading.number) for each in ends]
    if gap := gap_reading(reading):
        columns[gap.left.name] = [_with_interval(point.unexplained, reading.number) for point in points]
    columns["alarm"] = list(map(_alarm, points))
    notes = [*[_UNKNOWN] * ("unknown" in columns["alarm"]), *_latest(len(timeline.comparable), most)]
    return from_columns(reading.title, columns, notes)


def _interval(points: Sequence[Point]) -> str:
    headings = {point.reading.interval for point in points}
    return headings.pop() if len(headings) == 1 else "interval"


def _with_interval(figures: Figures | None, number: Format) -> str:
    if figures is None:
        return ABSENT
    text = number(figures.value)
    return text if figures.interval[0] is None else f"{text} ({span(*figures.interval, number)})"


def _value(point: Point, player: str, figures: Figures | None, number: Format) -> str | Cell:
    text = _with_interval(figures, number)
    if move := point.real_move(player):
        has_risen = (move.change or 0) > 0
        return Cell(f"{_ROSE if has_risen else _FELL}\u00a0{text}", 1, "high" if has_risen else "low")
    return text


def values(timeline: Timeline, most: int, players: Sequence[str]) -> Table:
    """Those players' values and intervals in each of the latest runs."""
    points, reading = timeline.comparable[-most:], timeline.latest.reading
    rows = [
        [
            str(point.day),
            *(_value(point, name, point.reading.figures.get(name), reading.number) for name in players),
        ]
        for point in points
    ]
    title = "Corrected Shapley values" if reading.corrected else "Shapley values"
    notes = [f"{_ROSE} {_FELL} Moved beyond noise since the run before, or since the baseline."]
    if reading.has_intervals:
        title, notes = f"{title}, each with its {_interval(points)}", [*notes, OVERLAP]
    if len(players) < len(timeline.players):
        notes.append(f"{len(players)} of {counted(len(timeline.players), reading.noun)} are shown.")
    return Table(title, ["run", *map(timeline.name_of, players)], rows, notes, matrix=True)


def shown_players(timeline: Timeline, most: int) -> list[str]:
    """So many players by their importance. Those that have moved are the last to be left out."""
    players = timeline.players
    moved = {name for name in players if any(point.real_move(name) for point in timeline.points)}
    chosen = set(sorted(players, key=lambda name: name not in moved)[:most])
    return [name for name in players if name in chosen]


def alarms(timeline: Timeline, most: int) -> list[str]:
    """A paragraph on each of the latest alarms, the latest first."""
    raised = [point for point in timeline.points[::-1] if point.alarm]
    found = [
        " ".join([f"{point.day}.", *point.changes.summarised(names_segments=True)])
        for point in raised[:most]
        if point.changes
    ]
    return found + ([f"The latest {most} of {len(raised):,} alarms are shown."] if len(raised) > most else [])
