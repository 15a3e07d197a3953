"""The page's sections on a driver analysis."""

from collections.abc import Callable, Iterator

from shapdist.report import charts, decision_charts, driver_charts, driver_tables, relativities
from shapdist.report.directions import sign_note, up_and_down
from shapdist.report.driver_tables import is_significant
from shapdist.report.effect_sentences import course
from shapdist.report.html import Block, Fold, Picture, Section, Verdict
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg
from shapdist.report.tables import left_out
from shapdist.report.text import joined, plain
from shapdist.schema.diagnostics import Diagnostics
from shapdist.schema.effects import Effect

_MOST_SCORES, _MOST_COEFFICIENTS, _MOST_EFFECTS = 60, 120, 12
# The usual limit of Cook's distance.
_INFLUENTIAL = 1.0
_SURROGATE = "Surrogate residuals are drawn within each row's class, and are logistic if the model is right."
# From a model to a section's blocks, by the section's name and the question that follows it.
Makers = dict[tuple[str, str], Callable[[ModelReading], list[Block]]]


def effect_sections(reading: ModelReading) -> Iterator[Section]:
    """The sections on which way each player works."""
    makers: Makers = {
        ("Effects", "which way does each predictor work?"): _effects,
        ("Relativities", "how do the levels compare?"): _relativities,
    }
    return _sections(reading, makers)


def specialist_sections(reading: ModelReading) -> Iterator[Section]:
    """The sections whose tables are folded away, each under a verdict."""
    makers: Makers = {
        ("Driver scores", "do other methods agree?"): _scores,
        ("The full model", "its coefficients and tests"): _model,
        ("Diagnostics", "do its assumptions hold?"): _diagnostics,
    }
    return _sections(reading, makers)


def _sections(reading: ModelReading, makers: Makers) -> Iterator[Section]:
    """Those that the result has content for. A hurdle has each of them once for each part."""
    for (title, question), blocks_of in makers.items():
        for name, model in reading.fitted_models().items():
            if blocks := blocks_of(model):
                yield Section(f"{title}{f', {name}' if name else ''}: {question}", blocks)


def _disagreeing(reading: ModelReading, p_values: dict[str, float | None]) -> list[str]:
    """The players whose p there gives another verdict than their test against noise does."""
    return [
        player
        for player in reading.order
        if (passes := reading.rows[player].above_noise) is not None
        and p_values.get(player) is not None
        and passes != is_significant(p_values[player])
    ]


def _scores(reading: ModelReading) -> list[Block]:
    if not (scores := reading.record.scores):
        return []
    firsts = {name: max(table, key=lambda own: table[own].importance or 0) for name, table in scores.items()}
    leader = reading.order[0]
    others = [
        f"the {driver_tables.SCORES[name]} put {reading.named([first])} first"
        for name, first in firsts.items()
        if first != leader
    ]
    text = f"The main table puts {reading.named([leader])} first, "
    text += f"but {joined(others)}." if others else "and so does every score here."
    found = [_disagreeing(reading, {name: row.p for name, row in table.items()}) for table in scores.values()]
    if odd := [player for player in reading.order if any(player in players for players in found)]:
        text += (
            f" The scores' own tests do not all agree with the main table on {reading.named(odd)}, since "
            "each tests another quantity. For whether a predictor matters, go by the main table."
        )
    up, down = up_and_down(reading)
    signs = (
        f"A score above 0 means that a higher value, or the second of two levels, goes with {up}, and one "
        f"below 0 with {down}. A predictor of several columns has no sign, and absolute: true drops the "
        "signs of relative weights and Shapley scores."
    )
    if (reading.record.link or "").startswith("inverse"):
        signs += " Those two follow the coefficients, whose signs the inverse link turns round."
    caption = " ".join(left_out(len(reading.rows), charts.MOST_ROWS, "predictors"))
    pictures = [
        Picture(driver_tables.SCORES[name], svg(driver_charts.scores, reading, table), caption)
        for name, table in scores.items()
    ]
    blocks: list[Block] = [signs, pictures, *driver_tables.scores(reading, _MOST_SCORES)]
    return [Verdict(text), Fold("For the specialist: the scores and their tests", blocks)]


