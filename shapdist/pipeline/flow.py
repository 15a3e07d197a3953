"""The Prefect flows. Their tasks are a run's stages; shards are plain Dask futures, which cost far less."""

import datetime as dt
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from prefect import Flow, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext

from shapdist.config.member import Member
from shapdist.config.wording import without_credentials
from shapdist.data.prepare.sharing import SharedData
from shapdist.data.read.reader import Unreachable
from shapdist.engine.directory import Directory
from shapdist.engine.faults import OUT_OF_MEMORY, RESUME, RunError, SetupError
from shapdist.errors import InputError
from shapdist.pipeline import stages
from shapdist.pipeline.alarms import announce
from shapdist.pipeline.experiments import run_analyses
from shapdist.pipeline.outage import OUTAGES, Patience
from shapdist.pipeline.outcomes import Outcome
from shapdist.pipeline.outputs import end_of_run
from shapdist.pipeline.progress import Progress
from shapdist.pipeline.request import ExperimentSettings, Settings, resolve_settings
from shapdist.pipeline.supervision import RunCluster
from shapdist.results.result import Result

Value = TypeVar("Value")
NAME = "shapdist"


class _Flow(Flow):
    """A flow whose URLs lose their credentials before Prefect stores its parameters."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return {
            name: without_credentials(value) if isinstance(value, str) else value
            for name, value in super().serialize_parameters(parameters).items()
        }


def _flow(**options: Any) -> Callable[[Callable[..., Any]], Flow]:
    return partial(_Flow, persist_result=False, **options)


class _Stages:
    """Runs functions as tasks. Prefect stores an error's text, so it gets one that quotes no data."""

    def __init__(self, config: str, analysis: Member | None = None) -> None:
        self.config, self.suffix = config, f" {analysis.name}" if analysis else ""
        self.error: Exception | None = None
        self.written: Result | None = None

    def __call__(self, name: str, function: Callable[..., Value], *arguments: Any) -> Value:
        # The stored shards are the checkpoint. Prefect is given no arguments, which it would search and hash.
        # It keeps a task and its value until the flow ends, so these hold the rows only while it runs.
        calls, values = [partial(function, *arguments)], []

        @task(name=name + self.suffix, cache_policy=NO_CACHE, persist_result=False, retries=0)
        def stage() -> None:
            try:
                return values.append(calls.pop()())
            except MemoryError:
                self.error = RunError(OUT_OF_MEMORY)
            except Exception as error:
                self.error = error
            raise self._discreet(self.error)

        stage()
        return values.pop()

    def _discreet(self, error: Exception) -> Exception:
        if isinstance(error, SetupError | RunError):
            return type(error)(without_credentials(str(error)))
        if isinstance(error, InputError):
            return type(error)(
                "The data does not suit the config. The reason may quote it, so it is not "
                f"logged: `shapdist run {self.config}` with this run's --date gives it."
            )
        frames = "".join(traceback.format_tb(error.__traceback__))
        return RuntimeError(
            f"{type(error).__name__}, whose text may quote data and is not logged, at\n{frames}"
        )


def _finish(run: stages.Run, stage: _Stages) -> Result:
    shards = stage("evaluate", _evaluate, run)
    result = stage("reduce", stages.reduce_stored, run)
    stage("write", stages.write, run, shards, result)
    stage("publish", _publish, run, result)
    stage.written = result
    return result


def _prepared(
    stack: ExitStack, settings: Settings, cluster: RunCluster, shared: SharedData | None = None
) -> stages.Run:
    """The stage that prepares a run. Its folder is held until the stack is closed."""
    try:
        return stack.enter_context(
            stages.begin(settings, stages.prepare_job(settings, cluster, shared), cluster)
        )
    except InputError as error:
        # Late data is the commonest failure of a night, and its message has no rows to quote.
        is_late = isinstance(error, Unreachable) or _has_no_data(settings)
        raise SetupError(str(error)) if is_late else error from None


def _experiment(config: str, settings: ExperimentSettings) -> Outcome:
    """Take each analysis through the stages of a single run."""

    def run_one(own: Settings, shared: SharedData) -> Result:
        stage = _Stages(config, own.member)
        try:
            with ExitStack() as stack:
                return _finish(stage("prepare", _prepared, stack, own, cluster, shared), stage)
        except Exception as logged:
            # Prefect keeps the error that it has logged, whose frames lead to the rows.
            traceback.clear_frames(logged.__traceback__)
            error, stage.error = stage.error or logged, None
        raise error

    with stages.cluster_of(settings).kept() as cluster:
        return run_analyses(settings, run_one)


def _fail_for(outcome: Outcome) -> None:
    """Fail the flow if an analysis has failed. Its stage has logged as much of the reason as may be."""
    if outcome.failures.errors:
        raise RunError(outcome.failures.heading())


def _evaluate(run: stages.Run) -> dict[str, list[str]]:
    with Progress() as progress:
        return stages.evaluate(run, progress, progress.bar)


def _publish(run: stages.Run, result: Result) -> None:
    for deleted in end_of_run(run.folder, result, run.settings):
        get_run_logger().info("Under monitor.keep, the run in %s has been deleted.", deleted)
    get_run_logger().info("The results are in %s", run.folder.directory)
    # The table alone: warnings and segments quote values of the data.
    rows = result.importance.reset_index().round(6).to_dict("records")
    with suppress(*OUTAGES):
        create_table_artifact(rows, key=_key(run, "importance"), description="Shapley values")
    if result.changes:
        announce(result.changes, _key(run, "changes"), run.settings)


