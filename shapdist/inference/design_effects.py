"""Each player's design effect: its chance gain by the sandwich estimate, over that by the dispersions alone.

It is measured where the player enters first and where it enters last, on the full model's residuals. A
sandwich collapses where few independent units carry a direction, so it may always raise the chance gain, but
may lower it only as far as there are such units.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from shapdist.attribution.steps import ends_members, gains_at_ends
from shapdist.inference.directions import Directions
from shapdist.inference.dispersion import Clusters, Dispersion
from shapdist.inference.residuals import Residuals, mixed, square_root
from shapdist.model.interface import ColumnProducts, SubsetModel, Vectors

_MULTIPLIER_STREAM = 7
_MULTIPLIERS = 400
# A direction with fewer degrees of freedom than this keeps the whole of the model's variance.
_LEAST_DEGREES = 10
# The share of their variance that residuals are taken to keep, at least, when a sandwich is scaled up.
_LEAST_KEPT = 0.5


@dataclass(frozen=True)
class DesignEffects:
    """Each array has an entry a player. The defaults trust the dispersions alone.

    Attributes
    ----------
    weighting : what the sampling weights of the player's own rows do to its chance gain.
    effect, degrees : the design effect, ``weighting`` included, and each of its columns' degrees of freedom.
    variance_effect : the variance of the chance gain by the sandwich, over that of a χ² with no such effect.
    unevenness : the same ratio for the part of the gain that lies between clusters.
    absorbed : the share of the variance in the player's directions that the fit has taken from the residuals.
    doubt : the share of those directions that too few units carry.
    shuffled, shuffled_slope : `shuffled_gain` of a sparse player, and NaN for any other.
    first_multiple, last_multiple : in their place, the `chance_multiples` of one beside other wide terms.
    omitted : in a fixed grid, the share of a subset's lack of fit that a column which is no axis gains.
    """

    weighting: np.ndarray
    effect: np.ndarray
    degrees: np.ndarray
    variance_effect: np.ndarray
    unevenness: np.ndarray
    absorbed: np.ndarray
    doubt: np.ndarray
    shuffled: np.ndarray
    shuffled_slope: np.ndarray
    omitted: np.ndarray
    first_multiple: np.ndarray
    last_multiple: np.ndarray

    @classmethod
    def none(cls, players: int) -> Self:
        defaults = {"degrees": np.inf, "shuffled": np.nan, "variance_effect": 0, "absorbed": 0, "omitted": 0}
        defaults |= {"first_multiple": np.nan, "last_multiple": np.nan}
        return cls(*(np.full(players, defaults.get(field.name, 1), float) for field in fields(cls)))


def _forms_at_ends(
    matrix: ColumnProducts, players: int, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What each player adds to the vectors' quadratic forms, (2, players, vectors), and to the rank."""
    forms, ranks = matrix.quadratic_forms(ends_members(players), vectors)
    return gains_at_ends(forms), gains_at_ends(ranks)


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), otherwise), where=bottom > 0)


