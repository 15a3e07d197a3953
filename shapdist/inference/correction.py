"""Subsets' deviances net of chance, and their replicates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapdist.attribution.steps import Steps
from shapdist.inference.chance import (
    NullDistribution,
    assured_share,
    chance_gains,
    crowding_error,
    shuffled_gains,
)
from shapdist.inference.design_effects import DesignEffects
from shapdist.inference.dispersion import Dispersion
from shapdist.inference.survey import DesignUse


@dataclass(frozen=True)
class Preparation:
    """What imputing or trimming the rows adds to chance.

    Attributes
    ----------
    between : by player, the deviance that it gains from the variation between imputations; None without any.
    degrees : the degrees of freedom of that for each column.
    imputations : how many imputations the result is the mean of.
    inflation : by how much trimming outliers multiplies every variance.
    """

    between: list[float] | None = None
    degrees: int = 0
    imputations: int = 1
    inflation: float = 1.0


@dataclass(frozen=True)
class Deviances:
    """Arrays by subset, the null model first, and arrays by player.

    Attributes
    ----------
    corrected : the deviances with their optimism added back; ``deviations``, the replicates' from those.
    chance, noise : the distribution of each player's gain, and of its corrected gain, were it noise.
    no_evidence : the part of each gain that its test leaves out, as from the imputations' differing.
    is_tested_apart : above 0 where the test is of a statistic of the full model, and not of that gain.
    """

    deviance: np.ndarray
    rank: np.ndarray
    corrected: np.ndarray
    deviations: np.ndarray
    chance: NullDistribution | None = None
    noise: NullDistribution | None = None
    no_evidence: np.ndarray | float = 0.0
    is_tested_apart: np.ndarray | float = 0.0

    def __add__(self, other: Self) -> "Deviances":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Deviances(*(None if own is None else own + theirs for own, theirs in pairs))  # type: ignore[arg-type]

    def over(self, dispersion: float) -> "Deviances":
        if dispersion == 1:
            return self
        scaled = (None if each is None else each * (1 / dispersion) for each in vars(self).values())
        return replace(Deviances(*scaled), rank=self.rank)  # type: ignore[arg-type]

    def with_varying_dispersion(self, changes: np.ndarray) -> "Deviances":
        """Where each replicate has a dispersion of its own, larger by these shares of the estimate."""
        # An exact ratio, so that the dispersion cancels in a measure that does not depend on it.
        replicates = (self.corrected[:, None] + self.deviations) / np.maximum(1 + changes, 0.1)
        return replace(self, deviations=replicates - self.corrected[:, None])


def held_out(deviance: np.ndarray, rank: np.ndarray, deviations: np.ndarray) -> Deviances:
    return Deviances(deviance, rank, deviance, deviations)


def _variance_factors(own: np.ndarray, expected: np.ndarray, effects: DesignEffects) -> np.ndarray:
    """By how much to multiply the variance of each player's deviations, ``own``.

    The ``expected`` variance, that of a noncentral χ², stands in for what the residuals cannot show.
    """
    variance = own.var(axis=1)
    absorbed = effects.absorbed * np.maximum(expected, variance / (1 - effects.absorbed).clip(0.5))
    lacking = np.maximum(absorbed, np.minimum(expected - variance, effects.doubt * expected))
    return 1 + np.divide(lacking, variance, out=np.zeros(len(own)), where=variance > 0)


def _restored_between_units(steps: Steps, deviance: np.ndarray, dispersion: Dispersion) -> np.ndarray:
    """By player, the factor by which the correction raises its gain for what others fit between the units.

    Controls with a column for every two clusters fit half of a cluster's signal by chance. The correction
    gives that half back, so the corrected gain varies twice as much as the raw one.
    """
    excess = dispersion.between - dispersion.within
    restored = steps.mean(dispersion.between_columns[steps.before] * -steps.rise(excess))
    gains = -steps.shapley(deviance)
    return 1 + np.divide(restored, gains, out=np.zeros(len(gains)), where=gains > 0).clip(0, 2)


def corrected(
    steps: Steps,
    deviance: np.ndarray,
    rank: np.ndarray,
    deviations: np.ndarray,
    dispersion: Dispersion,
    effects: DesignEffects,
    controls: tuple[float, float],
    has_free_scale: bool,
    preparation: Preparation,
    design: DesignUse | None = None,
) -> Deviances:
    """The arrays start with the null model, then the controls alone, and end with the full model.

    ``controls`` is their `shuffled_gain`, and ``deviations`` is changed in place. Replicates that
    follow a survey's design are widened only to what the model assures.
    """
    of_subsets = Dispersion(*(values[1:] for values in vars(dispersion).values()))
    chance, optimism = chance_gains(steps, deviance[1:], rank[1:], of_subsets, effects)
    if has_sparse_controls := np.isfinite(controls[0]):
        optimism += (rank[1] - rank[0]) * (shuffled_gains(deviance[1:], *controls) - of_subsets.pooled)
    optimism = np.concatenate([dispersion.optimism(rank)[:1], optimism]) * preparation.inflation
    members = np.concatenate([np.zeros_like(steps.members[:1]), steps.members])
    chance = chance * preparation.inflation

    # Where the optimism is in proportion to the deviance, it varies with it.
    growth = np.ones(len(deviance))
    if has_free_scale:
        growth += (optimism / np.maximum(deviance, 1e-300)).clip(0, 2)
    deviations *= (growth * np.sqrt(preparation.inflation))[:, None]
    magnified = steps.mean(growth[1:][steps.before])

    if (is_crowded := np.isfinite(effects.last_multiple)).any():
        # Those players' chance gains are not additive. Each keeps what it gains beyond its own.
        gains = -steps.shapley(deviance[1:])
        excess = gains - steps.shapley(optimism[1:]) - magnified * (gains - chance.mean)
        optimism += members @ (excess * is_crowded)

    own = -steps.shapley(deviations[1:])
    gain = np.maximum(chance.mean * magnified - steps.shapley((deviance + optimism)[1:]), 0)
    expected = 4 * chance.scale * magnified * gain
    if design == "followed":
        expected *= assured_share(steps, deviance[1:], rank[1:], of_subsets, effects)
    factors = _variance_factors(own, expected, effects)
    if design != "followed":
        factors *= np.maximum(_restored_between_units(steps, deviance[1:], of_subsets) / magnified, 1) ** 2

    if is_crowded.any():
        error, variance = crowding_error(gain, rank, dispersion, effects), own.var(axis=1)
        factors += np.divide(error, variance, out=np.zeros(len(gain)), where=variance > 0)

    no_evidence: np.ndarray | float = 0.0
    if preparation.between is not None:
        between, count = np.array(preparation.between), preparation.imputations
        widened = chance.widened((1 + 1 / count) * between, preparation.degrees)
        if count == 1:
            # One imputation has no others that its replicates could vary between.
            factors *= np.divide(widened.mean, chance.mean, out=np.ones(len(gain)), where=chance.mean > 0)
        chance, no_evidence = widened, (1 - 1 / count) * between
        optimism += members @ (2 * between)
    # More variance in a player's gain is more in the deviance of every subset that lacks the player.
    deviations += ~members @ ((np.sqrt(factors) - 1)[:, None] * own)
    if has_sparse_controls and (own := deviations[0] - deviations[1]).any():
        # The gain of sparse controls also varies at least as a noncentral χ² does.
        scale = (optimism[1] - optimism[0]) / (rank[1] - rank[0])
        least = 4 * scale * max(deviance[0] - deviance[1], 0) * growth[1]
        deviations[0] += (np.sqrt(max(least / own.var(), 1)) - 1) * own
    return Deviances(deviance, rank, deviance + optimism, deviations, chance, chance * magnified, no_evidence)
