"""A gap in plain sentences."""

from shapdist.report.gap_reading import NOT_JUSTIFIED, GapReading
from shapdist.report.text import aligned, joined, whole_percent

_LEADERS = 3


def findings(reading: GapReading) -> list[str]:
    """One short paragraph for each thing that a reader asks first."""
    paragraphs = [_observed(reading), _accounted(reading), _players(reading), cost(reading)]
    return [text for text in (*paragraphs, *reading.withheld, _caveat(reading)) if text]


def _observed(reading: GapReading) -> str:
    (first, second), shown, quantity = reading.gap.rates, aligned(reading.gap.rates), reading.quantity
    if reading.is_condition:
        rates = f"{shown(second)} where {reading.second} holds, and {shown(first)} in {reading.first}"
    else:
        rates = f"{shown(second)} where “{reading.between}” is {reading.second}"
        rates += f", and {shown(first)} where it is {reading.first}"
    text = f"{quantity[0].upper()}{quantity[1:]} is {rates}. "
    text += f"That is a gap of {reading.with_interval(*reading.observed[1:])}"
    return f"{text}, which may be chance." if reading.observed.may_be_zero else f"{text}."


def _as_share(reading: GapReading) -> str:
    """How the part that is accounted for compares with the gap, where both are sure."""
    observed, accounted = reading.observed, reading.accounted
    if reading.withheld or observed.may_be_zero or accounted.may_be_zero or not observed.value:
        return ""
    share = accounted.value / observed.value
    if share < 0:
        return ", which runs against the observed gap"
    if share > 1.005:
        return ", or all of it" if reading.left.may_be_zero else ", or more than all of it"
    return f", or {whole_percent(share)} of it"


def _accounted(reading: GapReading) -> str:
    accounted, left = (reading.with_interval(*whole[1:]) for whole in (reading.accounted, reading.left))
    if reading.is_adjusted:
        text = (
            f"The two groups' different mix of the predictors accounts for {accounted}{_as_share(reading)}. "
        )
        text += f"Between rows that are alike in the predictors, the gap is {left}"
    else:
        text = f"The model predicts a gap of {accounted}{_as_share(reading)}. That leaves {left}"
    text += ", which may be chance." if reading.left.may_be_zero else "."
    if reading.has_baseline:
        part, baseline = "explained part" if reading.is_adjusted else "predicted gap", reading.baseline
        text += f" Of the {part}, {reading.number(baseline.value)} comes from the {baseline.name}."
    return text


def _players(reading: GapReading) -> str:
    found = [player for player in reading.order if player not in reading.noisy and reading.value(player)]
    sentences = []
    for is_raised, (higher, lower) in enumerate(
        [(reading.first, reading.second), (reading.second, reading.first)]
    ):
        own = [player for player in found if (reading.value(player) > 0) == is_raised]
        named = [f"“{reading.name(player)}” ({reading.number(reading.value(player))})" for player in own]
        if own:
            verb = "puts" if len(own) == 1 else "put"
            sentences.append(
                (found.index(own[0]), f"{joined(named, _LEADERS + 1)} {verb} {higher} above {lower}.")
            )
    text = [sentence for _, sentence in sorted(sentences)]
    if noisy := reading.noisy:
        verb = "is" if len(noisy) == 1 else "are"
        none = "No predictor is shown to account for any of the gap."
        text.append(
            f"{reading.named(noisy, 4)} {verb} not shown to account for any of it." if found else none
        )
    elif not reading.has_intervals:
        text.append("Without intervals, any of these parts may be chance.")
    return " ".join(text)


def cost(reading: GapReading) -> str:
    """What a model with at most half of the predicted gap would give up."""
    frontier, total = reading.record.frontier, abs(reading.gap.explained)
    if reading.is_adjusted or not frontier or not total or not frontier[-1].fit:
        return ""
    if not (halved := [model for model in frontier if abs(model.gap) <= total / 2]):
        return "No choice among these predictors would halve the predicted gap."
    model = halved[-1]
    if not model.players:
        return "Only a model with none of these predictors would halve the predicted gap."
    return (
        f"The best model with at most half of that gap uses {reading.described(model, 4)}. It predicts "
        f"{reading.number(model.gap)}, and keeps {whole_percent(model.fit / frontier[-1].fit)} of the fit."
    )


def _caveat(reading: GapReading) -> str:
    if reading.is_adjusted:
        return (
            f"{NOT_JUSTIFIED} A predictor may itself be a result of unequal treatment, and what is "
            "unexplained may come from something that the data lack."
        )
    return (
        f"{NOT_JUSTIFIED} A predictor may stand in for the group, or may measure a real difference in risk."
    )


def measure(reading: GapReading) -> str:
    """For the auditor: what a subset's value is."""
    value = (
        "the observed gap less the group's average marginal effect, in a model with that subset and the group"
        if reading.is_adjusted
        else "the gap in the rates that a model with that subset predicts"
    )
    return (
        f"The gap in {reading.quantity}: {reading.second} less {reading.first}. A subset's value is {value}. "
        f"Values have a sign, and are ranked by size. {NOT_JUSTIFIED}"
    )


def intervals(reading: GapReading) -> str:
    """For the auditor: how the intervals were found."""
    if not reading.has_intervals:
        return " ".join(reading.withheld) or "None."
    text = (
        f"{100 * reading.level:g}%, from each row's or cluster's first-order influence on the rates and on "
        "every subset's coefficients, with Student's quantile."
    )
    if reading.record.variances:
        text += " The levels of a credibility term count as a sample of such levels."
    if not reading.is_adjusted:
        text += " They also hold what the value would be without the model's overfit."
    return " ".join(filter(None, [text, reading.bootstrap.note if reading.bootstrap else None]))
