"""A Result as the files of a run's folder, and back."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from shapdist.engine.directory import Directory
from shapdist.engine.faults import SetupError
from shapdist.engine.shard_files import ShardFiles
from shapdist.plan.predictor import Predictor
from shapdist.report.specification import specification
from shapdist.results.manifest import (
    MANIFEST,
    Document,
    FinishedManifest,
    json_bytes,
    read_json,
    read_manifest,
)
from shapdist.results.result import Result
from shapdist.schema.kinds import AnyResult, parse
from shapdist.schema.model import ModelResult
from shapdist.schema.specification import RowCounts

RESULT = "result.json"
REPORT = "report.html"
IMPORTANCE = "importance.csv"
_LOOKED_INTO = 20
PLOTS = "plots.json"
MODEL = "model.json"
PREDICTIONS = "predictions.parquet"
# The Parquet folder that takes its place on the partitioned route.
PREDICTION_PARTS = "predictions"


def result_files(result: Result) -> dict[str, bytes | None]:
    """The content of each file that holds the result; None for one that does not apply."""
    predictions = None if result.predictions is None else result.predictions.to_parquet()
    return {
        IMPORTANCE: importance_csv(result),
        PREDICTIONS: predictions,
        RESULT: json_bytes(result.to_dict()),
    }


def importance_csv(result: Result) -> bytes:
    """One row a player. The last columns name the model, and are the same in every row."""
    record, table = result.record, result.importance.reset_index()
    if isinstance(record, ModelResult):
        model = _columns(record, ("response", "event", "family", "link", "measure"))
        table = table.assign(**model, **specification(record), **_columns(record, RowCounts.model_fields))
    return csv_bytes(table)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """The table's columns as a file that a spreadsheet opens safely."""
    table = table.copy()
    # A spreadsheet runs a cell that begins with one of these characters as a formula, unless it is quoted.
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
    # Without the byte order mark, Excel takes the file for its machine's own code page.
    text = table.to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _columns(record: ModelResult, keys: Iterable[str]) -> dict[str, str | int]:
    return {key: value for key in keys if (value := getattr(record, key)) is not None}


@dataclass(frozen=True)
class StoredRun:
    """A finished run."""

    directory: Directory
    manifest: FinishedManifest

    @classmethod
    def open(cls, directory: Directory) -> "StoredRun":
        manifest = read_manifest(directory)
        if manifest is None:
            for name in directory.names("")[:-_LOOKED_INTO:-1]:
                if directory.exists(f"{name}/{MANIFEST}"):
                    raise SetupError(
                        f"{directory} is a folder of runs. Give one, such as {directory / name}."
                    )
            raise SetupError(f"{directory} holds no run. Give the folder that `shapdist run` wrote.")
        if not isinstance(manifest, FinishedManifest):
            raise SetupError(
                f"{directory}: this run has not finished. `shapdist run` on its config resumes it."
            )
        return cls(directory, manifest)

    @property
    def files(self) -> ShardFiles:
        return ShardFiles(self.directory, self.manifest.fingerprints)

    def result(self) -> Result:
        content = self._result_document()
        try:
            predictor = Predictor.model_validate(found) if (found := self._predictor()) else None
            return Result(content, self.subsets, self.predictions(), predictor)
        except ValidationError:
            raise self._unreadable("damaged") from None

    def record(self) -> AnyResult:
        """What result.json holds, without the run's other files."""
        try:
            return parse(self._result_document())
        except ValidationError:
            raise self._unreadable("damaged") from None

    def _result_document(self) -> Document:
        if (content := read_json(self.directory, RESULT)) is None:
            raise self._unreadable("missing")
        return content

    def _unreadable(self, state: str) -> SetupError:
        return SetupError(
            f"{self.directory}: {RESULT} is {state}. `shapdist report` on the folder rebuilds it."
        )

    def plan_document(self) -> Document:
        """Its plan as JSON, with the plots and the predictor that are stored apart."""
        stored = read_json(self.directory, PLOTS) if PLOTS in self.manifest.entries else None
        plots = {"plots": stored["plots"]} if stored else {}
        return self.manifest.plan | plots | ({"predictor": found} if (found := self._predictor()) else {})

    def _predictor(self) -> Document | None:
        stored = read_json(self.directory, MODEL) if MODEL in self.manifest.entries else None
        return stored["predictor"] if stored else None

    def subsets(self) -> pd.DataFrame:
        tables = [self.files.read("subsets", name) for name in self.manifest.shards.get("subsets", [])]
        return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame()

    def predictions(self) -> pd.DataFrame | None:
        content = self.directory.read(PREDICTIONS) if PREDICTIONS in self.manifest.entries else None
        return None if content is None else pd.read_parquet(io.BytesIO(content))
