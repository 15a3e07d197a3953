"""What the flow costs, and what a second worker gains.

python -m benchmarks.flow [start] [minute]

start: `shapdist run configs/doctor_visits.yaml` with nothing set up, beside an empty flow on Prefect's stock
ephemeral server. minute: a job that takes `shapdist analyze` a minute, through the flow with Prefect's server
and a Dask cluster running. The clusters have one worker or two, and Dask's stock settings or ours. All take
turns, and each ratio is the median of the rounds' own. It needs two cores, and 40 minutes.
"""

import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks.commands import running_prefect, scratch, timed
from benchmarks.workloads import DATA, synthetic
from shapdist.pipeline.cluster import QUIET
from tests.pipeline.servers import Cluster

EMPTY_FLOW = "from prefect import flow; flow(lambda: None, name='empty')()"
MINUTE = 60
ROUNDS = 5


def run(config: Path, folder: Path, *options: object) -> float:
    shutil.rmtree(folder / "out", ignore_errors=True)
    return timed("-m", "shapdist", "run", config, "--output", folder / "out", *options)[0]


def start(folder: Path) -> None:
    config = DATA.parent / "configs" / "doctor_visits.yaml"
    # The first of each makes Prefect's database or compiles, and is left out.
    _, *pairs = [(run(config, folder), timed("-c", EMPTY_FLOW)[0]) for _ in range(4)]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    print(f"shapdist run {ours:.1f} s, an empty flow {empty:.1f} s: {ours / empty:.2f} times")


def analyze(folder: Path) -> float:
    options = ("--response", "y", "--family", "binomial", "--no-bootstrap")
    return timed("-m", "shapdist", "analyze", folder / "data.parquet", *options)[0]


def job_of_a_minute(folder: Path) -> Path:
    def write(rows: int) -> Path:
        return synthetic("binomial", rows, 15, []).write_config(folder, bootstrap=False)

    write(1000)
    analyze(folder)
    idle, rows = analyze(folder), 200_000
    while True:
        config = write(rows)
        seconds = analyze(folder)
        if abs(seconds - MINUTE) < 3:
            print(f"a logit of {rows:,} rows by 15 numbers")
            return config
        rows = int(rows * (MINUTE - idle) / (seconds - idle))


def on_cluster(config: Path, folder: Path, workers: int, settings: dict) -> float:
    env = {f"DASK_{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}
    with Cluster(folder, env=env) as cluster:
        for _ in range(workers):
            cluster.add_worker(env=env)
        # A standing cluster's workers have imported shapdist.
        run(DATA.parent / "configs" / "auto_claim.yaml", folder, "--scheduler", cluster.address)
        return run(config, folder, "--scheduler", cluster.address)


def minute(folder: Path) -> None:
    config = job_of_a_minute(folder)
    # A machine's speed drifts, so compared times are neighbours, and every other round runs backwards.
    turns = {
        "stock 1": partial(on_cluster, config, folder, 1, {}),
        "stock 2": partial(on_cluster, config, folder, 2, {}),
        "analyze": partial(analyze, folder),
        "quiet 2": partial(on_cluster, config, folder, 2, QUIET),
        "quiet 1": partial(on_cluster, config, folder, 1, QUIET),
    }
    rounds = []
    with running_prefect():
        for index in range(ROUNDS):
            rounds.append({name: turns[name]() for name in list(turns)[:: (-1) ** index]})
            print({name: round(rounds[-1][name], 1) for name in turns}, flush=True)

    def ratio(slow: str, fast: str) -> str:
        ratios = [seconds[slow] / seconds[fast] for seconds in rounds]
        return f"{slow} over {fast}: {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"

    for kind in ("stock", "quiet"):
        print(ratio(f"{kind} 2", "analyze"), ratio(f"{kind} 1", f"{kind} 2"), sep="\n")


PARTS = {"start": start, "minute": minute}

if __name__ == "__main__":
    with scratch() as folder:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](folder)