def _model(reading: ModelReading) -> list[Block]:
    if (full := reading.record.model) is None:
        return []
    text = "These tests ask what a predictor adds on top of all the others. "
    if odd := _disagreeing(reading, {player: test.p for player, test in full.anova.items()}):
        text += (
            "The main table asks what it adds on average, alone and beside others, and so gives another "
            f"verdict on {reading.named(odd)}."
        )
    blocks: list[Block] = [] if full.classes else [sign_note(reading)]
    blocks += driver_tables.model(reading, _MOST_COEFFICIENTS)
    title = "coefficients" if reading.record.events is None else "hazard ratios"
    return [text.strip(), Fold(f"For the specialist: the {title} and the ANOVA", blocks)]


def _relativities(reading: ModelReading) -> list[Block]:
    if not (factors := reading.record.model and reading.record.model.relativities):
        return []
    pictures = [
        Picture(
            reading.term_name(term),
            svg(
                decision_charts.relativities,
                levels,
                relativities.size_name(reading),
                driver_charts.MOST_LEVELS,
            ),
            " ".join(left_out(len(levels), driver_charts.MOST_LEVELS, "levels by size")),
            verdict=relativities.advice(reading, term, levels),
        )
        for term, levels in list(factors.items())[:_MOST_EFFECTS]
    ]
    text = " ".join([relativities.meaning(reading), *left_out(len(factors), _MOST_EFFECTS, "factors")])
    table = relativities.table(reading, factors, _MOST_COEFFICIENTS)
    return [text, pictures, Fold("The table of relativities", [table])]


def _effects(reading: ModelReading) -> list[Block]:
    curves = [curve for player in reading.order for curve in reading.effects_of(player)]
    # Plots of like height go side by side.
    shown = sorted(curves[:_MOST_EFFECTS], key=lambda curve: len(curve.levels or ()) > 8)
    pictures = [
        Picture(
            reading.term_name(curve.term),
            svg(driver_charts.effect, reading, curve),
            _left_out_of(curve),
            verdict=course(reading, curve),
        )
        for curve in shown
    ]
    text = [
        "Each plot shows what the model predicts, with its 95% band, as one predictor varies and all others "
        "stay at their averages."
    ]
    if reading.record.events is not None:
        text.append(
            "A hazard ratio of 2 means twice the risk of the event at any moment as in an average row."
        )
    if curves and curves[0].per:
        text.append(f"The predictions are for one unit of “{plain(curves[0].per)}”.")
    if reading.segments:
        text.append(f"They are for all rows together, whatever their “{plain(reading.record.by)}”.")
    text += driver_tables.of_all_rows(reading) + left_out(len(curves), _MOST_EFFECTS, "terms")
    if lacking := [player for player in reading.order if not reading.effects_of(player)]:
        text.append(f"There is no plot for {reading.named(lacking)}.")
    return [" ".join(text), pictures] if pictures else []


def _left_out_of(curve: Effect) -> str:
    levels = left_out(len(curve.levels or ()), driver_charts.MOST_LEVELS, "common levels")
    return " ".join(levels + left_out(len(curve.classes or ()), driver_charts.MOST_CLASSES, "classes"))


def _diagnostics_verdict(reading: ModelReading, found: Diagnostics) -> str:
    """What the checks have found. It is empty where none of them is a test."""
    if hazards := found.proportional_hazards:
        if changing := [player for player in reading.order if is_significant(hazards.players[player].p)]:
            return (
                f"The model takes each effect to be the same at all times, and the tests doubt that for "
                f"{reading.named(changing)}. Read such a value as an average over this length of follow-up."
            )
        tested = any(test.p is not None for test in hazards.players.values())
        return "No one predictor's effect is shown to change with time." if tested else ""
    tests = {
        "the errors of neighbouring rows are related, as in a sorted file": found.durbin_watson,
        "the errors do not follow a normal curve": driver_tables.normality(reading),
        "the size of the errors changes with the prediction": found.heteroscedasticity,
    }
    signs = [sign for sign, test in tests.items() if test and is_significant(test.p)]
    if found.influence and (found.influence.max_cook or 0) > _INFLUENTIAL:
        signs.append("a single row moves the coefficients a long way")
    if signs:
        return f"The checks find that {'; and that '.join(signs)}."
    return "No check below finds a fault." if any(tests.values()) else ""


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
        pictures.append(
            Picture("Rows by observed and predicted", svg(driver_charts.heat_map, cells), caption)
        )
    verdict = _diagnostics_verdict(reading, found) or "This model has no test of its assumptions."
    return [
        Verdict(verdict),
        Fold("For the specialist: the checks", [*blocks, pictures] if pictures else blocks),
    ]
