"""An experiment as a workbook: for each figure, a sheet of players against analyses."""

from collections.abc import Mapping

import pandas as pd

from shapdist.report.excel_book import MOST_BARS, Bars, Summary, book_of
from shapdist.report.excel_columns import Column, Kind
from shapdist.report.excel_tables import Filled
from shapdist.report.experiment_reading import ExperimentReading, shares_of
from shapdist.report.experiment_tables import named

_MOST_SERIES = 6
# By the key of each figure of the summary: its sheet's name, what it is, and its kind.
_SHEETS = {
    "corrected": ("Values, net of chance", "Each Shapley value, less what is gained by chance.", Kind.FIGURE),
    "lower": ("Intervals, from", "The lower end of each value's interval.", Kind.FIGURE),
    "upper": ("Intervals, to", "The upper end of each value's interval.", Kind.FIGURE),
    "corrected_rank": ("Ranks, net of chance", "Each player's rank by its value net of chance.", Kind.COUNT),
    "above_noise": ("Beyond chance", "Whether each player passes its analysis's test.", Kind.TEXT),
    "shapley": ("Raw values", "Each Shapley value, with any gain by chance.", Kind.FIGURE),
    "share": ("Raw shares", "Each player's share of the raw values.", Kind.SHARE),
    "rank": ("Raw ranks", "Each player's rank by its raw value.", Kind.COUNT),
}
_SHARES = "Each player's share of what the players explain, net of chance where the analysis has that."


def experiment_workbook(experiment: ExperimentReading) -> bytes:
    """A summary with a chart of the shares, which the page shows too; and then the sheets."""
    summary, bars = experiment.summary(), None
    tables = [
        _matrix(experiment, summary[key], *sheet) for key, sheet in _SHEETS.items() if key in summary.columns
    ]
    shares = {
        name: {player: figures.value for player, figures in own.items()}
        for name, reading in experiment.readings.items()
        if (own := shares_of(reading))
    }
    if shares:
        tables.insert(0, _matrix(experiment, pd.DataFrame(shares), "Shares", _SHARES, Kind.SHARE))
        bars = _bars(tables[0])
    findings = [("Failed", f"There is no result of {named(experiment, experiment.failed)}.")]
    findings = findings * bool(experiment.failed) + [("Warning", text) for text in experiment.warnings]
    notes = [(experiment.title(name), reading.title) for name, reading in experiment.readings.items()]
    return book_of(Summary(f"{experiment.name}, {experiment.date}", findings, bars, notes), tables)


def _matrix(experiment: ExperimentReading, values: pd.DataFrame, name: str, about: str, kind: Kind) -> Filled:
    values = values.reindex(experiment.order).dropna(how="all")
    # No analysis is called "", as one may be called "player".
    columns = {"": Column("Player")} | {key: Column(experiment.title(key), kind) for key in values}
    return Filled(name, about, values.assign(**{"": values.index.map(experiment.player)}), columns)


def _bars(shares: Filled) -> Bars:
    analyses, count = list(shares.columns)[1:], min(len(shares.rows), MOST_BARS)
    title = "Each player's share."
    if count < len(shares.rows):
        title += f" The first {count} of {len(shares.rows):,} players."
    if len(analyses) > _MOST_SERIES:
        title += f" The first {_MOST_SERIES} of {len(analyses):,} analyses."
    series: Mapping[str, Mapping[str, object]] = {key: {} for key in analyses[:_MOST_SERIES]}
    return Bars(title, shares, count, "", series, has_legend=True)
