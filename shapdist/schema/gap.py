"""The gap between two groups, and the frontier of fit against gap."""

from typing import Literal

from shapdist.schema.base import Number, Record


class ObservedGap(Record):
    """What is known of a gap before any subset is fitted."""

    between: str
    """The term whose two values are the groups."""
    kind: Literal["adjusted", "predicted"]
    """Whether a subset's value is the part of the gap that adjusting for it removes, or its predicted gap."""
    levels: list[str]
    """The first group and the second."""
    rows: list[int]
    """Each group's number of rows."""
    rates: list[float]
    """Each group's weighted sum of the response, over that of the exposure or the trials."""
    observed: float
    """The second group's rate less the first's."""


class GapSummary(ObservedGap):
    """The gap, and how much of it the model accounts for. That it is explained does not make it justified."""

    explained: float
    """The result's total: the baseline and the players' Shapley values together."""
    unexplained: float
    """The observed gap less the explained one."""
    observed_lower: Number = None
    """The lower end of the observed gap's interval."""
    observed_upper: Number = None
    """The upper end of the observed gap's interval."""
    explained_lower: Number = None
    """The lower end of the explained gap's interval."""
    explained_upper: Number = None
    """The upper end of the explained gap's interval."""
    unexplained_lower: Number = None
    """The lower end of the unexplained gap's interval."""
    unexplained_upper: Number = None
    """The upper end of the unexplained gap's interval."""
    baseline_lower: Number = None
    """The lower end of the interval of the result's baseline, which the controls and any offset explain."""
    baseline_upper: Number = None
    """The upper end of the baseline's interval."""


class FrontierModel(Record):
    """A subset that no other beats in both fit and size of gap."""

    players: list[str]
    """Its players, in the config's order."""
    fit: float
    """Its Kullback-Leibler R². Under an adjusted gap, that of a model with the groups' indicator."""
    gap: float
    """Its value: the gap that it predicts, or that it accounts for."""
