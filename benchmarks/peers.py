"""The loops that shapdist is timed beside. Each peer prepares a subset, untimed, and returns its fit.

A plain loop gets its matrices prebuilt. An expert's loop also gets, for free, the rows merged that the subset
cannot tell apart, and a start from the fit of a subset with one more player.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
import tabmat
from sklearn import linear_model
from threadpoolctl import threadpool_limits

from benchmarks.workloads import Workload
from shapdist.threads import usable_cores

# Each peer fits subsets for this long, and at least this many.
SECONDS, LEAST_FITS = 2.0, 8
# Past either of these, glum is many times faster than the peers that need dense matrices.
DENSE_ROWS, DENSE_COLUMNS = 200_000, 150
# glum is faster with a plain array up to this many rows.
ARRAY_ROWS = 10_000
STATSMODELS = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "geometric": sm.families.NegativeBinomial(alpha=1.0),
}
GLUM_NAMES = {"gaussian": "normal", "geometric": "negative.binomial(1.0)"}
SKLEARN_POWERS = {"binomial": None, "poisson": 1, "gamma": 2}

Fit = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Problem:
    """One subset's regression, of a rate on ``columns``.

    Attributes
    ----------
    start : the intercept and then the slopes to start from, if any.
    row_of : for each row of the workload, its row here.
    """

    family: str
    columns: pd.DataFrame
    rate: np.ndarray
    weights: np.ndarray
    row_of: np.ndarray | slice
    start: np.ndarray | None = None

    def matrix(self):
        return tabmat.from_pandas(self.columns, drop_first=True)

    def array(self) -> np.ndarray:
        """Standardised, unless it must keep the start's units."""
        x = self.matrix().toarray()
        if self.start is not None:
            return x
        x = x[:, x.std(axis=0) > 0]
        return (x - x.mean(axis=0)) / x.std(axis=0)


def plain(work: Workload, players: list[str]) -> Problem:
    """An exposure is a weight of the rate, as it may be in the Poisson models that alone have one here."""
    columns, exposure = work.columns(players), work.column(work.exposure)
    columns = columns.astype(dict.fromkeys(columns.select_dtypes("number"), float))
    rate, weights = work.column(work.response) / exposure, work.column(work.weights) * exposure
    return Problem(work.family, columns, rate, weights, slice(None))


def merged(work: Workload, players: list[str]) -> Problem:
    rows = plain(work, players)
    row_of = rows.columns.groupby(list(rows.columns), observed=True, sort=False).ngroup().to_numpy()
    weights = np.bincount(row_of, rows.weights)
    rate = np.bincount(row_of, rows.weights * rows.rate) / weights
    columns = rows.columns.iloc[np.unique(row_of, return_index=True)[1]]
    return Problem(work.family, columns, rate, weights, row_of)


