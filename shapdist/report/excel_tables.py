"""What a workbook's sheets hold: a result's tables, with plain headings and plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from shapdist.report.driver_tables import SCORES
from shapdist.report.excel_columns import NAMING, Column, Kind, Sheet
from shapdist.report.excel_sheets import EFFECTS, GAP_SHEETS, MAIN, SENSITIVITY_SHEETS, SHEETS
from shapdist.report.frames import Frames
from shapdist.report.gap_reading import GapReading
from shapdist.report.reading import AnyReading, GameReading, ModelReading, SensitivityReading

# The columns whose cells are keys of result.json, and the words for those that do not speak for themselves.
_KEYED = ("score", "table", "figure", "chart", "check")
_WORDS = SCORES | {
    "baseline_gini": "Gini of the baseline",
    "auc": "AUC",
    "baseline_auc": "AUC of the baseline",
    "baseline_concordance": "Concordance of the baseline",
    "durbin_watson": "Durbin–Watson",
    "shapiro_wilk": "Shapiro–Wilk",
    "heteroscedasticity": "Breusch–Pagan",
    "max_leverage": "Largest leverage",
    "max_cook": "Largest Cook's distance",
    "max_studentized": "Largest studentized residual",
}
# Each figure that is net of chance, and the raw one.
_TWINS = {
    "corrected": ("shapley", "difference", "value", "gain"),
    "corrected_share": ("share",),
    "corrected_rank": ("rank",),
    "last_corrected": ("last",),
    "owen_corrected": ("owen",),
}
_EXCERPTED = {key for sheet in SHEETS if sheet.is_excerpt for key in sheet.columns}
# The schema describes the test against noise, which a gap does not have.
_OF_A_GAP = {
    "above_noise": "Whether the interval leaves out 0.",
    "rank": "Its rank by size, whatever its sign.",
}


@dataclass(frozen=True)
class Filled:
    """A sheet's rows, and for each of their columns the heading, the kind and any meaning."""

    name: str
    about: str
    rows: pd.DataFrame
    columns: Mapping[str, Column]
    meanings: Mapping[str, str] = field(default_factory=dict)


def filled_sheets(reading: AnyReading) -> list[Filled]:
    """The sheets that the result has rows for. Its parts and segments follow the whole on each."""
    readings = [(each, Frames(each.record)) for each in _with_inner(reading)]
    is_net = any(each.corrected for each, _ in readings)
    found = []
    for sheet in _sheets_of(reading):
        if tables := [table for pair in readings if len(table := _table(sheet, *pair))]:
            rows = pd.concat(tables, ignore_index=True)
            rows = _in_order(rows if is_net else _without_twins(rows), sheet)
            found.append(_filled(sheet, rows, reading, is_net or not _TWINS.keys().isdisjoint(rows)))
    return found


def _sheets_of(reading: AnyReading) -> Sequence[Sheet]:
    if isinstance(reading, SensitivityReading):
        return SENSITIVITY_SHEETS
    return GAP_SHEETS if isinstance(reading, GapReading) else SHEETS


def _with_inner(reading: AnyReading) -> Iterator[AnyReading]:
    yield reading
    if isinstance(reading, ModelReading):
        for inner in (*reading.parts.values(), *reading.segments.values()):
            yield from _with_inner(inner)


def _table(sheet: Sheet, reading: AnyReading, frames: Frames) -> pd.DataFrame:
    try:
        table = sheet.table(frames)
    except AttributeError:  # This kind of result has no such table.
        return pd.DataFrame()
    if sheet.is_excerpt:
        table = table.filter(list(sheet.columns)).dropna(how="all")
    elif sheet.name == MAIN.name:
        table = table.drop(columns=list(_EXCERPTED), errors="ignore")
    elif sheet is EFFECTS:
        table = table.loc[reading.order]
    table = table.reset_index()
    for key in table.columns.intersection(_KEYED):
        table[key] = [_in_words(cell, reading) for cell in table[key]]
    if "players" in table:
        table["players"] = [", ".join(players) or "(none)" for players in table["players"]]
    if "player" in table and reading.labels:
        table["label"] = [reading.labels.get(player) or player for player in table["player"]]
    if isinstance(reading, ModelReading):
        place = {"segment": reading.record.segment, "part": reading.record.part}
        table = table.assign(**{key: name for key, name in place.items() if name is not None})
    return table


def _in_words(key: str, reading: AnyReading) -> str:
    if isinstance(reading, GapReading):
        names = {"observed": reading.observed, "explained": reading.accounted, "unexplained": reading.left}
        key = names[key].name if key in names else key
    # A class of the user's follows in brackets.
    own, bracket, rest = key.partition("[")
    return _WORDS.get(own, own.replace("_", " ").capitalize()) + bracket + rest


def _without_twins(rows: pd.DataFrame) -> pd.DataFrame:
    """The table without those figures net of chance that only repeat the raw ones."""
    for net, raws in _TWINS.items():
        raw = next((key for key in raws if key in rows), None)
        if net in rows and raw and (rows[net].isna() | (rows[net] == rows[raw])).all():
            rows = rows.drop(columns=net)
    return rows


def _in_order(rows: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Where the rows belong, their names, and then the sheet's columns with the raw ones behind."""
    names = [key for key in rows if key not in sheet.columns and not _is_number(rows[key])]
    rank = ["corrected_rank" if "corrected_rank" in rows else "rank"]
    raw = ["shapley", "share", "rank"] if "corrected" in rows and "shapley" in rows else []
    order: Sequence[str] = [
        *("segment", "part", *rank, *(key for key in ("score", "table") if key in names), *NAMING, *names),
        *(key for key in sheet.columns if key not in raw),
        *raw,
        *rows,
    ]
    return rows[[key for key in dict.fromkeys(order) if key in rows]]


def _is_number(cells: pd.Series) -> bool:
    return not any(isinstance(cell, str) for cell in cells.dropna()[:1])


def _filled(sheet: Sheet, rows: pd.DataFrame, reading: AnyReading, is_net: bool) -> Filled:
    """The sheet in the report's words. ``is_net`` says that a raw figure must be called so."""

    def worded(text: str) -> str:
        return text.replace("player", reading.noun)

    words, columns = _heading_words(reading) | {"raw": "raw" * is_net}, {}
    for key in rows:
        unknown = Column(key.replace("_", " "), Kind.FIGURE if _is_number(rows[key]) else Kind.TEXT)
        heading, kind = sheet.columns.get(key) or NAMING.get(key, unknown)
        heading = worded(" ".join(heading.format_map(words).split()))
        # The symbols of statistics, such as t and χ², keep their case.
        columns[key] = Column(heading[0].upper() + heading[1:] if heading[2:] else heading, kind)
    fields = sheet.record.model_fields if sheet.record else {}
    meanings = {key: text for key in rows if key in fields and (text := fields[key].description)}
    if isinstance(reading, GapReading):
        meanings |= {key: text for key, text in _OF_A_GAP.items() if key in meanings}
    meanings = {key: worded(text) for key, text in meanings.items()}
    return Filled(worded(sheet.name), worded(sheet.about), rows, columns, meanings)


def _heading_words(reading: AnyReading) -> dict[str, str]:
    words = {"interval": reading.interval_heading(reading.interval), "above_noise": "better than noise"}
    if isinstance(reading, GapReading):
        subset_gap = "gap that it explains" if reading.is_adjusted else "gap that it predicts"
        return words | {"above_noise": "surely not 0", "subset_gap": subset_gap}
    if isinstance(reading, GameReading) and reading.held_out:
        return words | {"above_noise": "surely improves the fit"}
    return words
