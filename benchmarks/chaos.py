"""Kill a worker or the whole run at a random moment, and check that the results are always identical.

python -m benchmarks.chaos [KILLS [SEED]]

Each round starts in an empty folder, takes one blow, and is run again if that ended it. Its result.json and
every shard must then equal an undisturbed run's, byte for byte.
"""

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


def disturb(command: tuple, out: Path, blow: str, shards: int, rng: random.Random) -> tuple[int, int]:
    """Strike once so many shards are stored. Returns how many were by then, and the run's exit status."""
    with started(*command) as run:
        until(lambda: workers_of(run) and len(list(out.glob("*/*.parquet"))) >= shards)
        time.sleep(rng.uniform(0, 0.1))
        found = len(list(out.glob("*/*.parquet")))
        if blow == "SIGKILL to a worker":
            rng.choice(workers_of(run)).kill()
        elif blow == "SIGKILL to the run":
            run.kill()
        else:
            os.killpg(run.pid, signal.SIGINT if blow == "Ctrl-C" else signal.SIGKILL)
        run.communicate(timeout=300)
        return found, run.returncode


def main(kills: int = 20, seed: int = 0) -> int:
    rng = random.Random(seed)
    identical = 0
    with scratch() as folder, running_prefect():
        config = synthetic("binomial", 20_000, 12, []).write_config(folder, bootstrap={"replicates": 100})
        out, command = folder / "out", ("shapdist", "run", config, "--workers", 2)
        timed("-m", "shapdist", "run", config)
        undisturbed = stored(out)
        shards = len(undisturbed) - 1
        for number in range(kills):
            shutil.rmtree(out)
            blow = BLOWS[number % len(BLOWS)]
            found, status = disturb(command, out, blow, rng.randrange(shards - 2), rng)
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
    sys.exit(main(*map(int, sys.argv[1:])))
