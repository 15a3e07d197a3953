"""Resolving a config file and the command's options into the settings of a run."""

import datetime as dt
import os
from dataclasses import dataclass
from pathlib import Path

from shapdist.config.load import load_config
from shapdist.config.running import Dask
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.config.wording import without_credentials
from shapdist.engine.faults import SetupError
from shapdist.errors import InputError
from shapdist.threads import usable_cores

DATE = "{date}"
# Stands in for the day, to find where a config uses it.
_ANY_DAY = dt.date(1001, 2, 3)


@dataclass(frozen=True)
class Settings:
    """All that is known of a run before its data is read. `outputs` has {date} in place of the day."""

    name: str
    config: Config | SensitivityConfig
    day: dt.date
    outputs: str
    cluster: Dask
    keep_earlier: int | None

    @property
    def runs_code(self) -> bool:
        return _names_code(self.config)

    @property
    def output(self) -> str:
        return self.outputs.replace(DATE, self.day.isoformat())

    @property
    def cores(self) -> int:
        return cores_of(self.cluster)


def cores_of(cluster: Dask) -> int:
    """How many shards run at once, taking a running cluster for one of this machine's size."""
    started = (cluster.workers or 1) * (cluster.threads or 1)
    if cluster.slurm:
        return started
    return min(started, usable_cores()) if cluster.workers else usable_cores()


def resolve_settings(
    config: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    date: dt.date | str | None = None,
    allow_code: bool = False,
    keep_earlier: int | None = None,
) -> Settings:
    """The settings of a run, from a config file and the options that overrule it."""
    day = _day(date)
    if keep_earlier is not None and keep_earlier < 0:
        raise SetupError(f"--keep-earlier must be 0 or more, not {keep_earlier}.")
    try:
        loaded, undated = load_config(config, date=day), load_config(config, date=_ANY_DAY)
    except InputError as error:
        raise SetupError(without_credentials(str(error))) from None
    if _names_code(loaded) and not allow_code:
        raise SetupError(
            f"{config}: sensitivity.model names Python code, which would run with your rights. "
            "If you trust it, pass --allow-code (allow_code=True in Python)."
        )
    name = Path(config).stem
    if output is not None:
        outputs = os.fspath(output)
    elif undated.output is not None:
        outputs = undated.output.replace(_ANY_DAY.isoformat(), DATE)
    elif date is not None or loaded.schedule is not None or loaded != undated:
        outputs = f"runs/{name}/{DATE}"
    else:
        outputs = f"runs/{name}"
    return Settings(name, loaded, day, outputs, _cluster(loaded, scheduler, workers), keep_earlier)


def _names_code(config: Config | SensitivityConfig) -> bool:
    return isinstance(config, SensitivityConfig) and config.names_code


def _day(date: dt.date | str | None) -> dt.date:
    if date is None:
        return dt.date.today()
    try:
        return (
            dt.date.fromisoformat(date) if isinstance(date, str) else dt.date(date.year, date.month, date.day)
        )
    except ValueError:
        raise SetupError(
            f'The date "{date}" is not a day. Write it as YEAR-MONTH-DAY, such as 2030-01-31.'
        ) from None


def _cluster(config: Config | SensitivityConfig, scheduler: str | None, workers: int | None) -> Dask:
    wanted = config.dask or Dask()
    if scheduler and workers is not None:
        raise SetupError("--scheduler names a running cluster and --workers starts one. Keep one.")
    if scheduler:
        return Dask(scheduler=scheduler, tls=wanted.tls, wait=wanted.wait)
    if workers is not None:
        if workers < 1:
            raise SetupError(f"--workers must be at least 1, not {workers}.")
        return wanted.model_copy(update={"workers": workers, "scheduler": None})
    if _names_code(config) and not (wanted.scheduler or wanted.slurm):
        # The user's Python holds the GIL, so only processes use all cores.
        return wanted.model_copy(update={"workers": wanted.workers or usable_cores()})
    return wanted
