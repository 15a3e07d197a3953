"""What a driver analysis says of the segments' differences: one sentence, and tables with marks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from shapdist.report import driver_tables
from shapdist.report.driver_tables import is_significant, titled
from shapdist.report.reading import ModelReading
from shapdist.report.table import Cell, Table
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, aligned, figure, p_value, plain
from shapdist.schema.drivers import Score, SegmentComparison, SegmentDifferences
from shapdist.schema.model import ModelResult


def segments_test(reading: ModelReading) -> str:
    """A sentence on whether the model differs between the segments, or nothing where that is not tested."""
    comparison, part = reading.record.comparison, reading.record.part
    if comparison is None or comparison.test.p is None:
        return ""
    test, subject = comparison.test, f"The {part} part's" if part else "The model's"
    verdict = "differ" if is_significant(test.p) else "do not differ significantly"
    aside = "the intercept among them" if reading.record.events is None else "the baseline hazard aside"
    return (
        f"{subject} coefficients, {aside}, {verdict} between the segments "
        f"({driver_tables.statistic_name(test)} {figure(test.statistic)}, {test.df:,} degrees of freedom, "
        f"p {p_value(test.p)})."
    )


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
