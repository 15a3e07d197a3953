"""A small, awkward lake, and the settings that make it behave as a large one."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pandas as pd

import shapdist
from shapdist.analysis import partitioned
from shapdist.config import driver_spec, game_spec, model_spec
from shapdist.data.lake import opening, samples

PLAYERS = ["x", "area", "flag", "noise"]


def policies(rows=12_000, seed=0):
    """Rows sorted by year, with a level in the last files only, one without claims, and a rare flag."""
    rng = np.random.default_rng(seed)
    year = np.sort(rng.integers(2015, 2025, rows))
    x = rng.normal(size=rows) + 0.1 * (year - 2020)
    area = np.minimum(rng.geometric(0.25, rows), 14) - 1
    area = np.where((year == 2024) & (rng.random(rows) < 0.05), 14, area)
    flag, hospital = (rng.random(rows) < 0.004) * 1, rng.integers(60, size=rows)
    eta = 0.4 * x + rng.normal(0, 0.3, 15)[area] + 0.8 * flag + rng.normal(0, 0.2, 60)[hospital]
    exposure, trials = rng.uniform(0.05, 1, rows), rng.integers(1, 6, rows)
    claims = rng.poisson(exposure * np.exp(eta - 0.5) * rng.gamma(2, 0.5, rows)) * (area != 12)
    chance = 1 / (1 + np.exp(1 - eta))
    return pd.DataFrame(
        {
            "year": year,
            "x": x,
            "noise": rng.normal(size=rows),
            "area": pd.Series(area).map("area {:02}".format),
            "kind": rng.choice(["a", "b", "c"], rows),
            "flag": flag,
            "hospital": hospital,
            "exposure": exposure,
            "trials": trials,
            "weight": rng.lognormal(0, 0.7, rows),
            "count": rng.integers(1, 4, rows),
            "claims": claims,
            "visits": claims + 1,
            "amount": rng.gamma(2 * claims, np.exp(0.2 * x)),
            "cost": rng.gamma(2, np.exp(eta + 5)),
            "score": 1000 + eta + rng.normal(size=rows),
            "event": rng.random(rows) < chance,
            "successes": rng.binomial(trials, chance),
            "share": rng.beta(8 * chance, 8 * (1 - chance)).clip(1e-6, 1 - 1e-6),
            "grade": np.digitize(eta + rng.logistic(size=rows), [-1, 0.5, 2]),
        }
    )


def write_lake(frame, folder):
    for year, rows in frame.groupby("year"):
        rows.to_parquet(folder / f"{year}.parquet", index=False)
    return folder


@contextmanager
def as_if_large(sample_rows=1500):
    """Only so many rows stay in memory, so that a sum over those in place of all would show."""
    with (
        mock.patch.object(partitioned, "SAMPLE_ROWS", sample_rows),
        mock.patch.object(samples, "OUTLINE_ROWS", 500),
        mock.patch.object(opening, "PARTITION_ROWS", 4000),
    ):
        yield


def by_position():
    """Rows in memory get the folds that they have in partitions."""

    def fold_spec(config):
        return model_spec.FoldSpec(config.holdout.folds, config.seed, by_position=True)

    stack = ExitStack()
    for module in (game_spec, driver_spec):
        stack.enter_context(mock.patch.object(module, "fold_spec", fold_spec))
    return stack


def both_routes(lake, **keys):
    keys = {"predictors": PLAYERS} | keys
    with as_if_large():
        first = shapdist.analyze(lake, route="partitioned", **keys)
    with by_position():
        return first, shapdist.analyze(lake, route="memory", **keys)
