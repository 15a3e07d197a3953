"""The result of a model's analysis."""

from typing import Literal

from shapdist.schema.base import ByPair, Maybe, Record
from shapdist.schema.bootstrap import BootstrapSummary
from shapdist.schema.calibration import Calibration, Rootogram
from shapdist.schema.diagnostics import Diagnostics
from shapdist.schema.drivers import FullModel, ScoreTable, SegmentComparison
from shapdist.schema.game import GameResult
from shapdist.schema.gap import FrontierModel, GapSummary
from shapdist.schema.importance import Difference
from shapdist.schema.nuisance import NuisanceParameters
from shapdist.schema.pairing import Pairing
from shapdist.schema.searches import BestModel, InteractionGain, Overlap
from shapdist.schema.specification import ModelHeader, RowCounts, Specification
from shapdist.schema.validation import Validation


class MeasureProperties(Record):
    """What a reader may conclude from a measure."""

    title: str
    """The measure's name in words."""
    monotone: bool
    """Whether a player never lowers it."""
    lower_bound: bool
    """Whether the null model scores 0, and no model less."""
    upper_bound: bool
    """Whether a perfect fit scores 1."""
    allows: list[str]
    """Which of "ranks", "shares" and "absolute importance" may be read from it."""


class ModelSummary(NuisanceParameters, RowCounts):
    """What is known of a model, or of one part or segment, once its full model is fitted."""

    family: str
    """The response's distribution."""
    link: Maybe[str] = None
    """The link. A hurdle model has one in each part."""
    event: Maybe[str] = None
    """The label of a binomial response that counts as 1."""
    classes: Maybe[list[str]] = None
    """The labels of an ordered or multinomial response, from the first to the last."""
    events: Maybe[float] = None
    """Of a Cox model: the number of events, weighted as the rows are."""
    variances: Maybe[dict[str, float]] = None
    """By credibility term: the variance of its levels' effects, as given or as estimated on the full model.

    Under heldout_kl it is that of the training rows, averaged over the folds. A hurdle has them in its parts.
    """
    mean_response: Maybe[float] = None
    """The response's weighted mean, per unit of any exposure or trials. Under cox, the events' rate."""
    calibration: Maybe[Calibration] = None
    """The full model's observed against its fitted means, on at most 100,000 evenly spaced rows."""
    rootogram: Maybe[Rootogram] = None
    """For counts: their observed and expected frequencies, on the same rows."""
    warnings: list[str]
    """Sentences for the user, such as on aliasing, separation and rows left out."""


class Deviances(Record):
    """The fit of the full and the null model. Under heldout_kl it is that of the test rows."""

    deviance: Maybe[float] = None
    """The full model's deviance."""
    null_deviance: Maybe[float] = None
    """The null model's deviance."""
    loglik: Maybe[float] = None
    """The full model's log-likelihood."""
    null_loglik: Maybe[float] = None
    """The null model's log-likelihood."""
    zeta: Maybe[float] = None
    """Under mcfadden: McFadden's R² over the Kullback-Leibler one."""


class ModelResult(GameResult, Deviances, ModelSummary, ModelHeader):
    """Shapley values of a generalised linear model's fit."""

    kind: Literal["model"] = "model"
    """The kind of result."""
    part: Maybe[str] = None
    """In a part that is taken out of its result: the part's name."""
    segment: Maybe[str] = None
    """In a segment that is taken out of its result: the segment's level."""
    measure_properties: MeasureProperties
    """What the measure is called, and what may be read from it."""
    degrees_of_freedom: dict[str, int]
    """Each player's own columns, not counting interactions."""
    bootstrap: Maybe[BootstrapSummary] = None
    """The bootstrap's settings and the total's interval, or why intervals are withheld."""
    differences: Maybe[ByPair[Difference]] = None
    """By players A and B: A's Shapley value less B's, with its interval."""
    gap: Maybe[GapSummary] = None
    """With gap: the two groups, their gap, and how much of it is explained."""
    frontier: Maybe[list[FrontierModel]] = None
    """With gap, in an exact run: the subsets that no other beats in both fit and size of gap."""
    pairing: Maybe[Pairing] = None
    """With id: the replicates by which a change from another run is tested."""
    validation: Maybe[Validation] = None
    """Under heldout_kl: Gini, lift and actual over expected. A hurdle has them in its parts."""
    interactions: Maybe[dict[str, InteractionGain]] = None
    """Each interaction that the config names, under its players joined by colons."""
    best_models: Maybe[dict[str, BestModel]] = None
    """With find: by its number of players, the best subset."""
    overlaps: Maybe[ByPair[Overlap]] = None
    """With find: by players A and B, in the config's order, how far they stand in for each other."""
    missing_interactions: Maybe[ByPair[InteractionGain]] = None
    """With find: by players A and B, what their interaction would add. Of many, the most promising."""
    interaction_pairs: Maybe[int] = None
    """How many pairs were searched for a missing interaction."""
    parts: Maybe[dict[str, "ModelResult"]] = None
    """Of a hurdle model: the results of its "zero" and "positive" parts."""
    segments: Maybe[dict[str, "ModelResult"]] = None
    """With by: the result of each level."""
    scores: Maybe[dict[str, ScoreTable]] = None
    """With scores: by score and player, its value and test."""
    model: Maybe[FullModel] = None
    """With inference: the full model's coefficients and tests."""
    diagnostics: Maybe[Diagnostics] = None
    """With inference: checks of the full model."""
    comparison: Maybe[SegmentComparison] = None
    """With by: each segment against all other rows."""

    def whole_parts(self) -> dict[str, "ModelResult"]:
        """Its parts as results of their own, which repeat its specification."""
        return {name: self._hand_down(each, part=name) for name, each in (self.parts or {}).items()}

    def whole_segments(self) -> dict[str, "ModelResult"]:
        """Its segments as results of their own, which repeat its specification."""
        return {name: self._hand_down(each, segment=name) for name, each in (self.segments or {}).items()}

    def _hand_down(self, inner: "ModelResult", **name: str) -> "ModelResult":
        inherited = {key: getattr(self, key) for key in (*Specification.model_fields, "segment")}
        return inner.model_copy(update=inherited | name)
