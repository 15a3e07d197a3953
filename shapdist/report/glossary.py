"""The meanings of the words that a model's page uses."""

from collections.abc import Iterator

from shapdist.families.catalog import family_of
from shapdist.report.html import Definitions, Section
from shapdist.report.plain_reading import PlainReading


def glossary(reading: PlainReading) -> Section:
    """Only the words that this page needs."""
    return Section("The words on this page", [Definitions(dict(_meanings(reading)))])


def _error(reading: PlainReading) -> str:
    if reading.record.events is not None:
        return "how badly the model tells which rows have their event first, by its partial likelihood"
    if family_of(reading.record.family).is_normal:
        return "the sum of the squared differences between what is observed and what is predicted"
    return "the deviance, a sum of the distances between what is observed and what is predicted"


def _meanings(reading: PlainReading) -> Iterator[tuple[str, str]]:
    yield (
        "Predictor",
        "A column of the data, or a few that enter the model as one. The manual and the result's files "
        "call it a player.",
    )
    yield (
        "Shapley value",
        "What a predictor adds to the fit, averaged over every order in which the predictors can enter the "
        "model. The values add up to what all of them add together.",
    )
    if reading.record.measure == "oquigley":
        yield (
            reading.scale.capitalize(),
            "How well the predictors tell which rows have their event first, on a scale from 0 to 100%. "
            f"Statisticians call this figure {reading.measure}.",
        )
    elif reading.in_percent:
        rows = ", on rows that were kept out of the fitting" if reading.held_out else ""
        yield (
            reading.scale.capitalize(),
            f"The part of the model's error that the predictors remove{rows}. The error is "
            f"{_error(reading)}. Statisticians call this figure the {reading.measure}. It is low wherever "
            "the outcome of one row is mostly luck, even for a useful model.",
        )
    if reading.corrected:
        yield (
            "Raw, corrected",
            "Even a column of random numbers improves a fit a little, and one of many levels improves it "
            "more. A raw figure includes that gain, and a corrected one has it taken off. Every value on "
            "this page is corrected unless it is called raw.",
        )
    if reading.has_rank_intervals:
        yield (
            reading.interval,
            "The range of true values that agree with these data. Ranges that are made this way hold the "
            f"true value in about {100 * reading.level:g} of 100 studies.",
        )
        yield (
            "Sure, shown",
            "The intervals or a test rule out chance. What is not shown may still be true, and more rows "
            "could show it. Nothing on this page shows that one thing causes another.",
        )
        yield (
            "p",
            "How often chance alone would give so strong a result. A small p, such as one under 0.05, counts "
            "against chance.",
        )
