"""shapdist beside the fastest loop of statsmodels, scikit-learn or glum fits, and large books beside glum.

uv run --with glum python -m benchmarks.speed [GROUP or WORKLOAD...] [--flow] [--intervals]

The groups `tuned` and `books` are the default, and give the README's headline. Ours is the wall time of a
whole `analyze` call on all cores, with compiled code warm. A peer is timed on a random sample of subsets on
one thread, is scaled to all subsets, and is credited with perfect use of all cores; `peers.py` says what else
it gets for free. A book is analysed by the default call, with intervals, and its unit is one glum fit of the
full model on all cores. The peers' fits also check our deviances. --intervals adds the time with intervals,
and --flow that of `shapdist run`, with intervals and the report, from a Parquet file and with no server.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import shapdist
from benchmarks.peers import time_full_fit, time_peers
from benchmarks.workloads import BOOKS, FURTHER, UNTUNED, WORKLOADS

GROUPS = {"tuned": WORKLOADS, "further": FURTHER, "untuned": UNTUNED, "books": BOOKS}
# The rows of a first call, which compiles whatever the timed calls need.
WARMING_ROWS = 50_000


def time_analyze(work, **changes):
    shapdist.analyze(work.frame[:WARMING_ROWS], **work.keys | changes | {"predictors": work.players[-8:]})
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


def check(name, excess):
    """``excess`` is our deviance less a peer's, over the null deviance. The peers stop early."""
    if not np.all((excess < 1e-8) & (excess > -1e-3)):
        sys.exit(f"{name}: a deviance is off by {np.abs(excess).max():.1e} of the null deviance")


def times_faster(name, work, arguments):
    """Print a workload's line, and return how many times faster than the fastest peer we are."""
    peers, deviances = time_peers(work)
    seconds, result = time_analyze(work)
    ours = result.subsets.set_index("mask")["deviance"]
    check(name, np.array([ours[mask] - deviance for mask, deviance in deviances.items()]) / ours[0])
    peer = min(peers, key=peers.get)
    line = f"{name:14} {len(work.frame):>9,} x {len(work.players):3}  {peer:21} {peers[peer]:7.3g} s"
    line += f"  ours {seconds:7.3g} s {peers[peer] / seconds:5.0f}x"
    if arguments.intervals:
        line += f"  with intervals {time_analyze(work, bootstrap=True)[0]:7.3g} s"
    print(line + (f"  run {time_flow(work):.1f} s" if arguments.flow else ""), flush=True)
    return peers[peer] / seconds


def in_full_fits(name, work):
    """Print a book's line, and return the default call's time over that of one glum fit."""
    peer, deviance = time_full_fit(work)
    seconds, result = time_analyze(work, bootstrap=True, method="auto")
    record = result.to_dict()
    check(name, (record["deviance"] - deviance) / record["null_deviance"])
    line = f"{name:14} {len(work.frame):>9,} x {len(work.players):3}  {'one glum fit':21} {peer:7.3g} s"
    print(f"{line}  ours {seconds:7.3g} s {seconds / peer:5.1f} fits, {record['method']}", flush=True)
    return seconds / peer


def summary(ratios):
    mean = statistics.geometric_mean(ratios)
    return f"geometric mean {mean:.1f}, from {min(ratios):.1f} to {max(ratios):.1f}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
    parser.add_argument("names", nargs="*", default=["tuned", "books"], help=", ".join(known))
    parser.add_argument("--intervals", action="store_true")
    parser.add_argument("--flow", action="store_true")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(known)):
        parser.error(f"unknown: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    warnings.simplefilter("ignore")
    for title, group in GROUPS.items():
        names = [name for name in group if {name, title} & set(arguments.names)]
        if names and group is BOOKS:
            fits = [in_full_fits(name, group[name]()) for name in names]
            print(f"books, in glum fits: {summary(fits)}")
        elif names:
            ratios = [times_faster(name, group[name](), arguments) for name in names]
            print(f"{title}, times faster than the fastest peer: {summary(ratios)}")


if __name__ == "__main__":
    main()
