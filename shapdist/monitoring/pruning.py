"""Deleting the runs of earlier days, where the config asks for that."""

import datetime as dt
import os
from contextlib import suppress

from shapdist.config.running import Monitor
from shapdist.engine.faults import SetupError
from shapdist.monitoring.changes import baseline_of, may_be_baseline
from shapdist.monitoring.series import DatedRun, runs_of
from shapdist.results.folder import delete_run
from shapdist.schema.kinds import AnyResult


def prune(outputs: str, day: dt.date, record: AnyResult, monitor: Monitor) -> list[DatedRun]:
    """After the run of that day, delete all finished runs but the latest and the baseline. Returns them."""
    if monitor.keep is None:
        return []
    runs = [run for run in runs_of(outputs) if run.manifest]
    # A day that is filled in late cannot tell which run the later days have as their baseline.
    if not runs or runs[-1].day != day:
        return []
    name = runs[-1].manifest and runs[-1].manifest.name
    runs = [run for run in runs if run.manifest and run.manifest.name == name]
    # The earliest is the baseline again if a change of the model is taken back.
    kept = [*may_be_baseline(runs, day, monitor)[:1], baseline_of(runs, day, record, monitor)]
    kept += runs[-monitor.keep :]
    deleted = []
    for run in runs:
        if not (any(run is each for each in kept) or _is_linked(run, runs[-1])):
            # It stays while another command is using it.
            with suppress(SetupError):
                delete_run(run.directory)
                deleted.append(run)
    return deleted


def _is_linked(run: DatedRun, latest: DatedRun) -> bool:
    """Whether a link leads to the run, or to one of its folders, which is then kept in an archive."""
    if not run.directory.is_local:
        return False
    for folder, inner, _ in os.walk(run.directory.root):
        if any(os.path.islink(os.path.join(folder, name)) for name in inner):
            return True
    root = os.path.commonpath([run.directory.root, latest.directory.root])
    within = os.path.relpath(run.directory.root, root)
    return os.path.realpath(run.directory.root) != os.path.join(os.path.realpath(root), within)
