"""Maximum likelihood estimates of ``theta`` and ``power``, made once, on the full model."""

import math

import numpy as np
from scipy import special

from shapdist.config.schema import Config
from shapdist.games.full import FullModel, fit_full_model, with_shape
from shapdist.games.parts import Part

# Beyond these a negative binomial cannot be told from its limits, the logarithmic series and the Poisson.
THETA_RANGE = (1e-4, 1e6)
POWER_RANGE = (1.02, 1.98)
# The positive amounts, evenly spaced by size, on which the Tweedie density's series is summed.
_SERIES_ROWS = 2000


def full_model(part: Part, config: Config) -> FullModel:
    """Fit a part, estimating its family's shape where the config gives none."""
    if part.model.family.shape_key is None or part.model.shape:
        return fit_full_model(part, config)
    return (
        _estimate_theta(part, config)
        if part.model.family.shape_key == "theta"
        else _estimate_power(part, config)
    )


def _estimate_theta(part: Part, config: Config) -> FullModel:
    from scipy import optimize

    model, density = part.model, part.model.family.log_density
    assert density
    latest = fit_full_model(with_shape(part, 1.0), config)
    scores: dict[float, float] = {}

    def score(log_theta: float) -> float:
        """The profile likelihood's slope, which at the fit is the likelihood's own."""
        nonlocal latest
        if log_theta not in scores:
            if math.exp(log_theta) != latest.part.model.shape:
                latest = fit_full_model(with_shape(part, math.exp(log_theta)), config, latest.solver)
            above, below = (
                density(model.response, latest.scaled, math.exp(log_theta + h), 1.0) for h in (5e-4, -5e-4)
            )
            scores[log_theta] = float(model.weights @ (above - below))
        return scores[log_theta]

    low, high = np.log(THETA_RANGE)
    near, step = 0.0, math.copysign(0.7, score(0.0))
    far = near + step
    while score(far) * step > 0 and low < far < high:
        near, step = far, step * 1.5
        far = min(max(near + step, low), high)
    if score(far) * step < 0:
        score(optimize.brentq(score, near, far, xtol=1e-8))
    return latest


def _tweedie_log_series(y: np.ndarray, dispersion: np.ndarray, power: float) -> np.ndarray:
    """The log of the density's factor that is free of the mean: a sum over the number of claims.

    Its terms are log-concave in that number, so 41 of them, spaced to span the peak, give the sum.
    """
    size = (2 - power) / (power - 1)
    log_rate = size * np.log(y / (power - 1)) - (1 + size) * np.log(dispersion) - math.log(2 - power)
    peak = y ** (2 - power) / (dispersion * (2 - power))
    stride = np.maximum(np.floor(0.6 * np.sqrt(peak / (1 + size))), 1)
    first = np.maximum(np.round(peak) - 20 * stride, 1)
    claims = first[:, None] + stride[:, None] * np.arange(41)
    terms = claims * log_rate[:, None] - special.gammaln(claims + 1) - special.gammaln(claims * size)
    return special.logsumexp(terms, axis=1) + np.log(stride / y)


def _estimate_power(part: Part, config: Config) -> FullModel:
    from scipy import optimize

    model = part.model
    positive = np.flatnonzero(model.response > 0)
    positive = positive[np.lexsort((part.precision[positive], model.response[positive]))]
    counts = np.ones(len(positive)) if part.counts is None else part.counts[positive]
    if len(positive) > _SERIES_ROWS:
        marks = (np.arange(_SERIES_ROWS) + 0.5) * counts.sum() / _SERIES_ROWS
        positive = positive[np.searchsorted(np.cumsum(counts), marks)]
        counts = np.full(_SERIES_ROWS, counts.sum() / _SERIES_ROWS)
    y, precision = model.response[positive], part.precision[positive]
    latest: FullModel | None = None

    def loss(power: float) -> float:
        """Minus the log-likelihood at the best dispersion, from the deviance and the saturated model."""
        nonlocal latest
        latest = fit_full_model(with_shape(part, power), config, latest.solver if latest else None)
        deviance = float(latest.solver.full.deviance[0, 0])
        saturated = y ** (2 - power) / ((2 - power) * (power - 1))

        def at(log_dispersion: float) -> float:
            own = math.exp(log_dispersion) / precision
            return deviance / (2 * math.exp(log_dispersion)) - counts @ (
                _tweedie_log_series(y, own, power) - saturated / own
            )

        guess = math.log(max(deviance, 1e-12 * latest.solver.null_deviance) / counts.sum())
        return optimize.minimize_scalar(at, bounds=(guess - 5, guess + 2), options={"xatol": 1e-4}).fun

    power = optimize.minimize_scalar(loss, bounds=POWER_RANGE, options={"xatol": 2e-4}).x
    return fit_full_model(with_shape(part, round(float(power), 3)), config, latest.solver if latest else None)
