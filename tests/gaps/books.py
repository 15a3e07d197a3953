"""A small book of two groups, and its gaps by plain refits in statsmodels."""

from itertools import product

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize
from scipy.special import expit

import shapdist
from shapdist.attribution.shapley import shapley_values

PLAYERS = ["age", "area"]
KINDS = ["adjusted", "predicted"]


def book(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    second = rng.random(rows) < 0.4
    age, area = rng.normal(0.6 * second), rng.binomial(3, 0.6 - 0.2 * second)
    power, years, trials = rng.normal(-0.3 * second), rng.uniform(0.2, 1, rows), rng.integers(1, 5, rows)
    eta = 0.4 * age + 0.2 * area + 0.2 * power + 0.3 * second
    claims = rng.poisson(years * np.exp(eta) * rng.gamma(3, 1 / 3, rows))
    return pd.DataFrame(
        {
            "sex": np.where(second, "M", "F"),
            "age": 40 + 3 * age,
            "area": pd.Categorical(area),
            "power": power,
            "idle": rng.normal(size=rows),
            "years": years,
            "trials": trials,
            "w": rng.lognormal(0, 0.4, rows),
            "count": rng.integers(1, 4, rows),
            "unit": np.arange(rows) % 40,
            "score": 100 + eta + rng.normal(size=rows),
            "lapsed": rng.binomial(1, expit(eta - 0.5)),
            "successes": rng.binomial(trials, expit(eta - 0.5)),
            "share": rng.beta(8 * expit(eta), 8 * expit(-eta)),
            "claims": claims,
            "visits": claims + 1,
            "cost": rng.gamma(4, np.exp(5 + eta / 3)),
            "amount": rng.gamma(2 * claims, 100),
        }
    )


def gap_of(frame, kind="adjusted", between="sex", levels=None, **keys):
    keys = {"response": "lapsed", "family": "binomial", "predictors": PLAYERS} | keys
    return shapdist.analyze(frame, gap={"between": between, "kind": kind, "levels": levels}, **keys)


def glm(family, response, offset=0.0, weights=None, size=1.0, rows=slice(None)):
    """What fits a design matrix, and returns the function from such a matrix to each row's expected total."""
    offset = np.zeros(len(response)) + np.asarray(offset)
    weights = np.ones(len(response)) if weights is None else np.asarray(weights, float)

    def fit(x):
        model = sm.GLM(np.asarray(response)[rows], x[rows], family, offset[rows], var_weights=weights[rows])
        beta = model.fit(tol=1e-13, tol_criterion="params").params
        return lambda new: size * family.link.inverse(new @ beta + offset)

    return fit


def truncated_poisson(response, offset, rows=slice(None)):
    y, offset = np.asarray(response)[rows], np.zeros(len(response)) + np.asarray(offset)

    def mean(eta):
        return np.exp(eta) / -np.expm1(-np.exp(eta))

    def fit(x):
        found = optimize.root(
            lambda b: x[rows].T @ (y - mean(x[rows] @ b + offset[rows])), 0 * x[0], tol=1e-13
        )
        return lambda new: mean(new @ found.x + offset)

    return fit


def hurdle(frame, response, positive):
    """The zero part has the log of the exposure as a control, which must be the design's last column."""
    zero = glm(sm.families.Binomial(), 1 * (frame[response] > 0))

    def fit(x):
        chance, size = zero(x), positive(x)
        return lambda new: chance(new) * size(new)

    return fit


def refitted(frame, kind, fit, response, sizes=1.0, weights=1.0, controls=()):
    """The Shapley values of ``PLAYERS``, the baseline and the observed gap."""
    second, (sizes, weights) = (frame.sex == "M").to_numpy(), np.broadcast_arrays(sizes, weights, frame.w)[:2]
    blocks = [(frame[["age"]] - 40).to_numpy(), pd.get_dummies(frame.area, drop_first=True).to_numpy(float)]

    def rate(amounts, rows=slice(None)):
        return weights[rows] @ np.asarray(amounts)[rows] / (weights[rows] @ sizes[rows])

    def design(members, group):
        own = [block for block, is_in in zip(blocks, members[::-1], strict=True) if is_in]
        indicator = [group + np.zeros(len(frame))] * (kind == "adjusted")
        return np.column_stack([np.ones(len(frame)), *indicator, *own, *controls])

    observed, values = rate(frame[response], second) - rate(frame[response], ~second), []
    for members in product([0, 1], repeat=2):
        predict = fit(design(members, second))
        if kind == "adjusted":
            values.append(observed - rate(predict(design(members, 1)) - predict(design(members, 0))))
        else:
            means = predict(design(members, second))
            values.append(rate(means, second) - rate(means, ~second))
    return np.array([*shapley_values(np.array(values)), values[0], observed])


def figures(result, players=PLAYERS):
    """The same of a result."""
    return np.array([*result.importance.shapley[players], result.baseline, result.record.gap.observed])
