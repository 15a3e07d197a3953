"""The analysis of a linear model from a covariance or correlation matrix."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from shapdist.analysis.direct import play
from shapdist.analysis.model_result import model_result
from shapdist.analysis.naming import named_terms, specification_of
from shapdist.analysis.reducing import subsets_of
from shapdist.config.data_spec import TermsSpec, data_spec
from shapdist.config.load import config_from_keys
from shapdist.config.schema import Config
from shapdist.config.wording import listed, quoted
from shapdist.data.read.moments import Moments
from shapdist.data.terms.patterns import members_of, without_patterns
from shapdist.data.terms.roles import refuse_too_many
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.model.gram import GramFitter
from shapdist.model.subsets import Listed
from shapdist.plan.model import ModelPlan
from shapdist.plan.scoring import Scoring
from shapdist.results.result import Result
from shapdist.schema.model import ModelSummary

_KEYS = {"response", "family", "link", "predictors", "exclude", "controls", "groups", "labels"}
_KEYS |= {"measure", "method", "tolerance", "seed"}


def _config(keys: Mapping[str, Any], rows: int | None) -> Config:
    config = config_from_keys({"family": "gaussian", "bootstrap": False, **keys})
    unused = config.model_fields_set - _KEYS - ({"bootstrap"} if config.bootstrap is None else set())
    if unused or config.measure == "heldout_kl":
        raise InputError(
            f"{listed(sorted(unused) or ['heldout_kl'])} needs rows of data, and covariance has none. "
            "Leave it out, or pass the rows."
        )
    if not (family_of(config.family).is_normal and config.link_name == "identity"):
        raise InputError("covariance: only a linear model follows from it. Leave out family and link.")
    if rows is not None and not (isinstance(rows, Integral) and rows > 2):
        raise InputError("rows: must be the number of rows behind the matrix, a whole number above 2.")
    if rows is None and config.measure != "kl":
        raise InputError(f"measure: {config.measure} needs the number of rows behind the matrix. Give rows.")
    return config


def _variables(terms: TermsSpec, moments: Moments) -> tuple[int, list[int], dict[str, list[int]]]:
    """The positions of the response, the controls and each player's variables."""
    name = terms.single["response"]
    response = moments.position("response", name)
    controls = [moments.position("controls", name) for name in terms.controls]
    if terms.predictors is None:
        used = {response, *controls, *(moments.position("exclude", name) for name in terms.exclude)}
        given: Mapping[str, Sequence[str]] = {
            own: [own] for place, own in enumerate(moments.reader.names) if place not in used
        }
    else:
        given = terms.predictors
    players = {
        player: [moments.position("predictors", name) for name in own] for player, own in given.items()
    }
    if not players:
        raise InputError("predictors: no variable is left to be one.")
    if any(response in own for own in (controls, *players.values())):
        raise InputError(f"The response {quoted(name)} is also a predictor or control. Remove it.")
    refuse_too_many(len(players))
    return response, controls, players


def analyze_covariance(
    covariance: Any, names: Sequence[str] | None, rows: int | None, keys: Mapping[str, Any], client: Any
) -> Result:
    config, moments = _config(keys, rows), Moments(covariance, names)
    terms = without_patterns(data_spec(config).terms, moments.reader)
    response, controls, players = _variables(terms, moments)
    columns = {player: [moments.reader.names[place] for place in own] for player, own in players.items()}
    variables = [*controls, *(place for own in players.values() for place in own)]
    column_players: list[list[int]] = [[] for _ in controls]
    column_players += [[player] for player, own in enumerate(players.values()) for _ in own]
    # The intercept is orthogonal to centred variables, and is there to count in the rank.
    matrix = np.pad(moments.of([response, *variables]) * (rows - 1 if rows else 1), (0, 1))
    matrix[-1, -1] = 1
    fitter, null = GramFitter(matrix, [*column_players, []], len(players)), float(matrix[0, 0])
    game = play(
        fitter,
        list(players),
        Scoring(null, int(rows or 1), 0.0 if rows else None, profiled=True),
        column="deviance",
        groups={group: members_of(members, columns) for group, members in config.groups.items()},
        method=config.method,
        tolerance=config.tolerance,
        seed=config.seed,
        client=client,
    )

    first_and_last = np.array(
        [[False] * len(players), [True] * len(players), *np.eye(len(players), dtype=bool)]
    )
    ranks = fitter.evaluate(Listed(first_and_last))["rank"].tolist()
    aliased = (
        "Some variables are constant or aliased: others already hold them. Each subset is fitted on what it "
        "spans, so predictors that hold the same share the credit."
    )
    warnings = [aliased] if ranks[1] <= len(variables) else []
    plan = ModelPlan(
        summary=ModelSummary(rows=rows, family="gaussian", link="identity", warnings=warnings),
        own_players=list(range(len(players))),
        degrees_of_freedom=[rank - ranks[0] for rank in ranks[2:]],
    )
    record = model_result(game, plan, config.measure, None)
    specification = specification_of(config).replace(
        terms=named_terms(terms.predictors or {}), controls=list(terms.controls) or None
    )
    record = record.replace(**specification.given(), labels=config.labels or None)
    # What is reported of a likelihood needs the number of rows.
    return Result(record if rows else record.replace(deviance=None, null_deviance=None), subsets_of([game]))
