"""Kill a worker or the whole run at a random moment, and check that the results are always identical.

python -m benchmarks.chaos [KILLS [SEED]] [--lake MILLIONS [--players 10]]

Each round starts in an empty folder, takes one blow, and is run again if that ended it. Its result.json and
every shard must then equal an undisturbed run's, byte for byte. With `--lake`, the job takes the partitioned
route over so many million rows, and every other blow falls at any time, not after a shard.
"""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.commands import running_prefect, scratch, timed
from benchmarks.lake import write_lake
from benchmarks.workloads import synthetic
from tests.pipeline.servers import started, until

BLOWS = ("SIGKILL to a worker", "SIGKILL to the run", "SIGKILL to a worker", "Ctrl-C", "SIGKILL to all")


def stored(out: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in [out / "result.json", *out.glob("*/*.parquet")]}


def workers_of(run: psutil.Popen) -> list[psutil.Process]:
    workers = []
    for child in run.children():
        # A short-lived child may end between being listed and being asked.
        with suppress(psutil.NoSuchProcess):
            if "spawn_main" in " ".join(child.cmdline()):
                workers.append(child)
    return workers


def shards_in(out: Path) -> int:
    return len(list(out.glob("*/*.parquet")))


def disturb(
    command: tuple, out: Path, blow: str, shards: int, seconds: float, rng: random.Random
) -> tuple[int, int]:
    """Strike ``seconds`` after so many shards are stored. Returns their number then, and the exit status."""
    with started(*command) as run:
        until(lambda: workers_of(run) and shards_in(out) >= shards)
        time.sleep(seconds)
        found = shards_in(out)
        if run.poll() is not None or not (workers := workers_of(run)):
            return -1, 0
        if blow == "SIGKILL to a worker":
            rng.choice(workers).kill()
        elif blow == "SIGKILL to the run":
            run.kill()
        else:
            os.killpg(run.pid, signal.SIGINT if blow == "Ctrl-C" else signal.SIGKILL)
        run.communicate(timeout=300)
        return found, run.returncode


def lake_config(folder: Path, millions: float, players: int) -> Path:
    keys = write_lake(folder / "lake", round(millions * 1e6), players)
    (folder / "lake.yaml").write_text(
        json.dumps(keys | {"data": "lake", "output": "out", "route": "partitioned"})
    )
    return folder / "lake.yaml"


def main(kills: int, seed: int, lake: float | None, players: int) -> int:
    rng = random.Random(seed)
    identical = 0
    with scratch() as folder, running_prefect():
        if lake:
            config = lake_config(folder, lake, players)
        else:
            config = synthetic("binomial", 20_000, 12, []).write_config(folder, bootstrap={"replicates": 100})
        out, command = folder / "out", ("shapdist", "run", config, "--workers", 2)
        seconds = timed("-m", "shapdist", "run", config)[0]
        undisturbed = stored(out)
        shards = len(undisturbed) - 1
        for number in range(kills):
            blow, found = BLOWS[number % len(BLOWS)], -1
            # A blow that comes after the work has ended does not count.
            while found < 0:
                shutil.rmtree(out, ignore_errors=True)
                moment = (
                    (0, rng.uniform(0, seconds))
                    if lake and number % 2
                    else (rng.randrange(shards - 2), rng.uniform(0, 0.1))
                )
                found, status = disturb(command, out, blow, *moment, rng)
            if status:
                # On another kind of cluster.
                timed("-m", "shapdist", "run", config)
            same = stored(out) == undisturbed
            identical += same
            outcome = f"{'resumed' if status else 'went on'}, {'identical' if same else 'DIFFERENT'}"
            print(f"{number + 1:3} {blow:20} at {found:2} of {shards} shards: {outcome}", flush=True)
    print(f"{identical} of {kills} identical")
    return identical < kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kills", type=int, nargs="?", default=20)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument("--lake", type=float)
    parser.add_argument("--players", type=int, default=10)
    sys.exit(main(**vars(parser.parse_args())))
