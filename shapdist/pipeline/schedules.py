"""Serving configs on their schedules."""

import datetime as dt
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shapdist.engine.faults import SetupError
from shapdist.pipeline.request import ExperimentSettings, Settings, resolve_settings
from shapdist.pipeline.server import PrefectServer

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment


def serve(
    configs: Sequence[Path], *, allow_code: bool, keep_earlier: int | None, tell: Callable[[str], None]
) -> None:
    """Run each config whenever its schedule says so, until interrupted."""
    by_name: dict[str, tuple[Path, Settings | ExperimentSettings]] = {}
    for config in configs:
        settings = resolve_settings(config, allow_code=allow_code, keep_earlier=keep_earlier)
        if settings.schedule is None:
            raise SetupError(f'{config} has no `schedule`. Add one, such as schedule: "0 2 * * *".')
        if settings.name in by_name:
            raise SetupError(f"{config} and {by_name[settings.name][0]} would share a name. Rename one.")
        by_name[settings.name] = config, settings
    with PrefectServer(ephemeral=False) as server:
        import prefect

        from shapdist.pipeline.serving import ending_without

        deployments = [_deployment(config, settings, allow_code) for config, settings in by_name.values()]
        with server.connected():
            tell(f"Serving {', '.join(by_name)}. Ctrl-C stops.")
            if server.url:
                _free_slots(deployments)
                tell(f"Prefect's UI is at {server.url}; its password is in {_save(server.password)}.")
            # A run waits for no other config's, and Prefect skips one whose own last run is still going.
            with ending_without(server, list(by_name)):
                prefect.serve(*deployments, print_starting_message=False)


def _deployment(
    config: Path, settings: Settings | ExperimentSettings, allow_code: bool
) -> "RunnerDeployment":
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.deployments.runner import EntrypointType, RunnerDeployment
    from prefect.schedules import Cron, Interval

    from shapdist.pipeline.flow import run_config

    schedule = settings.schedule
    assert schedule is not None
    try:
        return RunnerDeployment.from_flow(
            run_config,
            name=settings.name,
            schedule=Cron(schedule.cron, timezone=schedule.timezone)
            if schedule.cron is not None
            else Interval(dt.timedelta(seconds=schedule.interval or 0), timezone=schedule.timezone),
            # Links are followed anew for each run: Kubernetes moves them whenever a ConfigMap is edited.
            parameters={
                "config": str(config.absolute()),
                "allow_code": allow_code,
                "keep_earlier": settings.keep_earlier,
            },
            concurrency_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError as error:
        raise SetupError(f"{config}: Prefect refuses this `schedule` or the file's name: {error}") from None


def _free_slots(deployments: Sequence["RunnerDeployment"]) -> None:
    """Free the slot of a run whose server was killed, which would otherwise skip every later run."""
    from prefect import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
    from prefect.exceptions import ObjectNotFound

    with get_client(sync_client=True) as client:
        for deployment in deployments:
            with suppress(ObjectNotFound):
                if limit := client.read_deployment_by_name(deployment.full_name).global_concurrency_limit:
                    client.update_global_concurrency_limit(
                        limit.name, GlobalConcurrencyLimitUpdate(active_slots=0)
                    )


def _save(password: str) -> Path:
    from prefect.settings import get_current_settings

    path = get_current_settings().home / "shapdist-password"
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(password)
    return path
