"""Simulated surveys: stratified samples of clusters, and replicate weights of every kind for them."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from benchmarks.populations import VAST, factor, people, response


def survey(
    rng,
    family,
    vast=False,
    *,
    strata=15,
    units=2,
    size=100,
    uneven=0.0,
    informative=False,
    domain=1.0,
    levels=6,
):
    """People in areas, in strata that differ in their response. ``area`` and ``idle_area`` describe areas.

    The units' sizes are lognormal with the spread ``uneven``. Under ``informative`` weights, people with a
    high response are drawn more often. The domain is 30% of the people in the share ``domain`` of the areas.
    """
    count = strata * units
    stratum = np.arange(count) // units
    if vast:
        count, size, uneven = count * (VAST // min(size, 20) // count), min(size, 20), 0.0
        stratum = np.resize(stratum, count)
    unit = np.repeat(np.arange(count), np.ceil(size * rng.lognormal(0, uneven, count)).astype(int))
    frame, eta = people(rng, len(unit))
    frame["area"], frame["idle_area"], noise = rng.normal(size=(3, count))[:, unit]
    frame["idle_factor"] = pd.Categorical(factor(rng, levels, len(unit), 0.7))
    frame["stratum"], frame["unit"] = stratum[unit], unit if vast else unit % units
    eta = eta + 0.3 * frame["area"] + 0.25 * noise + np.linspace(-0.6, 0.6, strata)[stratum[unit]]
    if family == "cox":
        death, lost = rng.exponential(np.exp(-eta)), rng.exponential(0.4, len(unit))
        frame["y"], frame["died"] = np.minimum(death, lost), death < lost
    else:
        frame["y"] = response(rng, family, eta)
    frame["w"] = rng.lognormal(0, 0.5, len(unit))
    frame["in_domain"] = (rng.random(count) < domain)[unit] & (rng.random(len(unit)) < 0.3)
    if informative:
        chance = 0.1 + 0.9 * special.expit(2 * (frame["y"] - 0.5) + frame["idle"])
        frame = frame.assign(w=frame["w"] / chance)[rng.random(len(unit)) < chance]
    return frame.reset_index(drop=True)


def _signs(count):
    """Orthogonal rows of signs that add up to 0."""
    return linalg.hadamard(1 << int(count).bit_length())[1 : count + 1]


def factors_of(rng, method, strata, units):
    """Each unit's factors on its weights, as (strata, units, replicates), and the keys that go with them."""
    if method in ("brr", "fay"):
        rho = 0.3 * (method == "fay")
        factors = 1 + (1 - rho) * _signs(strata)[:, None] * np.array([1, -1])[:, None]
        return factors, {"method": method} | ({"rho": rho} if rho else {})
    if method == "bootstrap":
        times = rng.multinomial(units - 1, [1 / units] * units, (strata, 200)).swapaxes(1, 2)
        return times * units / (units - 1), {"method": method}
    count = strata * units
    if method == "sdr":
        signs = _signs(min(count, 63))
        first, second = (signs[(np.arange(count) + step) % len(signs)] for step in (0, 1))
        return (1 + (first - second) / 8**0.5).reshape(strata, units, -1), {"method": method}
    if method == "jackknife":
        return ((1 - np.eye(count)) * count / (count - 1)).reshape(strata, units, -1), {"method": method}
    factors = 1 + np.kron(np.eye(strata), (1 - units * np.eye(units)) / (units - 1))
    return factors.reshape(strata, units, -1), {"scale": (units - 1) / units}


def with_replicates(rng, frame, method, calibrated=False):
    """The frame with replicate weights, and their key. ``method`` may also be "stratified jackknife".

    Where they are ``calibrated``, each replicate has the sample's total weight in each band of ``strong``.
    """
    factors, keys = factors_of(rng, method, frame["stratum"].max() + 1, frame["unit"].max() + 1)
    weights = frame["w"].to_numpy()[:, None] * factors[frame["stratum"], frame["unit"]]
    if calibrated:
        bands = np.digitize(frame["strong"], [-1, -0.4, 0, 0.4, 1])
        for band in range(6):
            own = bands == band
            weights[own] *= frame["w"][own].sum() / weights[own].sum(axis=0)
        # Files hold rounded weights, so that no two rows change by quite the same factors.
        weights = weights.round(4)
    columns = pd.DataFrame(weights, frame.index).add_prefix("rep")
    return pd.concat([frame, columns], axis=1), {"replicate_weights": {"columns": "rep*"} | keys}
