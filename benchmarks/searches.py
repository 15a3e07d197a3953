"""The searches on a simulated book of 50 candidates: what they find, how often they err, and what they cost.

python benchmarks/searches.py choices [SAMPLES [ROWS]]
python benchmarks/searches.py coverage [SAMPLES]
python benchmarks/searches.py exact
python benchmarks/searches.py large [ROWS]
"""

import sys
import time

import numpy as np
import pandas as pd

import shapdist

REAL = [f"real{index}" for index in range(10)]
CLAIMS = {"response": "claims", "family": "poisson", "exposure": "years", "bootstrap": False}
SEARCHES = ["best_models", "overlaps", "missing_interactions"]


def book(rows, seed, planted=0.0):
    """Ten real predictors, three of them factors; a near copy of each; and thirty columns of noise."""
    rng = np.random.default_rng(seed)
    common, columns, eta = rng.normal(size=rows), {}, -1.0
    for index, name in enumerate(REAL):
        x = 0.4 * common + 0.9 * rng.normal(size=rows)
        copy = 0.95 * x + 0.31 * rng.normal(size=rows)
        if index >= 7:
            x, copy = (np.digitize(each, [-0.8, 0, 0.8]) for each in (x, copy))
        eta = eta + (0.12 + 0.015 * index) * (-1) ** index * (x - x.mean())
        columns[name], columns[f"copy{index}"] = (pd.Categorical(v) if index >= 7 else v for v in (x, copy))
    for index in range(30):
        noise = rng.exponential(size=rows) if index % 2 else rng.normal(size=rows) + 0.3 * common
        columns[f"noise{index}"] = pd.Categorical(rng.integers(5, size=rows)) if index % 6 == 0 else noise
    eta = eta + planted * columns["real0"] * columns["real1"]
    years = rng.uniform(0.2, 1, rows)
    return pd.DataFrame(columns).assign(
        years=years, claims=rng.poisson(years * np.exp(eta) * rng.gamma(4, 0.25, rows))
    )


def timed(frame, **keys):
    start = time.process_time()
    return shapdist.analyze(frame, **keys), time.process_time() - start


def choices(samples=20, rows=20_000):
    keys, clean, first, alarms = CLAIMS | {"tolerance": 0.1}, 0, 0, 0
    for seed in range(samples):
        found = shapdist.analyze(book(rows, seed), find="missing_interactions", **keys)
        alarms += (found.missing_interactions.p <= 0.05).any()
        if seed % 4 == 0:
            found = shapdist.analyze(book(rows, seed, 0.12), find=SEARCHES[::2], **keys)
            ten, top = found.best_models.players[10], found.missing_interactions.iloc[0]
            clean += len({name[4:] for name in ten if "noise" not in name}) == 10
            first += [name[4:] for name in top.name] == ["0", "1"] and top.p <= 0.05
            print(f"best ten: {' '.join(ten)}; first interaction: {top.name}, p = {top.p:.1g}", flush=True)
    planted = -(-samples // 4)
    print(f"The best ten hold no noise, and no copy beside its original, in {clean} of {planted} samples.")
    print(f"The planted interaction is first in {first} of {planted}.")
    print(f"With none planted, {alarms} of {samples} samples report one.")


def _small(rows, seed, clustered):
    rng = np.random.default_rng(seed)
    x, cluster = rng.exponential(size=rows), np.arange(rows) // 10
    of_cluster = rng.normal(size=(2, rows))[:, cluster if clustered else np.arange(rows)]
    levels = rng.choice(8, rows, p=np.arange(1, 9) / 36)
    eta = -0.7 + 0.25 * x + 0.08 * (levels % 3) + 0.15 * of_cluster[0] + 0.4 * of_cluster[1]
    columns = {"x": x, "copy": x + 0.4 * rng.normal(size=rows), "area": pd.Categorical(levels)}
    columns |= {"between": of_cluster[0], "noise": pd.Categorical(rng.integers(12, size=rows))}
    return pd.DataFrame(columns).assign(cluster=cluster, y=rng.poisson(np.exp(eta)))


def coverage(samples=200, rows=1500):
    """Overdispersed counts with a skewed number, its near copy, unequal levels and idle ones."""
    keys = {"response": "y", "family": "poisson", "predictors": ["x", "copy", "area", "between", "noise"]}
    keys |= {"groups": {"pair": ["x", "copy"], "rest": ["area", "noise"]}, "find": ["overlaps"]}
    truth = shapdist.analyze(_small(1_000_000, 10**6, False), bootstrap=False, **keys)
    last = pd.concat([truth.importance["last"], truth.groups["last"][["pair", "rest"]]])
    last[["copy", "noise"]] = 0
    for clustered in (False, True):
        own, held, rejected, alarms = keys | {"cluster": "cluster" if clustered else None}, [], [], 0
        for seed in range(samples):
            find = {"find": SEARCHES[1:]} if seed % 2 else {}
            found = shapdist.analyze(_small(rows, seed, clustered), bootstrap=400, **own | find)
            table = pd.concat([found.importance, found.groups.loc[["pair", "rest"]]]).loc[last.index]
            overlaps = found.overlaps.loc[truth.overlaps.index]
            held.append(
                [
                    *last.between(table.last_lower, table.last_upper),
                    *truth.overlaps.value.between(overlaps.lower, overlaps.upper),
                ]
            )
            rejected.append(table.last_p[["copy", "noise"]] <= 0.05)
            alarms += bool(find) and (found.missing_interactions.p <= 0.05).any()
        names = [*(f"last of {name}" for name in last.index), *map(" with ".join, truth.overlaps.index)]
        print(f"clustered: {clustered}\n{pd.Series(np.mean(held, axis=0), names).round(3).to_string()}")
        print(f"last_p's false alarms: {np.mean(rejected):.3f}; an interaction's: {2 * alarms / samples:.3f}")


def exact():
    frame = book(10_000, 0).assign(amount=lambda rows: np.log1p(rows.claims))
    linear = {"response": "amount", "family": "gaussian", "bootstrap": False}
    for keys, players in ((CLAIMS, 8), (CLAIMS, 12), (linear, 20)):
        keys = keys | {"predictors": list(frame)[:players], "method": "exact"}
        times = [[timed(frame, find=find, **keys)[1] for find in ([], SEARCHES[:2])] for _ in range(7)]
        plain, searched = np.min(times, axis=0)
        print(
            f"{keys['family']}, {players} players: {plain:.3f} s, and {searched / plain - 1:+.1%} with both"
        )


def large(rows=500_000):
    frame, keys = book(rows, 0, 0.05), CLAIMS | {"tolerance": 0.01}
    shapdist.analyze(frame[:5000], **keys)
    plain, (found, searched) = timed(frame, **keys)[1], timed(frame, find=SEARCHES, **keys)
    print(found.best_models.loc[10], found.overlaps[:3], found.missing_interactions[:3], sep="\n")
    print(f"{plain:.1f} CPU seconds without the searches, and {searched:.1f} with all three")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (choices, coverage, exact, large)}
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
