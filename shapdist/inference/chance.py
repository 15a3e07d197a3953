"""What each player gains by chance, as a scaled χ², and the test against noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from shapdist.attribution.steps import Steps
from shapdist.inference.design_effects import DesignEffects
from shapdist.inference.dispersion import Dispersion
from shapdist.inference.shuffling import COPIES

# A gain's relative error from interpolation, over the ratio of coefficients to rows, by simulation.
_INTERPOLATION = 0.2


@dataclass(frozen=True)
class NullDistribution:
    """The distribution of each player's Shapley value of the deviance, were the player noise.

    Attributes
    ----------
    mean, variance : its moments.
    error : the variance with which the mean is itself estimated.
    """

    mean: np.ndarray
    variance: np.ndarray
    error: np.ndarray

    def __add__(self, other: Self) -> "NullDistribution":
        """Of the sum of two independent games, such as a hurdle's parts."""
        return NullDistribution(
            self.mean + other.mean, self.variance + other.variance, self.error + other.error
        )

    def added(self, members: np.ndarray, own: list[int]) -> "NullDistribution":
        """Of sums of those players' gains in successive steps, (sums, own players), which are independent.

        Their means are estimated from the same residuals, and so err together.
        """
        return NullDistribution(
            members @ self.mean[own], members @ self.variance[own], (members @ np.sqrt(self.error[own])) ** 2
        )

    def __mul__(self, factor: np.ndarray | float) -> "NullDistribution":
        return NullDistribution(self.mean * factor, self.variance * factor**2, self.error * factor**2)

    def _degrees(self, variance: np.ndarray) -> np.ndarray:
        """Satterthwaite's degrees of freedom."""
        return np.divide(
            2 * self.mean**2, variance, out=np.full(len(variance), 1e9), where=variance > 0
        ).clip(0.2, 1e9)

    @property
    def scale(self) -> np.ndarray:
        """What the χ² is multiplied by."""
        return self.mean / self._degrees(self.variance)

    @property
    def error_degrees(self) -> np.ndarray:
        return self._degrees(self.error)

    def probability(self, gains: np.ndarray) -> np.ndarray:
        """How often noise gains as much: the tail of an F distribution."""
        ratios = np.divide(gains, self.mean, out=np.zeros(len(gains)), where=self.mean > 0).clip(0)
        return special.fdtrc(self._degrees(self.variance), self.error_degrees, ratios)

    def widened(self, added: np.ndarray, degrees: float) -> "NullDistribution":
        """With more mean in the same directions, which is estimated with ``degrees`` for each of them."""
        factor = 1 + np.divide(added, self.mean, out=np.zeros(len(added)), where=self.mean > 0)
        error = self.error + 2 * added**2 / (degrees * self._degrees(self.variance))
        return replace(self * factor, error=error)


def _nested_degrees(steps: Steps, columns: np.ndarray) -> np.ndarray:
    """The degrees of freedom of a mean of χ² variables of so many ``columns``, which share all they can.

    Any other dependence among them gives the mean less variance.
    """
    order = np.argsort(-columns, axis=1)
    ordered, reached = (np.take_along_axis(each, order, 1) for each in (columns, steps.weights))
    covariance = (ordered * np.diff(np.square(reached.cumsum(axis=1)), axis=1, prepend=0)).sum(axis=1)
    return np.divide(steps.mean(columns) ** 2, covariance, out=np.ones(len(columns)), where=covariance > 0)


def shuffled_gains(deviance: np.ndarray, gain: np.ndarray | float, slope: np.ndarray | float) -> np.ndarray:
    """What a sparse column gains in each subset, from its `shuffled_gain`. The full model comes last."""
    return np.clip(gain + slope * (deviance - deviance[-1]), gain / 10, None)


@dataclass(frozen=True)
class _WorkingGains:
    """What noise would gain by the dispersions alone, before any design effect.

    Attributes
    ----------
    columns : how many columns each of each player's steps adds, as (players, steps).
    within, between : likewise, what those of them gain that vary within clusters, and between them.
    mean : by player, the mean of their sum over its steps.
    clustered : the part of that mean that is due to the clusters' random intercepts.
    at_full : that mean, were every step judged by the full model's dispersions.
    """

    columns: np.ndarray
    within: np.ndarray
    between: np.ndarray
    mean: np.ndarray
    clustered: np.ndarray
    at_full: np.ndarray

    @classmethod
    def of(cls, steps: Steps, rank: np.ndarray, dispersion: Dispersion) -> Self:
        columns, between_columns = steps.rise(rank).clip(0), steps.rise(dispersion.between_columns)
        # A step is judged by the residuals that are left after it, as in an F test.
        within = (columns - between_columns) * dispersion.within[steps.after]
        between = between_columns * dispersion.between[steps.after]
        excess = dispersion.between - dispersion.within
        return cls(
            columns,
            within,
            between,
            mean=steps.mean(within + between).clip(0),
            clustered=steps.mean(between_columns * excess[steps.after]).clip(0),
            at_full=steps.mean(columns * dispersion.within[-1] + between_columns * excess[-1]).clip(0),
        )


