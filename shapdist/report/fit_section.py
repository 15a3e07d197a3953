"""The page's section on how well the full model fits, with a verdict on each plot."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from scipy import special

from shapdist.config.wording import counted
from shapdist.report import charts
from shapdist.report.html import Picture, Section
from shapdist.report.reading import ModelReading
from shapdist.report.svg import svg
from shapdist.report.text import aligned, percent, plain
from shapdist.schema.calibration import Calibration, Rootogram

# How often a sound model is faulted for one group, and for all groups together.
_ALARM_FOR_ONE, _ALARM_FOR_ALL = 0.04, 0.01
# Counts are missed only where the gaps that chance does not explain come to this share of the rows.
_LEAST_MISPLACED = 0.01


def fit_sections(reading: ModelReading) -> Iterator[Section]:
    """The section, unless the result is of a covariance matrix and so has no rows."""
    pictures = [
        picture
        for name, model in reading.fitted_models().items()
        for picture in _pictures(model, f", {name}" if name else "")
    ]
    if pictures:
        yield Section("How well does the model fit?", [pictures])


def _pictures(reading: ModelReading, where: str) -> Iterator[Picture]:
    record = reading.record
    if record.calibration:
        drawn, verdict = svg(charts.calibration, reading), calibration_verdict(reading)
        caption = _calibration_caption(reading, record.calibration)
        yield Picture(f"Observed against predicted{where}", drawn, caption, verdict=verdict)
    if record.rootogram:
        caption = (
            "In this rootogram, each bar is how often a count occurs, and hangs from how often the model "
            "expects it. It ends below 0 where the count is commoner than expected, and above 0 where it "
            "is rarer."
        )
        drawn, verdict = svg(charts.rootogram, reading), rootogram_verdict(record.rootogram, record.family)
        yield Picture(f"How often each count occurs{where}", drawn, caption, verdict=verdict)


def _calibration_caption(reading: ModelReading, found: Calibration) -> str:
    record = reading.record
    aside = ", leaving the exposure aside," if record.exposure else ""
    caption = (
        f"The rows are sorted by their prediction{aside} and cut into groups, which should lie near the line."
    )
    if record.events is not None:
        caption += " Their events are shown over those expected if all rows had the same risk."
    if found.per:
        caption += f" Rates are per unit of “{plain(found.per)}”."
    if reading.on_test_rows:
        return f"{caption} Each row is predicted by a fit that did not see it."
    if reading.held_out:
        return f"{caption} This run stored only a fit that saw the test rows. Run it again to hold them out."
    return f"{caption} The model has seen these rows, and may do worse on new ones."


def calibration_verdict(reading: ModelReading) -> str:
    """Whether the groups lie further from the line than chance explains, and the worst of them."""
    found = reading.record.calibration
    assert found
    fitted, observed = np.array([found.fitted, found.observed], float)
    if np.isfinite(observed - fitted).sum() < 2:
        return "There are too few groups of different predictions to judge the fit by."
    misses, shown = np.nan_to_num(observed - fitted), aligned(found.fitted)
    groups = counted(len(misses), "group")

    def worst(distances: np.ndarray) -> str:
        place = int(np.abs(distances).argmax())
        return f"{shown(found.fitted[place])} is predicted and {shown(found.observed[place])} is observed"

    if found.se is None:
        return f"Where they differ most, {worst(misses)}. Run it again to learn whether chance explains that."
    if any((reading.record.variances or {}).values()) and not reading.on_test_rows:
        return (
            "This plot cannot judge a model with a credibility term. The term believes the levels only in "
            "part, so the rows that it has seen spread further than it predicts. Use measure: heldout_kl."
        )
    cause = "The model may lack a curve, an interaction or a predictor."
    if reading.on_test_rows:
        cause += " Or it has learnt something that holds only in the training rows."
    # A perfect fit leaves only the fit's own rounding, in the misses and in their errors.
    z = misses / np.fmax(np.array(found.se, float), 1e-5 * np.nanmax(np.abs(fitted)) + 1e-300)
    if count := int((np.abs(z) > NormalDist().inv_cdf(1 - _ALARM_FOR_ONE / 2 / len(z))).sum()):
        return (
            f"The model misses {count} of the {groups} by more than chance explains. In the clearest miss, "
            f"{worst(z)}. {cause}"
        )
    if special.chdtrc(len(z), z @ z) < _ALARM_FOR_ALL:
        return f"No one group is far off, but the {groups} together stray more than chance explains. {cause}"
    return f"No misfit shows: the {groups} lie as near the line as chance would put them."


def rootogram_verdict(found: Rootogram, family: str) -> str:
    """Whether the model expects each count about as often as it occurs, and else which it misses most."""
    observed, expected = np.nan_to_num(np.array([found.observed, found.expected], float))
    gaps = observed - expected
    # Poisson's two tails. A normal curve would fault the rare counts far too often.
    seen, mean = np.array([observed, expected]) / (found.inflation or 1)
    tails = np.fmin(special.gammaincc(seen + 1, mean), np.where(seen > 0, special.gammainc(seen, mean), 1))
    is_far = tails < _ALARM_FOR_ONE / 2 / len(tails)
    if not is_far.any():
        return "No misfit shows: the model expects each count about as often as it occurs."
    place, about = int((np.abs(gaps) * is_far).argmax()), "about " if found.inflation else ""
    worst = (
        f"a count of {found.counts[place]} occurs {about}{observed[place]:,.0f} times, "
        f"where the model expects {expected[place]:,.0f}"
    )
    if np.abs(gaps[is_far]).sum() < _LEAST_MISPLACED * observed.sum():
        return f"The sure misses come to under {_LEAST_MISPLACED:.0%} of the rows. At the worst, {worst}."
    misplaced = np.abs(gaps).sum() / 2 / observed.sum()
    is_wider = np.cov(found.counts, aweights=observed, ddof=0) > np.cov(
        found.counts, aweights=expected, ddof=0
    )
    others = ["the negative binomial"] if is_wider and "negative_binomial" not in family else []
    others += ["a hurdle"] if found.counts[0] == 0 and is_far[0] else []
    instance = f", such as {' or '.join(others)}" if others else ""
    return (
        f"The model misses the spread of the counts, and misplaces {percent(misplaced)} of the rows: "
        f"{worst}. Another family may fit better{instance}."
    )
