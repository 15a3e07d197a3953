"""A sentence on which way a plot of an effect runs."""

import numpy as np

from shapdist.report.driver_charts import MOST_CLASSES, MOST_LEVELS, predicted
from shapdist.report.driver_tables import is_significant
from shapdist.report.reading import ModelReading
from shapdist.report.text import aligned, figure, percent, plain
from shapdist.schema.effects import Effect


def course(reading: ModelReading, curve: Effect) -> str:
    """Where the prediction is lowest and highest. Of several classes it follows the one that moves most."""
    lines = {f"chance of “{plain(name)}”": band.mean for name, band in (curve.classes or {}).items()}
    lines = dict(list(lines.items())[:MOST_CLASSES]) or {predicted(reading, curve): curve.mean or []}
    most = MOST_LEVELS if curve.levels else None
    drawn = {what: np.array(line[:most], float) for what, line in lines.items()}
    drawn = {what: line for what, line in drawn.items() if np.isfinite(line).sum() > 1}
    if not drawn:
        return ""
    what = max(drawn, key=lambda what: np.nanmax(drawn[what]) - np.nanmin(drawn[what]))
    line = drawn[what]
    lowest, highest = int(np.nanargmin(line)), int(np.nanargmax(line))
    shown = percent if predicted(reading, curve) == "probability" else aligned([line[highest], line[lowest]])
    low, high, steps = shown(line[lowest]), shown(line[highest]), np.diff(line[np.isfinite(line)])
    if low == high:
        return f"The {what} stays at {low}."
    if curve.levels:
        places = [f"for “{plain(level)}”" for level in curve.levels]
    else:
        places = [f"near {figure(x)}" for x in curve.x or ()]
    if not curve.levels and (steps >= 0).all():
        text = f"The {what} rises from {low} to {high}."
    elif not curve.levels and (steps <= 0).all():
        text = f"The {what} falls from {high} to {low}."
    else:
        text = f"The {what} is highest {places[highest]} ({high}), and lowest {places[lowest]} ({low})."
    if len(curve.levels or ()) > MOST_LEVELS:
        text = f"Of the levels shown, t{text[1:]}"
    return text + " That may be chance." * may_be_chance(reading, curve.term)


def may_be_chance(reading: ModelReading, term: str) -> bool:
    """By the test of the term's coefficient where it has only one, and else by that of its player."""
    model = reading.record.model
    assert model
    test = (model.coefficients or {}).get(term) or model.anova.get(reading.player_of(term) or "")
    return test is not None and test.p is not None and not is_significant(test.p)
