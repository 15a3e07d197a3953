"""The user's Prefect server where they have one, and otherwise our own for as long as it is needed."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import IO, Self

from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RunError, SetupError


class PrefectServer:
    """Starts as it is entered, before Prefect is imported, so that other work can go on meanwhile.

    An `ephemeral` server has no UI and fires no schedules, and starts sooner.
    """

    def __init__(self, *, ephemeral: bool) -> None:
        self.ephemeral = ephemeral
        # Other users of this machine can reach loopback, and could have a served deployment run their code.
        self.password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or f"admin:{secrets.token_urlsafe()}"
        self.url: str | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes]

    def __enter__(self) -> Self:
        # A profile may name a server too, but reading it takes Prefect, so the process then ends by itself.
        if not os.environ.get("PREFECT_API_URL"):
            self._log = tempfile.TemporaryFile()
            settings = {"PREFECT_SERVER_API_AUTH_STRING": self.password, "PREFECT_SERVER_UI_API_URL": "/api"}
            if self.ephemeral:
                settings["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shapdist.pipeline.server_process"]
                + ["--ephemeral"] * self.ephemeral,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=os.environ | settings,
                # Ctrl-C must not reach it: it still has to record the interrupted run.
                start_new_session=True,
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is not None:
            with self._log, self._process as process:
                if self.url is None:
                    process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=10)
                process.kill()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Wait for the server, and have Prefect use it."""
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import get_current_settings, temporary_settings

        if get_current_settings().api.url is not None or self._process is None:
            _check_configured_server()
            yield
            return
        url = self.wait()
        # An HTTP proxy could not reach our loopback, and must not see the password.
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if "127.0.0.1" not in exempt and exempt != "*":
            os.environ["no_proxy"] = f"127.0.0.1,{exempt}".rstrip(",")
        with temporary_settings({"api.url": f"{url}/api", "api.auth_string": self.password}):
            try:
                yield
            finally:
                # Logs and the stages' states are sent in the background. On a thread with an event loop, as
                # in a notebook, draining them would only return a coroutine.
                with ThreadPoolExecutor(1) as thread:
                    for sender in (APILogWorker, EventsWorker):
                        thread.submit(sender.drain_all, timeout=5, at_exit=False)

    def wait(self) -> str:
        """The address of our own server, once it answers."""
        assert self._process is not None
        for line in self._process.stdout or ():
            if line.strip().isdigit():
                self.url = f"http://127.0.0.1:{int(line)}"
                return self.url
        self._log.seek(0)
        raise RunError(
            "The Prefect server did not start. Set PREFECT_HOME to a folder that you can write, or "
            "PREFECT_API_URL to a running server. It said:\n"
            + without_credentials(self._log.read().decode(errors="replace")[-1500:])
        )


def _check_configured_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if (error := client.api_healthcheck()) is not None:
            raise SetupError(
                without_credentials(f"No Prefect server answers at {client.api_url} ({error}). ")
                + "Start it, or unset PREFECT_API_URL to have shapdist start its own."
            )
