"""What comes of an experiment's analyses, of which some may fail while the others go on."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shapdist.config.experiment import message_of
from shapdist.config.wording import listed
from shapdist.engine.directory import Directory
from shapdist.engine.faults import OUT_OF_MEMORY, RunError
from shapdist.errors import InputError
from shapdist.pipeline.outputs import rebuild
from shapdist.results.experiment import Experiment, ExperimentManifest, hold_experiment, write_summary

if TYPE_CHECKING:
    from shapdist.monitoring.changes import Changes


@dataclass
class Failures:
    """The errors of the analyses that failed, by their names, among ``count`` analyses."""

    count: int
    errors: dict[str, Exception] = field(default_factory=dict)

    @property
    def are_all(self) -> bool:
        return len(self.errors) == self.count

    @contextmanager
    def noting(self, name: str) -> Iterator[None]:
        """Keep an error in the block from stopping the other analyses."""
        try:
            yield
        except MemoryError:
            self.errors[name] = RunError(OUT_OF_MEMORY)
        except (InputError, RunError) as error:
            # The error's own traceback would keep the analysis's rows alive.
            self.errors[name] = type(error)(str(error))
        except Exception as error:
            self.errors[name] = RunError("".join(traceback.format_exception(error)).rstrip())

    def raise_any(self) -> None:
        """Raise one error that tells of them all. It is an InputError only if they all are."""
        if not self.errors:
            return
        kind = InputError if all(isinstance(each, InputError) for each in self.errors.values()) else RunError
        raise kind(f"{self.heading()}\n{message_of(self.errors, self.count)}")

    def heading(self) -> str:
        """A sentence that names the analyses, and quotes no data."""
        return f"{len(self.errors):,} of {self.count:,} analyses failed: {listed(self.errors)}."


@dataclass(frozen=True)
class Outcome:
    """What came of an experiment. There is no ``experiment`` to show if all its analyses failed."""

    experiment: Experiment | None
    failures: Failures

    @property
    def changes(self) -> "Mapping[str, Changes | None]":
        return self.experiment.changes if self.experiment else {}

    def whole(self) -> Experiment:
        """The experiment, or an error if any of its analyses failed."""
        self.failures.raise_any()
        assert self.experiment is not None
        return self.experiment


def rebuild_experiment(
    directory: Directory, manifest: ExperimentManifest, *, measure: str | None, level: float | None
) -> Outcome:
    """Rebuild each finished analysis from its shards, and then the summary."""
    finished = [member.name for member in manifest.analyses if member.name not in manifest.failed]
    failures = Failures(len(finished))
    with hold_experiment(directory) as lease:
        for name in finished:
            with failures.noting(name):
                rebuild((directory / name).url, measure=measure, level=level)
        return Outcome(None if failures.are_all else write_summary(lease, manifest), failures)
