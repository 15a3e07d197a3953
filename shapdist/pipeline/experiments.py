"""Running an experiment's analyses in turn, on one cluster and one reading of the data."""

from collections.abc import Callable, Iterator

from shapdist.config.data_spec import data_spec
from shapdist.config.schema import Config
from shapdist.data.prepare.sharing import SharedData
from shapdist.engine.directory import Directory
from shapdist.engine.memory import usable_bytes
from shapdist.pipeline.outcomes import Failures, Outcome
from shapdist.pipeline.request import ExperimentSettings, Settings
from shapdist.results.experiment import ExperimentManifest, hold_experiment, write_manifest, write_summary
from shapdist.results.result import Result

# The share of this machine's memory that the columns of analyses still to come may take.
_SHARE_FOR_DATA = 0.25


def in_turn(settings: ExperimentSettings) -> Iterator[tuple[str, Settings, SharedData]]:
    """Each analysis's name and settings, with the data made ready for its turn."""
    configs = (own.config for _, own in settings.analyses)
    specs = [data_spec(config) if isinstance(config, Config) else None for config in configs]
    shared = SharedData(specs, _SHARE_FOR_DATA * usable_bytes())
    for turn, (member, own) in enumerate(settings.analyses):
        shared.begin(turn)
        yield member.name, own, shared


def run_analyses(settings: ExperimentSettings, run_one: Callable[[Settings, SharedData], Result]) -> Outcome:
    """Have ``run_one`` take each analysis through its stages, and write the summary of those that finish."""
    members = [member for member, _ in settings.analyses]
    failures, changes = Failures(len(members)), {}

    def manifest() -> ExperimentManifest:
        unfinished = [member.name for member in members if member.name not in changes]
        return ExperimentManifest.of(settings.name, settings.day.isoformat(), members, unfinished)

    with hold_experiment(Directory(settings.output)) as lease:
        for name, own, shared in in_turn(settings):
            with failures.noting(name):
                changes[name] = run_one(own, shared).changes
            if name in changes:
                # If the run is stopped now, what an earlier one left in the other folders is no part of it.
                write_manifest(lease, manifest())
        if failures.are_all:
            return Outcome(None, failures)
        experiment = write_summary(lease, manifest())
    experiment.changes = changes
    return Outcome(experiment, failures)
