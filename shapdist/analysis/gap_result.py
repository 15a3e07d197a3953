"""From the finished game of a gap to its result."""

from dataclasses import replace

import numpy as np

from shapdist.analysis.pairing import pairing_of_gap
from shapdist.analysis.reducing import FinishedGame
from shapdist.analysis.summary import Columns, by_pair, figures_of, records, with_columns
from shapdist.analysis.values import Attribution, exact_values, full_deviance
from shapdist.analysis.verdicts import membership
from shapdist.attribution import dominance
from shapdist.config.gap import GAP
from shapdist.config.schema import Bootstrap
from shapdist.gaps.frontier import frontier_of
from shapdist.gaps.intervals import Bounds, Spread
from shapdist.gaps.quantities import Quantities
from shapdist.inference import intervals
from shapdist.plan.game import GamePlan
from shapdist.plan.model import ModelPlan
from shapdist.plan.scoring import GIVEN
from shapdist.schema.bootstrap import BootstrapSummary, TotalInterval
from shapdist.schema.gap import FrontierModel, GapSummary
from shapdist.schema.importance import Difference, Group, Importance
from shapdist.schema.model import MeasureProperties, ModelResult

_PROPERTIES = MeasureProperties(
    title="gap", monotone=False, lower_bound=False, upper_bound=False, allows=["ranks", "shares"]
)
_NO_SHARES = "The players together may account for none of the gap, so they have no shares."
_AT_EDGE = (
    "Some fits put a mean on the edge of its range, where no small change shows their spread. Leave out link."
)


def gap_result(game: FinishedGame, plan: ModelPlan, bootstrap: Bootstrap | None) -> ModelResult:
    """The result of a gap. Its values have a sign, so they are ranked by size, and none dominates."""
    assert plan.gap
    game_plan, evaluation, observed = game.game_plan, game.evaluation(), plan.gap.observed
    found = replace(game.attribute(GIVEN), tolerance=plan.gap.tolerance)
    settings, spread = _spread(game, plan, bootstrap) if bootstrap else (None, None)
    has_shares = _is_sure_of_total(spread, game_plan, found) if spread else not bootstrap
    ranks = dominance.ranks(np.abs(found.shapley), found.tolerance)
    figures = figures_of(game_plan.players, game_plan.groups, found, ranks=ranks, with_shares=has_shares)
    evaluation = evaluation.replace(warnings=plan.summary.warnings + evaluation.warnings)
    result = ModelResult(
        **plan.summary.given() | evaluation.given(),
        **figures.given(),
        measure=GAP,
        measure_properties=_PROPERTIES,
        degrees_of_freedom=dict(zip(game_plan.players, plan.degrees_of_freedom, strict=True)),
        deviance=float(np.mean([full_deviance(game_plan, fit, game.read) for fit in game_plan.fits])),
        null_deviance=float(np.mean([fit.scoring.null_deviance for fit in game_plan.fits])),
        gap=GapSummary(
            **observed.given(), explained=found.total, unexplained=observed.observed - found.total
        ),
        frontier=_frontier(game, found),
        bootstrap=settings,
    )
    result = _as_corrected(result)
    if spread:
        result = result.replace(pairing=pairing_of_gap(game, found, spread))
    return _with_intervals(result, game_plan, found, spread) if spread else result


def _as_corrected(result: ModelResult) -> ModelResult:
    """A gap has no chance gain to take off, so its corrected figures are the raw ones."""
    names = {"shapley": "corrected", "share": "corrected_share"}
    of_players = names | {"rank": "corrected_rank", "owen": "owen_corrected"}
    importance = {
        player: row.replace(
            **{of_players[key]: value for key, value in row.given().items() if key in of_players}
        )
        for player, row in result.importance.items()
    }
    groups = {
        group: row.replace(**{names[key]: value for key, value in row.given().items() if key in names})
        for group, row in (result.groups or {}).items()
    }
    return result.replace(importance=importance, groups=groups or None)


def _frontier(game: FinishedGame, found: Attribution) -> list[FrontierModel] | None:
    if found.values is None:
        return None
    game_plan = game.game_plan.model_copy(update={"column": "deviance"})
    fits = exact_values(game_plan, "kl", game_plan.fits_of(), game.read)
    return [
        FrontierModel(
            players=[name for bit, name in enumerate(game_plan.players) if mask >> bit & 1],
            fit=max(fits[mask], 0.0),
            gap=found.values[mask] * (abs(found.values[mask]) > found.tolerance / 10) + 0.0,
        )
        for mask in frontier_of(fits, found.values, found.tolerance / 10).tolist()
    ]