def _between_clusters(
    fitted: SubsetModel, clusters: Clusters, columns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """How many of the ``columns`` vary between clusters, (2, players), and each player's unevenness."""
    equations, unevenness = fitted.model.equation_count, np.ones(fitted.players)
    between = _forms_at_ends(clusters.gram, fitted.players, clusters.vectors)[0].sum(axis=-1).clip(0)
    if (is_wide := columns.max(axis=0) > 1).any():
        draws = mixed(rng.normal(size=(_MULTIPLIERS, clusters.vectors.shape[0])), clusters.vectors)
        spread = _forms_at_ends(clusters.gram, fitted.players, draws)[0].var(axis=-1) * columns / equations
        ratios = _ratio(spread.sum(axis=0), 2 * np.square(between).sum(axis=0), 1.0)
        unevenness[is_wide] = ratios.clip(1)[is_wide]
    return between * equations, unevenness


def _left_by_others(
    fitted: SubsetModel,
    rows: float,
    clusters: Clusters | None,
    full: Dispersion,
    columns: np.ndarray,
    between: np.ndarray,
) -> np.ndarray:
    """The share of the degrees of freedom that the other columns leave, on each player's own level.

    The player has ``columns``, of which ``between`` vary between clusters.
    """
    equations = fitted.model.equation_count
    rows, share = rows * equations, _ratio(between, columns, 0.0).clip(0, 1)
    within = (rows - fitted.effective_rank) / np.maximum(rows - full.between_columns - columns + between, 1)
    left = (1 - share) * within.clip(0, 1)
    if clusters:
        units = clusters.count * equations
        left += share * ((units - full.between_columns) / np.maximum(units - between, 1)).clip(0, 1)
    return left


def _add_support(
    found: DesignEffects,
    player: int,
    own: Directions,
    left: float,
    alike: float,
    kurtosis: float,
    lost: float,
) -> None:
    """Note how well independent units carry a player's directions.

    ``left`` is its `_left_by_others`, and ``alike`` observations of a cluster are as good as one.
    ``lost`` is the buckets' ``lost_degrees``.
    """
    degrees = np.maximum((1 - own.units) / (own.units + lost) * left, 1e-9)
    # Heavy tails and rare events leave a variance fewer degrees of freedom than it has units.
    concentration = np.minimum(own.observations * max(alike, 1), own.units) / own.curvature.clip(1e-9, 1)
    tailed = 2 / (2 / degrees + max(kurtosis - 3, 0.1) * concentration)
    # Residuals keep less of a direction's variance, the more of it one unit holds.
    found.absorbed[player] = 1 - (1 - own.mean(own.units)) * left
    found.degrees[player] = max(own.mean(degrees), 1)
    found.doubt[player] = own.mean(np.minimum(_LEAST_DEGREES / tailed, 1))
    found.weighting[player] = own.mean(own.weighting)


def estimate(
    fitted: SubsetModel,
    scores: Vectors,
    contrasts: Vectors,
    directions: list[Directions | None],
    residuals: Residuals,
    full: Dispersion,
    clusters: Clusters | None,
    seed: int,
    lost_degrees: float = 0.0,
) -> DesignEffects:
    """``scores`` are the full model's, (buckets, coefficients), and ``full`` is its dispersion.

    ``contrasts`` are the scores under a survey's design, and else the same. They give the chance gain's mean.
    Its variance needs independent vectors, which contrasts are not.
    """
    rng, found = np.random.default_rng([seed, _MULTIPLIER_STREAM]), DesignEffects.none(fitted.players)
    information = fitted.information
    forms, columns = _forms_at_ends(information, fitted.players, square_root(contrasts))
    between = np.zeros(columns.shape)
    if clusters:
        between, found.unevenness[:] = _between_clusters(fitted, clusters, columns, rng)
    expected = full.within * columns + (full.between - full.within) * between

    left = _left_by_others(
        fitted, residuals.count, clusters, full, columns.mean(axis=0), between.mean(axis=0)
    )
    alike = _ratio(expected.sum(axis=0), residuals.dispersion * columns.sum(axis=0), 1.0)
    for player, own in enumerate(directions):
        if own:
            _add_support(found, player, own, left[player], alike[player], residuals.kurtosis, lost_degrees)

    kept, ratio = 1 - found.absorbed, _ratio(forms.sum(axis=(0, 2)), expected.sum(axis=0), 0.0)
    effect = found.weighting + (ratio - kept * found.weighting) / np.maximum(kept, _LEAST_KEPT)
    found.effect[:] = np.maximum(effect, np.minimum(found.weighting, effect + found.doubt * found.weighting))
    if fitted.parameters.is_shrunk.any():
        # Shrunk levels take their share of the residuals from any column that varies between them.
        np.maximum(found.effect, found.weighting, out=found.effect)
    if (is_wide := columns.max(axis=0) > 1).any():
        # Random signs leave each unit's own square as it is, so that one large residual adds no variance.
        draws = mixed(rng.choice([-1.0, 1.0], (_MULTIPLIERS, scores.shape[0])), scores)
        spread = _forms_at_ends(information, fitted.players, draws)[0].var(axis=-1) * columns
        variance = _ratio(spread.sum(axis=0), 2 * np.square(expected).sum(axis=0), 0.0)
        found.variance_effect[is_wide] = (variance / np.maximum(kept, _LEAST_KEPT) ** 2)[is_wide]
    return found
