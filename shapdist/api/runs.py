"""Stored runs."""

import datetime as dt
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapdist.monitoring.history import History
    from shapdist.results.experiment import Experiment
    from shapdist.results.result import Result


def run(
    config: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    date: dt.date | str | None = None,
    allow_code: bool = False,
    keep_earlier: int | None = None,
) -> "Result | Experiment":
    """Run a config as a Prefect flow on a Dask cluster, and store the results. Running it again resumes.

    A config with `analyses` or a `grid` gives an `Experiment`. If some of its analyses fail, the error is
    raised once the others are stored, and `load` opens those.

    Parameters
    ----------
    config : path
        A YAML config.
    output : path or URL
        The run's folder. By default it is the config's `output`, or else runs/NAME.
    scheduler : str
        The address of a running Dask scheduler.
    workers : int
        How many worker processes to start on this machine.
    date : date or str
        The day that stands for {date} in the config. By default it is today.
    allow_code : bool
        Whether the config may name Python code to run, as a sensitivity analysis's `model` does.
    keep_earlier : int
        Delete all but this many of the latest runs in the folder's earlier/. By default all stay.
    """
    from shapdist.pipeline.launch import launch

    options = {"output": output, "scheduler": scheduler, "workers": workers, "date": date}
    found, _ = launch(os.fspath(config), allow_code=allow_code, keep_earlier=keep_earlier, **options)
    from shapdist.pipeline.outcomes import Outcome

    return found.whole() if isinstance(found, Outcome) else found


def load(folder: str | os.PathLike[str]) -> "Result | Experiment":
    """A finished run or an experiment, from its folder: a path or URL. Subsets are read when first used."""
    from shapdist.engine.directory import Directory
    from shapdist.results.experiment import Experiment
    from shapdist.results.stored import StoredRun

    directory = Directory(folder)
    return Experiment.open(directory) or StoredRun.open(directory).result()


def history(folder: str | os.PathLike[str], *, baseline: dt.date | str | None = None) -> "History":
    """The dated runs in a folder over time, each compared with the one before and with its baseline.

    Parameters
    ----------
    folder : path or URL
        It holds a run for each day, or an experiment for each day.
    baseline : date or str
        The baseline is the first run from this day on. By default each run's `monitor` says.
    """
    from shapdist.config.problems import checked
    from shapdist.config.running import Monitor
    from shapdist.engine.directory import Directory
    from shapdist.monitoring.history import History

    return History(Directory(folder), Monitor() if baseline is None else checked(Monitor, baseline=baseline))
