"""The tables that set an experiment's analyses side by side, for every medium."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import starmap

from shapdist.report import ranking
from shapdist.report.experiment_reading import FEW, ExperimentReading, shares_of
from shapdist.report.gap_reading import NOT_JUSTIFIED, GapReading
from shapdist.report.ranking import Figures
from shapdist.report.reading import NOISE_MARK, AnyReading, GameReading, ModelReading
from shapdist.report.table import Cell, Row, Table
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, Format, joined, percent, plain

# The summary's file has them all.
MOST_ANALYSES, MOST_PLAYERS = 60, 40


def shown(experiment: ExperimentReading) -> dict[str, AnyReading]:
    return dict(list(experiment.readings.items())[:MOST_ANALYSES])


def printed(experiment: ExperimentReading) -> list[Table]:
    """The shares, and the values where any analysis has no shares; then what each analysis is."""
    # A gap's shares do not show which way it goes.
    has_all = all(shares_of(each) and not isinstance(each, GapReading) for each in shown(experiment).values())
    return [*shares(experiment), *([] if has_all else values(experiment)), analyses(experiment)]


def shares(experiment: ExperimentReading) -> list[Table]:
    """Each player's share in each analysis that has shares."""
    found = {name: shares_of(reading) for name, reading in shown(experiment).items()}
    columns = {name: own for name, own in found.items() if own}
    if not columns:
        return []
    notes = []
    if without := [name for name in found if name not in columns]:
        notes.append(
            f"There are no shares in {named(experiment, without)}, where the measure allows none or the "
            f"{experiment.noun}s may explain nothing."
        )
    games = {name: each for name, each in shown(experiment).items() if isinstance(each, GameReading)}
    if unsure := [name for name, each in games.items() if name in columns and each.shares_withheld]:
        notes.append(f"In {named(experiment, unsure)} the total may be 0, so the shares could be anything.")
    title = f"Each {experiment.noun}'s share of what the {experiment.noun}s explain"
    return _by_point(experiment, _matrix(experiment, title, columns, lambda _: percent, notes), list(columns))


def values(experiment: ExperimentReading) -> list[Table]:
    """Each player's Shapley value in each analysis, on that analysis's own scale."""
    columns = {name: reading.figures for name, reading in shown(experiment).items()}
    table = _matrix(experiment, "Shapley values", columns, lambda reading: reading.number, [])
    sums = [reading.number(_explained(reading)) for reading in shown(experiment).values()]
    return _by_point(experiment, replace(table, footer=[[f"all {experiment.noun}s", *sums]]), list(columns))


def _by_point(experiment: ExperimentReading, table: Table, names: list[str]) -> list[Table]:
    """The table of these analyses; or if it is too wide, one for each point of the grid."""
    points = experiment.by_point(names)
    if len(names) <= FEW or not points:
        return [table]

    def part(point: str, own: Mapping[str, str]) -> Table:
        kept = [0, *(names.index(name) + 1 for name in own)]
        rows, footer = (
            [[row[column] for column in kept] for row in each] for each in (table.rows, table.footer)
        )
        header = [table.header[0], *own.values()]
        return Table(f"{table.title}: {point}", header, rows, footer=footer, matrix=True)

    *others, last = starmap(part, points.items())
    return [*others, replace(last, notes=table.notes)]


def _explained(reading: AnyReading) -> float:
    return sum(map(reading.value, reading.order))


def _matrix(
    experiment: ExperimentReading,
    title: str,
    columns: Mapping[str, Mapping[str, Figures]],
    format_of: Callable[[AnyReading], Format],
    notes: list[str],
) -> Table:
    players = [player for player in experiment.order if any(player in own for own in columns.values())]
    cells = [
        _cells(own, experiment.readings[name].noisy, format_of(experiment.readings[name]))
        for name, own in columns.items()
    ]
    rows: list[Row] = [
        [experiment.player(player), *(own.get(player, Cell(ABSENT)) for own in cells)]
        for player in players[:MOST_PLAYERS]
    ]
    notes = [*_marks(experiment, list(columns), players), *notes]
    notes += left_out(len(players), MOST_PLAYERS, f"{experiment.noun}s")
    notes += left_out(len(experiment.readings), MOST_ANALYSES, "analyses")
    return Table(title, [experiment.noun, *map(experiment.title, columns)], rows, notes, matrix=True)


