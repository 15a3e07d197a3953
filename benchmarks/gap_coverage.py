"""How often a gap's 95% intervals hold the population's values.

python benchmarks/gap_coverage.py [--samples 400] [SETTING...]

A player named idle… has no effect and is independent of the group, so its value is 0. The other true values
come from one large sample. A rate counts the samples that have intervals.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import shapdist

Draw = Callable[[np.random.Generator, int], pd.DataFrame]


def people(rng: np.random.Generator, rows: int, share: float = 0.4, shift: float = 0.6) -> pd.DataFrame:
    """``even`` has an effect and is alike in both groups. ``proxy`` differs, and has none of its own."""
    group = rng.random(rows) < share
    numbers = rng.normal(size=(rows, 4)) + np.outer(group, [shift, 0, 0.5, 0])
    frame = pd.DataFrame(numbers, columns=["strong", "even", "proxy", "idle"])
    return frame.assign(group=group, eta=0.5 * frame.strong + 0.4 * frame.even + 0.3 * group)


def binary(
    rows: int, share: float, shift: float, level: float, rng: np.random.Generator, times: int
) -> pd.DataFrame:
    frame = people(rng, rows * times, share, shift)
    return frame.assign(y=rng.binomial(1, expit(frame.eta + level)))


def costs(rows: int, share: float, zeros: bool, rng: np.random.Generator, times: int) -> pd.DataFrame:
    frame = people(rng, rows * times, share)
    spends = rng.random(len(frame)) < (expit(frame.eta - 0.5) if zeros else 1)
    return frame.assign(y=spends * np.exp(7 + frame.eta + 1.5 * rng.normal(size=len(frame))))


def hospitals(count: int, whole: bool, rng: np.random.Generator, times: int) -> pd.DataFrame:
    """Unequal hospitals. Where they are ``whole``, all of a hospital's patients are of one group."""
    count *= times
    unit = np.repeat(np.arange(count), np.ceil(25 * rng.lognormal(0, 0.6, count)).astype(int))
    lean, luck, idle = rng.normal(size=(3, count))[:, unit]
    frame = people(rng, len(unit), shift=0)
    group = lean + (0 if whole else rng.normal(size=len(unit))) > 0.2
    frame = frame.assign(group=group, unit=unit, idle_teaching=idle, proxy=frame.proxy + 0.5 * lean)
    frame["strong"] += 0.5 * group + 0.4 * rng.normal(size=count)[unit]
    eta = 0.5 * frame.strong + 0.4 * frame.even + 0.3 * group + 0.3 * luck
    return frame.assign(eta=eta, y=rng.binomial(1, expit(eta - 1)))


