"""The part of a config that the models need, as small frozen specs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from shapdist.families.survival.follow_up import Ties

if TYPE_CHECKING:
    from shapdist.config.schema import Config


@dataclass(frozen=True)
class ModelSpec:
    """Which model is fitted to a sample. It is sent to the workers, and so holds no path or URL.

    Attributes
    ----------
    response, exposure, offset : the terms as the user wrote them, for messages and labels.
    family : the family's name, which may be a hurdle's.
    link : the link's name, also where it is the family's default.
    nuisance : ``theta`` or ``power``, or None if the family has neither or it is to be estimated.
    saturated : which saturated model a truncated count's deviance is measured from.
    ties : a Cox model's rule for events at the same time.
    rebase : whether each intercept is fitted again on any test rows.
    """

    response: str
    family: str
    link: str
    nuisance: float | None = None
    saturated: Literal["likelihood", "observed"] = "likelihood"
    exposure: str | None = None
    offset: str | None = None
    ties: Ties = "efron"
    rebase: bool = False


@dataclass(frozen=True)
class FoldSpec:
    """How many folds the rows are dealt into where no column marks the test rows, and by which seed.

    Attributes
    ----------
    by_position : whether a row's fold follows from its position alone, as rows in partitions need.
    """

    folds: int
    seed: int
    by_position: bool = False


def model_spec(config: "Config") -> ModelSpec:
    return ModelSpec(
        response=config.response,
        family=config.family,
        link=config.link_name,
        nuisance=config.theta or config.power,
        saturated=config.saturated,
        exposure=config.exposure,
        offset=config.offset,
        ties=config.ties,
        rebase=config.holdout.rebase,
    )


def fold_spec(config: "Config") -> FoldSpec:
    return FoldSpec(config.holdout.folds, config.seed, by_position=config.route == "partitioned")
