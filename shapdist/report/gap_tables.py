"""The tables of a gap, for every medium."""

from collections.abc import Sequence
from dataclasses import replace

from shapdist.report import ranking, tables
from shapdist.report.gap_reading import NOT_JUSTIFIED, GapReading, Whole
from shapdist.report.naming import model_and_rows
from shapdist.report.ranking import Figures, any_given
from shapdist.report.reading import NOISE_MARK
from shapdist.report.table import Row, Table, from_columns
from shapdist.report.text import ABSENT, aligned, joined, percent, plain, span
from shapdist.schema.importance import Group


def _columns(reading: GapReading, rows: Sequence[Figures]) -> dict[str, list[str]]:
    columns = {"shapley": [reading.number(row.value) for row in rows]}
    if any_given(row.share for row in rows):
        columns["share"] = [percent(row.share) for row in rows]
    if reading.has_intervals:
        columns[reading.interval] = [span(*row.interval, reading.number) for row in rows]
    return columns


def _wholes(reading: GapReading) -> list[Whole]:
    """The lines under the players', which add up to the observed gap."""
    return [reading.baseline] * reading.has_baseline + [reading.accounted, reading.left, reading.observed]


def _notes(reading: GapReading) -> list[str]:
    record, bootstrap, rates = reading.record, reading.bootstrap, aligned(reading.gap.rates)
    sides = zip((reading.first, reading.second), reading.gap.rates, reading.gap.rows, strict=True)
    first, second = (f"{rates(rate)} in the {rows:,} rows of {side}" for side, rate, rows in sides)
    notes = [f"Observed: {first}, and {second}."] + [reading.noise_note] * bool(reading.noisy)
    if reading.has_shares:
        notes.append(f"A share is of what the {reading.noun}s account for together, and may be negative.")
    notes += [plain(text) for text in (reading.shares_withheld, bootstrap and bootstrap.note) if text]
    if (largest := reading.sampling_error) is not None:
        notes.append(
            f"Estimated from {record.orderings:,} orderings, with sampling errors up to {largest:.2g}."
        )
    return [*notes, *reading.withheld, NOT_JUSTIFIED, *model_and_rows(record)]


def values(reading: GapReading) -> Table:
    """The main table: each player's part of the gap, and what is left."""
    columns = {
        "rank": [str(reading.rows[player].rank) for player in reading.order],
        reading.noun: [reading.marked(player) for player in reading.order],
    } | _columns(reading, list(reading.figures.values()))
    footer: list[Row] = []
    for whole in _wholes(reading):
        cells = {reading.noun: whole.name, "shapley": reading.number(whole.value)}
        cells[reading.interval] = span(whole.lower, whole.upper, reading.number)
        footer.append([cells.get(title, "") for title in columns])
    return replace(from_columns(reading.title, dict(columns), _notes(reading)), names=1, footer=footer)


def _group_name(reading: GapReading, name: str, row: Group) -> str:
    shown = reading.name(name) if row.players == [name] else plain(name)
    return shown + f"\u00a0{NOISE_MARK}" * Whole(name, row.shapley, row.lower, row.upper).may_be_zero


def groups(reading: GapReading) -> Table:
    rows = ranking.ordered_groups(reading.record)
    columns = {"group": [_group_name(reading, name, row) for name, row in rows.items()]}
    columns |= _columns(reading, [Figures.of_group(row) for row in rows.values()])
    return from_columns("Groups of players, each as one", dict(columns))


def segments(reading: GapReading, most: int | None = None) -> Table:
    """Each segment's gap and its parts, side by side."""
    every = dict(list(reading.gap_segments.items())[:most])
    number = aligned(
        value for each in every.values() for value in (each.gap.observed, *map(each.value, each.order))
    )

    def cell(value: float, may_be_zero: bool) -> str:
        # The mark goes first, so that the digits stay in line.
        return f"{NOISE_MARK}\u00a0" * may_be_zero + number(value)

    rows: list[Row] = [
        [reading.name(player), *(cell(each.value(player), player in each.noisy) for each in every.values())]
        for player in reading.order
    ]
    has_baseline = any(each.has_baseline for each in every.values())
    lines = ([each.baseline] * has_baseline + _wholes(each)[-3:] for each in every.values())
    footer: list[Row] = [
        [line[0].name, *(cell(whole.value, whole.may_be_zero) for whole in line)]
        for line in zip(*lines, strict=True)
    ]
    footer.append(["rows", *(f"{each.record.rows:,}" for each in every.values())])
    notes = (
        [reading.noise_note] if any(NOISE_MARK in str(text) for row in rows + footer for text in row) else []
    )
    if lacking := [f"“{plain(name)}”" for name, each in every.items() if each.withheld]:
        notes.append(f"These have too few rows for intervals, and so no marks: {joined(lacking)}.")
    notes.append("Each segment is analysed on its own rows. Their differences are not tested.")
    notes += tables.left_out(len(reading.gap_segments), len(every), "segments")
    header = [reading.noun, *map(plain, every)]
    return Table(f"The gap by {plain(reading.record.by)}", header, rows, notes, footer, matrix=True)


def frontier(reading: GapReading) -> Table:
    """What each smaller gap costs in fit."""
    models = reading.distinct_models
    best, fit = models[0].fit, aligned([models[0].fit])
    columns = {
        "model": [str(place) for place in range(1, len(models) + 1)],
        f"{reading.noun}s": [reading.described(model) for model in models],
        "gap": [reading.number(model.gap) for model in models],
        "R²": [fit(model.fit) for model in models],
        "fit kept": [percent(model.fit / best) if best else ABSENT for model in models],
    }
    notes = ["No other subset fits better with a smaller gap. Both are measured on the fitted rows."]
    if (count := len(reading.record.frontier or ())) > len(models):
        notes.append(
            f"The frontier has {count:,} models. Those that lie close to one of these are not shown."
        )
    return replace(from_columns("Fit against gap", dict(columns), notes), names=1)


def printed(reading: GapReading) -> list[Table]:
    """The tables that stand for a gap in a terminal, a notebook, Markdown and LaTeX."""
    shown = [values(reading)]
    if reading.record.groups:
        shown.append(groups(reading))
    if reading.record.frontier and not reading.is_adjusted:
        shown.append(frontier(reading))
    return [*shown, segments(reading)] if reading.record.segments else shown
