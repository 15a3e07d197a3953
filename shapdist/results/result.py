"""The Result of any analysis."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shapdist.errors import InputError
from shapdist.report.frames import Frames
from shapdist.report.reading import reading_of
from shapdist.schema.kinds import FORMAT, AnyResult, parse
from shapdist.schema.model import ModelResult

if TYPE_CHECKING:
    from rich.console import RenderableType

    from shapdist.monitoring.changes import Changes
    from shapdist.plan.predictor import Predictor
    from shapdist.report.compare import Comparison
    from shapdist.report.plots import Plots

Destination = str | PathLike[str] | None


def delivered(text: str, path: Destination) -> str | None:
    """Write the text to the path; or return it, where there is none."""
    if path is None:
        return text
    Path(path).expanduser().write_text(text, encoding="utf-8")
    return None


class Result(Frames):
    """The outcome of an analysis. It prints as a table, and gives each of its tables as a DataFrame.

    Asking for a table that this result does not have raises an ``AttributeError`` that says what it needs.
    ``Result(document)`` makes a result again from the dictionary that ``to_dict`` returns.
    The result that ``run`` returns has its ``changes`` since earlier runs, if there are any.
    """

    changes: "Changes | None" = None

    def __init__(
        self,
        record: AnyResult | Mapping[str, object],
        subsets: Callable[[], pd.DataFrame] = pd.DataFrame,
        predictions: pd.DataFrame | None = None,
        predictor: "Predictor | None" = None,
    ) -> None:
        super().__init__(parse(record) if isinstance(record, Mapping) else record)
        self._format = record.get("format", FORMAT) if isinstance(record, Mapping) else FORMAT
        self._subsets, self._predictor = subsets, predictor
        self.predictions = predictions

    def to_dict(self) -> dict[str, Any]:
        """The whole result as a dictionary, just as result.json holds it."""
        return {"format": self._format, "kind": self.record.kind} | self.record.to_dict()

    @cached_property
    def subsets(self) -> pd.DataFrame:
        """A row for each fitted subset, as a stored run keeps them in ``subsets/``."""
        return self._subsets()

    @property
    def total(self) -> float:
        """The measure of the model with all players."""
        return self._game_result("total").total

    @property
    def baseline(self) -> float:
        """The measure of the model with no player. Shapley values add up to ``total - baseline``."""
        return self._game_result("baseline").baseline

    @property
    def variance(self) -> float:
        """Of a sensitivity analysis: the variance of the model's output."""
        return self._sensitivity_result("variance").variance

    @property
    def evaluations(self) -> int:
        """Of a sensitivity analysis: how often the model was evaluated."""
        return self._sensitivity_result("evaluations").evaluations

    @property
    def warnings(self) -> list[str]:
        """Sentences on what may mislead, such as rows left out. Those of the segments are included."""
        return reading_of(self.record).warnings

    @cached_property
    def parts(self) -> dict[str, "Result"]:
        """Of a hurdle model: the results of its ``zero`` and ``positive`` parts."""
        return self._inner(self.record.whole_parts(), "part") if self.record.kind == "model" else {}

    @cached_property
    def segments(self) -> dict[str, "Result"]:
        """With ``by``: each segment's result."""
        return self._inner(self.record.whole_segments(), "segment") if self.record.kind == "model" else {}

    @property
    def plot(self) -> "Plots":
        """The report's plots: ``result.plot()``, ``result.plot.dominance(ax)`` and so on."""
        from shapdist.report.plots import Plots

        return Plots(self.record)

    def predict(self, frame: Any) -> pd.Series | pd.DataFrame:
        """The full model's expected response in each row of a pandas, Polars or Arrow frame.

        An ordered or a multinomial model gives each class's probability, and a Cox model a hazard ratio. A
        level that the model has not seen gets its factor's mean effect, or 0 under ``credibility``.
        """
        if self._predictor is None:
            raise InputError(
                "This result has no model to predict with. Use the whole result of analyze, run or load, and "
                "not a part or a segment; if an earlier release stored it, run its config again."
            )
        from shapdist.decisions.predicting import predict

        return predict(self._predictor, frame)

    def compare(self, after: "Result") -> "Comparison":
        """What moved from this result to a later one."""
        from shapdist.report.compare import compare

        return compare(self.record, after.record)

    def to_markdown(self, path: Destination = None) -> str | None:
        """Write the printed tables and warnings as Markdown; or return them, where there is no path."""
        from shapdist.report.markup import markdown
        from shapdist.report.printed import printed_tables

        return delivered(markdown(printed_tables(reading_of(self.record)), self.warnings), path)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str | None = None,
        digits: int | None = None,
        columns: Sequence[str] | Mapping[str, str] | None = None,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """Write the printed tables for LaTeX's booktabs package; or return them, where there is no path.

        Parameters
        ----------
        path : str or path, optional
            The file to write.
        table : str, optional
            ``"main"``, or words from the title of the one table to write. By default all are written.
        digits : int, optional
            The number of decimals. Counts, percentages and p-values keep their own.
        columns : list of str or mapping, optional
            The headings of the first table's columns to keep, in order; or a mapping to new headings.
        caption : str, optional
            The first table's caption, as plain text.
        label : str, optional
            The first table's label. Later tables get it with ``-2``, ``-3`` and so on.
        """
        from shapdist.report.latex import LatexOptions, latex
        from shapdist.report.printed import printed_tables

        options = LatexOptions(table, digits, columns, caption, label)
        tables = partial(printed_tables, reading_of(self.record))
        return delivered(latex(tables, self.warnings, options), path)

    def to_html(self, path: Destination = None) -> str | None:
        """Write the report, one page that needs nothing else; or return it, where there is no path."""
        from shapdist.report.page import report_html

        return delivered(report_html(self.record), path)

    def to_excel(self, path: str | PathLike[str]) -> None:
        """Write a workbook with the answer, a chart and a sheet for each table, at full precision."""
        from shapdist.report.excel import workbook

        Path(path).expanduser().write_bytes(workbook(reading_of(self.record)))

    def __getstate__(self) -> dict[str, object]:
        """For pickle, which cannot take the function that reads the fits."""
        return self.__dict__ | {"_subsets": self.subsets.copy}

    def __rich__(self) -> "RenderableType":
        from shapdist.report.terminal import render

        return render(reading_of(self.record))

    def __repr__(self) -> str:
        from shapdist.report.terminal import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from shapdist.report.html import notebook_html

        return notebook_html(reading_of(self.record))

    def _inner(self, records: dict[str, ModelResult], column: str) -> dict[str, "Result"]:
        return {
            name: Result(record, partial(self._subsets_where, column, name))
            for name, record in records.items()
        }

    def _subsets_where(self, column: str, value: str) -> pd.DataFrame:
        fits = self.subsets
        return fits[fits[column] == value].reset_index(drop=True) if column in fits else fits
