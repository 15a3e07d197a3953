"""Seeded data with numbers, factors and responses of several kinds."""

import numpy as np
import pandas as pd

import shapdist

PLAYERS = ["strong", "proxy", "weak", "count", "region", "flag", "noise"]
RESPONSES = {"gaussian": "score", "binomial": "renewed", "poisson": "claims", "gamma": "cost"}


def portfolio(seed, rows=1500):
    rng = np.random.default_rng(seed)
    strong, weak, noise = rng.normal(size=(3, rows))
    region, count, flag = rng.integers(5, size=rows), rng.poisson(1, rows), rng.random(rows) < 0.3
    eta = 0.6 * strong + 0.1 * weak + 0.15 * region + 0.1 * count - 0.3 * flag
    return pd.DataFrame(
        {
            "strong": strong,
            "proxy": strong + rng.normal(size=rows),
            "weak": weak,
            "count": count,
            "region": pd.Categorical(region),
            "flag": flag,
            "noise": noise,
            "score": eta + rng.normal(size=rows),
            "renewed": 1 * (eta + rng.logistic(size=rows) > 0),
            "claims": rng.poisson(np.exp(eta - 0.5)),
            "cost": rng.gamma(2, np.exp(eta)),
        }
    )


def analyse(frame, family="poisson", **keys):
    defaults = {"response": RESPONSES.get(family, "claims"), "predictors": PLAYERS}
    return shapdist.analyze(frame, family=family, **defaults | keys)


def correlated(seed, rows, players):
    """A logit on numbers that share a factor, with effects from strong to slight."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, players)) + 0.7 * rng.normal(size=(rows, 1))
    eta = x @ (0.8 * 0.85 ** np.arange(players) * rng.choice([-1, 1, 1], players))
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(y=1 * (eta + rng.logistic(size=rows) > 0)), list(frame)
