"""The part of a config that driver analysis needs, as small frozen specs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from shapdist.config.model_spec import FoldSpec, ModelSpec, fold_spec, model_spec

if TYPE_CHECKING:
    from shapdist.config.schema import Config

ScoreName = Literal["relative_weights", "shapley", "correlation", "jaccard"]
Correction = Literal["none", "bonferroni", "holm", "hochberg", "hommel", "fdr", "by"]
ErrorsKind = Literal["model", "hc0", "hc1", "hc2", "hc3", "clustered", "linearised", "replicated"]


@dataclass(frozen=True)
class ErrorsSpec:
    """How the coefficients' covariance is estimated.

    Attributes
    ----------
    kind : the model's own, a heteroscedasticity-consistent sandwich, clustered, Taylor-linearised for
        sampling weights or strata, or from replicate weights.
    uses_cr2 : where rows are clustered, Bell and McCaffrey's CR2 stands in for the plain sandwich.
    """

    kind: ErrorsKind
    uses_cr2: bool

    @property
    def is_sandwich(self) -> bool:
        return self.kind != "model"


@dataclass(frozen=True)
class DriverSpec:
    """What is asked of the full model beside the Shapley values. Most fields are the config's keys.

    Attributes
    ----------
    folds : the folds under held-out fit, or None under a measure of in-sample fit.
    has_zero_predictors : a hurdle's two parts have different players.
    """

    model: ModelSpec
    folds: FoldSpec | None
    errors: ErrorsSpec
    has_zero_predictors: bool
    scores: Sequence[ScoreName]
    absolute: bool
    inference: bool
    correction: Correction
    outliers: float
    predictions: bool
    seed: int


def _kind_of_errors(config: "Config") -> ErrorsKind:
    if config.replicate_weights:
        return "replicated"
    if config.sampling_weights or config.sampling_strata:
        return "linearised"
    if config.cluster or (config.stack and config.robust_se):
        return "clustered"
    return config.robust_se or "model"


def driver_spec(config: "Config") -> DriverSpec:
    """Resolve a config into the spec of driver analysis."""
    return DriverSpec(
        model=model_spec(config),
        folds=fold_spec(config) if config.measure == "heldout_kl" else None,
        errors=ErrorsSpec(
            kind=_kind_of_errors(config),
            uses_cr2=not config.sampling_weights and config.robust_se not in ("hc0", "hc1"),
        ),
        has_zero_predictors=bool(config.zero_predictors),
        scores=config.scores,
        absolute=config.absolute,
        inference=config.inference,
        correction=config.correction,
        outliers=config.outliers,
        predictions=config.predictions,
        seed=config.seed,
    )
