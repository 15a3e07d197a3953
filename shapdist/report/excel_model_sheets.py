"""The sheets of the full model: its effects, its tests and its checks."""

from operator import attrgetter

import pandas as pd

from shapdist.report.driver_segments import differing
from shapdist.report.excel_columns import DF, P_VALUE, Column, Kind, Sheet, ends
from shapdist.report.frames import Frames
from shapdist.report.reading import ModelReading
from shapdist.schema import diagnostics, drivers
from shapdist.schema.model import ModelResult

TEXT, VALUE, AMOUNT, FIGURE, RATIO, SHARE, P, COUNT = Kind

_ERROR = Column("standard error", FIGURE)
_TESTED = {"se": _ERROR, "t": Column("t", FIGURE), "p": P_VALUE}


def _effects_by_segment(frames: Frames) -> pd.DataFrame:
    record = frames.record
    if not isinstance(record, ModelResult) or not (record.comparison and record.comparison.players):
        return pd.DataFrame()
    found = differing(ModelReading(record))
    rows = [
        {"segment": segment, "player": player, "column": test.column, "class": test.of_class}
        | effect.to_dict()
        | {"differs": player in found, "p": test.p}
        for player, test in record.comparison.players.items()
        for segment, effect in test.segments.items()
    ]
    return pd.DataFrame(rows).dropna(axis=1, how="all").set_index("player")


EFFECT_SHEETS = (
    Sheet(
        "Effects by segment",
        "Each player's coefficient in each segment's own model. Of several, it is the one that differs most.",
        _effects_by_segment,
        {
            "estimate": Column("estimate", FIGURE),
            **ends("", FIGURE, "95% interval"),
            "differs": Column("shown to differ between the segments"),
            "p": Column("p-value of that difference", P),
        },
        drivers.SegmentEffect,
    ),
    Sheet(
        "Segments compared",
        "Each segment's scores and coefficients, less those of all other rows.",
        attrgetter("comparison"),
        {"difference": Column("difference from the other rows", FIGURE), **_TESTED},
        drivers.SegmentDifference,
    ),
    Sheet(
        "Relativities",
        "Each level of a factor, against the level of most exposure.",
        attrgetter("relativities"),
        {
            "value": Column("relativity", RATIO),
            **ends("", RATIO, "95% interval"),
            "exposure": Column("exposure", AMOUNT),
            "actual_over_expected": Column("actual over expected", RATIO),
        },
        drivers.Relativity,
    ),
)
SPECIALIST_SHEETS = (
    Sheet(
        "Scores",
        "Other scores of importance, which include what a player gains by chance.",
        attrgetter("scores"),
        {
            "importance": Column("importance, of 100", FIGURE),
            "sign": Column("sign", COUNT),
            "raw": Column("raw score", FIGURE),
            **_TESTED,
        },
        drivers.Score,
    ),
    Sheet(
        "Coefficients",
        "The full model's estimates and their tests.",
        attrgetter("coefficients"),
        {
            "hazard_ratio": Column("hazard ratio", FIGURE),
            **ends("hazard_ratio_", FIGURE, "95% interval"),
            "estimate": Column("estimate", FIGURE),
            **_TESTED,
        },
        drivers.Coefficient,
    ),
    Sheet(
        "Thresholds",
        "The thresholds between the response's classes.",
        attrgetter("thresholds"),
        {"estimate": Column("estimate", FIGURE), "se": _ERROR},
        drivers.Estimate,
    ),
    Sheet(
        "Tests of players",
        "The test of each player's coefficients, on top of all other players.",
        attrgetter("anova"),
        {
            "lr": Column("likelihood ratio", FIGURE),
            "wald": Column("Wald statistic", FIGURE),
            "df": DF,
            "p": P_VALUE,
            "vif": Column("variance inflation factor", FIGURE),
        },
        drivers.HypothesisTest,
    ),
    Sheet(
        "Diagnostics",
        "Checks of the full model.",
        attrgetter("diagnostics"),
        {"statistic": Column("statistic", FIGURE), "df": DF, "p": P_VALUE},
    ),
    Sheet(
        "Proportional hazards",
        "Whether each player's hazard ratio stays the same over time. A small p-value says that it does not.",
        attrgetter("proportional_hazards"),
        {"statistic": Column("χ²", FIGURE), "df": DF, "p": P_VALUE},
        diagnostics.ScoreTest,
    ),
    Sheet(
        "Predicted classes",
        "The rows by their observed class and their likeliest one.",
        # One row a cell, since a class may have the name of another column.
        lambda frames: frames.confusion.stack().to_frame("rows"),
        {"rows": Column("rows", COUNT)},
    ),
)
