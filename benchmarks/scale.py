"""How time and memory grow with rows and players, and how near the kernel is to the machine's limit.

python -m benchmarks.scale [rows] [players] [sampling] [kernel] [compile]

Each job that reports memory runs in a process of its own, and the figure is that process's peak. Rows
beyond memory are measured by `benchmarks.lake`.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np

import shapdist
from benchmarks.workloads import VISITS, public, synthetic
from shapdist.analysis.models import prepare
from shapdist.attribution import orderings
from shapdist.config.load import config_from_keys
from shapdist.kernel import schedule
from shapdist.model.interface import DEVIANCE_TOLERANCE
from shapdist.model.subsets import Orderings, Subtree

TEN_PLAYERS = 3, [2, 3, 5, 6, 8, 12, 22]


def timed(data, keys):
    start = time.perf_counter()
    result = shapdist.analyze(data, **keys)
    return time.perf_counter() - start, result


def _with_peak(data, keys):
    seconds = timed(data, keys)[0]
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return f"{seconds:.1f} s, {int(peak.split()[1]) / 2**20:.2f} GB"


def apart(data, keys):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, data, keys).result()


def rows():
    seconds = {}
    for count in (50_000, 500_000, 5_000_000):
        work = synthetic("poisson", count, *TEN_PLAYERS)
        seconds[count] = timed(work.frame, work.keys)[0]
    small, large = seconds[500_000], seconds[5_000_000]
    print(
        f"10 players: 500,000 rows {small:.2f} s, 5 million {large:.2f} s, {large / small:.1f} times as long"
    )


def players():
    for family, count in (("binomial", 20), ("gaussian", 28)):
        work = synthetic(family, 5000, count, [])
        print(f"{family}, 5,000 rows, {count} players, exact:", apart(work.frame, work.keys), flush=True)
    work = synthetic("binomial", 5000, 200, [])
    print("binomial, 5,000 rows, 200 players, sampled:", apart(work.frame, work.keys | {"method": "sampled"}))


def sampling():
    work = synthetic("binomial", 20_000, 60, [])
    keys = work.keys | {"method": "sampled"}
    seconds, result = timed(work.frame, keys)
    total, error = result.record.total, result.importance["sampling_error"].max()
    # The spread of the gains over plain random orderings says how many of those the tolerance would take.
    fitter = prepare(config_from_keys(keys), work.frame).job.work["0-0"].fitter
    positions = np.random.default_rng(0).random((200, 60)).argsort(axis=1)
    spread = (
        orderings.gains(fitter.evaluate(Orderings(positions))["deviance"].reshape(200, -1), positions)
        .std(axis=0)
        .max()
    )
    plain = (spread / result.record.null_deviance / total / 0.001) ** 2 * 59
    fits = result.record.fits
    print(
        f"60 players, 20,000 rows: {seconds:.1f} s and {fits:,} fits for an error of {error / total:.5f}; "
        f"plain orderings need {plain:,.0f} fits, {plain / fits:.0f} times as many"
    )


@numba.njit(fastmath=True)
def _stream(columns, beta, eta):
    """No more than a linear predictor and an exp for each row, in blocks that stay in the cache."""
    total = 0.0
    for start in range(0, columns.shape[1] - len(eta) + 1, len(eta)):
        eta[:] = 0
        for j in range(len(beta)):
            column = columns[j, start : start + len(eta)]
            for i in range(len(eta)):
                eta[i] += beta[j] * column[i]
        for i in range(len(eta)):
            power = 1 + eta[i] / 256 * (1 + eta[i] / 512 * (1 + eta[i] / 768 * (1 + eta[i] / 1024)))
            for _ in range(8):
                power *= power
            total += power
    return total


def kernel():
    for family in ("poisson", "binomial"):
        work = synthetic(family, 100_000, 12, [])
        glm = prepare(config_from_keys(work.keys), work.frame).job.work["0-0"].fitter
        solver = glm._solver
        batch = np.ones((1, 8, 12), bool), solver.beta[None, :, None]
        seconds = min(timeit.repeat(partial(solver.passes.losses, solver.table, *batch), number=1, repeat=50))
        print(f"{family}, 12 numbers: {seconds / 8e-4:.2f} ns a row, subset and pass, with the gradient")
        members = Subtree(glm.order, 12, 0).members
        print(
            f"{solver.walk(schedule.subtree(members), DEVIANCE_TOLERANCE).sweeps.mean():.2f} passes a subset"
        )
    arguments = np.ascontiguousarray(work.frame[work.players].to_numpy().T), np.full(12, 0.1), np.empty(500)
    seconds = min(timeit.repeat(lambda: _stream(*arguments), number=1, repeat=50))
    print(f"streaming the same columns through a vectorised exp: {seconds / 1e-4:.2f} ns a row")


def first_run():
    work = public("doctor_visits", "visits", "poisson", VISITS)
    keys = work.keys | {"bootstrap": True}
    script = f"import shapdist; shapdist.analyze('data/doctor_visits.parquet', **{keys})"
    with tempfile.TemporaryDirectory() as cache:
        for title in ("first run", "second run"):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            print(f"{title} of a new process: {time.perf_counter() - start:.1f} s")


PARTS = {
    "rows": rows,
    "players": players,
    "sampling": sampling,
    "kernel": kernel,
    "compile": first_run,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
