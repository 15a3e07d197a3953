"""How often the intervals of gini_lost hold what the fitted models lose on a large population.

python benchmarks/validation.py [SAMPLES]
"""

import sys

import numpy as np
import pandas as pd

import shapdist
from shapdist.decisions.ranking import gini

PLAYERS = {"strong": [1], "weak": [2], "idle": [3], "area": [4, 5, 6, 7, 8]}
KEYS = {"response": "y", "family": "poisson", "exposure": "years", "predictors": list(PLAYERS)}
ROWS, FOLDS = 3000, 3


def book(rows, rng):
    """Overdispersed claims, in clusters of five rows that share a frailty and a predictor."""
    cluster = np.arange(rows) // 5
    numbers = [rng.exponential(size=rows), rng.normal(size=rows)[cluster], rng.normal(size=rows)]
    area, years = rng.integers(6, size=rows), rng.uniform(0.1, 1, rows)
    mean = years * np.exp(-0.8 + 0.3 * numbers[0] + 0.12 * numbers[1] + 0.1 * (area % 3))
    frame = pd.DataFrame(dict(zip(PLAYERS, [*numbers, pd.Categorical(area)], strict=True)))
    frame = frame.assign(
        years=years, cluster=cluster, y=rng.poisson(mean * rng.gamma(3, 1 / 3, rows)[cluster])
    )
    return frame, np.column_stack([np.ones(rows), *numbers, area[:, None] == np.arange(1, 6)]), mean


def losses(frame, design, population):
    """What the population's Gini loses without each player, under models that are fitted to these rows."""
    (everyone, columns, mean), ginis = population, []
    for dropped in [[], *PLAYERS.values()]:
        x, beta = np.delete(design, dropped, axis=1), np.zeros(design.shape[1] - len(dropped))
        for _ in range(8):
            fitted = frame.years.to_numpy() * np.exp(x @ beta)
            beta += np.linalg.solve(x.T * fitted @ x, x.T @ (frame.y.to_numpy() - fitted))
        order = np.argsort(np.delete(columns, dropped, axis=1) @ beta)
        ginis.append(gini(everyone.years.to_numpy()[order], mean[order]))
    return ginis[0] - np.array(ginis[1:])


def main(samples=200):
    rng = np.random.default_rng(0)
    population, held = book(30_000, rng), {"test rows": [], "folds": []}
    for seed in range(samples):
        frame, design, _ = book(ROWS, rng)
        # The folds that a seed deals the clusters into.
        fold = np.random.default_rng([seed, 1]).permutation(ROWS // 5)[frame.cluster] % FOLDS
        truths = [losses(frame[fold != each], design[fold != each], population) for each in range(FOLDS)]
        for name, holdout, truth in [
            ("test rows", {"column": "test"}, truths[0]),
            ("folds", {"folds": FOLDS}, np.mean(truths, axis=0)),
        ]:
            keys = KEYS | {"measure": "heldout_kl", "holdout": holdout, "cluster": "cluster", "seed": seed}
            found = shapdist.analyze(frame.assign(test=fold == 0), bootstrap=300, **keys).importance.loc[
                list(PLAYERS)
            ]
            held[name].append((found.gini_lost_lower <= truth) & (truth <= found.gini_lost_upper))
    print(pd.DataFrame({name: pd.DataFrame(each).mean() for name, each in held.items()}).round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
