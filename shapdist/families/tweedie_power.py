"""The maximum likelihood estimate of a Tweedie power between 1 and 2, whose density is a series."""

import math

import numpy as np
from scipy import special

from shapdist.families.nuisance import Nuisance, Profile

# The positive amounts, evenly spaced by size, on which the series is summed.
_SERIES_ROWS = 2000
# A fit counts as perfect where it leaves less than this share of the null deviance.
_PERFECT = 1e-8


def _tweedie_series(y: np.ndarray, dispersion: np.ndarray, power: float) -> tuple[np.ndarray, ...]:
    """The density's factor that is free of the mean is a sum over the number of claims.

    Returns its log, and that number's mean and variance. The terms are log-concave in the number, so a few of
    them, spaced to span the peak, give the sum.
    """
    size = (2 - power) / (power - 1)
    log_rate = size * np.log(y / (power - 1)) - (1 + size) * np.log(dispersion) - math.log(2 - power)
    peak = y ** (2 - power) / (dispersion * (2 - power))
    spread = np.sqrt(peak / (1 + size))
    stride = np.maximum(np.floor(0.9 * spread), 1)
    reach = math.ceil(2 + 6 * (spread / stride).max())
    first = np.maximum(np.round(peak) - reach * stride, 1)
    steps = np.arange(2 * reach + 1.0)[:, None] * stride
    claims = first + steps

    def log_divisor(claims: np.ndarray) -> np.ndarray:
        return special.gammaln(claims + 1) + special.gammaln(claims * size)

    most = claims[-1].max()
    divisors = (
        log_divisor(np.arange(most + 1))[claims.astype(np.intp)]
        if most < claims.size
        else log_divisor(claims)
    )
    terms = claims * log_rate - divisors
    top = terms.max(axis=0)
    shares = np.exp(np.maximum(terms - top, -100))
    total = shares.sum(axis=0)
    mean, square = ((shares * moment).sum(axis=0) / total for moment in (steps, steps * steps))
    return top + np.log(total * stride / y), first + mean, square - mean * mean


def _estimate_power(profile: Profile, low: float, high: float) -> float:
    from scipy import optimize

    response, weights = profile.amounts()
    precisions = weights.precisions
    positive = np.lexsort((precisions, response))
    counts = weights.counts[positive]
    if len(positive) > _SERIES_ROWS:
        marks = (np.arange(_SERIES_ROWS) + 0.5) * counts.sum() / _SERIES_ROWS
        positive = positive[np.searchsorted(np.cumsum(counts), marks)]
        counts = np.full(_SERIES_ROWS, counts.sum() / _SERIES_ROWS)
    y, precision = response[positive], precisions[positive]
    # The log of the best dispersion over the mean deviance, which changes little from one power to the next.
    ratio = 0.0

    def loss(power: float) -> float:
        """Minus the log-likelihood at the best dispersion, which Newton steps on its log find."""
        nonlocal ratio
        deviance, null_deviance = profile.deviances(power)
        deviance = max(deviance, 1e-12 * null_deviance)
        exponent = deviance / 2 + counts @ (precision * y ** (2 - power)) / ((2 - power) * (power - 1))
        for _ in range(30):
            dispersion = math.exp(ratio) * deviance / counts.sum()
            log_sum, mean, variance = (
                counts @ row for row in _tweedie_series(y, dispersion / precision, power)
            )
            slope = mean / (power - 1) - exponent / dispersion
            step = -slope / max(exponent / dispersion - variance / (power - 1) ** 2, counts.sum() / 4)
            ratio += min(max(step, -1), 1)
            if abs(step) < 1e-3:
                break
        return exponent / dispersion - log_sum + (slope * step / 2 if abs(step) < 1e-3 else 0)

    power = round(float(optimize.minimize_scalar(loss, bounds=(low, high), options={"xatol": 2e-4}).x), 3)
    deviance, null_deviance = profile.deviances(power)
    # A perfect fit says nothing of the variance, and its likelihood is rounding error.
    return power if deviance > _PERFECT * null_deviance else (low + high) / 2


POWER = Nuisance("power", 1.02, 1.98, _estimate_power)
