"""Intervals from bootstrap replicates, which lie along the last axis."""

import numpy as np
from scipy import special


def expansion(degrees: float, level: float) -> float:
    """Student's quantile over the normal one: by how much to widen for a spread that is itself uncertain."""
    return float(special.stdtrit(degrees, (1 + level) / 2) / special.ndtri((1 + level) / 2))


def recentred(replicates: np.ndarray, centre: np.ndarray, factor: float) -> np.ndarray:
    """Replicates moved so that their mean is ``centre``, and spread out by ``factor``.

    A player gains fit from its degrees of freedom alone, and resampling adds that gain again. Centred on the
    estimate less its bias, the replicates' quantiles are the percentile interval less twice the bias.
    """
    return centre[..., None] + factor * (replicates - replicates.mean(axis=-1, keepdims=True))


def bounds(replicates: np.ndarray, level: float) -> np.ndarray:
    """The lower and the upper end, along a new first axis."""
    ordered, last = np.sort(replicates, axis=-1), replicates.shape[-1] - 1
    ends = []
    for place in (last * (1 - level) / 2, last * (1 + level) / 2):
        below = min(int(place), last - 1)
        ends.append(ordered[..., below] + (place - below) * (ordered[..., below + 1] - ordered[..., below]))
    return np.array(ends)


def rank_bounds(surely_ahead: np.ndarray) -> np.ndarray:
    """The best and worst rank that are left open, from whether a is surely ahead of b."""
    return np.array([1 + surely_ahead.sum(axis=0), len(surely_ahead) - surely_ahead.sum(axis=1)])


def chance_probability(observed: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """How often chance alone gains as much as was observed, counting the observation itself."""
    return (1 + (by_chance >= observed[:, None]).sum(axis=-1)) / (1 + by_chance.shape[-1])
