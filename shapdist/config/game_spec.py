"""The part of a config that the games need, as a small frozen spec."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shapdist.config.model_spec import FoldSpec, ModelSpec, fold_spec, model_spec

if TYPE_CHECKING:
    from shapdist.config.schema import Config


@dataclass(frozen=True)
class ReplicateSpec:
    """How many bootstrap replicates there are, and whether each fits every subset again."""

    replicates: int
    refit: bool


@dataclass(frozen=True)
class GameSpec:
    """Which model gives the subsets their values, and how they are scored and resampled.

    Attributes
    ----------
    folds : how the rows are held out; None where fit is measured on the fitted rows.
    bootstrap : None without intervals.
    tolerance : the largest standard error of a share, where orderings are sampled.
    has_zero_predictors : whether a hurdle's parts have different players.
    has_overlaps : whether overlaps are asked for, whose intervals need replicates of every subset.
    corrects_controls : whether the controls' own chance gain is wanted, and not only the players'.
    """

    model: ModelSpec
    folds: FoldSpec | None
    bootstrap: ReplicateSpec | None
    seed: int
    tolerance: float
    has_zero_predictors: bool
    has_overlaps: bool = False
    corrects_controls: bool = True


def game_spec(config: "Config") -> GameSpec:
    bootstrap = config.bootstrap
    return GameSpec(
        model=model_spec(config),
        folds=fold_spec(config) if config.measure == "heldout_kl" else None,
        bootstrap=ReplicateSpec(bootstrap.replicates, bootstrap.refit) if bootstrap else None,
        seed=config.seed,
        tolerance=config.tolerance,
        has_zero_predictors=bool(config.zero_predictors),
        has_overlaps="overlaps" in config.find,
    )