def _spread(
    game: FinishedGame, plan: ModelPlan, settings: Bootstrap
) -> tuple[BootstrapSummary, Spread | None]:
    """The settings with any reason to withhold the intervals, and else the figures' spread."""
    assert plan.gap
    reasons = plan.reasons
    spread = Spread.of(game.game_plan, game.read, plan.gap, reasons.degrees, settings.level)
    withheld = (
        reasons.nothing or reasons.no_test + reasons.no_intervals or [_AT_EDGE] * (not spread.is_finite)
    )
    summary = BootstrapSummary(
        **settings.model_dump(), withheld=" ".join(withheld) or None, note=" ".join(reasons.notes) or None
    )
    return summary, None if withheld else spread


def _is_sure_of_total(spread: Spread, game_plan: GamePlan, found: Attribution) -> bool:
    """Whether the intervals of the total, and of the players' part of it, both leave out 0."""
    of = Quantities.of(game_plan)
    values = np.array([found.total, found.total - found.baseline])
    return bool(
        (spread.bounds(np.vstack([of.total, of.total - of.baseline]), values).p < 1 - spread.level).all()
    )


def _column(rows: dict[str, Importance] | dict[str, Group], key: str) -> np.ndarray:
    return np.array([getattr(row, key) for row in rows.values()], float)


def _ends(bounds: Bounds, prefix: str = "") -> Columns:
    return {f"{prefix}se": bounds.se, f"{prefix}lower": bounds.lower, f"{prefix}upper": bounds.upper}


def _of_last(spread: Spread, weights: np.ndarray, values: np.ndarray) -> Columns:
    bounds = spread.bounds(weights, values)
    return {"last": values, "last_corrected": values, "last_p": bounds.p} | {
        "last_lower": bounds.lower,
        "last_upper": bounds.upper,
    }


def _of_shares_and_ranks(result: ModelResult, draws: np.ndarray, level: float, tolerance: float) -> Columns:
    ranks, shares = _column(result.importance, "rank").astype(int), _column(result.importance, "share")
    best, worst = intervals.rank_bounds(np.abs(draws), level, tolerance)
    columns = {"rank_lower": np.minimum(best, ranks), "rank_upper": np.maximum(worst, ranks)}
    if np.isfinite(shares).all():
        lower, upper = intervals.bounds(draws / draws.sum(axis=0), level)
        columns |= {"share_lower": np.minimum(lower, shares), "share_upper": np.maximum(upper, shares)}
    return columns


def _with_intervals(
    result: ModelResult, game_plan: GamePlan, found: Attribution, spread: Spread
) -> ModelResult:
    assert result.bootstrap
    assert result.gap
    of, rows, gap, settings = Quantities.of(game_plan), result.importance, result.gap, result.bootstrap
    values = _column(rows, "shapley")
    own = spread.bounds(of.shapley, values, found.error)
    draws = spread.draws(of.shapley, values, found.error, settings.replicates, game_plan.seed)
    columns = _ends(own) | {"noise_p": own.p, "above_noise": (own.lower > 0) | (own.upper < 0)}
    columns |= _of_last(spread, of.last, _column(rows, "last"))
    columns |= _of_shares_and_ranks(result, draws, spread.level, found.tolerance)
    if groups := result.groups:
        columns |= _ends(spread.bounds(of.owen, _column(rows, "owen"), found.owen_error), "owen_")
        members = membership(game_plan.groups, len(rows))
        added = None if found.owen_error is None else np.sqrt(members @ found.owen_error**2)
        weights = members @ of.last_in_group
        last = _column(groups, "last") if found.values is not None else weights @ spread.estimates
        of_groups = _ends(spread.bounds(members @ of.owen, _column(groups, "shapley"), added))
        result = result.replace(groups=with_columns(groups, of_groups | _of_last(spread, weights, last)))

    wholes = {
        "explained": (of.total, gap.explained),
        "observed": (of.observed, gap.observed),
        "unexplained": (of.observed - of.total, gap.unexplained),
        "baseline": (of.baseline, result.baseline),
    }
    bounds = {name: spread.bounds(weights, np.array([value])) for name, (weights, value) in wholes.items()}
    ends = {
        f"{name}_{end}": getattr(each, end)[0] for name, each in bounds.items() for end in ("lower", "upper")
    }
    (total,) = records(TotalInterval, _ends(bounds["explained"]) | {"corrected": np.array([result.total])})
    pairs = spread.differences(of.shapley, values, found.difference_error)
    differences = [
        records(
            Difference,
            {"difference": value - values, "corrected": value - values, "lower": low, "upper": high},
        )
        for value, low, high in zip(values, pairs.lower, pairs.upper, strict=True)
    ]
    return result.replace(
        importance=with_columns(rows, columns),
        gap=gap.replace(**ends),
        bootstrap=settings.replace(
            total=total, shares_withheld=None if "share_lower" in columns else _NO_SHARES
        ),
        differences=by_pair(game_plan.players, differences),
    )
