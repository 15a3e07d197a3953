"""Writing a result's files into its run's folder, and what follows that."""

from shapdist.analysis import format_1
from shapdist.analysis.prepared import AnyPlan
from shapdist.analysis.stages import reduce
from shapdist.config.problems import checked
from shapdist.config.running import Monitor
from shapdist.config.schema import Config
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.engine.directory import Directory
from shapdist.errors import InputError
from shapdist.games.job import Read
from shapdist.pipeline.request import Settings
from shapdist.plan.run import RunPlan
from shapdist.plan.sensitivity import SensitivityPlan
from shapdist.results.experiment import delete_if_emptied
from shapdist.results.folder import RunFolder, hold
from shapdist.results.manifest import Document, FinishedManifest
from shapdist.results.result import Result
from shapdist.results.stored import IMPORTANCE, REPORT, RESULT, StoredRun, result_files

CHANGES = "changes.md"
FILES = (REPORT, IMPORTANCE, RESULT)


def write_outputs(folder: RunFolder, result: Result, finished: FinishedManifest) -> None:
    """Write the result's files. The manifest goes last, so a run counts as finished only with them all."""
    from shapdist.report.audit import Provenance
    from shapdist.report.page import report_html

    for name, content in result_files(result).items():
        folder.write(name, content)
    # Most defaults are of features that the run did not use, and would seem to have been applied.
    chosen = config_of(finished.config).model_dump(mode="json", exclude_defaults=True)
    provenance = Provenance(finished.name, finished.date, finished.fingerprint, finished.versions, chosen)
    folder.write(REPORT, report_html(result.record, provenance).encode())
    folder.record(finished.model_copy(update={"entries": folder.manifest.entries}))


def end_of_run(folder: RunFolder, result: Result, settings: Settings) -> list[Directory]:
    """Give a written run's result its ``changes``, write those, and delete the runs that are not to be kept.

    The runs of other days are where ``settings.outputs`` puts them: at OUTPUT/{date}, or for an experiment's
    analysis at OUTPUT/{date}/ANALYSIS. All ``settings.analyses`` share the false alarms. Returns the folders
    of the other days' runs that it has deleted.
    """
    from shapdist.monitoring.changes import changes_since
    from shapdist.monitoring.pruning import prune
    from shapdist.monitoring.series import runs_before

    outputs, day, monitor = settings.outputs, settings.day, settings.config.monitor or Monitor()
    earlier = runs_before(outputs, day)
    result.changes = changes = changes_since(earlier, day, result.record, monitor, settings.analyses)
    folder.write(CHANGES, None if changes is None else changes.to_markdown().encode())
    if settings.keep_earlier is not None:
        folder.prune(settings.keep_earlier)
    deleted = [run.directory for run in prune(outputs, day, result.record, monitor)]
    for directory in deleted if settings.member else ():
        delete_if_emptied(Directory(directory.url.rpartition("/")[0]))
    return deleted


def rebuild(url: str, *, measure: str | None, level: float | None) -> Result:
    """Reduce a finished run's shards again, perhaps under another measure or level, and rewrite its files."""
    directory = Directory(url)
    # A folder without a run must not even get a lock.
    StoredRun.open(directory)
    with hold(directory) as folder:
        run = StoredRun.open(directory)
        keys = _changed(run.manifest.config, measure, level)
        config = config_of(keys)
        result = reduce(config, *_plan_and_shards(run, config), run.predictions())
        write_outputs(folder, result, run.manifest.model_copy(update={"config": keys}))
    return result


def _plan_and_shards(run: StoredRun, config: Config | SensitivityConfig) -> tuple[AnyPlan, Read]:
    document, read = run.plan_document(), run.files.reader()
    if isinstance(config, SensitivityConfig):
        return SensitivityPlan.model_validate(document), read
    if run.manifest.format == 1:
        return format_1.upgraded(config, document, read)
    return RunPlan.model_validate(document), read


def config_of(keys: Document) -> Config | SensitivityConfig:
    """The config whose keys a manifest holds."""
    model: type[Config | SensitivityConfig] = SensitivityConfig if "sensitivity" in keys else Config
    return checked(model, **keys)


def _changed(keys: Document, measure: str | None, level: float | None) -> Document:
    section = "sensitivity" if "sensitivity" in keys else "bootstrap"
    if measure is not None:
        if section == "sensitivity":
            raise InputError(
                "--measure is for a model's fit, and this is a sensitivity analysis. Leave it out."
            )
        keys = keys | {"measure": measure}
    if level is not None:
        if not keys[section]:
            raise InputError(
                "--level is for intervals, and this run has none. Run it again with `bootstrap`."
            )
        keys = keys | {section: keys[section] | {"level": level}}
    return keys
