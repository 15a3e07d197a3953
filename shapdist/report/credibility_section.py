"""The page's section on credibility terms: how far their levels truly differ."""

import math
from collections.abc import Iterator

from shapdist.report import decision_charts
from shapdist.report.html import Block, Picture, Section, Verdict
from shapdist.report.reading import ModelReading
from shapdist.report.relativities import ratio_of
from shapdist.report.svg import svg
from shapdist.report.text import aligned

# Nineteen in twenty normal effects lie within this many standard deviations of their mean.
_REACH = 1.96
_LEAD = (
    "A credibility term believes each level only as far as its rows deserve, and pulls a thin level towards "
    "the typical one."
)


def credibility_sections(reading: ModelReading) -> Iterator[Section]:
    for name, model in reading.fitted_models().items():
        if variances := model.record.variances:
            yield Section(
                f"Credibility{f', {name}' if name else ''}: how far do the levels differ?",
                _blocks(model, variances),
            )


def _blocks(reading: ModelReading, variances: dict[str, float]) -> list[Block]:
    blocks: list[Block] = [Verdict(_verdict(reading, term, variance)) for term, variance in variances.items()]
    ends = {reading.term_name(term): _ends(reading, own) for term, own in variances.items() if own}
    if not ends:
        return [*blocks, _LEAD]
    axis = (1, "times the typical level") if _is_ratio(reading) else (0, "from the typical level")
    caption = "Each bar spans the true effects of 19 in 20 levels, where all else is equal."
    return [*blocks, _LEAD, [Picture("", svg(decision_charts.ranges, ends, *axis), caption)]]


def _is_ratio(reading: ModelReading) -> bool:
    return reading.record.link in ("log", "logit")


def _ends(reading: ModelReading, variance: float) -> tuple[float, float]:
    reach = _REACH * math.sqrt(variance)
    # A variance that is given can be of any size.
    return (math.exp(-reach), math.exp(min(reach, 700))) if _is_ratio(reading) else (-reach, reach)


def _verdict(reading: ModelReading, term: str, variance: float) -> str:
    name, record = f"“{reading.term_name(term)}”", reading.record
    if not variance:
        return f"The levels of {name} differ no more than chance would make them, so you could drop the term."
    ends = _ends(reading, variance)
    low, high = map(aligned([10 * ends[1]]), ends)
    text = "By the variance that was given" if "variance=" in term.replace(" ", "") else "By the estimate"
    text += f", 19 in 20 levels of {name} "
    if _is_ratio(reading):
        text += f"multiply the {ratio_of(reading)} by between {low} and {high}."
    else:
        unit = f"in “{reading.response}”" if record.link == "identity" else f"on the {record.link} scale"
        text += f"lie within {high} of the typical one, {unit}."
    # A player's test is the term's only where it has no other term.
    player = reading.player_of(term)
    if player is None or reading.terms_of(player) != [term] or (p := reading.rows[player].last_p) is None:
        return text
    if p <= 1 - reading.level:
        return f"{text} Keep the term: what it adds to the others is more than chance."
    return f"{text} What it adds to the others may be chance, so you could drop the term."
