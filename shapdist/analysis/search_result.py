"""Reducing the searches: from all subsets' values, or from what the plan holds, to keys of the result."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from shapdist.analysis.interactions import value_of
from shapdist.analysis.verdicts import Verdicts
from shapdist.attribution.overlaps import best_masks, exact_overlaps, overlap_weights
from shapdist.families.measures import MEASURES
from shapdist.inference import intervals
from shapdist.plan.game import GamePlan
from shapdist.plan.model import ModelPlan
from shapdist.plan.searches import InteractionFits
from shapdist.schema.base import ByPair
from shapdist.schema.model import ModelResult
from shapdist.schema.searches import BestModel, InteractionGain, Overlap

T = TypeVar("T")


def _by_pair(players: Sequence[str], pairs: Iterable[Sequence[int]], values: Iterable[T]) -> ByPair[T]:
    found: ByPair[T] = {}
    for (first, second), value in zip(pairs, values, strict=True):
        found.setdefault(players[first], {})[players[second]] = value
    return found


def _pairs(players: Sequence[str]) -> list[list[int]]:
    return np.transpose(np.triu_indices(len(players), 1)).tolist()


def _holm(p: np.ndarray, tests: int) -> np.ndarray:
    """Holm's adjustment, where the tests that were not made are taken to have the largest p."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (tests - np.arange(len(p))))
    return np.minimum(adjusted, 1)


def with_exact_searches(result: ModelResult, find: Sequence[str], values: np.ndarray) -> ModelResult:
    """The result with what follows from the ``values`` of all subsets of its players."""
    players = result.players
    if "best_models" in find:
        best = {
            str(size): BestModel(
                players=[name for bit, name in enumerate(players) if mask >> bit & 1],
                value=values[mask],
                proven=True,
            )
            for size, mask in enumerate(best_masks(values).tolist()[1:], 1)
        }
        result = result.replace(best_models=best)
    if "overlaps" in find and len(players) > 1:
        matrix, pairs = exact_overlaps(values), _pairs(players)
        result = result.replace(overlaps=_by_pair(players, pairs, (Overlap(value=matrix[*p]) for p in pairs)))
    return result


def with_planned_searches(
    result: ModelResult, game_plan: GamePlan, model: ModelPlan, part: str | None
) -> ModelResult:
    """The result with what was found while the rows were at hand."""
    plan, names, measure = model.searches, game_plan.players, result.measure
    value, warnings = partial(value_of, game_plan=game_plan, part=part, measure=measure), list(plan.warnings)

    def gain(fits: InteractionFits) -> InteractionGain:
        (without, within), net = fits.raw, fits.corrected
        found = InteractionGain(gain=value(within) - value(without), df=round(within.rank - without.rank))
        return found.replace(corrected=value(net[1]) - value(net[0]), p=fits.p) if net else found

    if plan.named:
        named = {":".join(names[player] for player in each.players): gain(each) for each in plan.named}
        result = result.replace(interactions=named)
    if plan.missing is not None:
        p = _holm(np.array([each.p for each in plan.missing], float), plan.pairs)
        gains = (gain(each).replace(p=own) for each, own in zip(plan.missing, p, strict=True))
        missing = _by_pair(names, (each.players for each in plan.missing), gains)
        result = result.replace(missing_interactions=missing, interaction_pairs=plan.pairs)
    if plan.best:
        # Monotone measures all order the subsets by their deviance.
        is_alike = measure == plan.measure or (MEASURES[measure].monotone and MEASURES[plan.measure].monotone)
        best = {
            str(len(each.players)): BestModel(
                players=[names[player] for player in each.players],
                value=value(each.fit),
                proven=each.proven and is_alike,
            )
            for each in plan.best
        }
        result = result.replace(best_models=best)
    if plan.overlaps and measure != plan.measure:
        warnings.append(f"The overlaps were sampled under measure: {plan.measure}. Run the config again.")
    elif (found := plan.overlaps) and (pairs := _pairs(result.players)):
        overlaps = (
            Overlap(
                value=found.values[a][b],
                sampling_error=found.errors[a][b],
                approximate=found.is_approximate or None,
            )
            for a, b in pairs
        )
        result = result.replace(overlaps=_by_pair(result.players, pairs, overlaps))
    return result.replace(warnings=result.warnings + warnings) if warnings else result


def with_replicated_searches(result: ModelResult, verdicts: Verdicts, level: float) -> ModelResult:
    """The result with the best models' reproducibility and the overlaps' intervals."""
    attributor, values, players = verdicts.attributor, verdicts.values, result.players
    if not attributor.has_all or not (result.best_models or result.overlaps):
        return result
    deviations = attributor.restricted(values.deviations)
    if result.best_models:
        estimate, best = attributor.restricted(values.estimate), {}
        sizes = np.bitwise_count(np.arange(len(estimate)))
        for size, model in result.best_models.items():
            mask, rivals = sum(1 << players.index(name) for name in model.players), sizes == int(size)
            tops = (estimate[rivals] + deviations[rivals]).max(axis=0)
            again = estimate[mask] + deviations[mask] >= tops - verdicts.found.tolerance
            best[size] = model.replace(reproducibility=again.mean())
        result = result.replace(best_models=best)
    if result.overlaps:
        weights, pairs = overlap_weights(len(players)), _pairs(players)
        raw = np.array([result.overlaps[players[a]][players[b]].value for a, b in pairs], float)
        corrected = raw - weights @ attributor.restricted(verdicts.biases)[:, 0]
        draws = weights @ deviations
        widening = intervals.expansion(verdicts.degrees[np.array(pairs)].min(axis=1), level)
        draws = corrected[:, None] + widening[:, None] * (draws - draws.mean(axis=1, keepdims=True))
        overlaps = (
            Overlap(value=value, corrected=net, lower=lower, upper=upper)
            for value, net, lower, upper in zip(raw, corrected, *intervals.bounds(draws, level), strict=True)
        )
        result = result.replace(overlaps=_by_pair(players, pairs, overlaps))
    return result
