"""A workbook's sheets for each kind of result, in the report's order."""

from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

from shapdist.report.excel_columns import DF, P_VALUE, Column, Kind, Sheet, ends
from shapdist.report.excel_model_sheets import EFFECT_SHEETS, SPECIALIST_SHEETS
from shapdist.schema import gap, importance, searches, sensitivity, validation

TEXT, VALUE, AMOUNT, FIGURE, RATIO, SHARE, P, COUNT = Kind


def _excerpt(name: str, about: str, columns: Mapping[str, Column]) -> Sheet:
    return Sheet(name, about, attrgetter("importance"), columns, importance.Importance, is_excerpt=True)


_VALUES = {
    "corrected": Column("Shapley value, net of chance", VALUE),
    "corrected_share": Column("share, net of chance", SHARE),
    "shapley": Column("{raw} Shapley value", VALUE),
    "share": Column("{raw} share", SHARE),
}
_LAST = {
    "first": Column("{raw} gain alone", VALUE),
    "last": Column("{raw} gain on top of all others", VALUE),
    "last_corrected": Column("that gain, net of chance", VALUE),
    **ends("last_", VALUE, "its {interval}"),
    "last_p": Column("its p-value", P),
}
_GAINS = {
    "corrected": Column("gain, net of chance", VALUE),
    "gain": Column("{raw} gain", VALUE),
    "df": DF,
    "p": P_VALUE,
}

MAIN = Sheet(
    "Shapley values",
    "What each player accounts for, the most important first.",
    attrgetter("importance"),
    {
        "corrected_rank": Column("rank", COUNT),
        "corrected": _VALUES["corrected"],
        "corrected_share": _VALUES["corrected_share"],
        "shapley": _VALUES["shapley"],
        "share": _VALUES["share"],
        **ends("", VALUE),
        "above_noise": Column("{above_noise}"),
        "rank": Column("{raw} rank", COUNT),
        "sampling_error": Column("sampling error", VALUE),
    },
    importance.Importance,
)
_GROUPS = Sheet(
    "Groups",
    "What each group accounts for, taken as one player.",
    attrgetter("groups"),
    {"players": Column("players"), **_VALUES, **ends("", VALUE), "se": Column("standard error", VALUE)}
    | _LAST,
    importance.Group,
)
_OWEN = _excerpt(
    "Owen values",
    "Each player's part of its group's value.",
    {
        "owen_corrected": Column("Owen value, net of chance", VALUE),
        "owen": Column("{raw} Owen value", VALUE),
        **ends("owen_", VALUE),
        "owen_se": Column("standard error", VALUE),
        "owen_sampling_error": Column("sampling error", VALUE),
    },
)
_CERTAINTY = _excerpt(
    "Certainty",
    "How sure each player's rank and share are.",
    {
        "rank_lower": Column("best rank", COUNT),
        "rank_upper": Column("worst rank", COUNT),
        **ends("share_", SHARE, "{interval} of the share"),
        "se": Column("standard error of the value", VALUE),
        "noise_p": P_VALUE,
    },
)
_DIFFERENCES = Sheet(
    "Differences",
    "Each player's Shapley value less each other's.",
    attrgetter("differences"),
    {
        "corrected": Column("difference, net of chance", VALUE),
        "difference": Column("{raw} difference", VALUE),
        **ends("", VALUE),
    },
    importance.Difference,
)
SHEETS = (
    MAIN,
    _GROUPS,
    _OWEN,
    *EFFECT_SHEETS,
    Sheet(
        "Validation",
        "How well the full model and the baseline predict the test rows.",
        attrgetter("validation"),
        {"value": Column("value", FIGURE)},
    ),
    Sheet(
        "Lift",
        "Actual and predicted rates in ten bands of the test rows.",
        attrgetter("lift"),
        {
            "band": Column("band", COUNT),
            "actual": Column("actual", AMOUNT),
            "predicted": Column("full model", AMOUNT),
            "baseline": Column("baseline", AMOUNT),
        },
        validation.Lift,
    ),
    _excerpt(
        "Gini lost",
        "What the Gini loses without each player.",
        {"gini_lost": Column("Gini lost", AMOUNT), **ends("gini_lost_", AMOUNT)},
    ),
    _excerpt("Keep or drop", "What each player gains alone, and on top of all others.", _LAST),
    Sheet(
        "Best models",
        "The best model with each number of players.",
        attrgetter("best_models"),
        {
            "size": Column("size", COUNT),
            "players": Column("players"),
            "value": Column("{raw} value", VALUE),
            "proven": Column("proven best"),
            "reproducibility": Column("best again in the replicates", SHARE),
        },
        searches.BestModel,
    ),
    Sheet(
        "Overlaps",
        "How far the players of each pair stand in for each other.",
        attrgetter("overlaps"),
        {
            "corrected": Column("overlap, net of chance", VALUE),
            "value": Column("{raw} overlap", VALUE),
            **ends("", VALUE),
            "sampling_error": Column("sampling error", VALUE),
        },
        searches.Overlap,
    ),
    Sheet(
        "Interactions",
        "What each of the model's interactions adds.",
        attrgetter("interactions"),
        _GAINS,
        searches.InteractionGain,
    ),
    Sheet(
        "Missing interactions",
        "What the full model would gain from each further interaction.",
        attrgetter("missing_interactions"),
        _GAINS,
        searches.InteractionGain,
    ),
    _CERTAINTY,
    _DIFFERENCES,
    Sheet(
        "Dominance",
        "The pairs in which one player gains more than the other, and in how strong a sense.",
        attrgetter("dominance"),
        {
            "level": Column("strongest dominance"),
            "wins": Column("models in which it gains more", SHARE),
            **{
                f"reproducibility_{level}": Column(f"{level} again in the replicates", SHARE)
                for level in ("complete", "conditional", "general")
            },
        },
    ),
    Sheet(
        "Conditional dominance",
        "Each player's mean raw gain in the models of each size.",
        lambda frames: frames.conditional_dominance.stack().to_frame("gain"),
        {"size": Column("players in the model", COUNT), "gain": Column("mean {raw} gain", VALUE)},
    ),
    *SPECIALIST_SHEETS,
)

