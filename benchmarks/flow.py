"""What the flow costs, and what a second worker gains.

python -m benchmarks.flow [start] [overhead] [workers]

start: `shapdist run configs/doctor_visits.yaml` with nothing set up, beside an empty flow on Prefect's stock
ephemeral server. overhead: a job of about a minute with both servers running, beside the same job through
`shapdist analyze`. workers: that job on running clusters of one and of two workers. These take
turns, and each time is the median of three. The clusters have Dask's stock settings.
"""

import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.commands import running_prefect, scratch, timed
from benchmarks.workloads import DATA, synthetic
from shapdist.threads import usable_cores
from tests.pipeline.servers import Cluster

EMPTY_FLOW = "from prefect import flow; flow(lambda: None, name='empty')()"
MINUTE = 60
ROUNDS = 3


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
    idle = analyze(folder)
    write(201_000)
    rows = int(200_000 * MINUTE / (analyze(folder) - idle))
    write(rows)
    rows = int(rows * (MINUTE - idle) / (analyze(folder) - idle))
    print(f"a logit of {rows:,} rows by 15 numbers")
    return write(rows)


def on_cluster(config: Path, folder: Path, workers: int) -> float:
    with Cluster(folder) as cluster:
        for _ in range(workers):
            cluster.add_worker()
        # A standing cluster's workers have imported shapdist.
        run(DATA.parent / "configs" / "auto_claim.yaml", folder, "--scheduler", cluster.address)
        return run(config, folder, "--scheduler", cluster.address)


def main(parts: list[str]) -> None:
    with scratch() as folder:
        if "start" in parts:
            start(folder)
        if parts == ["start"]:
            return
        config = job_of_a_minute(folder)
        cores = usable_cores()
        sizes = {cores} if "overhead" in parts else set()
        sizes |= {1, 2} if "workers" in parts else set()
        rounds = []
        with running_prefect():
            for _ in range(ROUNDS):
                # By the number of workers, and for `analyze` none.
                rounds.append(
                    {0: analyze(folder)} | {n: on_cluster(config, folder, n) for n in sorted(sizes)[::-1]}
                )
                print(
                    "seconds by workers:", {n: round(time, 1) for n, time in rounds[-1].items()}, flush=True
                )
        seconds = {n: statistics.median(times[n] for times in rounds) for n in rounds[0]}
        if "overhead" in parts:
            plain, flow = seconds[0], seconds[cores]
            print(f"the flow {flow:.1f} s, analyze {plain:.1f} s: {flow / plain - 1:+.1%}")
        if "workers" in parts:
            one, two = seconds[1], seconds[2]
            print(f"one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")


if __name__ == "__main__":
    main(sys.argv[1:] or ["start", "overhead", "workers"])
