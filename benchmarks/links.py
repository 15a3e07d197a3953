"""How often noise passes the test under a link that limits the linear predictor, and may not suit the data.

python -m benchmarks.links [SAMPLES]

The true link is a log or a logit. Each sample draws its rows, the strength of its predictor, and whether that
is normal or uniform. A sample whose fit is pinned by a few rows has no test, and is counted apart.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import shapdist

RESPONSES = {
    "binomial": lambda rng, eta: 1 * (rng.random(len(eta)) < special.expit(eta - 0.5)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta - 1)),
    "gamma": lambda rng, eta: rng.gamma(2, np.exp(eta)),
    "gaussian": lambda rng, eta: rng.normal(np.exp(eta / 2)),
}
LINKS = {
    "binomial": ["log", "identity"],
    "poisson": ["identity", "sqrt"],
    "gamma": ["identity", "inverse", "sqrt"],
    "gaussian": ["inverse"],
}


def alarms(family: str, link: str, seed: int) -> float:
    """The share of the idle players that pass for more than noise, or NaN where there is no test."""
    rng = np.random.default_rng([seed, 1])
    rows = rng.choice([150, 1000, 5000, 20_000])
    strong = rng.uniform(-1.7, 1.7, rows) if rng.random() < 0.3 else rng.normal(size=rows)
    frame = pd.DataFrame({"strong": strong, "flag": rng.integers(2, size=rows)})
    frame = frame.assign(idle=rng.normal(size=rows), idle_factor=rng.choice(list("abcd"), rows))
    frame["y"] = RESPONSES[family](rng, rng.uniform(0.1, 1.3) * (strong + 0.66 * frame["flag"] - 0.33))
    table = shapdist.analyze(frame, response="y", family=family, link=link).importance
    return table["above_noise"][["idle", "idle_factor"]].mean() if "above_noise" in table else np.nan


def main(samples: int = 200) -> None:
    print(f"{'':20}{'tested':>8}{'alarms':>8}")
    for family, links in LINKS.items():
        for link in links:
            found = np.array([alarms(family, link, seed) for seed in range(samples)], float)
            print(f"{family:10}{link:10}{np.isfinite(found).mean():8.2f}{np.nanmean(found):8.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