def _cells(figures: Mapping[str, Figures], noisy: Collection[str], number: Format) -> dict[str, Cell]:
    """One analysis's cells, shaded by their size beside its largest."""
    top = max((abs(row.value) for name, row in figures.items() if name not in noisy), default=0)

    def cell(name: str, value: float) -> Cell:
        if name in noisy:
            # The mark goes first, so that the digits stay in line.
            return Cell(f"{NOISE_MARK}\u00a0{number(value)}")
        return Cell(number(value), abs(value) / top if top > 0 else 0, "high" if value >= 0 else "low")

    return {name: cell(name, row.value) for name, row in figures.items()}


def _marks(experiment: ExperimentReading, names: list[str], players: list[str]) -> list[str]:
    """The notes on what the marks mean, and on where a missing mark is no verdict."""
    readings = [experiment.readings[name] for name in names]
    games = {name: each for name, each in zip(names, readings, strict=True) if isinstance(each, GameReading)}
    meanings: dict[str, list[str]] = {}
    for name, each in games.items():
        if each.noisy:
            meanings.setdefault(each.noise_note.removeprefix(f"{NOISE_MARK} "), []).append(name)
    notes = [
        f"{NOISE_MARK} In {named(experiment, own)}: {meaning}"
        if len(meanings) > 1
        else f"{NOISE_MARK} {meaning}"
        for meaning, own in meanings.items()
    ]
    if any(player not in each.rows for each in readings for player in players):
        notes.append(f"{ABSENT} Not a {experiment.noun} in that analysis.")
    if any(isinstance(each, GapReading) for each in readings):
        notes.append(NOT_JUSTIFIED)
    if any(each.corrected for each in readings):
        notes.append("The figures are corrected: chance gains are taken off.")
    if raw := [name for name, each in games.items() if each.uncorrected]:
        notes.append(f"The figures of {named(experiment, raw)} are raw: they include chance gains.")
    if untested := [name for name, each in games.items() if not each.is_tested]:
        where = named(experiment, untested, every="any analysis")
        notes.append(f"No {experiment.noun} was tested against noise in {where}.")
    return notes


def groups(experiment: ExperimentReading) -> list[Table]:
    """Each group's share in each analysis that has groups and shares."""
    columns = {}
    for name, reading in shown(experiment).items():
        if isinstance(reading, GameReading) and reading.record.groups and shares_of(reading):
            own = ranking.ordered_groups(reading.record)
            noisy = [group for group, row in own.items() if ranking.is_noise(reading.record, row.players)]
            found = {group: Figures.of_group(row).share for group, row in own.items()}
            figures = {group: Figures(share) for group, share in found.items() if share is not None}
            columns[name] = _cells(figures, noisy, percent)
    names = list(dict.fromkeys(group for own in columns.values() for group in own))
    if not names:
        return []
    rows: list[Row] = [
        [plain(group), *(own.get(group, Cell(ABSENT)) for own in columns.values())]
        for group in names[:MOST_PLAYERS]
    ]
    has_noise = any(NOISE_MARK in cell.text for own in columns.values() for cell in own.values())
    notes = [f"{NOISE_MARK} All its {experiment.noun}s have this mark."] * has_noise
    notes += left_out(len(names), MOST_PLAYERS, "groups")
    header = ["group", *map(experiment.title, columns)]
    table = Table(f"Each group's share, as one {experiment.noun}", header, rows, notes, matrix=True)
    return _by_point(experiment, table, list(columns))


def analyses(
    experiment: ExperimentReading, most: int = MOST_ANALYSES, cell_of: Callable[[str], str] | None = None
) -> Table:
    """What each analysis is of, and how much its players explain. ``cell_of`` gives the cell of its name."""
    rows: list[Row] = []
    measure, *others = {reading.measure for reading in experiment.readings.values()}
    for name, reading in list(experiment.readings.items())[:most]:
        count = reading.record.rows if isinstance(reading, ModelReading) else None
        rows.append(
            [
                (cell_of or experiment.title)(name),
                reading.title if others else reading.title.removesuffix(f", {measure}"),
                ABSENT if count is None else f"{count:,}",
                reading.number(_explained(reading)),
            ]
        )
    notes = [] if others else [f"Measure: {measure}."]
    notes += left_out(len(experiment.readings), most, "analyses")
    if experiment.failed:
        notes.append(f"There is no result of {named(experiment, experiment.failed)}.")
    header = ["analysis", "model", "rows", f"all {experiment.noun}s"]
    return Table("The analyses", header, rows, notes, words={1})


def named(
    experiment: ExperimentReading, names: Sequence[str], most: int = 6, every: str = "all analyses"
) -> str:
    """These analyses, as a sentence lists them; or the words for ``every`` one."""
    if len(names) == len(experiment.members) > 1:
        return every
    return joined([f"“{experiment.title(name)}”" for name in names], most)
