"""Where a config runs, when, and where its results go."""

import datetime as dt
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shapdist.config.base import Section, beside_config

# These reach a job script, and a config may come from someone else, so they hold nothing that a shell reads.
Word = Annotated[str, Field(pattern=r"^[\w.,:@+-]+$")]
Size = Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[kKMGT]i?B$")]


class Tls(Section):
    """The PEM files for a scheduler at a tls:// address, relative to the config."""

    ca: str
    """The certificate of the authority that signed the scheduler's."""
    cert: str
    """Your certificate."""
    key: str | None = None
    """Its private key, unless `cert` holds that too."""

    @field_validator("ca", "cert", "key")
    @classmethod
    def _beside_config(cls, path: str | None, info: ValidationInfo) -> str | None:
        return path and str(beside_config(path, info, "dask", "tls", str(info.field_name)))


class Slurm(Section):
    """How to ask SLURM for workers, each as one job. Other settings come from Dask's jobqueue.yaml."""

    queue: Word | None = None
    """The partition."""
    account: Word | None = None
    """The account that is charged."""
    walltime: Word = "04:00:00"
    """Each job's time limit."""
    interface: Word | None = None
    """The network interface over which the nodes reach this machine, such as ib0."""


class Dask(Section):
    """The cluster. With no keys, it is one worker inside this process, on all cores."""

    scheduler: str | None = None
    """The address of a running scheduler, such as tls://dask.example.org:8786."""
    tls: Tls | None = None
    """The certificates for that scheduler."""
    slurm: Slurm | None = None
    """Start the workers as SLURM jobs."""
    workers: PositiveInt | None = None
    """How many worker processes, or SLURM jobs, to start."""
    threads: PositiveInt | None = None
    """The threads of each worker that is started: one by default."""
    memory: Size | None = None
    """The memory of each worker that is started, such as 8GB."""
    wait: PositiveFloat | None = None
    """How many seconds a run may be without a worker before it fails: 20, or an hour under SLURM."""

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        started = [key for key in ("slurm", "workers", "threads", "memory") if getattr(self, key)]
        if self.scheduler and started:
            raise ValueError(f"`scheduler` names a running cluster and `{started[0]}` starts one. Keep one")
        if self.slurm and not self.memory:
            raise ValueError("SLURM needs each worker's `memory`, such as memory: 8GB")
        if started and not (self.slurm or self.workers):
            raise ValueError(f"`{started[0]}` is for each of several `workers`. Say how many")
        return self

    @property
    def has_processes(self) -> bool:
        """Whether the workers are processes of their own."""
        return bool(self.workers or self.scheduler or self.slurm)


class Schedule(Section):
    """When `shapdist serve` runs the config. A text alone is its `cron`."""

    cron: str | None = None
    """Minute, hour, day, month and weekday, such as "0 2 * * *"."""
    interval: PositiveFloat | None = None
    """Seconds between runs, in place of `cron`."""
    timezone: str = "UTC"
    """The zone of `cron` and of `{date}`, such as Europe/Paris."""
    retries: Annotated[int, Field(ge=0)] = 2
    """How often a failed run is resumed."""
    retry_delay: Annotated[int, Field(ge=0)] = 300
    """Seconds before each retry."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'"{name}" is not a time zone. Use a name such as Europe/Paris') from None
        return name

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError('Give either `cron`, such as "0 2 * * *", or `interval` in seconds')
        return self


def _as_day(value: Any) -> Any:
    if value is None or value is False or isinstance(value, dt.date):
        return value
    try:
        return dt.date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a day, such as 2030-01-31, or false") from None


def _text_is_cron(value: Any) -> Any:
    return {"cron": value} if isinstance(value, str) else value


class Monitor(Section):
    """How a dated run is compared with earlier ones, and how many of those are kept."""

    baseline: Annotated[
        dt.date | Literal[False] | None,
        BeforeValidator(_as_day, json_schema_input_type=dt.date | Literal[False] | None),
    ] = None
    """The baseline is the first run from this day on; false for none. By default a year back."""
    false_alarms: float = Field(default=0.05, gt=0, le=0.5)
    """The most that a run's chance of an alarm may be, where nothing has changed."""
    keep: Annotated[int, Field(ge=2)] | None = None
    """Delete all dated runs but the baseline and this many of the latest. By default all are kept."""


class Runnable(Section):
    """The keys that every kind of config has."""

    dask: Dask | None = None
    """Where `shapdist run` fits the subsets: on this machine, unless this says otherwise."""
    schedule: Annotated[
        Schedule | None, BeforeValidator(_text_is_cron, json_schema_input_type=str | Schedule)
    ] = None
    """When `shapdist serve` runs this config."""
    monitor: Monitor | None = None
    """The baseline of a dated run, its rate of false alarms, and how many runs are kept."""
    output: str | None = None
    """The run's folder: a path or URL, which may hold {date}. By default runs/NAME."""
