"""The page of a gap."""

from collections.abc import Iterator

from shapdist.report import charts, gap_charts, gap_sentences, gap_tables, tables
from shapdist.report.gap_reading import GapReading
from shapdist.report.html import Block, Definitions, Picture, Section, Verdict
from shapdist.report.svg import svg
from shapdist.report.text import plain

_PAGE_WIDTH = 8.6
_MOST_DRAWN_SEGMENTS, _MOST_SEGMENTS = 6, 60


def heading(reading: GapReading) -> str:
    return f"What accounts for the gap in {reading.response} by {reading.between}?"


def sections(reading: GapReading) -> Iterator[Section]:
    yield _waterfall(reading)
    if reading.record.groups:
        text = "Each group of predictors is taken as one, so its part need not be the sum of their own."
        yield Section(
            "Groups of predictors: what is each one's part?", [text, gap_tables.groups(reading).untitled()]
        )
    if reading.record.frontier and not reading.is_adjusted:
        yield _frontier(reading)
    if reading.record.segments:
        yield _segments(reading)
    yield Section("The words on this page", [Definitions(dict(_meanings(reading)))])


def _waterfall(reading: GapReading) -> Section:
    caption = (
        f"The first bar is the observed gap, {reading.second} less {reading.first}. Each step takes off what "
        "one predictor accounts for, and the last bar is what is left."
    )
    if reading.has_intervals:
        caption += f" The line at the end of a bar is its {reading.interval}."
    caption = " ".join([caption, *tables.left_out(len(reading.rows), charts.MOST_ROWS, "predictors")])
    narrow, wide = svg(gap_charts.waterfall, reading), svg(gap_charts.waterfall, reading, width=_PAGE_WIDTH)
    blocks: list[Block] = [[Picture("", narrow, caption, wide)], gap_tables.values(reading).untitled()]
    return Section("The waterfall: from the observed gap to what is left", blocks)


def _frontier(reading: GapReading) -> Section:
    caption = (
        "The line is the best fit that any subset of the predictors reaches with a gap of at most that size. "
        "The numbers are those of the table's models."
    )
    blocks: list[Block] = [Verdict(said)] if (said := gap_sentences.cost(reading)) else []
    blocks += [
        [Picture("", svg(gap_charts.frontier, reading), caption)],
        gap_tables.frontier(reading).untitled(),
    ]
    return Section("The frontier: what would a less unequal model cost?", blocks)


def _segments(reading: GapReading) -> Section:
    blocks: list[Block] = [gap_tables.segments(reading, _MOST_SEGMENTS)]
    if len(segments := reading.gap_segments) <= _MOST_DRAWN_SEGMENTS:
        blocks.append(
            [
                Picture(plain(f"{reading.record.by} = {name}"), svg(gap_charts.waterfall, own))
                for name, own in segments.items()
            ]
        )
    return Section("Segments: what is the gap within each?", blocks)


def _meanings(reading: GapReading) -> Iterator[tuple[str, str]]:
    yield (
        "Predictor",
        "A column of the data, or a few that enter the model as one. The manual and the result's files "
        "call it a player.",
    )
    change = "shrinks when the model allows for it" if reading.is_adjusted else "grows when the model uses it"
    yield (
        "Shapley value",
        f"A predictor's part of the gap: by how much the gap {change}, averaged over every order in which "
        "the predictors can enter the model. It is in the response's own units.",
    )
    if reading.has_intervals:
        yield (
            reading.interval,
            "The range of true values that agree with these data. A part whose interval holds 0 is not shown "
            "to exist, though more rows could show it.",
        )