def _key(run: stages.Run, kind: str) -> str:
    """The key under which the UI keeps an artifact's history. It may hold only these characters."""
    return re.sub(r"[^a-z0-9]+", "-", f"{run.settings.title}-{kind}".lower()).strip("-")


def run_launched(config: str, settings: Settings, prepare: Callable[[], stages.Run]) -> Result:
    """The flow for a terminal or a script, with ``prepare`` as its first stage. Errors are raised in full."""
    stage = _Stages(config)

    @_flow(name=NAME, flow_run_name=f"{_plain(settings.name)} {{date}}", retries=0)
    def launched(config: str, date: dt.date) -> Result:
        return _finish(stage("prepare", prepare), stage)

    try:
        return launched(config, settings.day)
    except Exception as error:
        failure = error
    if stage.error:
        raise stage.error
    return _despite(failure, stage.written)


def run_launched_experiment(config: str, settings: ExperimentSettings) -> Outcome:
    """The same for an experiment. The errors of its analyses are in its outcome."""
    outcomes: list[Outcome] = []

    @_flow(name=NAME, flow_run_name=f"{_plain(settings.name)} {{date}}", retries=0)
    def launched(config: str, date: dt.date) -> None:
        outcomes.append(_experiment(config, settings))
        _fail_for(outcomes[-1])

    try:
        launched(config, settings.day)
    except Exception as error:
        if outcomes and outcomes[-1].failures.errors:
            return outcomes[-1]
        if not outcomes and not isinstance(error, OUTAGES):
            raise
        return _despite(error, next(iter(outcomes), None))
    return outcomes[-1]


def _despite(failure: Exception, written: Value | None) -> Value:
    """What was written before the Prefect server failed, if that was all."""
    reason = without_credentials(str(failure).partition("\n")[0]) or type(failure).__name__
    if written is None:
        raise RunError(f"The Prefect server failed ({reason}). {RESUME}")
    print(f"The results are whole, but the Prefect server failed to record that ({reason}).", file=sys.stderr)
    return written


def _plain(name: str) -> str:
    """The name, with the braces escaped that Prefect would take for a template."""
    return name.replace("{", "{{").replace("}", "}}")


@_flow(name=NAME)
def run_config(
    config: str,
    date: dt.date | None = None,
    output: str | None = None,
    scheduler: str | None = None,
    allow_code: bool = False,
    keep_earlier: int | None = None,
) -> Result | Outcome:
    """Run one config, or an experiment. `date` is by default the day for which the run was scheduled."""
    Patience.of(_context().client)
    settings = resolve_settings(
        config,
        date=date or _scheduled_day(),
        output=output,
        scheduler=scheduler,
        allow_code=allow_code,
        keep_earlier=keep_earlier,
    )
    _describe(settings)
    if isinstance(settings, ExperimentSettings):
        outcome = _experiment(config, settings)
        _fail_for(outcome)
        return outcome
    stage = _Stages(config)
    with stages.cluster_of(settings) as cluster, ExitStack() as stack:
        return _finish(stage("prepare", _prepared, stack, settings, cluster), stage)


@_flow(name=f"{NAME}-batch")
def run_folder(
    folder: str,
    date: dt.date | None = None,
    scheduler: str | None = None,
    allow_code: bool = False,
    keep_earlier: int | None = None,
) -> None:
    """Run every config in a folder. One that fails does not stop the others, but fails the batch."""
    configs = sorted(path for path in Path(folder).glob("*") if path.suffix.lower() in (".yaml", ".yml"))
    if not configs:
        raise SetupError(f"{folder} holds no .yaml file. Give the folder of the configs.")
    Patience.of(_context().client)
    day = date or _scheduled_day()
    failed = [
        config.name
        for config in configs
        if not run_config(
            str(config), day, None, scheduler, allow_code, keep_earlier, return_state=True
        ).is_completed()
    ]
    if failed:
        raise RunError(f"{len(failed)} of {len(configs)} configs failed: {', '.join(failed)}.")


def _has_no_data(settings: Settings) -> bool:
    source = getattr(settings.config, "data", None)
    try:
        return bool(source and source.path and not Directory(source.path).exists(""))
    except (SetupError, RunError):
        return False


def _context() -> Any:
    return FlowRunContext.get()


def _scheduled_day() -> dt.date | None:
    """The day for which a deployment's run was scheduled, whatever its delays and retries; else None."""
    flow_run = _context().flow_run
    if flow_run.deployment_id is None:
        return None
    schedules = _context().client.read_deployment(flow_run.deployment_id).schedules
    zone = schedules[0].schedule.timezone if schedules else None
    return flow_run.expected_start_time.astimezone(ZoneInfo(zone or "UTC")).date()


def _describe(settings: Settings | ExperimentSettings) -> None:
    """Tell the server what only the config knows: the run's name, and how often to retry it."""
    client, flow_run = _context().client, _context().flow_run
    schedule, policy = settings.schedule, None
    if schedule and flow_run.deployment_id:
        retries = {"retries": schedule.retries, "retry_delay": schedule.retry_delay}
        policy = flow_run.empirical_policy.model_copy(update=retries)
    client.update_flow_run(flow_run.id, name=f"{settings.name} {settings.day}", empirical_policy=policy)
