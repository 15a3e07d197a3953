"""The stage that prepares a run from a terminal or a script. It starts before its flow, to save time."""

from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

from shapdist.pipeline.request import Settings
from shapdist.pipeline.stages import Ready, Run, begin, cluster_of, prepare_job
from shapdist.waiting import ends_within, interruptible


class Preparing(ExitStack):
    """Reads the data and fits the full models on another thread, while Prefect starts.

    Leaving it stops that thread, and lets go of the run's folder and cluster.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._cluster = self.enter_context(cluster_of(settings))
        self._run: Run | None = None
        self._prepared: Future[Ready]
        if settings.runs_code:
            # A user's module may need the main thread as it is imported, to set a signal handler for one.
            self._prepared = Future()
            self._prepared.set_result(prepare_job(settings, self._cluster))
        else:
            self._prepared = self.enter_context(interruptible(partial(prepare_job, settings, self._cluster)))

    def ends_within(self, seconds: float) -> bool:
        """Wait so long for the job to be prepared, or for that to fail. Returns whether either happened."""
        return ends_within(seconds, self._prepared)

    def finish(self) -> Run:
        """Wait for the job, and take the run's folder. Raises any error of the preparing."""
        if self._run is None:
            while not self.ends_within(60):
                pass
            self._run = self.enter_context(begin(self._settings, self._prepared.result(), self._cluster))
        return self._run
