"""The part of a config that the data layer needs, as small frozen specs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from shapdist.config.gap import GAP, Gap
from shapdist.config.source import Source, Stack
from shapdist.config.survey import ReplicateColumns

if TYPE_CHECKING:
    from shapdist.config.schema import Config

_SINGLE_TERM_KEYS = (
    *("response", "exposure", "offset", "trials", "weights", "frequency", "sampling_weights"),
    *("sampling_strata", "cluster", "id", "by", "event", "entry", "strata"),
)


@dataclass(frozen=True)
class TermsSpec:
    """The text of every term, by its role.

    Attributes
    ----------
    single : the terms of the keys that hold one, such as ``response``, ``exposure`` and ``holdout``. A key
        that is not given is absent.
    predictors : each player's terms, or None for all columns that have no other role and are not excluded.
    zero_predictors : the players of a hurdle's zero part, or none if it shares ``predictors``.
    interactions : lists of players' names.
    replicates : the columns of a survey's replicate weights.
    gap : the two groups, whose term is also among the ``single`` ones.
    """

    single: Mapping[str, str]
    predictors: Mapping[str, Sequence[str]] | None
    zero_predictors: Mapping[str, Sequence[str]]
    controls: Sequence[str]
    interactions: Sequence[Sequence[str]]
    auxiliary: Sequence[str]
    exclude: Sequence[str]
    filter: str | None
    replicates: Sequence[str] = ()
    gap: Gap | None = None


@dataclass(frozen=True)
class ResponseSpec:
    """What decides which values the response may take, and how they are coded.

    Attributes
    ----------
    link : the link's name, also where it is the family's default.
    levels : the response's labels from low to high, or none if the data decide their order.
    power : the Tweedie power, if it is given.
    trials : the term that successes are counted out of, if there is one.
    has_weights : precision weights are given, which may be the totals behind proportions.
    """

    family: str
    link: str
    levels: Sequence[str]
    power: float | None
    trials: str | None
    has_weights: bool


@dataclass(frozen=True)
class MissingSpec:
    """What to do with missing values.

    Attributes
    ----------
    imputations : their number under ``multiple_imputation``.
    has_intervals : the analysis has intervals, for which even a single imputation needs further draws.
    uses_response : the response helps to impute the predictors.
    """

    method: Literal["drop", "error", "category", "impute", "multiple_imputation"]
    imputations: int
    has_intervals: bool
    uses_response: bool
    seed: int


@dataclass(frozen=True)
class DataSpec:
    """All that is needed to turn a file or a frame into samples.

    Attributes
    ----------
    source : the file, or None where a frame is handed over.
    groups : each group's players by name.
    labels : the user's labels by name, which go before the file's own; or None to show no labels at all.
    has_robust_errors : the coefficients' standard errors are robust or clustered.
    """

    source: Source | None
    stack: Stack | None
    terms: TermsSpec
    response: ResponseSpec
    missing: MissingSpec
    groups: Mapping[str, Sequence[str]]
    labels: Mapping[str, str] | None
    has_robust_errors: bool
    replicate_weights: ReplicateColumns | None = None


def data_spec(config: "Config") -> DataSpec:
    """Resolve a config into the specs of the data layer."""
    single = {key: getattr(config, key) for key in _SINGLE_TERM_KEYS} | {"holdout": config.holdout.column}
    single[GAP] = config.gap and config.gap.between
    return DataSpec(
        source=config.data,
        stack=config.stack,
        terms=TermsSpec(
            single={key: text for key, text in single.items() if text is not None},
            predictors=config.predictors,
            zero_predictors=config.zero_predictors or {},
            controls=config.controls,
            interactions=config.interactions,
            auxiliary=config.auxiliary,
            exclude=config.exclude,
            filter=config.filter,
            replicates=config.replicate_weights.columns if config.replicate_weights else (),
            gap=config.gap,
        ),
        response=ResponseSpec(
            family=config.family,
            link=config.link_name,
            levels=config.levels or (),
            power=config.power,
            trials=config.trials,
            has_weights=config.weights is not None,
        ),
        missing=MissingSpec(
            method=config.missing,
            imputations=config.imputations,
            has_intervals=config.bootstrap is not None,
            # A test row's response must not reach its predictors, or held-out fit would be flattered.
            uses_response=config.measure != "heldout_kl",
            seed=config.seed,
        ),
        groups=config.groups,
        labels=None if config.labels is False else config.labels or {},
        has_robust_errors=any(
            [config.cluster, config.robust_se, config.sampling_weights, config.sampling_strata]
        ),
        replicate_weights=config.replicate_weights,
    )
