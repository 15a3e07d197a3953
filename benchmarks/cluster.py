"""How much faster than one core a cluster of 100 would be. It is simulated, as `recording.py` describes.

python -m benchmarks.cluster memory [JOB ...] [--rows 2000000] [--players 10] [--save FOLDER]
python -m benchmarks.cluster command FILE run CONFIG ...
python -m benchmarks.cluster replay FILE [--cores 100]

`memory` analyses claims as a frame, with intervals, from the frame to the result. `command` records a real
`shapdist run` on the partitioned route into FILE, as `benchmarks.lake --record FILE` does. Its workers must
have one thread each. `replay` prints a recording again.
"""

import argparse
import pickle
import sys
import time
from functools import partial, partialmethod
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd

from benchmarks import recording
from benchmarks.recording import Recording, RecordingWorkers, Stage, load, report, save

FIVE_IMPUTATIONS = {"missing": "multiple_imputation", "imputations": 5}
# Each job's keys, and the columns in which a tenth of the values are missing.
JOBS = {
    "plain": ({}, []),
    "imputations": (FIVE_IMPUTATIONS, ["x0"]),
    "chained": (FIVE_IMPUTATIONS, ["x0", "x1", "f4"]),
    "inference": ({"inference": True}, []),
    "segments": ({"by": "region"}, []),
    "folds": ({"measure": "heldout_kl"}, []),
    "nuisance": ({"family": "negative_binomial"}, []),
}


def job_of(name: str, rows: int, players: int) -> tuple[pd.DataFrame, dict]:
    from benchmarks.lake import YEARS, claims

    frame = pd.concat(
        [claims(year, year, rows // YEARS, players) for year in range(YEARS)], ignore_index=True
    )
    model = {
        "response": "y",
        "family": "poisson",
        "exposure": "exposure",
        "predictors": list(frame)[:players],
    }
    (keys, gapped), rng = JOBS[name], np.random.default_rng(0)
    frame = frame.astype({name: "category" for name in frame if name.startswith("f")})
    frame = frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < 0.1) for name in gapped})
    frame["region"] = pd.Categorical(rng.integers(8, size=len(frame)))
    return frame, model | keys


def _on_a_new_worker(job, shard):
    """A shard's table, from a job that has kept no fit of another shard. Its arrays are not copied."""
    buffers = []
    pickled = cloudpickle.dumps(job, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=buffers).evaluate(shard)


class _TwiceExecutor:
    """An `Executor` that times the shards each on a worker of its own, and then in turn as one core does."""

    def __init__(self, job, workers: RecordingWorkers) -> None:
        self._job, self._workers = job, workers

    def execute(self, shards, store, on_stored) -> None:
        self._workers.map(partial(_on_a_new_worker, self._job), shards)
        recorded, start = self._workers.recording, time.process_time()
        stage = recorded.stages[-1]
        for shard in shards:
            store.write(shard.table, shard.name, self._job.evaluate(shard))
        stage.name, stage.in_turn, stage.shared = "shards", time.process_time() - start, []
        del recorded.stages[recorded.stages.index(stage) + 1 :]
        recorded.skip()


def record_in_memory(frame: pd.DataFrame, keys: dict) -> list[Stage]:
    from shapdist import chunks
    from shapdist.analysis import models
    from shapdist.config.load import config_from_keys
    from shapdist.engine.rounds import run_rounds
    from shapdist.engine.store import MemoryStore
    from shapdist.partitions import workers as local

    recorded = Recording()
    # Everything runs in turn on one core, as if it were all that the driver had.
    local.for_each = chunks.for_each = recorded.for_each
    local.usable_cores = lambda: 1
    workers = RecordingWorkers(local.Threads(), recorded)
    config, store = config_from_keys(keys), MemoryStore()
    prepared = models.prepare(config, frame, keeps_shards=True, workers=workers)
    run_rounds(prepared.job, store, _TwiceExecutor(prepared.job, workers))
    models.reduce(config, prepared.plan, store.read, prepared.predictions)
    return recorded.end()


def memory(jobs: list[str], rows: int, players: int, folder: Path | None) -> None:
    # Small jobs first, which import the libraries and load the compiled code.
    record_in_memory(*job_of("plain", 20_000, 10))
    for name in jobs:
        record_in_memory(*job_of(name, 5000, 5))
        stages = record_in_memory(*job_of(name, rows, players))
        print(f"\n{name}: {rows:,} rows, {players} players")
        report(stages)
        if folder:
            save(stages, folder / f"{name}.json")


def command(path: Path, arguments: list[str]) -> None:
    """The driver's time counts from before it imports Prefect and Dask, and includes Dask's scheduler."""
    recorded = Recording()
    from shapdist import chunks
    from shapdist.cli import main
    from shapdist.engine.dask_workers import DaskWorkers
    from shapdist.partitions import workers as local

    def recorded_call(workers, method, is_summed, function, items):
        return recorded.call(method.__get__(workers), function, items, is_summed)

    local.for_each = chunks.for_each = recorded.timed_for_each
    cloudpickle.register_pickle_by_value(recording)
    DaskWorkers.map = partialmethod(recorded_call, DaskWorkers.map, False)
    DaskWorkers.total = partialmethod(recorded_call, DaskWorkers.total, True)
    status, stages = main(arguments), recorded.end()
    save(stages, path)
    report(stages)
    sys.exit(status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("memory")
    part.add_argument("jobs", nargs="*", default=["imputations", "inference"], help=", ".join(JOBS))
    part.add_argument("--rows", type=int, default=2_000_000)
    part.add_argument("--players", type=int, default=10)
    part.add_argument("--save", type=Path)
    part.set_defaults(call=lambda given: memory(given.jobs, given.rows, given.players, given.save))
    part = parts.add_parser("command")
    part.add_argument("file", type=Path)
    part.add_argument("arguments", nargs=argparse.REMAINDER)
    part.set_defaults(call=lambda given: command(given.file, given.arguments))
    part = parts.add_parser("replay")
    part.add_argument("file", type=Path)
    part.add_argument("--cores", type=int, default=100)
    part.set_defaults(call=lambda given: report(load(given.file), given.cores))
    given = parser.parse_args()
    given.call(given)
