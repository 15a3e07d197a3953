"""What a driver analysis says of the segments' differences: the tests, and tables with marks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

from shapdist.report import driver_tables
from shapdist.report.directions import sign_note
from shapdist.report.driver_tables import is_significant, titled
from shapdist.report.reading import ModelReading
from shapdist.report.table import Cell, Table
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, aligned, figure, p_value, plain
from shapdist.schema.drivers import EffectBySegment, Score, SegmentComparison, SegmentDifferences
from shapdist.schema.model import ModelResult


def segments_test(reading: ModelReading) -> str:
    """A sentence on whether the model differs between the segments, or nothing where that is not tested."""
    comparison, part = reading.record.comparison, reading.record.part
    if comparison is None or comparison.test.p is None:
        return ""
    test, subject = comparison.test, f"The {part} part's" if part else "The model's"
    verdict = "differ" if is_significant(test.p) else "do not differ significantly"
    aside = "the intercept among them" if reading.record.events is None else "the baseline hazard aside"
    text = (
        f"{subject} coefficients, {aside}, {verdict} between the segments "
        f"({driver_tables.statistic_name(test)} {figure(test.statistic)}, {test.df:,} degrees of freedom, "
        f"p {p_value(test.p)})."
    )
    if is_significant(test.p) and reading.record.events is None:
        text += " Different averages alone can cause that, so it does not show that any effect differs."
    return text


def differing(reading: ModelReading) -> list[str]:
    """The players whose effects differ between the segments, the surest first."""
    tests = (reading.record.comparison and reading.record.comparison.players) or {}
    return sorted(
        (name for name in tests if is_significant(tests[name].p)), key=lambda name: tests[name].p or 0
    )


def varying_players(reading: ModelReading) -> set[str]:
    """The players whose effects differ between the segments in the model, or in either part of a hurdle."""
    return {player for model in reading.fitted_models().values() for player in differing(model)}


def _effect_name(reading: ModelReading, player: str, test: EffectBySegment) -> str:
    """The player, and which of its coefficients is shown where it has several."""
    details = [" against ".join(test.levels)] if test.levels else [test.column] * (test.column != player)
    details += [] if test.of_class is None else [f"for {test.of_class}"]
    return f"{reading.name(player)}: {plain(', '.join(details))}" if details else reading.name(player)


def effects(reading: ModelReading, levels: list[str], most: int | None = None) -> Table:
    """Each player's effect in each of those segments, and whether it differs between them."""
    assert reading.record.comparison
    tests, found = reading.record.comparison.players or {}, differing(reading)
    players = found + [player for player in reading.order if player in tests and player not in found]

    def row(player: str, test: EffectBySegment) -> list[str | Cell]:
        largest = max(abs(own.estimate or 0) for own in test.segments.values())
        shown, cells = aligned([10 * largest]), dict.fromkeys(levels, Cell(ABSENT))
        for level in cells.keys() & test.segments.keys():
            own = test.segments[level]
            is_sure = (own.lower or 0) > 0 or (own.upper or 0) < 0
            text = f"{'+' if (own.estimate or 0) > 0 else ''}{shown(own.estimate)}"
            tone: Literal["high", "low"] = "high" if (own.estimate or 0) > 0 else "low"
            cells[level] = Cell(f"*\u00a0{text}", 0.5 * (player in found), tone) if is_sure else Cell(text)
        return [
            _effect_name(reading, player, test),
            "yes" if player in found else "not shown",
            *cells.values(),
        ]

    is_by_class = any(test.of_class is not None for test in tests.values())
    notes = [
        "Each effect is on the odds of the class that is named." if is_by_class else sign_note(reading),
        "* Surely not 0 in that segment. An effect is a coefficient of the segment's own model, and a row "
        "shows the one that differs most. The test of a difference allows for the number of "
        f"{reading.noun}s.",
        *left_out(len(players), most or len(players), f"{reading.noun}s"),
    ]
    rows = [row(player, tests[player]) for player in players[:most]]
    title = titled(reading, f"Effects by {plain(reading.record.by)}")
    return Table(title, [reading.noun, "differs?", *map(plain, levels)], rows, notes, matrix=True)


