"""Evaluating a job's shards on the workers of a dask.distributed client."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from shapdist.engine.batches import Batch, batches
from shapdist.engine.dask_tasks import Branch, Failure, Supervisor, results, send
from shapdist.engine.executor import OnStored, evaluate_shards
from shapdist.engine.serialised import Serialised
from shapdist.engine.store import MemoryStore, Store, Tables
from shapdist.games.job import Job, Shard


def return_shards(batch: Batch, job: Serialised[Job]) -> Tables:
    """The task that sends its tables back, for a store that the workers cannot reach."""
    store = MemoryStore()
    evaluate_shards(job.value, batch.shards, store.write)
    return store.tables


class DaskExecutor:
    """An `Executor` that sends the job to the workers once, and its shards in batches.

    A worker runs ``task(batch, serialised_job, *arguments)``. That returns the tables that it has not stored
    itself, or a `Failure`.
    """

    def __init__(
        self,
        job: Job,
        client: Any,
        supervisor: Supervisor | None = None,
        task: Callable[..., Tables | Failure] = return_shards,
        arguments: Sequence[object] = (),
    ) -> None:
        self._client, self._supervisor, self._task = client, supervisor or Supervisor(), task
        self._arguments = (send(job, client), *arguments)

    def execute(self, shards: Sequence[Shard], store: Store, on_stored: OnStored) -> None:
        """Raises KilledWorker where workers die again and again with no batch finished in between."""
        client = self._client
        work = [Batch(each) for each in batches(shards, sum(self._supervisor.call(client.nthreads).values()))]

        def submit(number: int) -> Branch:
            return Branch(
                client.submit(self._task, work[number], *self._arguments, pure=False, priority=-number)
            )

        with closing(results(client, self._supervisor, submit, len(work))) as finished:
            for number, tables in finished:
                for (table, name), rows in tables.items():
                    store.write(table, name, rows)
                on_stored(work[number].shards)
