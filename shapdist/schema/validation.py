"""How well a model predicts its test rows, in the figures of a rating review."""

from shapdist.schema.base import Maybe, Number, Record


class Lift(Record):
    """Rates in ten bands of equal exposure, from the lowest to the highest."""

    actual: list[Number]
    """The response over the exposure."""
    predicted: list[Number]
    """The full model's prediction of that."""
    baseline: list[Number]
    """That of the model with no player."""


class Validation(Record):
    """The full model against the baseline, which has the offset and the controls but no player."""

    gini: Number = None
    """One less twice the area under the Lorenz curve of the response against the exposure."""
    baseline_gini: Number = None
    """That of the baseline."""
    auc: Number = None
    """Of a binary response: how often an event has a higher prediction than a non-event. A tie is half."""
    baseline_auc: Number = None
    """That of the baseline."""
    concordance: Number = None
    """Of a Cox model: how often an event has a higher hazard than a row of its stratum that outlasts it."""
    baseline_concordance: Number = None
    """That of the baseline."""
    actual_over_expected: Number = None
    """The response's total over the full model's, before any rebasing."""
    lift: Maybe[Lift] = None
    """The bands by predicted rate."""
    double_lift: Maybe[Lift] = None
    """The bands by the ratio of the predicted rate to the baseline's."""