GAP_SHEETS = (
    replace(MAIN, about="Each player's part of the gap, the largest first."),
    Sheet(
        "Gap",
        "The observed gap and its parts. What is explained is the baseline and the Shapley values together.",
        attrgetter("gap"),
        {"value": Column("value", VALUE), **ends("", VALUE)},
    ),
    _GROUPS,
    _OWEN,
    Sheet(
        "Frontier",
        "The subsets that no other beats in both fit and size of gap.",
        lambda frames: frames.frontier.set_index("players"),
        {"players": Column("players"), "gap": Column("{subset_gap}", VALUE), "fit": Column("R²", AMOUNT)},
        gap.FrontierModel,
    ),
    _excerpt("First and last", "Each player's part of the gap alone, and on top of all others.", _LAST),
    _CERTAINTY,
    _DIFFERENCES,
)

EFFECTS = Sheet(
    "Shapley effects",
    "Each input's share of the output's variance.",
    attrgetter("importance"),
    {
        "player": Column("input"),
        "shapley": Column("Shapley effect", RATIO),
        **ends("", RATIO),
        "sobol_first": Column("first-order Sobol index", RATIO),
        **ends("sobol_first_", RATIO, "first-order {interval}"),
        "sobol_total": Column("total Sobol index", RATIO),
        **ends("sobol_total_", RATIO, "total {interval}"),
    },
    sensitivity.Indices,
)
SENSITIVITY_SHEETS = (
    EFFECTS,
    Sheet(
        "Interactions",
        "The share of the variance that each set of inputs holds.",
        attrgetter("interactions"),
        {"share": Column("share", SHARE)},
        sensitivity.Interaction,
    ),
)