def expert(work: Workload, players: list[str]) -> Problem:
    """The larger subset's slopes stay, and the intercept takes the mean effect of the player that goes."""
    absent = [player for player in work.players if player not in players]
    own, larger = merged(work, players), merged(work, players + absent[len(absent) // 2 :][:1])
    x, kept = larger.matrix(), own.matrix().shape[1]
    model = glum_model(work.family).fit(x, larger.rate, sample_weight=larger.weights)
    going = np.where(np.arange(x.shape[1]) < kept, 0.0, model.coef_)
    intercept = model.intercept_ + np.average(x @ going, weights=larger.weights)
    return Problem(**vars(own) | {"start": np.r_[intercept, model.coef_[:kept]]})


def glum_model(family: str, start: np.ndarray | None = None) -> glum.GeneralizedLinearRegressor:
    name = GLUM_NAMES.get(family, family)
    return glum.GeneralizedLinearRegressor(family=name, alpha=0, drop_first=True, start_params=start)


def with_glum(problem: Problem) -> Fit:
    x = problem.matrix()
    if x.shape[0] <= ARRAY_ROWS and x.shape[1] <= DENSE_COLUMNS:
        x = problem.array()
    # glum takes no start for a single column.
    model = glum_model(problem.family, problem.start if x.shape[1] > 1 else None)
    return lambda: model.fit(x, problem.rate, sample_weight=problem.weights).predict(x)


def with_statsmodels(problem: Problem) -> Fit:
    x, family = sm.add_constant(problem.array()), STATSMODELS[problem.family]
    return lambda: sm.GLM(problem.rate, x, family=family, var_weights=problem.weights).fit().mu


def with_sklearn(problem: Problem) -> Fit:
    x, rate, weights, start = problem.array(), problem.rate, problem.weights, problem.start
    options = {"solver": "newton-cholesky", "warm_start": start is not None}
    if power := SKLEARN_POWERS[problem.family]:
        model = linear_model.TweedieRegressor(power=power, link="log", alpha=0, **options)
        if start is not None:
            model.intercept_, model.coef_ = start[0], start[1:]
        return lambda: model.fit(x, rate, sample_weight=weights).predict(x)
    logit = linear_model.LogisticRegression(C=np.inf, **options)
    if start is not None:
        logit.intercept_, logit.coef_ = start[:1], start[None, 1:]
    # It takes labels, so a merged row comes once for each label that it has.
    by_label = np.column_stack([1 - rate, rate]) * weights[:, None]
    rows, labels = np.nonzero(by_label)
    labelled, counts = x[rows], by_label[rows, labels]
    return lambda: logit.fit(labelled, labels, sample_weight=counts).predict_proba(x)[:, 1]


def peers_of(work: Workload) -> dict[str, tuple[Callable[[list[str]], Problem], Callable[[Problem], Fit]]]:
    cold, warm = partial(plain, work), partial(expert, work)
    peers = {"glum": (cold, with_glum)}
    if work.family != "gaussian":
        peers["expert's glum"] = warm, with_glum
    if len(work.frame) <= DENSE_ROWS and cold(work.players).matrix().shape[1] <= DENSE_COLUMNS:
        peers["statsmodels"] = cold, with_statsmodels
        if work.family in SKLEARN_POWERS:
            peers |= {"scikit-learn": (cold, with_sklearn), "expert's scikit-learn": (warm, with_sklearn)}
    return peers


def gram_seconds(work: Workload) -> float:
    """A linear model needs no refit: one small solve on the cross-product matrix gives a subset's R²."""
    gram = np.cov(work.frame[[*work.players, work.response]].to_numpy(float), rowvar=False)
    chosen = [
        np.flatnonzero(row) for row in np.random.default_rng(0).random((20_000, len(work.players))) < 0.5
    ]
    start = time.process_time()
    for index in chosen:
        gram[-1, index] @ np.linalg.solve(gram[np.ix_(index, index)], gram[index, -1])
    return (time.process_time() - start) / len(chosen)


def deviance_of(work: Workload, rates: np.ndarray) -> float:
    means = rates * work.column(work.exposure)
    return STATSMODELS[work.family].deviance(work.column(work.response), means, work.column(work.weights))


def time_peers(work: Workload) -> tuple[dict[str, float], dict[int, float]]:
    """Each peer's seconds for all subsets on all cores, and the lowest deviance of each sampled mask."""
    full, each_fit, deviances = 2 ** len(work.players) - 1, {}, {}
    with threadpool_limits(1):
        for name, (problem_of, fit_of) in peers_of(work).items():
            rng, times = np.random.default_rng(0), []
            fit_of(problem_of(work.players[:1]))()
            deadline = time.monotonic() + SECONDS
            while len(times) < LEAST_FITS or time.monotonic() < deadline:
                # A subset and its complement, so that the sample's mean size is that of all subsets.
                drawn = int(rng.integers(1, full))
                for mask in (drawn, full ^ drawn):
                    problem = problem_of([name for bit, name in enumerate(work.players) if mask >> bit & 1])
                    fit = fit_of(problem)
                    start = time.process_time()
                    rates = fit()
                    times.append(time.process_time() - start)
                    deviance = deviance_of(work, rates[problem.row_of])
                    deviances[mask] = min(deviances.get(mask, np.inf), deviance)
            each_fit[name] = statistics.fmean(times)
        if work.family == "gaussian":
            each_fit["NumPy on X'X"] = gram_seconds(work)
    return {name: seconds * full / usable_cores() for name, seconds in each_fit.items()}, deviances


def time_full_fit(work: Workload) -> tuple[float, float]:
    """The seconds of the faster of two glum fits of the full model on all cores, and its deviance."""
    problem, times = plain(work, work.players), []
    x = problem.matrix()
    for _ in range(2):
        start = time.perf_counter()
        model = glum_model(work.family).fit(x, problem.rate, sample_weight=problem.weights)
        times.append(time.perf_counter() - start)
    return min(times), deviance_of(work, model.predict(x))