def comparisons(
    reading: ModelReading, segments: dict[str, ModelReading], most: int | None = None
) -> Iterator[Table]:
    """Each segment's scores and coefficients, marked where they differ from those of all other rows."""
    comparison, part = reading.record.comparison, reading.record.part
    if comparison is None:
        return
    own = {level: (each.parts[part] if part else each).record for level, each in segments.items()}
    note = f"▲ Higher, ▼ lower than in all other rows: {driver_tables.significance_level(reading)}."
    for table in (*_scores(reading, comparison, own, most), *_coefficients(reading, comparison, own, most)):
        yield replace(table, title=titled(reading, table.title), notes=[note, *table.notes])


def _signed_raw(name: str, score: Score) -> float | None:
    """The raw value of the score of that name. Correlations and Jaccard's index need no sign."""
    if name in ("relative_weights", "shapley") and score.raw is not None:
        return score.sign * score.raw
    return score.raw


def _scores(
    reading: ModelReading,
    comparison: SegmentComparison,
    segments: Mapping[str, ModelResult],
    most: int | None,
) -> Iterator[Table]:
    for name, tests in (comparison.scores or {}).items():
        # The cells hold what is tested. Scaled to 100, a score marked lower could be the larger one.
        raw = {
            level: {
                player: _signed_raw(name, row) for player, row in (each.scores or {}).get(name, {}).items()
            }
            for level, each in segments.items()
        }
        shown = aligned(value for scored in raw.values() for value in scored.values())
        values = {
            level: {player: shown(value) for player, value in scored.items()} for level, scored in raw.items()
        }
        players = driver_tables.score_order(reading, (reading.record.scores or {})[name])
        title = f"{driver_tables.SCORES[name]} by segment, raw"
        yield _marked(title, players, reading.name, values, tests, most)


def _estimates(segment: ModelResult, outcome: str | None) -> dict[str, str]:
    """A segment's coefficients as text: those of one class, or with None the only ones."""
    sets = driver_tables.coefficient_sets(segment.model) if segment.model else {}
    return {name: figure(row.estimate) for name, row in sets.get(outcome, {}).items()}


def _coefficients(
    reading: ModelReading,
    comparison: SegmentComparison,
    segments: Mapping[str, ModelResult],
    most: int | None,
) -> Iterator[Table]:
    model = reading.record.model
    if model is None or not (comparison.coefficients or comparison.classes):
        return
    sets = driver_tables.coefficient_sets(model, most)
    for outcome, pooled in sets.items():
        tests = comparison.coefficients or {}
        if outcome is not None:
            tests = {level: classes.get(outcome, {}) for level, classes in (comparison.classes or {}).items()}
        table = _marked(
            driver_tables.of_class("Coefficients by segment", outcome),
            list(pooled),
            partial(driver_tables.column_name, reading),
            {level: _estimates(each, outcome) for level, each in segments.items()},
            tests,
            max(most // len(sets), 5) if most else None,
        )
        yield replace(table, notes=[*table.notes, *driver_tables.classes_left_out(model, most)])


def _marked(
    title: str,
    names: list[str],
    shown: Callable[[str], str],
    values: dict[str, dict[str, str]],
    tests: SegmentDifferences,
    most: int | None,
) -> Table:
    """A table of ``values`` by name (down) and segment (across), marked where the tests find a difference."""

    def cell(level: str, name: str) -> Cell:
        text, test = values[level].get(name, ABSENT), tests.get(level, {}).get(name)
        if test is None or not is_significant(test.p):
            return Cell(text)
        return Cell(f"▲\u00a0{text}", 1) if (test.difference or 0) > 0 else Cell(f"▼\u00a0{text}", 1, "low")

    rows: list[list[str | Cell]] = [
        [shown(name), *(cell(level, name) for level in values)] for name in names[:most]
    ]
    return Table(title, ["", *map(plain, values)], rows, left_out(len(names), len(rows), "rows"), matrix=True)
