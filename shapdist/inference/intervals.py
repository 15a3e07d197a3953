"""Intervals from replicates, which lie along the last axis."""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Beyond this relative error of a root, an interval that grew with it would run to many times the estimate.
_MOST_GROWTH = 0.25


def expansion(degrees: np.ndarray, level: float) -> np.ndarray:
    """Student's quantile over the normal one: by how much to widen for a spread that is itself uncertain."""
    return special.stdtrit(degrees, (1 + level) / 2) / special.ndtri((1 + level) / 2)


@dataclass(frozen=True)
class Gains:
    """Estimates of gains in fit, each of which is about a scaled noncentral χ² less its central mean.

    The root of such a variable has nearly the same spread whatever its noncentrality (Sankaran), so intervals
    are made on that scale.

    Attributes
    ----------
    corrected : the estimates, net of chance.
    chance, scale : the mean of the central χ², and what it is multiplied by.
    deviations : the replicates' first-order deviations from the estimate, as (gains, replicates).
    widening : the `expansion` of each.
    whole : the gain that would explain everything.
    ceiling : the most that a gain can be, which may be infinite.
    """

    corrected: np.ndarray
    chance: np.ndarray
    scale: np.ndarray
    deviations: np.ndarray
    widening: np.ndarray
    whole: float
    ceiling: float

    def added(self, members: np.ndarray) -> "Gains":
        """The sums of some of the gains, from which of them are in each sum: (sums, gains)."""
        variances = self.deviations.var(axis=1)

        def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
            weights = members * (weights + 1e-300)
            return weights @ values / np.maximum(weights.sum(axis=1), 1e-300)

        return Gains(
            members @ self.corrected,
            members @ self.chance,
            mean(self.scale, self.chance),
            members @ self.deviations,
            mean(self.widening, variances),
            self.whole,
            self.ceiling,
        )

    def _on_root_scale(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each gain's root, the root's standard error, and the replicates in units of that error."""
        gain, deviation = np.maximum(self.corrected + self.chance, 0), self.deviations.std(axis=1, ddof=1)
        # A gain of next to nothing has no first-order spread, so one column's chance is added to both.
        size = 4 * (gain + self.scale)
        # A player whose columns are all aliased has no chance either, and deviates only by rounding.
        size = np.maximum(size, np.where(self.scale > 0, 0, deviation))
        spread = np.sqrt((deviation**2 + 4 * self.scale**2) / np.maximum(size, 1e-300))
        root = np.sqrt(
            np.maximum(self.corrected + self.scale, 0) + np.maximum(self.chance - self.scale, 0) / 2
        )
        centred = self.deviations - self.deviations.mean(axis=1, keepdims=True)
        return root, spread, centred / np.maximum(deviation, 1e-300)[:, None]

    def population_values(self) -> tuple[np.ndarray, np.ndarray]:
        """Draws whose quantiles bound the population's gains, and the estimates' standard errors."""
        root, spread, standard = self._on_root_scale()
        # Spread beyond the χ²'s comes from sampling the predictors, and grows in proportion to the root.
        room = (1 - self.corrected / self.whole).clip(0, 1)
        growth = np.sqrt(np.maximum(spread**2 - self.scale, 0)) * room / np.maximum(root, spread + 1e-300)
        growth = growth.clip(1e-6, _MOST_GROWTH)[:, None]
        angles = growth * self.widening[:, None] * standard
        rise = np.minimum(root[:, None] * growth, spread[:, None]) * (np.cosh(angles) - 1)
        rise += spread[:, None] * np.sinh(angles)
        rise /= growth
        # An R² cannot pass 1, so its spread shrinks on the way there, as on the scale of Fisher's z.
        share = np.minimum(self.scale / np.maximum(spread**2, 1e-300), 1)
        curvature = share * root / np.maximum(self.ceiling - root**2, root * spread + 1e-300)
        roots = np.maximum(root[:, None] + rise / (1 + curvature[:, None] * rise.clip(0)), 0)
        return roots * roots - self.chance[:, None] / 2, 2 * root * spread

    def refitted_values(self, bias: np.ndarray) -> np.ndarray:
        """What real refits would give, to second order: the raw gain, with its ``bias`` a second time."""
        _, spread, standard = self._on_root_scale()
        roots = np.sqrt(np.maximum(self.corrected + bias, 0))[:, None] + spread[:, None] * standard
        return roots * roots + (bias - spread * spread)[:, None]


def first_order(deviations: np.ndarray, gain: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The deviations of real refits without their second order, which `Gains` adds itself."""
    gain = np.maximum(gain, 0)[:, None]
    return 2 * np.sqrt(gain) * np.sqrt(np.maximum(gain + chance[:, None] + deviations, 0))


def bounds(replicates: np.ndarray, level: float) -> np.ndarray:
    """The lower and the upper end, along a new first axis."""
    ordered, last = np.sort(replicates, axis=-1), replicates.shape[-1] - 1
    ends = []
    for place in (last * (1 - level) / 2, last * (1 + level) / 2):
        below = min(int(place), last - 1)
        ends.append(ordered[..., below] + (place - below) * (ordered[..., below + 1] - ordered[..., below]))
    return np.array(ends)


def rank_bounds(draws: np.ndarray, level: float, tolerance: float) -> np.ndarray:
    """Each player's best and worst rank, from intervals that hold for all its differences at once.

    This is the marginal confidence set of Mogstad, Romano, Shaikh and Wilhelm.
    """
    centres, ends = np.median(draws, axis=1), []
    centred = draws - centres[:, None]
    unit = float(np.abs(centred).max()) or 1.0
    centred = (centred / unit).astype(np.float32)
    for own, centre in zip(centred, centres, strict=True):
        gaps = own - centred
        spreads = np.maximum(gaps.std(axis=1), 1e-20)
        reach = np.quantile((np.abs(gaps) / spreads[:, None]).max(axis=0), level) * spreads * unit + tolerance
        ends.append((1 + np.sum(centres - centre > reach), len(centres) - np.sum(centre - centres > reach)))
    return np.array(ends).T
