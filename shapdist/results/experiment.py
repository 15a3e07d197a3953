"""An experiment's folder: a run for each analysis, and the files that set them side by side."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from shapdist.config.member import Member
from shapdist.config.wording import suggestion
from shapdist.engine.directory import Directory
from shapdist.engine.faults import SetupError
from shapdist.report import experiment_tables
from shapdist.report.experiment_reading import ExperimentReading
from shapdist.results.folder import Lease, hold, refuse_if_taken, remove_if_vacated
from shapdist.results.manifest import MANIFEST, foreign, json_bytes, read_json
from shapdist.results.result import Destination, Result, delivered
from shapdist.results.stored import REPORT, StoredRun, csv_bytes
from shapdist.schema.kinds import FORMAT, AnyResult

if TYPE_CHECKING:
    from rich.console import RenderableType

    from shapdist.monitoring.changes import Changes

EXPERIMENT = "experiment.json"
SUMMARY = "summary.csv"


class ExperimentManifest(BaseModel):
    """What experiment.json holds: the config's name, the run's day, all analyses, and the unfinished."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int
    name: str
    date: str
    analyses: list[Member]
    failed: list[str]

    @classmethod
    def of(cls, name: str, date: str, analyses: Sequence[Member], failed: Sequence[str]) -> Self:
        return cls(format=FORMAT, name=name, date=date, analyses=list(analyses), failed=list(failed))

    @field_validator("analyses")
    @classmethod
    def _within_the_folder(cls, analyses: list[Member]) -> list[Member]:
        # Files are rewritten under these names, so none may lead out of the folder.
        if not all(re.fullmatch(r"\w[\w.-]*", member.name) for member in analyses):
            raise ValueError("an analysis has no name of a folder")
        return analyses


class Experiment(Mapping[str, Result]):
    """The results of an experiment's finished analyses, by the names of their folders.

    Each is read from its folder when it is asked for. The experiment that ``run`` returns has the ``changes``
    of each analysis since earlier runs, by the same names.
    """

    def __init__(self, directory: Directory, manifest: ExperimentManifest) -> None:
        self.directory, self.manifest = directory, manifest
        self.changes: Mapping[str, Changes | None] = {}
        self._records: dict[str, AnyResult] = {}
        for member in manifest.analyses:
            # A later run may have begun in an analysis's folder, or that may have been deleted.
            with suppress(SetupError):
                if member.name not in manifest.failed:
                    self._records[member.name] = StoredRun.open(directory / member.name).record()

    @classmethod
    def open(cls, directory: Directory) -> "Experiment | None":
        """The experiment in this folder, or None if it holds none."""
        manifest = read_experiment(directory)
        if manifest is None:
            return None
        if not (experiment := cls(directory, manifest)):
            raise SetupError(
                f"{directory}: none of its analyses is whole. `shapdist run` on its config resumes them."
            )
        return experiment

    def __getitem__(self, name: str) -> Result:
        if name not in self._records:
            cause = "did not finish." if name in self.failed else f"is unknown. {suggestion(name, self)}"
            raise KeyError(f"The analysis {name} {cause}")
        result = StoredRun.open(self.directory / name).result()
        result.changes = self.changes.get(name)
        return result

    def __contains__(self, name: object) -> bool:
        return name in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    @property
    def failed(self) -> list[str]:
        """The names of the analyses that have no result."""
        return self._reading.failed

    @cached_property
    def _reading(self) -> ExperimentReading:
        return ExperimentReading(
            self.manifest.name, self.manifest.date, self.manifest.analyses, self._records
        )

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The rows of each analysis's ``importance``, by analysis and player."""
        return self._reading.importance()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Players against analyses, for each figure: ``summary["corrected_share"]`` is one such table."""
        return self._reading.summary()

    def to_dict(self) -> dict[str, object]:
        """What experiment.json holds, and under ``results`` what each analysis's result.json does."""
        results = {name: Result(record).to_dict() for name, record in self._records.items()}
        return self.manifest.model_dump() | {"failed": self.failed, "results": results}

    def to_markdown(self, path: Destination = None) -> str | None:
        """Write the printed tables and warnings as Markdown; or return them, where there is no path."""
        from shapdist.report.markup import markdown

        return delivered(markdown(experiment_tables.printed(self._reading), self._reading.warnings), path)

    def to_latex(self, path: Destination = None, **options: Any) -> str | None:
        """Likewise, for LaTeX with the booktabs package. It takes the keywords of ``Result.to_latex``."""
        from shapdist.report.latex import LatexOptions, latex

        tables = partial(experiment_tables.printed, self._reading)
        return delivered(latex(tables, self._reading.warnings, LatexOptions(**options)), path)

    def to_html(self, path: Destination = None) -> str | None:
        """Write the page, whose links start at the experiment's folder; or return it."""
        from shapdist.report.experiment_page import experiment_html

        return delivered(experiment_html(self._reading), path)

    def to_excel(self, path: str | PathLike[str]) -> None:
        """Write a workbook with a chart, and a sheet of players against analyses for each figure."""
        from shapdist.report.excel_experiment import experiment_workbook

        Path(path).expanduser().write_bytes(experiment_workbook(self._reading))

    def __rich__(self) -> "RenderableType":
        from shapdist.report.terminal import render_tables

        return render_tables(experiment_tables.printed(self._reading), self._reading.warnings)

    def __repr__(self) -> str:
        from shapdist.report.terminal import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from shapdist.report.html import template

        tables = experiment_tables.printed(self._reading)
        return template("notebook.html").render(tables=tables, warnings=self._reading.warnings)


