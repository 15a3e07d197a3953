"""The report: one HTML page that needs no network and no script."""

from collections.abc import Iterator
from dataclasses import replace

from shapdist.config.wording import counted
from shapdist.report import audit, charts, driver_segments, gap_sections, tables
from shapdist.report.audit import Provenance
from shapdist.report.decision_sections import search_sections, validation_sections
from shapdist.report.driver_sections import driver_sections
from shapdist.report.gap_reading import gap_reading
from shapdist.report.html import Block, Picture, Section, template
from shapdist.report.reading import (
    AnyReading,
    FunctionReading,
    GameReading,
    ModelReading,
    Reading,
    SensitivityReading,
    reading_of,
)
from shapdist.report.sentences import answer
from shapdist.report.svg import svg
from shapdist.report.table import Table
from shapdist.report.text import plain
from shapdist.schema.kinds import AnyResult

_PAGE_WIDTH = 8.6
_MOST_DRAWN_SEGMENTS, _MOST_SEGMENTS = 6, 60
# Of each table that compares the segments. With the other limits, this keeps the page under 2 MB.
_MOST_CELLS = 360


def report_html(record: AnyResult, provenance: Provenance | None = None) -> str:
    """The page of a result. ``provenance`` adds what only a stored run knows."""
    reading, provenance = reading_of(record), provenance or Provenance()
    return template("page.html").render(
        heading=_heading(reading),
        about=" · ".join(_about(reading, provenance)),
        answer=answer(reading),
        sections=list(_sections(reading)),
        warnings=reading.warnings,
        facts=audit.facts(reading, provenance),
        config=audit.config_text(provenance),
    )


def _heading(reading: AnyReading) -> str:
    if gap := gap_reading(reading):
        return gap_sections.heading(gap)
    if isinstance(reading, FunctionReading):
        return "What does each player contribute?"
    # A survey's label is a question of its own.
    response = f"“{reading.response}”" if reading.response.endswith(("?", ".")) else reading.response
    if isinstance(reading, ModelReading):
        return f"What accounts for {response}?"
    return f"What drives the variance of {response}?"


def _about(reading: Reading, provenance: Provenance) -> Iterator[str]:
    yield from filter(None, (provenance.name, provenance.date))
    if isinstance(reading, ModelReading):
        yield reading.title
        if reading.record.rows is not None:
            yield counted(reading.record.rows)
    yield counted(len(reading.rows), reading.noun)


def _first(count: int, nouns: str = "players") -> str:
    return "".join(f" {note}" for note in tables.left_out(count, charts.MOST_ROWS, nouns))


def _main_picture(reading: Reading, caption: str) -> list[Picture]:
    caption += _first(len(reading.rows), f"{reading.noun}s")
    wide = svg(charts.importance, reading, width=_PAGE_WIDTH)
    return [Picture("", svg(charts.importance, reading), caption, wide)]


def _sections(reading: AnyReading) -> Iterator[Section]:
    if gap := gap_reading(reading):
        yield from gap_sections.sections(gap)
        return
    if isinstance(reading, SensitivityReading):
        yield from _effects(reading)
    else:
        yield from _game_sections(reading)
    if isinstance(reading, ModelReading):
        yield from _model_sections(reading)


def _game_sections(reading: GameReading) -> Iterator[Section]:
    caption = (
        "A player is a predictor, or a set of them that enters the model as one. Its Shapley value is what "
        "it adds to the fit, averaged over every order in which the players can enter."
    )
    if reading.corrected:
        caption += " The corrected value is that, less what the player gains by chance."
    yield Section("Shapley values", [_main_picture(reading, caption), tables.importance(reading).untitled()])
    if isinstance(reading, ModelReading) and reading.has_rank_intervals:
        text = "The last column is the probability " + (
            "of so large a gain on the held-out rows, if the player did not improve the fit."
            if reading.held_out
            else "that random noise with the same degrees of freedom would gain as much."
        )
        yield Section("How sure is the order?", [text, tables.certainty(reading, charts.MOST_ROWS)])
    if len(reading.rows) > 1:
        yield Section("Does it depend on the other players?", _dominance(reading))
    if groups := reading.record.groups:
        picture = Picture("", svg(charts.groups, reading), _first(len(groups), "groups"))
        owen = tables.owen(reading)
        yield Section("Groups", [[picture], tables.groups(reading), *([owen] if owen.rows else [])])


