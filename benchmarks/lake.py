"""The time and memory of `shapdist run` on a lake of Parquet files, with small workers.

python -m benchmarks.lake MILLIONS [--players 10] [--workers 2] [--memory 1GB] [--route auto] [--compare]
                          [--record FILE]

Memory is the peak over all the run's processes, without mapped files. `--compare` also runs `analyze` on the
same rows as one frame, for the largest difference in a Shapley value and the ratio of the times. The lake is
written to the temporary folder, where a million rows of ten players take 25 MB. `--record` keeps the CPU
times of the run's tasks in FILE, and prints what `benchmarks.cluster` makes of them.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import shapdist
from benchmarks.commands import scratch
from benchmarks.recording import load, report

FILE_ROWS = 500_000
LEVELS = (2, 4, 7, 12, 22, 300, 3, 5, 9, 40)
YEARS = 10


def claims(index: int, year: int, rows: int, players: int) -> pd.DataFrame:
    """One file's policies. The predictors drift with the year, and large factors gain a level in the last."""
    rng, numbers = np.random.default_rng([1, index]), max(3, players // 3)
    common = 0.5 * rng.standard_normal(rows, np.float32) + 0.05 * (year - YEARS // 2)
    columns, eta = {}, np.full(rows, -2.3)
    for player, strength in enumerate(0.35 * 0.85 ** np.random.default_rng(0).permutation(players)):
        latent = common + rng.standard_normal(rows, np.float32)
        if player < numbers:
            columns[f"x{player}"] = latent
            eta += strength * latent
            continue
        size = LEVELS[(player - numbers) % len(LEVELS)]
        last = size - 1 - (size > 20 and year < YEARS - 1)
        codes = np.clip((latent + 2) * size / 4, 0, last).astype(int)
        columns[f"f{player}"] = pd.Categorical.from_codes(
            codes, [f"level {code}" for code in range(last + 1)]
        )
        eta += strength * np.random.default_rng(player).normal(size=size)[codes]
    exposure = rng.uniform(0.05, 1, rows).round(3)
    return pd.DataFrame(columns | {"exposure": exposure, "y": rng.poisson(exposure * np.exp(eta))})


def write_lake(folder: Path, rows: int, players: int) -> dict:
    """Write files that are sorted by year. Returns the keys of their model."""
    files = -(-rows // FILE_ROWS)
    for index in range(files):
        year = YEARS - 1 - YEARS * (files - 1 - index) // files
        frame = claims(index, year, min(FILE_ROWS, rows - index * FILE_ROWS), players)
        (folder / f"year={2015 + year}").mkdir(parents=True, exist_ok=True)
        frame.to_parquet(folder / f"year={2015 + year}" / f"part-{index:04}.parquet")
    return {"response": "y", "family": "poisson", "exposure": "exposure", "predictors": list(frame)[:players]}


def own_bytes(run: psutil.Popen) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in [run, *run.children(recursive=True)]:
            with suppress(psutil.Error):
                memory = process.memory_info()
                total += memory.rss - memory.shared
    return total


def measured(config: Path, record: Path | None = None) -> tuple[float, int]:
    """The seconds that the config's run takes, and its peak memory."""
    start, peak = time.perf_counter(), 0
    program = ["benchmarks.cluster", "command", record] if record else ["shapdist"]
    run = psutil.Popen([sys.executable, "-m", *program, "run", config], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        peak = max(peak, own_bytes(run))
        time.sleep(0.2)
    if run.returncode:
        sys.exit(run.returncode)
    return time.perf_counter() - start, peak


def compare(lake: Path, keys: dict, stored: pd.DataFrame, seconds: float) -> None:
    frame = pd.read_parquet(lake)
    shapdist.analyze(frame[:: len(frame) // 20_000 + 1], **keys)
    start = time.perf_counter()
    whole = shapdist.analyze(frame, **keys).importance
    print(f"{seconds / (time.perf_counter() - start):.2f} times the time of a frame in memory")
    ratios = (stored["se"] / whole["se"])[whole["shapley"] > 10 * whole["se"]]
    print(
        f"Shapley values off by at most {(stored['shapley'] - whole['shapley']).abs().max():.1e}; "
        f"standard errors {ratios.min():.2f} to {ratios.max():.2f} times as large"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("millions", type=float)
    for option, default in {"players": 10, "workers": 2, "memory": "1GB", "route": "auto"}.items():
        parser.add_argument(f"--{option}", type=type(default), default=default)
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    with scratch() as folder:
        keys = write_lake(folder / "lake", round(options.millions * 1e6), options.players)
        where = {"data": "lake", "output": "out", "route": options.route}
        dask = {"workers": options.workers, "threads": 1, "memory": options.memory}
        (folder / "lake.yaml").write_text(json.dumps(keys | where | {"dask": dask}))
        seconds, peak = measured(folder / "lake.yaml", options.record)
        result = shapdist.load(folder / "out")
        route = json.loads((folder / "out" / "manifest.json").read_text())["plan"]["route"]
        print(
            f"{result.record.rows:,} rows by {options.players} players, {result.record.method}, "
            f"route {route}, {options.workers} workers of {options.memory}: "
            f"{seconds:.1f} s, {peak / 1e9:.2f} GB",
            flush=True,
        )
        if options.record:
            report(load(options.record))
        print(f"Again, with nothing changed: {measured(folder / 'lake.yaml')[0]:.1f} s", flush=True)
        if options.compare:
            compare(folder / "lake", keys, result.importance, seconds)


if __name__ == "__main__":
    main()
