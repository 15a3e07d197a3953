"""Checks of the full model, and what its diagnostic plots draw."""

from typing import Literal

from shapdist.schema.base import Maybe, Number, Record

# A number of rows, which is a float where the rows have weights.
Count = int | float


class ResidualTest(Record):
    """A test of the full model's residuals."""

    statistic: Number
    """The test's statistic."""
    p: Number
    """Its p-value."""


class ScoreTest(Record):
    """A score test that some coefficients do not change with time."""

    statistic: Number
    """The χ² statistic."""
    df: int
    """The number of coefficients that are tested."""
    p: Number
    """The p-value, or null where the test cannot be made."""


class ProportionalHazards(Record):
    """Grambsch and Therneau's tests of a Cox model. A small p says that a hazard ratio changes with time."""

    players: dict[str, ScoreTest]
    """By player, the test of its columns and interactions, after any correction for multiple comparisons."""
    overall: ScoreTest
    """The test of all columns at once, the controls' too."""


class LargestInfluence(Record):
    """How far a single observation can move the fit."""

    max_leverage: Number
    """The largest leverage."""
    max_cook: Number
    """The largest Cook's distance."""
    max_studentized: Number
    """The largest studentized residual, in absolute value."""


class Points(Record):
    """The rows that the residual plots draw: a random sample, and the extremes of each measure."""

    kind: Literal["deviance", "held_out", "surrogate"]
    """The residuals: deviance residuals, those of the test rows, or an ordered model's surrogate ones."""
    rows: int
    """The number of rows that the points were chosen from."""
    row: list[int]
    """Each point's position in the data, from 0."""
    fitted: list[Number]
    """Its fitted mean, or an ordered model's linear predictor."""
    residual: list[Number]
    """Its residual."""
    studentized: Maybe[list[Number]] = None
    """Under "deviance": its studentized residual."""
    leverage: Maybe[list[Number]] = None
    """Under "deviance": its leverage."""
    cook: Maybe[list[Number]] = None
    """Under "deviance": its Cook's distance."""
    standardized: Maybe[list[Number]] = None
    """Under "held_out": its residual over the square root of the dispersion."""
    quantile: list[Number]
    """The normal quantile of its residual's rank among all rows, or under "surrogate" the logistic one."""


class HeatMap(Record):
    """The number of rows by observed and predicted value."""

    observed: list[str]
    """The labels of the observed bins or classes."""
    predicted: list[str]
    """The labels of the predicted bins or classes."""
    counts: list[list[Count]]
    """For each observed bin, its rows in each predicted one."""


class Diagnostics(Record):
    """Checks of the full model. An ordered or multinomial one has no residual tests or influence."""

    vif: Maybe[dict[str, Number]] = None
    """By player, the generalised variance inflation factor. A multinomial model has none."""
    durbin_watson: Maybe[ResidualTest] = None
    """Whether successive deviance residuals are correlated. Rows with a frequency have no such test."""
    shapiro_wilk: Maybe[ResidualTest] = None
    """Whether the deviance residuals, or a sample of 5,000, are far from normal."""
    heteroscedasticity: Maybe[ResidualTest] = None
    """Of a gaussian model: the Breusch–Pagan test of a variance that follows the fitted values."""
    proportional_hazards: Maybe[ProportionalHazards] = None
    """Of a Cox model, in place of the residuals' tests and plots: whether its hazard ratios stay constant."""
    influence: Maybe[LargestInfluence] = None
    """The largest measures of influence."""
    accuracy: Maybe[float] = None
    """Of a response of labels: the fraction of rows whose likeliest class is the observed one."""
    confusion: Maybe[dict[str, dict[str, Count]]] = None
    """Of a response of labels: the rows by observed class, and then by predicted class."""
    points: Maybe[Points] = None
    """What the residual plots draw. It shows single rows."""
    heat_map: Maybe[HeatMap] = None
    """Observed against predicted values."""
