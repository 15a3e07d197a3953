"""The tables of a driver analysis: scores, the full model's estimates and tests, and segments compared."""

from typing import Literal

from shapdist.schema.base import Maybe, Number, Record
from shapdist.schema.effects import Effect


class Score(Record):
    """One player's score of importance. It includes what the player gains by chance."""

    raw: Number
    """The relative weight, the Shapley value under kl, Pearson's r or Jaccard's index."""
    importance: Number
    """Its size, scaled to add up to 100 over the players. For Jaccard's index it follows t."""
    sign: Literal[1, -1]
    """The direction in which the player moves the response. It is 1 for a player of several columns."""
    se: Number
    """The standard error of the raw score."""
    t: Number
    """The t statistic against no relation with the response."""
    p: Number
    """The two-sided p-value, after any correction for multiple comparisons."""


# One score, by player.
ScoreTable = dict[str, Score]


class Estimate(Record):
    """A parameter of the full model, in the data's own units."""

    estimate: Number
    """The estimate. There is none where its column is aliased, or separation makes it infinite."""
    se: Number
    """Its standard error."""


class Coefficient(Estimate):
    """A coefficient of the full model, with its test against 0."""

    t: Number
    """The estimate over its standard error."""
    p: Number
    """The two-sided p-value. A correction for multiple comparisons leaves the intercept's as it is."""
    hazard_ratio: Number = None
    """Of a Cox model: the exponential of the estimate."""
    hazard_ratio_lower: Number = None
    """The lower end of the hazard ratio's 95% interval."""
    hazard_ratio_upper: Number = None
    """Its upper end."""


class HypothesisTest(Record):
    """A test of several coefficients at once. It has either `lr` or `wald`."""

    lr: Number = None
    """The likelihood-ratio statistic: the difference in deviance, over the dispersion."""
    wald: Number = None
    """The Wald statistic, under robust, clustered or linearised errors, and for a nearly exact fit."""
    df: int | None
    """The number of coefficients that are tested."""
    p: Number
    """The p-value, or null where the test cannot be made."""

    @property
    def is_wald(self) -> bool:
        return "wald" in self.model_fields_set

    @property
    def statistic(self) -> float | None:
        return self.wald if self.is_wald else self.lr


class Relativity(Record):
    """One level of a factor, against the level of most exposure."""

    value: Number
    """The exponential of the difference in their coefficients: a ratio of rates, odds or hazards."""
    lower: Number
    """The lower end of its 95% interval."""
    upper: Number
    """The upper end of its 95% interval."""
    exposure: float
    """The level's exposure or trials, or else its rows, times any weights."""
    actual_over_expected: Number
    """The level's response over what the full model expects."""


class FullModel(Record):
    """The estimates and tests of the model with all players."""

    coefficients: Maybe[dict[str, Coefficient]] = None
    """By column: Intercept, each number, term[level], and interactions such as a:b[x:y]."""
    classes: Maybe[dict[str, dict[str, Coefficient]]] = None
    """Of a multinomial model, in place of coefficients: by class, its coefficients against the first."""
    thresholds: Maybe[dict[str, Estimate]] = None
    """Of an ordered model, in place of the intercept: the threshold between two classes, under LOW|HIGH."""
    anova: dict[str, HypothesisTest]
    """By player, the test of its columns and interactions on top of all other players."""
    errors: Literal["model", "hc0", "hc1", "hc2", "hc3", "clustered", "linearised", "replicated"]
    """How the coefficients' covariance was estimated."""
    dispersion: Number
    """Pearson's χ² over the residual degrees of freedom, or 1 where the family fixes it."""
    residual_df: float
    """The number of observations less that of the coefficients."""
    relativities: Maybe[dict[str, dict[str, Relativity]]] = None
    """Under a log or logit link: by factor and level. A factor in an interaction has none."""
    effects: Maybe[dict[str, list[Effect]]] = None
    """By player, the predicted mean along each of its terms."""


class SegmentDifference(Record):
    """A segment's figure against that of all other rows, by Welch's test."""

    difference: Number
    """The segment's figure less that of all other rows."""
    t: Number
    """The difference over its standard error."""
    p: Number
    """The two-sided p-value, after any correction over all segments."""


# By segment, and then by column or player.
SegmentDifferences = dict[str, dict[str, SegmentDifference]]


class SegmentEffect(Record):
    """A coefficient in one segment's own model."""

    estimate: Number
    """The estimate."""
    lower: Number
    """The lower end of its 95% interval."""
    upper: Number
    """The upper end of its 95% interval."""


class EffectBySegment(Record):
    """Whether one player's effect differs between the segments, whatever their averages are."""

    p: Number
    """The least p-value of its columns, by Welch's ANOVA, times their number and that of the players."""
    column: str
    """The column that has that p-value."""
    of_class: Maybe[str] = None
    """Of a multinomial model: the class whose coefficient it is."""
    term: Maybe[str] = None
    """The player's term, where that is one number or one factor, so that the sign gives its direction."""
    levels: Maybe[list[str]] = None
    """Where that term is a factor: the column's level, and the reference level."""
    segments: dict[str, SegmentEffect]
    """The column's coefficient in each segment that was compared."""


class SegmentComparison(Record):
    """Whether the model differs between the segments, and where."""

    test: HypothesisTest
    """The pooled model against one in which every coefficient is free in each segment."""
    players: Maybe[dict[str, EffectBySegment]] = None
    """With inference: by player, whether its effect differs between the segments."""
    coefficients: Maybe[SegmentDifferences] = None
    """With inference: by segment and column, the coefficient against that of all other rows."""
    classes: Maybe[dict[str, dict[str, dict[str, SegmentDifference]]]] = None
    """Of a multinomial model, in place of coefficients: the same by segment, class and column."""
    scores: Maybe[dict[str, SegmentDifferences]] = None
    """By score, segment and player: the raw score, with its sign, against that of all other rows."""