def survey(strata: int, rng: np.random.Generator, times: int) -> pd.DataFrame:
    frame = hospitals(2 * strata, False, rng, times)
    weights = rng.lognormal(0.4 * frame.y, 0.6)
    return frame.assign(stratum=frame.unit // 2, unit=frame.unit % 2, w=weights)


def many_levels(rng: np.random.Generator, times: int) -> pd.DataFrame:
    frame = people(rng, 3000 * times)
    codes, years = rng.integers(150, size=len(frame)), rng.uniform(0.1, 1, len(frame))
    claims = rng.poisson(years * np.exp(frame.eta + 0.5 * frame.group))
    return frame.assign(idle_code=pd.Categorical(codes), years=years, y=claims)


def shrunk_hospitals(count: int, whole: bool, rng: np.random.Generator, times: int) -> pd.DataFrame:
    """Hospitals that differ by more, and whose effects go with their patients' group unless ``whole``."""
    frame = hospitals(count, whole, rng, min(times, 60))
    effects = rng.normal(0, 0.5, frame.unit.max() + 1)[frame.unit]
    lean = 0 if whole else frame.groupby("unit").group.transform("mean")
    return frame.assign(y=frame.eta + effects + lean + rng.normal(size=len(frame)))


def holes(rng: np.random.Generator, times: int) -> pd.DataFrame:
    frame = people(rng, 800 * times)
    frame["y"] = frame.eta + rng.normal(size=len(frame))
    return frame.assign(strong=frame.strong.mask(rng.random(len(frame)) < 0.3 * (times == 1)))


def rating_cells(rng: np.random.Generator, times: int) -> pd.DataFrame:
    """The same cells every time, whose mix is as it is."""
    cells = pd.DataFrame(product([False, True], range(6), range(4), range(2)), columns=CELLS)
    years = times * np.random.default_rng(0).lognormal(6 + 0.2 * cells.group * cells.strong, 0.5)
    eta = 0.2 * cells.strong + 0.15 * cells.even + 0.1 * cells.group - 3
    return cells.astype("category").assign(years=years, eta=eta, y=rng.poisson(years * np.exp(eta)))


CELLS = ["group", "strong", "even", "proxy"]
LOGIT, CLUSTERED = {"family": "binomial"}, {"family": "binomial", "cluster": "unit"}
SHRUNK = {"family": "gaussian", "predictors": ["strong", "even", "idle_teaching", "credibility(unit)"]}
SETTINGS: dict[str, tuple[Draw, dict]] = {
    "plain": (partial(binary, 2000, 0.4, 0.6, 0), LOGIT),
    "small_group": (partial(binary, 1000, 0.03, 0.6, 0), LOGIT),
    "rare_events": (partial(binary, 3000, 0.2, 0.6, -4.5), LOGIT),
    "poor_overlap": (partial(binary, 1000, 0.4, 3.0, -1), LOGIT),
    "heavy_tails": (partial(costs, 2000, 0.15, False), {"family": "gamma"}),
    "linear_costs": (partial(costs, 2000, 0.15, False), {"family": "gaussian"}),
    "hurdle": (partial(costs, 3000, 0.3, True), {"family": "hurdle_gamma"}),
    "clusters": (partial(hospitals, 40, False), CLUSTERED),
    "whole_clusters": (partial(hospitals, 30, True), CLUSTERED),
    "survey": (partial(survey, 15), CLUSTERED | {"sampling_strata": "stratum", "sampling_weights": "w"}),
    "credibility": (partial(shrunk_hospitals, 40, False), SHRUNK),
    "whole_levels": (partial(shrunk_hospitals, 30, True), SHRUNK),
    "shrunk_clusters": (partial(shrunk_hospitals, 30, True), SHRUNK | {"cluster": "unit"}),
    "many_levels": (many_levels, {"family": "poisson", "exposure": "years"}),
    "rating_cells": (rating_cells, {"family": "poisson", "exposure": "years"}),
    "imputed": (holes, {"family": "gaussian", "missing": "multiple_imputation", "imputations": 5}),
}


def figures(frame: pd.DataFrame, keys: dict) -> pd.DataFrame:
    result = shapdist.analyze(frame.drop(columns="eta"), response="y", **keys)
    players = result.importance.rename(columns={"shapley": "value"})
    return pd.concat([players, result.gap.iloc[:3]]).reindex(columns=["value", "lower", "upper"])


def coverage(draw: Draw, keys: dict, samples: int) -> str:
    truth = figures(draw(np.random.default_rng(1), 400), keys | {"bootstrap": False}).value.sort_index()
    truth[truth.index.str.startswith("idle")] = 0
    held = []
    for seed in range(samples):
        found = figures(draw(np.random.default_rng([7, seed]), 1), keys | {"seed": seed, "bootstrap": 20})
        if (found := found.loc[truth.index]).lower.notna().all():
            held.append((found.lower <= truth) & (truth <= found.upper))
    rates = ", ".join(f"{name} {rate:.2f}" for name, rate in pd.DataFrame(held).mean().items())
    return f"{len(held) / samples:4.0%} have intervals: {rates}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--kinds", nargs="+", default=["adjusted", "predicted"])
    arguments = parser.parse_args()
    for name in arguments.names or SETTINGS:
        draw, keys = SETTINGS[name]
        for kind in arguments.kinds:
            found = coverage(draw, keys | {"gap": {"between": "group", "kind": kind}}, arguments.samples)
            print(f"{name:16}{kind:10}{found}", flush=True)


if __name__ == "__main__":
    main()
