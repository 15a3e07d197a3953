"""A result as an Excel workbook that can be handed on."""

from collections.abc import Iterator

from shapdist.report import audit
from shapdist.report.excel_book import BLUE, MOST_BARS, Bars, Summary, book_of
from shapdist.report.excel_tables import Filled, filled_sheets
from shapdist.report.gap_reading import gap_reading
from shapdist.report.plain_reading import in_plain_words
from shapdist.report.reading import AnyReading, ModelReading
from shapdist.report.sentences import answer

_GREY, _INK = "#b8bec5", "#1c2530"


def workbook(reading: AnyReading) -> bytes:
    """A summary with a chart, a sheet for each table, and one that says what their columns mean."""
    reading = gap_reading(reading) or in_plain_words(reading)
    tables = filled_sheets(reading)
    findings = [("" if place else "Answer", text) for place, text in enumerate(answer(reading))]
    findings += [("Warning", warning) for warning in reading.warnings]
    notes = [*_notes(reading), *audit.facts(reading, audit.Provenance())]
    summary = Summary(reading.title, findings, _bars(reading, tables[0]), notes)
    return book_of(summary, tables, reading.format_of)


def _notes(reading: AnyReading) -> Iterator[tuple[str, str]]:
    if reading.corrected:
        yield (
            "Net of chance",
            f"Any {reading.noun} raises the fit a little by chance, and one with many columns does so most. "
            "A figure that is net of chance has that taken off. A raw one does not. Ranks follow the net "
            "values.",
        )
    if isinstance(reading, ModelReading) and (reading.parts or reading.segments):
        yield "Segments and parts", "On each sheet, the rows that name no segment or part are of the whole."


def _bars(reading: AnyReading, main: Filled) -> Bars:
    """The first players' values, with their intervals."""
    players, key = reading.order[:MOST_BARS], "corrected" if reading.corrected else "shapley"
    series: dict[str, object] = {
        "fill": {"color": BLUE},
        "points": [{"fill": {"color": _GREY}} if player in reading.noisy else None for player in players],
    }
    sentences = [f"{main.columns[key].heading}."]
    if len(players) < len(reading.order):
        sentences.append(f"The first {len(players)} of {len(reading.order):,}.")
    if reading.has_intervals and not reading.raw_intervals:
        ends = [(reading.value(player), *reading.figures[player].interval) for player in players]
        # In a chart of horizontal bars, Excel's x is the axis of the values.
        series["x_error_bars"] = {
            "type": "custom",
            "minus_values": [0 if lower is None else value - lower for value, lower, _ in ends],
            "plus_values": [0 if upper is None else upper - value for value, _, upper in ends],
            "line": {"color": _INK},
        }
        sentences.append(f"Lines: {reading.interval}s.")
    if set(players) & set(reading.noisy):
        sentences.append(f"Grey: {reading.noise_label}.")
    names = "label" if "label" in main.columns else "player"
    return Bars(" ".join(sentences), main, len(players), names, {key: series})
