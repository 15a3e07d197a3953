"""The page's sections on what to keep, what to leave out and what to add."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapdist.report import charts, decision_charts, search_tables, validation_tables
from shapdist.report.html import Block, Fold, Picture, Section, Verdict
from shapdist.report.plain_reading import PlainReading
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg
from shapdist.report.table import Table
from shapdist.report.tables import left_out
from shapdist.report.text import aligned
from shapdist.schema.searches import InteractionGain
from shapdist.schema.validation import Lift

_MOST_PAIRS = 10
_MEANINGS = {
    "Gini": "The Gini is 0 where the predictions do not tell low rows from high ones, and higher is better.",
    "AUC": "The AUC is how often a row with the event is ranked above one without, and 0.5 is a coin's toss.",
    "concordance": "The concordance is how often the earlier of two events is ranked as the likelier, and "
    "0.5 is a coin's toss.",
    "actual over expected": "Actual over expected is 1 where the predictions have the right total.",
}


def search_sections(reading: ModelReading) -> Iterator[Section]:
    record = reading.record
    if table := search_tables.keep_or_drop(reading, charts.MOST_ROWS):
        fold = Fold("What each predictor adds on top of all the others", [table])
        caption = (
            "Each bar is what the fit loses if that one predictor is dropped, and its line is the "
            f"{reading.interval_heading(reading.interval)}. The test is one-sided, so it can pass where the "
            "interval just reaches 0."
        )
        caption = " ".join([caption, *left_out(len(reading.rows), charts.MOST_ROWS, "predictors")])
        picture = Picture("", svg(decision_charts.keep_or_drop, reading, charts.MOST_ROWS), caption)
        yield Section(
            "Keep it or drop it?", [Verdict(search_tables.keep_or_drop_advice(reading)), [picture], fold]
        )
    if record.best_models:
        caption = "The dashed line is the value of all predictors."
        blocks: list[Block] = [
            Verdict(search_tables.best_models_advice(reading)),
            [Picture("Fit against size", svg(decision_charts.frontier, reading), caption)],
            search_tables.best_models(reading, charts.MOST_ROWS),
        ]
        yield Section("Best models: would fewer predictors do?", blocks)
    if record.overlaps:
        caption = "Each pair's overlap, in percent of the largest. Blue pairs stand in for each other."
        blocks = [
            Verdict(search_tables.overlaps_advice(reading)),
            [Picture("Map of overlaps", svg(charts.shaded, search_tables.overlap_map(reading)), caption)],
            Fold("The largest overlaps", [search_tables.overlaps(reading, _MOST_PAIRS).untitled()]),
        ]
        yield Section("Overlaps: which predictors stand in for each other?", blocks)
    if blocks := list(_interactions(reading)):
        yield Section("Interactions: does one effect depend on another?", blocks)


def _interactions(reading: ModelReading) -> Iterator[Block]:
    def shown(found: dict[str, InteractionGain], advice: str, table: Table) -> list[Block]:
        drawn = svg(decision_charts.interactions, reading, found, _MOST_PAIRS)
        caption = " ".join(
            [
                "Each bar is a gain on top of all else in the model.",
                *left_out(len(found), _MOST_PAIRS, "pairs"),
            ]
        )
        return [
            Verdict(advice),
            [Picture(table.title, drawn, caption)],
            Fold("Their tests", [table.untitled()]),
        ]

    if found := search_tables.named(reading):
        yield from shown(
            found, search_tables.named_advice(reading), search_tables.named_interactions(reading)
        )
    if found := search_tables.missing(reading):
        table = search_tables.missing_interactions(reading, _MOST_PAIRS)
        yield from shown(found, search_tables.missing_advice(reading), table)


def validation_sections(reading: PlainReading) -> Iterator[Section]:
    for name, model in reading.fitted_models().items():
        if not (found := model.record.validation):
            continue
        table = validation_tables.summary(model)
        blocks: list[Block] = [
            Verdict(" ".join(table.notes)),
            f"The baseline is the model with no predictor, which has only {reading.without_predictors}. "
            "The test rows are those that were kept out of the fitting.",
        ]
        if found.lift and found.double_lift:
            blocks.append(_lifts(model, found.lift, found.double_lift))
        if table.rows:
            notes = [_MEANINGS[str(row[0])] for row in table.rows]
            blocks.append(replace(table, title="", notes=[" ".join(notes)]))
        if lost := validation_tables.gini_lost(model, charts.MOST_ROWS):
            blocks.append(Fold(lost.title, [lost.untitled()]))
        yield Section(f"Validation{f', {name}' if name else ''}: does it predict new rows?", blocks)


def _lifts(reading: ModelReading, lift: Lift, double: Lift) -> list[Picture]:
    shown = aligned(lift.actual)
    rise = (
        f"What is observed goes from {shown(lift.actual[0])} in the tenth with the lowest predictions to "
        f"{shown(lift.actual[-1])} in the tenth with the highest."
    )
    actual, predicted, baseline = np.array([double.actual, double.predicted, double.baseline], float)
    nearer = int((np.abs(actual - predicted) < np.abs(actual - baseline)).sum())
    return [
        Picture(
            "Lift",
            svg(decision_charts.lift, reading, lift, "prediction"),
            "The steeper the dots rise, the better the model tells low from high.",
            verdict=rise,
        ),
        Picture(
            "Double lift",
            svg(decision_charts.lift, reading, double, "model against baseline"),
            "The two models disagree most at the ends. The dots follow the better one.",
            verdict=f"The full model comes nearer than the baseline does in {nearer} of the tenths.",
        ),
    ]