def _model_sections(reading: ModelReading) -> Iterator[Section]:
    yield from validation_sections(reading)
    yield from search_sections(reading)
    if parts := reading.parts:
        yield Section("The hurdle's two parts", _parts(reading, parts))
    if reading.segments:
        yield Section("Segments", _segments(reading))
    if pictures := list(_fit(reading)):
        yield Section("How well does the model fit?", [pictures])
    yield from driver_sections(reading)


def _dominance(reading: GameReading) -> list[Block]:
    pictures = []
    if reading.record.dominance.conditional:
        caption = "A player whose line stays above another's gains more at every size of model."
        pictures.append(Picture("Gain by model size", svg(charts.conditional, reading), caption))
    caption = "A player that gains far less on top of the others shares its information with them."
    caption += _first(len(reading.rows))
    pictures.append(Picture("Alone, and on top of all others", svg(charts.first_and_last, reading), caption))
    return [pictures, tables.dominance(reading)]


def _parts(reading: ModelReading, parts: dict[str, ModelReading]) -> list[Block]:
    text = (
        f"The zero part models whether “{reading.response}” is above 0, and the positive part how large it "
        "then is. Each has its own scale."
    )
    pictures = [
        Picture(f"The {name} part", svg(charts.importance, part), _first(len(part.rows)))
        for name, part in parts.items()
    ]
    return [text, pictures, *(_shortened(tables.importance(part)) for part in parts.values())]


def _shortened(table: Table) -> Table:
    notes = [*table.notes, *tables.left_out(len(table.rows), charts.MOST_ROWS)]
    return replace(table, rows=table.rows[: charts.MOST_ROWS], notes=notes)


def _segments(reading: ModelReading) -> list[Block]:
    text = "Each segment is analysed on its own rows. The darker a cell, the larger it is within its segment."
    every, models = reading.segments, reading.fitted_models().values()
    segments = dict(list(every.items())[:_MOST_SEGMENTS])
    tests = filter(None, map(driver_segments.segments_test, models))
    blocks: list[Block] = [" ".join([text, *tests, *tables.left_out(len(every), _MOST_SEGMENTS, "segments")])]
    blocks.append(tables.side_by_side(reading, segments, charts.MOST_ROWS))
    if len(segments) <= _MOST_DRAWN_SEGMENTS:
        rows = [row for segment in segments.values() for row in segment.figures.values()]
        reach = [point for row in rows for point in (row.value, *row.interval) if point is not None]
        pictures = [
            Picture(
                plain(name),
                svg(charts.importance, segment, charts.MOST_ROWS, reach),
                _first(len(segment.rows)),
            )
            for name, segment in segments.items()
        ]
        blocks.append(pictures)
    for model in models:
        blocks += driver_segments.comparisons(
            model, segments, min(_MOST_CELLS // len(segments), 2 * charts.MOST_ROWS)
        )
    return blocks


def _fit(reading: ModelReading) -> Iterator[Picture]:
    for name, model in reading.fitted_models().items():
        where = f", {name}" if name else ""
        if model.record.rootogram:
            caption = (
                "The observed counts hang from the expected ones. A bar that ends below 0 is a count that "
                "the model expects too seldom; above 0, too often."
            )
            yield Picture(f"Hanging rootogram{where}", svg(charts.rootogram, model), caption)
        if calibration := model.record.calibration:
            by = (
                "their fitted value, leaving the exposure aside,"
                if model.record.exposure
                else "their fitted value"
            )
            caption = f"Rows are sorted by {by} and cut into equal groups, which should lie near the line."
            if model.record.events is not None:
                caption += " Their events are shown over those expected if all rows had the same hazard."
            if per := calibration.per:
                caption += f" Rates are per unit of “{plain(per)}”."
            if model.on_test_rows:
                caption += " Each row is predicted by a fit that did not see it."
            elif model.held_out:
                caption += (
                    " This run stored only a fit that saw the test rows. Run it again to hold them out."
                )
            yield Picture(f"Observed against fitted{where}", svg(charts.calibration, model), caption)


def _effects(reading: SensitivityReading) -> Iterator[Section]:
    caption = (
        "An input's Shapley effect is its share of the variance, with interactions and dependence shared out."
    )
    yield Section("Shapley effects", [_main_picture(reading, caption), tables.effects(reading).untitled()])
    caption = (
        "The first-order index is what an input explains alone, and the total index what is left when all "
        "others are known. They differ where inputs interact or depend on one another."
    )
    picture = Picture("", svg(charts.first_and_last, reading), caption + _first(len(reading.rows), "inputs"))
    blocks: list[Block] = [[picture], tables.sobol(reading)]
    if reading.record.interactions:
        blocks.append(tables.interactions(reading))
    yield Section("Alone and in interaction", blocks)
