"""A history as one HTML page that needs no network and no script."""

from collections.abc import Iterator, Sequence

from shapdist.config.wording import counted
from shapdist.monitoring import tables
from shapdist.monitoring.charts import over_time
from shapdist.monitoring.timeline import Timeline
from shapdist.report.html import Block, Picture, Section, template
from shapdist.report.ranking import Figures
from shapdist.report.svg import svg
from shapdist.report.text import joined, plain

# These keep the page under about 2 MB. The CSV has everything.
_MOST_ANALYSES, _MOST_PLOTS, _MOST_PLAYERS, _MOST_RUNS, _MOST_ALARMS = 16, 100, 24, 24, 12
_COMPARED = (
    "Each run is compared with the one before it and with its baseline, among the runs that the folder now "
    "holds. An alarm is a move beyond noise, a player that is gone, or a column whose feed has failed."
)


def history_html(name: str, timelines: Sequence[Timeline], warnings: Sequence[str]) -> str:
    """The page of the timelines in the folder of that name."""
    days = sorted({point.day for timeline in timelines for point in timeline.points})
    about = [f"{counted(len(days), 'day')}, from {days[0]} to {days[-1]}"]
    if len(timelines) == 1:
        about.append(timelines[0].latest.reading.title)
        answer, sections = tables.status(timelines[0]), list(_sections(timelines[0], _MOST_PLAYERS))
    else:
        about.append(f"{len(timelines):,} analyses")
        answer, sections = _answer(timelines), list(_of_analyses(timelines))
    return template("page.html").render(
        heading=f"The history of {plain(name)}",
        about=" · ".join(about),
        answer=answer,
        sections=sections,
        warnings=warnings,
        facts=[("Comparisons", _COMPARED)],
        config="",
    )


def _answer(timelines: Sequence[Timeline]) -> list[str]:
    current = [timeline for timeline in timelines if timeline.is_current]

    def named(alarm: bool | None) -> str:
        return joined([f"“{plain(each.name)}”" for each in current if each.latest.alarm is alarm])

    sentences = {
        True: "The latest run raises an alarm in {}.",
        False: "Nothing has moved beyond noise in the latest run of {}.",
        None: "Whether anything has moved cannot be told for {}.",
    }
    said = [sentence.format(names) for alarm, sentence in sentences.items() if (names := named(alarm))]
    return [*said, *tables.missed(timelines)]


def _of_analyses(timelines: Sequence[Timeline]) -> Iterator[Section]:
    shown = sorted(timelines, key=lambda timeline: not timeline.latest.alarm)[:_MOST_ANALYSES]
    blocks: list[Block] = [tables.overview(timelines).untitled()]
    if len(shown) < len(timelines):
        blocks.append(f"{len(shown)} of the {len(timelines):,} analyses follow, those with an alarm first.")
    yield Section("The latest runs", blocks)
    players = min(max(_MOST_PLOTS // len(shown) - 3, 3), _MOST_PLAYERS)
    for timeline in shown:
        blocks = [f"{timeline.latest.reading.title}. {' '.join(tables.status(timeline))}"]
        blocks += [block for section in _sections(timeline, players, 1) for block in section.blocks]
        yield Section(plain(timeline.name), blocks)


def _sections(timeline: Timeline, most_players: int, alarms_shown: int = 0) -> Iterator[Section]:
    """The latest ``alarms_shown`` of its alarms are not told again."""
    players = tables.shown_players(timeline, most_players)
    text = "A triangle marks a move beyond noise, since the run before or since the baseline."
    if timeline.latest.reading.has_intervals:
        text += f" {tables.OVERLAP}"
    pictures = [_of_player(timeline, player) for player in players]
    yield Section("Shapley values over time", [text, pictures])
    blocks: list[Block] = [pictures] if (pictures := list(_of_runs(timeline))) else []
    yield Section("The runs", [*blocks, tables.runs(timeline, _MOST_RUNS).untitled()])
    if alarms := tables.alarms(timeline, _MOST_ALARMS)[alarms_shown * bool(timeline.latest.alarm) :]:
        yield Section("Alarms", alarms)
    yield Section("The values", [tables.values(timeline, _MOST_RUNS, players)])


def _of_player(timeline: Timeline, player: str) -> Picture:
    points = timeline.comparable
    figures = [point.reading.figures.get(player) for point in points]
    moves = [move.change or 0 if (move := point.real_move(player)) else 0 for point in points]
    label = "corrected value" if timeline.latest.reading.corrected else "Shapley value"
    return Picture(timeline.name_of(player), svg(over_time, [p.day for p in points], figures, label, moves))


def _of_runs(timeline: Timeline) -> Iterator[Picture]:
    points = timeline.comparable

    def alone(number: float | None) -> Figures | None:
        return None if number is None else Figures(number)

    for title, label, figures in (
        ("All players together", "total", [point.total for point in points]),
        ("The rest of the gap", "gap", [point.unexplained for point in points]),
        ("Rows", "rows", [alone(point.rows) for point in points]),
        ("Mean response", "mean", [alone(point.mean_response) for point in points]),
    ):
        if any(figures):
            yield Picture(title, svg(over_time, [point.day for point in points], figures, label))
