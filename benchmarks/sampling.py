"""Whether `sampling_error` is honest on long tables, where a pilot leaves few orderings to fit.

python -m benchmarks.sampling [TABLE...] [--seeds N]

Each table is analysed exactly, and then by sampling under each seed. A table of too many players for that is
held to the mean over the other seeds. The standard errors are held to those from the replicates of all
subsets, or of 64 orderings. The command fails if over a tenth of a table's values lie beyond two errors.
"""

import argparse
import sys
from collections.abc import Callable
from unittest import mock

import numpy as np
import pandas as pd

import shapdist
from shapdist.games import long_tables

ROWS = 60_000
Table = tuple[pd.DataFrame, dict]


def _numbers(rng: np.random.Generator, count: int, shared: float = 0.6) -> pd.DataFrame:
    return pd.DataFrame(shared * rng.normal(size=(ROWS, 1)) + rng.normal(size=(ROWS, count))).add_prefix("x")


def logit(rng: np.random.Generator) -> Table:
    """Correlated numbers, from strong to idle, and one that is noise."""
    frame = _numbers(rng, 10)
    eta = frame.to_numpy() @ (np.array([1, -1, 1, 1, -1, 1, 1, 1, 0, 0]) * 0.7 ** np.arange(10))
    y = 1 * (eta + rng.logistic(size=ROWS) > 1)
    return frame.assign(noise=rng.normal(size=ROWS), y=y), {"family": "binomial"}


def rare_levels(rng: np.random.Generator) -> Table:
    """Claims by a factor of 150 levels, most of them rare and some without claims, and by two rare flags."""
    frame, exposure = _numbers(rng, 6), rng.uniform(0.1, 1, ROWS)
    x = frame.to_numpy()
    level = np.minimum(np.exp(1.5 + 0.5 * x[:, 0] + rng.normal(size=ROWS)), 149).astype(int)
    rare, rarer = x[:, 1] > 3.2, rng.random(ROWS) < 0.0003 * np.exp(x[:, 2])
    eta = x @ [0.3, 0.3, -0.2, 0.1, 0, 0] + 0.5 * rng.normal(size=150)[level] + 1.5 * rare + 3 * rarer - 2
    columns = {"level": pd.Categorical(level), "idle": pd.Categorical(rng.geometric(0.2, ROWS))}
    frame = frame.assign(**columns, rare=rare, rarer=rarer, years=exposure)
    keys = {"family": "poisson", "exposure": "years", "predictors": list(frame)[:-1]}
    return frame.assign(y=rng.poisson(exposure * np.exp(eta))), keys


def amounts(rng: np.random.Generator) -> Table:
    """Gamma amounts, with skewed numbers, a near copy, and a curve that the model lacks."""
    frame = _numbers(rng, 8, shared=1.0)
    x = frame.to_numpy()
    eta = x @ [0.5, -0.4, 0.2, 0.1, 0.05, 0, 0, 0] + 0.05 * x[:, 0] ** 2
    frame = frame.assign(
        skewed=np.exp(0.5 * x[:, 3]), copy=x[:, 0] + 0.2 * rng.normal(size=ROWS), noise=rng.normal(size=ROWS)
    )
    return frame.assign(y=rng.gamma(1.5, np.exp(eta + 0.1 * frame["skewed"]))), {"family": "gamma"}


def idle(rng: np.random.Generator) -> Table:
    """Gamma amounts, on which most players are noise and gain only by chance."""
    frame = _numbers(rng, 4).join(_numbers(rng, 7, shared=0).add_prefix("idle_"))
    eta = frame.to_numpy()[:, :4] @ [0.6, 0.4, -0.3, 0.2]
    return frame.assign(y=rng.gamma(2, np.exp(eta))), {"family": "gamma"}


def hurdle(rng: np.random.Generator) -> Table:
    """Two parts, of which the second has few rows, under a measure that is no linear one."""
    frame = _numbers(rng, 10)
    x = frame.to_numpy()
    has_any = x @ (0.8 * (-0.75) ** np.arange(10)) + rng.logistic(size=ROWS) > 4
    y = has_any * (1 + rng.poisson(np.exp(0.3 * x[:, 4] - 0.2 * x[:, 0])))
    return frame.assign(y=y), {"family": "hurdle_poisson", "measure": "cox_snell"}


def flags(rng: np.random.Generator) -> Table:
    """Eighty diagnoses that go together, of 0.2% to 20% of the patients, and their age."""
    frail, age = rng.normal(size=(2, ROWS))
    has = rng.random((ROWS, 80)) < np.geomspace(0.2, 0.002, 80) * np.exp(0.8 * frail[:, None] - 0.32)
    eta = 0.5 * age - 3 + has @ rng.exponential(0.25, 80)
    frame = pd.DataFrame(has.astype(np.int8)).add_prefix("d")
    return frame.assign(age=age, y=1 * (eta + rng.logistic(size=ROWS) > 0)), {"family": "binomial"}


def short(rng: np.random.Generator) -> Table:
    """Too few rows for a pilot, but so many players that orderings are dear. Half of them are idle."""
    frame = _numbers(rng, 120, shared=0.4).iloc[:8000]
    eta = frame.to_numpy()[:, :60] @ (0.5 * (-0.92) ** np.arange(60))
    return frame.assign(y=rng.poisson(np.exp(0.5 * eta - 1))), {"family": "poisson"}


TABLES: dict[str, Callable[[np.random.Generator], Table]] = {
    table.__name__: table for table in (logit, rare_levels, amounts, idle, hurdle, flags, short)
}


def simulate(name: str, seeds: int) -> float:
    """Print a table's line, and return the share of its values that lie beyond two errors."""
    frame, keys = TABLES[name](np.random.default_rng(0))
    is_exact = frame.shape[1] <= 14
    with mock.patch.multiple(long_tables, _LONG_ROWS=np.inf, _DEAR_SECONDS=np.inf):
        method = "exact" if is_exact else "sampled"
        truth = shapdist.analyze(frame, response="y", method=method, **keys).importance
    runs = [
        shapdist.analyze(frame, response="y", method="sampled", seed=seed, **keys) for seed in range(seeds)
    ]
    values, errors, spreads, verdicts = (
        np.array([run.importance.loc[truth.index, column] for run in runs], float)
        for column in ("shapley", "sampling_error", "se", "above_noise")
    )
    if is_exact:
        scores = (values - truth["shapley"].to_numpy()) / errors
    else:
        gaps = values - (values.sum(axis=0) - values) / (seeds - 1)
        scores = gaps / np.sqrt(errors**2 + values.var(axis=0, ddof=1) / (seeds - 1))
    beyond = float(np.mean(np.abs(scores) > 2))
    low, middle, high = np.quantile(spreads / truth["se"].to_numpy(), [0.05, 0.5, 0.95])
    print(
        f"{name}: {beyond:.1%} of {scores.size} values beyond two errors, {np.mean(np.abs(scores) > 4):.1%} "
        f"beyond four; {np.mean([run.record.orderings for run in runs]):.0f} orderings; standard errors "
        f"{middle:.2f} times the reference ({low:.2f} to {high:.2f} in nine of ten); "
        f"{np.mean(verdicts != truth['above_noise'].to_numpy()):.1%} of the tests against noise differ",
        flush=True,
    )
    return beyond


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    return int(max(simulate(name, arguments.seeds) for name in arguments.tables or TABLES) > 0.1)


if __name__ == "__main__":
    sys.exit(main())