def assured_share(
    steps: Steps, deviance: np.ndarray, rank: np.ndarray, dispersion: Dispersion, effects: DesignEffects
) -> np.ndarray:
    """By player, the share of its χ²'s variance that the dispersions alone would give its mean gain.

    That leaves out a design effect above 1, which the replicates show themselves. And a step of scale s and
    gain g has the spread 2√(sg), while a mean has at most the mean of the spreads, which is well under that
    of the mean step for a player that gains much on some steps and little on others.
    """
    working = _WorkingGains.of(steps, rank, dispersion)
    chance = (working.within + working.between).clip(0)
    scales, gains = chance / np.maximum(working.columns, 1), (-steps.rise(deviance)).clip(0) + chance
    plain, added = effects.weighting * working.mean, (effects.effect - effects.weighting) * working.at_full
    of_means = steps.mean(scales) * steps.mean(gains) * (plain + added.clip(0))
    of_steps = steps.mean(np.sqrt(scales * gains)) ** 2 * plain
    return np.divide(of_steps, of_means, out=np.ones(len(of_means)), where=of_means > 0)


def _bartlett_corrections(
    steps: Steps,
    deviance: np.ndarray,
    rank: np.ndarray,
    pooled: np.ndarray,
    working: _WorkingGains,
    effects: DesignEffects,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a sparse player, put what its shuffled copies gain in the place of the ``pooled`` dispersion.

    Returns which players are sparse, the factor on each player's mean gain, and what that adds to each
    subset's optimism.
    """
    plain = steps.mean(working.columns * pooled[steps.after])
    is_crowded = np.isfinite(effects.last_multiple)
    is_sparse = (np.isfinite(effects.shuffled) | is_crowded) & (plain > 0)
    factors, optimism = np.ones(len(plain)), np.zeros(len(deviance))
    for player in np.flatnonzero(is_sparse):
        if is_crowded[player]:
            own, multiples = working.columns[player].max(), (effects.first_multiple, effects.last_multiple)
            gains = pooled * np.interp(rank, [own, rank[-1]], [each[player] for each in multiples])
        else:
            gains = shuffled_gains(deviance, effects.shuffled[player], effects.shuffled_slope[player])
        weights = steps.weights[player] * working.columns[player] / plain[player]
        factors[player] = weights @ gains[steps.after[player]]
        optimism += steps.members[:, player] * working.mean[player] * weights.sum() * (gains - pooled)
    return is_sparse, factors, optimism


def chance_gains(
    steps: Steps, deviance: np.ndarray, rank: np.ndarray, dispersion: Dispersion, effects: DesignEffects
) -> tuple[NullDistribution, np.ndarray]:
    """Each player's chance gain, and each subset's optimism: how far chance has lowered its deviance.

    The arrays have an entry a subset, and the last subset is the full model.
    """
    working = _WorkingGains.of(steps, rank, dispersion)
    is_sparse, bartlett, of_sparse = _bartlett_corrections(
        steps, deviance, rank, dispersion.pooled, working, effects
    )

    # The design effect is that of the full model's residuals, so it says nothing of what a subset omits.
    factor, added = bartlett * effects.weighting, (effects.effect - effects.weighting) * working.at_full
    lack_of_fit = steps.mean(working.columns * (deviance[steps.after] - deviance[-1])).clip(0)
    mean = factor * working.mean + np.maximum(added, added * bartlett) + effects.omitted * lack_of_fit
    mean = mean.clip(0)
    optimism = dispersion.optimism(rank) + of_sparse + steps.members @ (mean - bartlett * working.mean)

    # The variance is the larger of that of a χ² over unequal clusters, and the sandwich estimate.
    degrees = _nested_degrees(steps, working.columns)
    by_dispersions = mean**2 + (factor * working.clustered) ** 2 * (effects.unevenness - 1)
    variance = 2 / degrees * np.maximum(by_dispersions, working.at_full**2 * effects.variance_effect)
    degrees = np.divide(2 * mean**2, variance, out=degrees, where=variance > 0).clip(0.2)

    # The mean's own error comes from the design effect, the shuffled copies and the two dispersions.
    error = 2 * added.clip(0) ** 2 / (degrees * effects.degrees) + is_sparse * variance / COPIES
    error += 2 * (factor * steps.mean(working.within / np.sqrt(dispersion.within_degrees[steps.after]))) ** 2
    error += (
        2 * (factor * steps.mean(working.between / np.sqrt(dispersion.between_degrees[steps.after]))) ** 2
    )
    return NullDistribution(mean, variance, error + crowding_error(mean, rank, dispersion, effects)), optimism


def crowding_error(
    gains: np.ndarray, rank: np.ndarray, dispersion: Dispersion, effects: DesignEffects
) -> np.ndarray:
    """The squared error in those gains, where chance is interpolated between some `chance_multiples`."""
    share = rank[-1] / (rank[-1] + dispersion.within_degrees[-1])
    return np.isfinite(effects.last_multiple).any() * (_INTERPOLATION * share * gains) ** 2
