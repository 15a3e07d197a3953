"""The page's sections on a driver analysis."""

from collections.abc import Iterator

from shapdist.report import charts, decision_charts, driver_charts, driver_tables, relativities
from shapdist.report.html import Block, Picture, Section
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg
from shapdist.report.tables import left_out
from shapdist.report.text import plain
from shapdist.schema.effects import Effect

_MOST_SCORES, _MOST_COEFFICIENTS, _MOST_EFFECTS = 60, 120, 12
_SURROGATE = "Surrogate residuals are drawn within each row's class, and are logistic if the model is right."


def driver_sections(reading: ModelReading) -> Iterator[Section]:
    """The sections that the result has content for. A hurdle has each of them once for each part."""
    makers = {
        "Driver scores": _scores,
        "The full model": _model,
        "Relativities": _relativities,
        "Effects": _effects,
        "Diagnostics": _diagnostics,
    }
    for title, blocks_of in makers.items():
        for name, model in reading.fitted_models().items():
            if blocks := blocks_of(model):
                yield Section(f"{title}, {name}" if name else title, blocks)


def _scores(reading: ModelReading) -> list[Block]:
    caption = " ".join(left_out(len(reading.rows), charts.MOST_ROWS))
    pictures = [
        Picture(driver_tables.SCORES[name], svg(driver_charts.scores, reading, table), caption)
        for name, table in (reading.record.scores or {}).items()
    ]
    return [pictures, *driver_tables.scores(reading, _MOST_SCORES)] if pictures else []


def _model(reading: ModelReading) -> list[Block]:
    return list(driver_tables.model(reading, _MOST_COEFFICIENTS))


def _relativities(reading: ModelReading) -> list[Block]:
    if not (factors := reading.record.model and reading.record.model.relativities):
        return []
    pictures = [
        Picture(reading.name(term), svg(decision_charts.relativities, levels), relativities.advice(levels))
        for term, levels in list(factors.items())[:_MOST_EFFECTS]
    ]
    return [pictures, relativities.table(reading, factors, _MOST_COEFFICIENTS)]


def _effects(reading: ModelReading) -> list[Block]:
    effects = (reading.record.model and reading.record.model.effects) or {}
    curves = [curve for player in reading.order for curve in effects.get(player, [])]
    # Plots of like height go side by side.
    shown = sorted(curves[:_MOST_EFFECTS], key=lambda curve: len(curve.levels or ()) > 8)
    pictures = [
        Picture(reading.name(curve.term), svg(driver_charts.effect, reading, curve), _left_out_of(curve))
        for curve in shown
    ]
    text = [
        "What the full model predicts, with its 95% band, as one term varies and all others stay at their "
        "means."
    ]
    if reading.record.events is not None:
        text.append("The hazard is shown over that of a row whose columns are all at their means.")
    if curves and curves[0].per:
        text.append(f"The predictions are for one unit of “{plain(curves[0].per)}”.")
    text += driver_tables.of_all_rows(reading) + left_out(len(curves), _MOST_EFFECTS, "terms")
    if lacking := [player for player in reading.order if player not in effects]:
        text.append(f"There is no plot for {reading.named(lacking)}.")
    return [" ".join(text), pictures] if pictures else []


def _left_out_of(curve: Effect) -> str:
    levels = left_out(len(curve.levels or ()), driver_charts.MOST_LEVELS, "common levels")
    return " ".join(levels + left_out(len(curve.classes or ()), driver_charts.MOST_CLASSES, "classes"))


def _diagnostics(reading: ModelReading) -> list[Block]:
    if (found := reading.record.diagnostics) is None:
        return []
    blocks: list[Block] = list(driver_tables.checks(reading))
    if reading.on_test_rows and found.heat_map:
        blocks.append("The plots show the test rows, each predicted by a fit that did not see it.")
    pictures = []
    if points := found.points:
        for name in driver_charts.SCATTERS_OF[points.kind]:
            plot = driver_charts.SCATTERS[name]
            caption = _SURROGATE if points.kind == "surrogate" else plot.caption
            pictures.append(Picture(plot.title, svg(driver_charts.scatter, reading, points, name), caption))
        if len(points.row) < points.rows:
            blocks.append(
                f"The plots show {len(points.row):,} of the {points.rows:,} rows: a random sample, and the "
                "most extreme. So extremes look more common than they are."
            )
    if cells := found.heat_map:
        largest = max(max(row) for row in cells.counts)
        caption = (
            f"Darker cells hold more rows, on a log scale: the darkest has {largest:,.0f}, a white one none."
        )
        pictures.append(Picture("Observed against predicted", svg(driver_charts.heat_map, cells), caption))
    return [*blocks, pictures] if pictures else blocks
