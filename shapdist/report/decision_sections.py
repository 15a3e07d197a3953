"""The page's sections on what to keep, what to leave out and what to add."""

from collections.abc import Iterator
from dataclasses import replace

from shapdist.report import charts, decision_charts, search_tables, validation_tables
from shapdist.report.html import Block, Picture, Section
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg

_MOST_PAIRS = 10


def search_sections(reading: ModelReading) -> Iterator[Section]:
    record = reading.record
    if table := search_tables.keep_or_drop(reading, charts.MOST_ROWS):
        yield Section("Keep it or drop it?", [search_tables.keep_or_drop_advice(reading), table])
    if record.best_models:
        caption = "The dashed line is the value of all players."
        blocks: list[Block] = [
            search_tables.best_models_advice(reading),
            [Picture("Fit against size", svg(decision_charts.frontier, reading), caption)],
            search_tables.best_models(reading, charts.MOST_ROWS),
        ]
        yield Section("Which players would do?", blocks)
    if record.overlaps:
        caption = "Each pair's overlap, in percent of the largest. Blue pairs stand in for each other."
        blocks = [
            search_tables.overlaps_advice(reading),
            [Picture("Map of overlaps", svg(charts.shaded, search_tables.overlap_map(reading)), caption)],
            search_tables.overlaps(reading, _MOST_PAIRS),
        ]
        yield Section("Which players stand in for each other?", blocks)
    blocks = [search_tables.named_interactions(reading)] if record.interactions else []
    if record.missing_interactions:
        caption = "What each would add to the full model, net of chance."
        blocks += [
            search_tables.missing_advice(reading),
            [Picture("", svg(decision_charts.missing_interactions, reading, _MOST_PAIRS), caption)],
            search_tables.missing_interactions(reading, _MOST_PAIRS),
        ]
    if blocks:
        yield Section("Interactions", blocks)


def validation_sections(reading: ModelReading) -> Iterator[Section]:
    for name, model in reading.fitted_models().items():
        if not (found := model.record.validation):
            continue
        table = validation_tables.summary(model)
        blocks: list[Block] = [" ".join(table.notes)]
        if table.rows:
            blocks.append(replace(table, title="", notes=["The baseline is the model with no player."]))
        if found.lift and found.double_lift:
            lift = svg(decision_charts.lift, model, found.lift, "prediction")
            double = svg(decision_charts.lift, model, found.double_lift, "model against baseline")
            steep = "The steeper the dots rise, the better the model tells low from high."
            apart = "The two models disagree most at the ends. The dots follow the better one."
            blocks.append([Picture("Lift", lift, steep), Picture("Double lift", double, apart)])
        if lost := validation_tables.gini_lost(model, charts.MOST_ROWS):
            blocks.append(lost)
        yield Section(f"How well does {f'the {name}' if name else 'it'} predict new rows?", blocks)
