"""shapdist beside loops of statsmodels, scikit-learn and glum fits, in one run.

uv run --with glum python -m benchmarks.speed [WORKLOAD...] [--flow]

Ours is the wall time of a whole `analyze` call on all cores, with compiled code warm. A peer gets its
matrices prebuilt, is timed on a random sample of subsets on one thread, is scaled to all subsets, and is
credited with perfect use of all cores. Its fits also check our deviances. --flow adds the time of
`shapdist run`, with intervals and the report, from a Parquet file and with no server running.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
import tabmat
from sklearn import linear_model
from threadpoolctl import threadpool_limits

import shapdist
from benchmarks.workloads import FURTHER, UNTUNED, WORKLOADS
from shapdist.threads import usable_cores

PEER_SECONDS = 2.0
# Past this many rows, glum is many times faster than the peers that need dense matrices.
DENSE_PEER_ROWS = 100_000
FAMILIES = {
    "gaussian": (sm.families.Gaussian(), "normal"),
    "binomial": (sm.families.Binomial(), "binomial"),
    "poisson": (sm.families.Poisson(), "poisson"),
    "gamma": (sm.families.Gamma(sm.families.links.Log()), "gamma"),
    "geometric": (sm.families.NegativeBinomial(alpha=1.0), "negative.binomial(1.0)"),
}


def column(work, name):
    return work.frame[name].to_numpy(float) if name else np.ones(len(work.frame))


def peers_of(work):
    """For each peer, a function that prepares a subset, untimed, and returns its timed fit of the means."""
    family, glum_family = FAMILIES[work.family]
    y, exposure, weights = (column(work, name) for name in (work.response, work.exposure, work.weights))
    offset = np.log(exposure) if work.exposure else None

    def dense(players):
        x = pd.get_dummies(work.columns(players), drop_first=True).to_numpy(float)
        x = x[:, x.std(0) > 0]
        return (x - x.mean(0)) / x.std(0)

    def with_statsmodels(players):
        x = sm.add_constant(dense(players))
        return lambda: sm.GLM(y, x, family=family, offset=offset, var_weights=weights).fit().mu

    def with_glum(players):
        x = tabmat.from_pandas(work.columns(players), drop_first=True) if len(y) > 10_000 else dense(players)
        model = glum.GeneralizedLinearRegressor(family=glum_family, alpha=0, drop_first=True)
        given = weights if work.weights else None
        return lambda: model.fit(x, y, sample_weight=given, offset=offset).predict(x, offset=offset)

    def with_sklearn(players):
        x = dense(players)
        if work.family == "binomial":
            logit = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")
            return lambda: logit.fit(x, y).predict_proba(x)[:, 1]
        power = 1 + (work.family == "gamma")
        model = linear_model.TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky")
        return lambda: model.fit(x, y / exposure, sample_weight=exposure * weights).predict(x) * exposure

    peers = {"glum": with_glum}
    if len(y) <= DENSE_PEER_ROWS:
        peers["statsmodels"] = with_statsmodels
        if work.family in ("binomial", "poisson", "gamma"):
            peers["scikit-learn"] = with_sklearn
    return peers


def gram_seconds(work):
    """A linear model needs no refit: one small solve on the cross-product matrix gives a subset's R²."""
    gram = np.cov(work.frame[[*work.players, work.response]].to_numpy(float), rowvar=False)
    chosen = [
        np.flatnonzero(row) for row in np.random.default_rng(0).random((20_000, len(work.players))) < 0.5
    ]
    start = time.process_time()
    for index in chosen:
        gram[-1, index] @ np.linalg.solve(gram[np.ix_(index, index)], gram[index, -1])
    return (time.process_time() - start) / len(chosen)


def time_peers(work):
    """Each peer's seconds for all subsets, and the lowest deviance found for each sampled mask."""
    full, y, weights = 2 ** len(work.players) - 1, column(work, work.response), column(work, work.weights)
    each_fit, deviances = {}, {}
    with threadpool_limits(1):
        for name, prepare in peers_of(work).items():
            rng, times = np.random.default_rng(0), []
            prepare(work.players[:1])()
            deadline = time.monotonic() + PEER_SECONDS
            while len(times) < 8 or time.monotonic() < deadline:
                drawn = int(rng.integers(1, full))
                for mask in (drawn, full ^ drawn):
                    fit = prepare([player for bit, player in enumerate(work.players) if mask >> bit & 1])
                    start = time.process_time()
                    mean = fit()
                    times.append(time.process_time() - start)
                    deviance = FAMILIES[work.family][0].deviance(y, mean, weights)
                    deviances[mask] = min(deviances.get(mask, np.inf), deviance)
            each_fit[name] = statistics.fmean(times)
        if work.family == "gaussian":
            each_fit["NumPy on X'X"] = gram_seconds(work)
    return {name: seconds * full / usable_cores() for name, seconds in each_fit.items()}, deviances


def time_analyze(work, **changes):
    shapdist.analyze(work.frame, **work.keys | changes | {"predictors": work.players[:2]})
    times = []
    while sum(times) < 1:
        start = time.perf_counter()
        result = shapdist.analyze(work.frame, **work.keys | changes)
        assert len(result.importance) == len(work.players)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def time_flow(work):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "shapdist", "run", work.write_config(Path(folder), method="exact")]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def measure(name, work, flow):
    """Print a workload's line, and return how many times faster than the fastest peer we are."""
    peers, deviances = time_peers(work)
    seconds, result = time_analyze(work)
    ours = result.subsets.set_index("mask")["deviance"]
    excess = np.array([ours[mask] - deviance for mask, deviance in deviances.items()]) / ours[0]
    # The peers stop early, so ours may be a little lower.
    if not np.all((excess < 1e-8) & (excess > -1e-4)):
        sys.exit(f"{name}: a deviance is off by {abs(excess).max():.1e} of the null deviance")
    peer = min(peers, key=peers.get)
    line = f"{name:14} {len(work.frame):>9,} x {len(work.players):2}  {peer:13} {peers[peer]:8.3g} s"
    line += f"  ours {seconds:7.3g} s"
    line += f" {peers[peer] / seconds:5.0f}x  with intervals {time_analyze(work, bootstrap=True)[0]:7.3g} s"
    print(line + (f"  run {time_flow(work):.1f} s" if flow else ""), flush=True)
    return peers[peer] / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS | FURTHER | UNTUNED))
    parser.add_argument("--flow", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for title, group in (("tuned", WORKLOADS), ("further", FURTHER), ("untuned", UNTUNED)):
        names = [name for name in group if name in (arguments.workloads or group)]
        if ratios := [measure(name, group[name](), arguments.flow) for name in names]:
            print(
                f"{title}: lowest {min(ratios):.0f}x, geometric mean {statistics.geometric_mean(ratios):.0f}x"
            )
