"""Simulated data for every family, and plain dense fits of it to hold the results against."""

import json

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

import shapdist

PREDICTORS = ["x", "z", "f"]
RESPONSES = {
    "gaussian": "number",
    "binomial": "event",
    "poisson": "count",
    "quasipoisson": "count",
    "geometric": "count",
    "negative_binomial": "count",
    "gamma": "amount",
    "inverse_gaussian": "amount",
    "tweedie": "total",
    "truncated_poisson": "visits",
    "hurdle_poisson": "count",
    "hurdle_negative_binomial": "count",
    "hurdle_gamma": "total",
    "ordered_logit": "rating",
    "multinomial_logit": "rating",
}


def survey(rows=300, seed=0):
    rng = np.random.default_rng([seed, 99])
    x, f = rng.normal(size=rows), rng.choice(3, rows, p=[0.25, 0.45, 0.3])
    z = 50 + 4 * (0.5 * x + rng.normal(size=rows))
    eta = 0.5 * x - 0.07 * (z - 50) + 0.3 * f
    count = rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows))
    amount = np.exp(0.3 * eta) * rng.gamma(8, 1 / 8, rows)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "f": np.array(["a", "b", "c"])[f],
            "g": rng.choice(["u", "v"], rows),
            "region": rng.choice(["east", "north", "west"], rows),
            "home": rng.integers(rows // 4, size=rows),
            "w": rng.uniform(0.5, 2, rows),
            "times": rng.integers(1, 4, rows),
            "number": eta + rng.normal(size=rows),
            "event": (rng.random(rows) < special.expit(eta)).astype(int),
            "rating": np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.5, 1.5]),
            "count": count,
            "visits": np.maximum(count, 1),
            "amount": amount,
            "total": amount * count,
        }
    )


def run(frame, family="gaussian", **keys):
    defaults = {"response": RESPONSES[family], "predictors": PREDICTORS, "bootstrap": False}
    result = shapdist.analyze(frame, family=family, **defaults | keys)
    json.dumps(result.to_dict(), allow_nan=False)
    return result


def infer(frame, family="gaussian", **keys):
    return run(frame, family, inference=True, **keys).to_dict()


def glm(frame, family="gaussian", terms="x + z + f", link=None, **keys):
    kinds, links = sm.families, sm.families.links
    kind, default = {
        "gaussian": (kinds.Gaussian, links.Identity),
        "binomial": (kinds.Binomial, links.Logit),
        "poisson": (kinds.Poisson, links.Log),
        "quasipoisson": (kinds.Poisson, links.Log),
        "geometric": (lambda link: kinds.NegativeBinomial(link, alpha=1), links.Log),
        "gamma": (kinds.Gamma, links.Log),
        "inverse_gaussian": (kinds.InverseGaussian, links.Log),
        "tweedie": (lambda link: kinds.Tweedie(link, var_power=1.5), links.Log),
    }[family]
    named = {
        "probit": links.Probit,
        "cloglog": links.CLogLog,
        "inverse": links.InversePower,
        "log": links.Log,
    }
    model = smf.glm(f"{RESPONSES[family]} ~ {terms}", frame, family=kind(named.get(link, default)()), **keys)
    return model.fit(tol=1e-13, scale="X2" if family == "quasipoisson" else None)


def column(table, key):
    return np.array([row[key] for row in table.values()], float)


def assert_coefficients(table, estimates, errors, names=None):
    """``estimates`` and ``errors`` are indexed as statsmodels does; ``names`` maps ours to theirs."""
    theirs = [(names or {}).get(name, name.replace("[", "[T.")) for name in table]
    assert sorted(theirs) == sorted(estimates.index)
    assert_allclose(column(table, "estimate"), estimates[theirs], rtol=2e-6, atol=1e-8)
    assert_allclose(column(table, "se"), pd.Series(errors, estimates.index)[theirs], rtol=2e-6)


def assert_alike(actual, expected, tolerance=1e-6):
    flat, wanted = (pd.json_normalize(tree).iloc[0].to_dict() for tree in (actual, expected))
    assert flat.keys() == wanted.keys()
    for key, value in wanted.items():
        if value is None or np.asarray(value).dtype.kind == "U":
            assert flat[key] == value, key
        elif not (isinstance(value, list) and isinstance(value[0], dict)):
            assert_allclose(flat[key], value, rtol=tolerance, atol=1e-9, err_msg=key)
