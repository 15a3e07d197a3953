"""The page's section on the segments of ``by``."""

from shapdist.report import charts, driver_charts, driver_segments, segment_sentences, tables
from shapdist.report.directions import sign_note
from shapdist.report.html import Block, Fold, Picture, Section, Verdict
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg
from shapdist.report.text import plain

_MOST_DRAWN_SEGMENTS, _MOST_SEGMENTS, _MOST_DESCRIBED = 6, 60, 6
# Of each table that compares the segments. With the other limits, this keeps the page under 2 MB.
_MOST_CELLS = 360
Segments = dict[str, ModelReading]


def segment_section(reading: ModelReading) -> Section:
    """First whether the effects differ, then the values in each segment, and folded away all other tests."""
    by, every = f"“{plain(reading.record.by)}”", reading.segments
    segments, models = dict(list(every.items())[:_MOST_SEGMENTS]), reading.fitted_models().values()
    most = min(_MOST_CELLS // len(segments), 2 * charts.MOST_ROWS)
    blocks = [block for model in models for block in _effects(model, segments, most)]
    if not blocks:
        untested = f"Whether a predictor's effect differs by {by} was not tested. "
        if any(model.record.model for model in models):
            untested += "This result has no coefficient that two segments can be compared in."
        else:
            untested += "That needs inference: true."
        blocks = [Verdict(f"{segment_sentences.leaders(reading)} {untested}".strip())]
    text = [
        f"The next table shows how much each predictor matters within each segment of {by}, whichever way "
        "it works. The darker a cell, the larger it is within its segment. The table tests no difference "
        f"between segments. The rest of the page is about all rows together, and does not hold {by} fixed.",
        *tables.left_out(len(every), _MOST_SEGMENTS, "segments"),
    ]
    blocks += [" ".join(text), tables.side_by_side(reading, segments, charts.MOST_ROWS)]
    if len(segments) <= _MOST_DRAWN_SEGMENTS:
        blocks.append(Fold("Each segment's values, with their intervals", [_values(segments)]))
    if others := [block for model in models for block in _other_tests(model, segments, most)]:
        blocks.append(Fold("For the specialist: other tests of the segments", others))
    return Section(f"Segments: what differs by {by}?", blocks)


def _effects(reading: ModelReading, segments: Segments, most: int) -> list[Block]:
    if not (sentences := segment_sentences.differences(reading, _MOST_DESCRIBED)):
        return []
    blocks: list[Block] = [Verdict(" ".join(sentences))]
    if len(segments) <= _MOST_DRAWN_SEGMENTS:
        part = reading.record.part
        own = {level: each.parts[part] if part else each for level, each in segments.items()}
        if pictures := _effect_pictures(reading, own):
            blocks.append(pictures)
    return [*blocks, driver_segments.effects(reading, list(segments), most)]


def _effect_pictures(reading: ModelReading, segments: Segments) -> list[Picture]:
    """What each segment's own model predicts along the players whose effects differ."""
    comparison, pictures = reading.record.comparison, []
    assert comparison
    assert comparison.players
    caption = (
        "What each segment's own model predicts, with its 95% band. "
        "Compare how far each moves, and not where it lies."
    )
    for player in driver_segments.differing(reading)[:_MOST_DESCRIBED]:
        test = comparison.players[player]
        found = {level: each.effects_of(player) for level, each in segments.items()}
        curves = {level: own[0] for level, own in found.items() if len(own) == 1}
        if len(curves) > 1 and len({curve.term for curve in curves.values()}) == 1:
            drawn = svg(driver_charts.effect_by_segment, reading, curves, test.of_class)
            pictures.append(Picture(reading.name(player), drawn, caption))
    return pictures


def _values(segments: Segments) -> list[Picture]:
    rows = [row for segment in segments.values() for row in segment.figures.values()]
    reach = [point for row in rows for point in (row.value, *row.interval) if point is not None]
    return [
        Picture(
            plain(name),
            svg(charts.importance, segment, charts.MOST_ROWS, reach),
            " ".join(tables.left_out(len(segment.rows), charts.MOST_ROWS, "predictors")),
        )
        for name, segment in segments.items()
    ]


def _other_tests(reading: ModelReading, segments: Segments, most: int) -> list[Block]:
    blocks: list[Block] = list(filter(None, [driver_segments.segments_test(reading)]))
    if found := list(driver_segments.comparisons(reading, segments, most)):
        text = (
            "These tables set each segment against all other rows pooled, as survey software does. The "
            "pooled rows mix segments of different averages, so a mark can come from that mix alone."
        )
        if reading.record.comparison and reading.record.comparison.players:
            text += " Where they disagree with the table of effects above, go by that."
        is_signed = not (reading.record.model and reading.record.model.classes)
        blocks += [f"{text} {sign_note(reading)}" if is_signed else text, *found]
    return blocks
