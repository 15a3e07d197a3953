"""The design columns of well-known public surveys, for a first config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class _Survey:
    """Regular expressions for a survey's headers, in any letter case.

    Attributes
    ----------
    weights : its weights, the usual choice first.
    replicates : its replicate weights. They are used, by successive differences, where it has no ``strata``.
    """

    name: str
    strata: str | None
    units: str | None
    weights: tuple[str, ...]
    replicates: str | None = None


_SURVEYS = (
    _Survey(
        "NHANES", "SDMVSTRA", "SDMVPSU", (r"WTMEC\w+", r"WTINT\w+", r"WT\w+(YR|PRP)|WTDR\w+"), r"WT[MI]REP\d+"
    ),
    _Survey(
        "MEPS",
        r"VARSTR(\d\d)?|STRA\d{4}",
        r"VARPSU(\d\d)?|PSU\d{4}",
        ("POOLWT", r"PERWT(\d\dF)?", "LONGWT", r"(FAM|[A-Z]{0,2}SAQ)WT?\d\d[FC]|DIABW\d\dF"),
        r"BRR\d+",
    ),
    _Survey("NHIS", "PSTRAT", "PPSU", (r"WTFA(_\w+)?", r"WTIA(_\w+)?")),
    _Survey("BRFSS", "X?_STSTR", "X?_PSU", ("X?_LLCPWT", r"X?_(\w+WT\d?|WT2RAKE)")),
    _Survey("the ACS", None, None, ("PWGTP",), r"PWGTP\d+"),
    _Survey("the ACS", None, None, ("WGTP",), r"WGTP\d+"),
)


@dataclass(frozen=True)
class KnownDesign:
    """A survey's design in a file.

    Attributes
    ----------
    keys : the config's keys that name it.
    other_weights : the weights that were not chosen.
    columns : all columns of the design, which are no predictors.
    """

    survey: str
    keys: dict[str, object]
    other_weights: list[str]
    columns: set[str]


def known_design(names: Sequence[str]) -> KnownDesign | None:
    """The design of the first survey whose strata and units, or whose replicates, are among the headers."""

    def found(*patterns: str | None) -> list[str]:
        matches = (
            name for each in patterns if each for name in names if re.fullmatch(each, name, re.IGNORECASE)
        )
        return list(dict.fromkeys(matches))

    for survey in _SURVEYS:
        strata, units = found(survey.strata), found(survey.units)
        weights, replicates = found(*survey.weights), found(survey.replicates)
        keys: dict[str, object] = {"sampling_weights": weights[0]} if weights else {}
        if strata and units:
            keys |= {"sampling_strata": strata[0], "cluster": units[0]}
        elif survey.strata is None and weights and len(replicates) > 1:
            keys["replicate_weights"] = {"columns": f"{weights[0]}*", "method": "sdr"}
        else:
            continue
        return KnownDesign(survey.name, keys, weights[1:], {*strata, *units, *weights, *replicates})
    return None