def read_experiment(directory: Directory) -> ExperimentManifest | None:
    """The manifest of the experiment in this folder, or None where there is none."""
    document = read_json(directory, EXPERIMENT)
    try:
        return None if document is None else ExperimentManifest.model_validate(document)
    except ValidationError:
        raise foreign(directory, EXPERIMENT) from None


@contextmanager
def hold_experiment(directory: Directory) -> Iterator[Lease]:
    """Take a folder for an experiment, unless that would overwrite a single run or a file of the user's."""
    directory.open()
    if directory.exists(MANIFEST):
        raise SetupError(
            f"{directory} holds a run of one analysis, and this config is an experiment. Move it, or choose "
            "another `output`."
        )
    for name in () if read_experiment(directory) else (SUMMARY, REPORT):
        refuse_if_taken(directory, name)
    with hold(directory) as folder:
        yield folder.lease


def delete_if_emptied(directory: Directory) -> None:
    """Delete an experiment's own files, once none of its analyses is left. They stay while it is in use."""
    with suppress(SetupError):
        manifest = read_experiment(directory)
        if manifest and not any(directory.exists(f"{each.name}/{MANIFEST}") for each in manifest.analyses):
            with hold_experiment(directory):
                for name in (SUMMARY, REPORT, EXPERIMENT):
                    directory.remove(name)
            remove_if_vacated(directory)


def write_manifest(lease: Lease, manifest: ExperimentManifest) -> None:
    lease.check()
    lease.directory.write(EXPERIMENT, json_bytes(manifest.model_dump()))


def write_summary(lease: Lease, manifest: ExperimentManifest) -> Experiment:
    """Write the experiment's own files. The manifest goes first, since it says that the others are ours."""
    experiment = Experiment(lease.directory, manifest)
    table = experiment.summary
    table = table.set_axis([f"{analysis}: {figure}" for figure, analysis in table.columns], axis=1)
    files = {SUMMARY: csv_bytes(table.reset_index()), REPORT: str(experiment.to_html()).encode()}
    write_manifest(lease, manifest)
    for name, content in files.items():
        lease.check()
        lease.directory.write(name, content)
    return experiment
