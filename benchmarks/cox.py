"""A Cox model beside a loop of R's coxph.fit: python -m benchmarks.cox [WORKLOAD...] [--rows N...]

It needs Rscript with the package survival, such as Debian's r-cran-survival.

Ours is the least wall time of a few whole `analyze` calls on all cores, with compiled code warm and the
bootstrap off. R gets its matrix prebuilt and sorted by time, computes no residuals, and starts each fit from
that of a subset with one player more or less. Its processor time on a random sample of subsets is scaled to
all subsets, and credited with perfect use of all cores. The last column is the largest difference between the
two deviances, over the number of events.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import shapdist
from shapdist.threads import usable_cores

PLAYERS, SAMPLED_SUBSETS = 12, 24
# The levels of the players that are factors, and the steps of time in a median lifetime: 0 for no ties.
WORKLOADS = {
    "mixed": ((2, 2, 3, 4, 5, 8), 1000),
    "numbers": ((), 1000),
    "untied": ((2, 2, 3, 4, 5, 8), 0),
}


def cohort(rows: int, levels: tuple[int, ...], steps: int) -> pd.DataFrame:
    """Correlated predictors whose effects range from strong to slight. About half the rows are censored."""
    rng = np.random.default_rng(0)
    strength = rng.permutation(0.5 * 0.75 ** np.arange(PLAYERS)) * rng.choice([-1, 1], PLAYERS)
    effects = [rng.normal(size=size) for size in levels]
    latent = 0.5 * rng.normal(size=(rows, 1)) + rng.normal(size=(rows, PLAYERS))
    frame = pd.DataFrame(latent).add_prefix("x")
    for index, effect in enumerate(effects):
        codes = pd.qcut(latent[:, index], len(effect), labels=False)
        frame[f"x{index}"], latent[:, index] = pd.Categorical(codes), effect[codes]
    death = rng.weibull(1.5, rows) * np.exp(-latent @ strength / 1.5)
    death /= np.median(death)
    lost = rng.exponential(1.5, rows)
    seen = np.minimum(death, lost)
    return frame.assign(time=np.ceil(seen * steps) if steps else seen, died=death < lost)


def time_r(frame: pd.DataFrame) -> tuple[float, dict[int, float]]:
    """R's seconds for all subsets on all cores, and the deviances of those that it fitted."""
    blocks = [
        pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in frame.columns[:PLAYERS]
    ]
    rng = np.random.default_rng(1)
    masks = rng.choice(np.flatnonzero(np.bitwise_count(np.arange(1 << PLAYERS)) > 1), SAMPLED_SUBSETS)
    neighbours = masks ^ 1 << rng.integers(PLAYERS, size=len(masks))
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([frame.time, frame.died, *blocks]).T.tofile(Path(folder, "rows.bin"))
        np.savetxt(Path(folder, "players.txt"), np.repeat(range(PLAYERS), [each.shape[1] for each in blocks]))
        np.savetxt(Path(folder, "masks.txt"), np.column_stack([masks, neighbours]))
        printed = subprocess.check_output(["Rscript", Path(__file__).with_suffix(".R"), folder], text=True)
    seconds, deviances = np.loadtxt(printed.splitlines()).T
    return seconds.mean() * 2**PLAYERS / usable_cores(), dict(zip(masks.tolist(), deviances, strict=True))


def time_ours(
    frame: pd.DataFrame, repeats: int, bootstrap: bool = False
) -> tuple[float, float, shapdist.Result]:
    """The least wall time, the least processor time over the cores, and the result."""
    times = []
    for _ in range(repeats):
        wall, used = time.perf_counter(), time.process_time()
        result = shapdist.analyze(frame, response="time", event="died", family="cox", bootstrap=bootstrap)
        times.append((time.perf_counter() - wall, (time.process_time() - used) / usable_cores()))
    return *np.min(times, axis=0), result


def measure(name: str, sizes: list[int]) -> None:
    """Print a line for each number of rows. R and the intervals are timed on the first."""
    first = None
    for rows in sizes:
        frame = cohort(rows, *WORKLOADS[name])
        seconds, used, result = time_ours(frame, repeats=3 if rows <= 200_000 else 1)
        line = f"{name:8} {rows:>9,} x {PLAYERS}  ours {seconds:6.3g} s (processor {used:.3g} s a core)"
        if first is None:
            first, (peer, deviances) = seconds, time_r(frame)
            ours = result.subsets.set_index("mask")["deviance"]
            gap = (
                max(abs(ours[mask] - deviance) for mask, deviance in deviances.items()) / result.record.events
            )
            line += f"  with intervals {time_ours(frame, 1, bootstrap=True)[0]:.3g} s"
            line += f"  R {peer:.3g} s  {peer / seconds:.0f}x  {gap:.0e}"
        else:
            line += f"  {seconds / first:.1f} times as long"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    time_ours(cohort(500, *WORKLOADS["mixed"]), 1)
    for name in arguments.workloads or WORKLOADS:
        measure(name, arguments.rows)
