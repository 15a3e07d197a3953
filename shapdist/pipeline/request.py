"""Resolving a config file and the command's options into the settings of a run."""

import datetime as dt
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapdist.config.dates import DATE_PLACEHOLDER, dated
from shapdist.config.experiment import load_file
from shapdist.config.layers import Layers
from shapdist.config.load import Loaded
from shapdist.config.member import Member
from shapdist.config.running import Dask, Schedule
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.config.wording import without_credentials
from shapdist.engine.faults import SetupError
from shapdist.errors import InputError
from shapdist.threads import usable_cores

DATE = "{date}"


@dataclass(frozen=True)
class Settings:
    """All that is known of a run before its data is read.

    Attributes
    ----------
    name : that of the config's file, without its suffix.
    outputs : the run's folder, with the placeholders of the day.
    layers : where each key is written, if that takes some finding.
    member, analyses : which of an experiment's analyses this is, and how many there are.
    """

    name: str
    config: Config | SensitivityConfig
    day: dt.date
    outputs: str
    cluster: Dask
    keep_earlier: int | None
    layers: Layers | None = field(default=None, repr=False)
    member: Member | None = None
    analyses: int = 1

    @property
    def title(self) -> str:
        """The name, and within an experiment that of the analysis too."""
        return f"{self.name}/{self.member.name}" if self.member else self.name

    @property
    def schedule(self) -> Schedule | None:
        return self.config.schedule

    @property
    def runs_code(self) -> bool:
        return _names_code(self.config)

    @property
    def output(self) -> str:
        return dated(self.outputs, self.day)

    @property
    def cores(self) -> int:
        return cores_of(self.cluster)

    @contextmanager
    def errors_placed(self) -> Iterator[None]:
        """Add to an InputError in the block the file and the line of each key that it names."""
        try:
            yield
        except InputError as error:
            if self.layers is None or isinstance(error, SetupError):
                raise
            raise type(error)(self.layers.placed(str(error))) from None


@dataclass(frozen=True)
class ExperimentSettings:
    """The same for an experiment, each of whose ``analyses`` has a folder within its own."""

    name: str
    day: dt.date
    outputs: str
    cluster: Dask
    keep_earlier: int | None
    analyses: Sequence[tuple[Member, Settings]]

    @property
    def schedule(self) -> Schedule | None:
        return self.analyses[0][1].schedule

    @property
    def runs_code(self) -> bool:
        return any(settings.runs_code for _, settings in self.analyses)

    @property
    def output(self) -> str:
        return dated(self.outputs, self.day)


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
) -> Settings | ExperimentSettings:
    """The settings of a run or an experiment, from a config file and the options that overrule it."""
    day, name = _day(date), Path(config).stem
    if keep_earlier is not None and keep_earlier < 0:
        raise SetupError(f"--keep-earlier must be 0 or more, not {keep_earlier}.")
    try:
        found = load_file(config, day)
        every = [found] if isinstance(found, Loaded) else [loaded for _, loaded in found]
        outputs = _outputs(every, name, date is not None) if output is None else os.fspath(output)
        dated(outputs, day)
    except InputError as error:
        raise SetupError(without_credentials(str(error))) from None
    if not DATE_PLACEHOLDER.search(outputs) and any(
        (monitor := loaded.config.monitor) and monitor.keep for loaded in every
    ):
        raise SetupError(
            f"{config}: monitor.keep deletes the folders of other days, and this run's has no {DATE}. Put "
            "that in `output`, or use --keep-earlier."
        )
    names_code = any(_names_code(loaded.config) for loaded in every)
    if names_code and not allow_code:
        raise SetupError(
            f"{config}: sensitivity.model names Python code, which would run with your rights. "
            "If you trust it, pass --allow-code (allow_code=True in Python)."
        )
    cluster = _cluster(every[0].config.dask or Dask(), scheduler, workers, names_code)
    first = Settings(name, every[0].config, day, outputs, cluster, keep_earlier)
    if isinstance(found, Loaded):
        return replace(first, layers=found.layers if found.layers.has_other_files else None)
    analyses = [(member, _of_member(first, member, loaded, len(found))) for member, loaded in found]
    return ExperimentSettings(name, day, outputs, cluster, keep_earlier, analyses)


def _outputs(every: Sequence[Loaded], name: str, has_date: bool) -> str:
    """The folder that the config names, or else one that has the day in its path if the run is dated."""
    is_dated = has_date or any(
        loaded.is_dated or loaded.config.schedule or loaded.config.monitor for loaded in every
    )
    return every[0].outputs or (f"runs/{name}/{DATE}" if is_dated else f"runs/{name}")


def _of_member(whole: Settings, member: Member, loaded: Loaded, count: int) -> Settings:
    outputs = f"{whole.outputs.rstrip('/')}/{member.name}"
    return replace(
        whole, config=loaded.config, outputs=outputs, layers=loaded.layers, member=member, analyses=count
    )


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


def _cluster(wanted: Dask, scheduler: str | None, workers: int | None, runs_code: bool) -> Dask:
    if scheduler and workers is not None:
        raise SetupError("--scheduler names a running cluster and --workers starts one. Keep one.")
    if scheduler:
        return Dask(scheduler=scheduler, tls=wanted.tls, wait=wanted.wait)
    if workers is not None:
        if workers < 1:
            raise SetupError(f"--workers must be at least 1, not {workers}.")
        return wanted.model_copy(update={"workers": workers, "scheduler": None})
    if runs_code and not (wanted.scheduler or wanted.slurm):
        # The user's Python holds the GIL, so only processes use all cores.
        return wanted.model_copy(update={"workers": wanted.workers or usable_cores()})
    return wanted
