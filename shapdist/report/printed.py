"""Which tables stand for a result in a terminal, a notebook, Markdown and LaTeX."""

from dataclasses import replace

from shapdist.report import (
    driver_segments,
    driver_tables,
    gap_tables,
    search_tables,
    tables,
    validation_tables,
)
from shapdist.report.gap_reading import gap_reading
from shapdist.report.naming import model_and_rows
from shapdist.report.reading import AnyReading, ModelReading, SensitivityReading
from shapdist.report.table import Table

# On a screen, a postcode's coefficients would bury the answer.
ON_SCREEN = 40


def printed_tables(reading: AnyReading, most: int | None = None) -> list[Table]:
    """``most`` limits the rows of the full model's tables and of their comparisons."""
    if isinstance(reading, SensitivityReading):
        terms = [tables.interactions(reading, 10)] if reading.record.interactions else []
        return [tables.effects(reading), *terms]
    if gap := gap_reading(reading):
        return gap_tables.printed(gap)
    main = tables.importance(reading)
    shown = [replace(main, notes=[*main.notes, *model_and_rows(reading.record)])]
    if reading.record.groups:
        shown.append(tables.groups(reading))
    return shown + _model_tables(reading, most) if isinstance(reading, ModelReading) else shown


def _model_tables(reading: ModelReading, most: int | None) -> list[Table]:
    """The tables of a model's parts, its driver analysis and its segments."""
    parts, segments = reading.parts, reading.segments
    shown = search_tables.printed(reading, most) + ([tables.side_by_side(reading, parts)] if parts else [])
    models = reading.fitted_models().values()
    for model in models:
        if model.record.validation and (table := validation_tables.summary(model)).rows:
            shown += [table, *filter(None, [validation_tables.gini_lost(model, most or len(model.rows))])]
        shown += [
            *driver_tables.scores(model),
            *driver_tables.model(model, most),
            *driver_tables.checks(model),
        ]
    if segments:
        table = tables.side_by_side(reading, segments)
        shown.append(
            replace(table, notes=[*table.notes, *filter(None, map(driver_segments.segments_test, models))])
        )
        tested = [model for model in models if model.record.comparison and model.record.comparison.players]
        shown += [driver_segments.effects(model, list(segments), most) for model in tested]
        shown += [table for model in models for table in driver_segments.comparisons(model, segments, most)]
    return shown
