"""Reading a game's bootstrap replicates, and attributing each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from shapdist.analysis.values import scoring_of
from shapdist.attribution import orderings, shapley
from shapdist.attribution.steps import Steps
from shapdist.games.job import Read
from shapdist.games.resampling import CONSTANTS, DESIGN_EFFECTS, DEVIATIONS, LEVELS, replicate_orderings
from shapdist.inference.chance import NullDistribution
from shapdist.inference.correction import Deviances, Preparation, corrected, held_out
from shapdist.inference.design_effects import DesignEffects
from shapdist.inference.dispersion import Dispersion
from shapdist.inference.level_correction import LevelFigures, figures_in, with_levels
from shapdist.plan.game import (
    FREE,
    GROUPED,
    REFITS,
    REPLICATES,
    FitPlan,
    FitsByImputation,
    GamePlan,
    shard_name,
)
from shapdist.plan.scoring import Scoring


class Attributor:
    """Attributes values on the subsets that have replicates: all, or those of some orderings."""

    def __init__(self, game_plan: GamePlan, own: list[int]) -> None:
        self._game_plan, self.own = game_plan, own
        self._positions = replicate_orderings(game_plan)
        self.has_all = not self._positions
        self.has_conditional = self.has_all or (
            game_plan.method == "exact" and len(own) == len(game_plan.players)
        )
        if self.has_all:
            self.steps = Steps.of_all_subsets(len(game_plan.players))
        else:
            self.steps = Steps.of_orderings(
                np.concatenate(list(self._positions.values())), len(self._positions[FREE])
            )

    def restricted(self, values: np.ndarray) -> np.ndarray:
        """A table of all subsets, cut down to those of the part's own players."""
        everyone = len(self.own) == len(self._game_plan.players)
        return values if everyone else values[shapley.unions([1 << player for player in self.own])]

    def _gains(self, values: np.ndarray, kind: str) -> np.ndarray:
        positions = self._positions[kind]
        chains = values.reshape(-1, positions.shape[1] + 1, values.shape[1])
        return orderings.gains(
            chains[: len(positions)] if kind == FREE else chains[-len(positions) :], positions
        )

    def conditional(self, values: np.ndarray) -> np.ndarray:
        if self.has_all:
            return shapley.conditional_gains(self.restricted(values))
        return orderings.gains_by_size(self._gains(values, FREE), self._positions[FREE])

    def shapley(self, values: np.ndarray) -> np.ndarray:
        return self.steps.shapley(values)[self.own]

    def owen(self, values: np.ndarray) -> np.ndarray:
        if self.has_all:
            return shapley.owen_values(values, list(self._game_plan.groups.values()))[self.own]
        return self._gains(values, GROUPED).mean(axis=0)[self.own]


@dataclass(frozen=True)
class Values:
    """The values of the subsets that have replicates, as (subsets, replicates or 1).

    Attributes
    ----------
    estimate : on the data as they are; ``unpenalised``, without what AIC or BIC takes off for columns.
    corrected : net of chance; ``deviations`` are the replicates' from that.
    refitted : with ``bootstrap.refit``, the values of the real refits.
    slopes : by player, the value of a unit of deviance.
    whole : about the value of explaining all the deviance.
    gains : by player, its Shapley value of the deviance, less what is no evidence against noise.
    chance, noise : by player, the distribution of that gain and of the corrected one, were it noise. None
        where fit is held out, which gains nothing by chance.
    is_tested_apart : by player, above 0 where ``gains`` has a statistic that no other subset adds to.
    """

    estimate: np.ndarray
    unpenalised: np.ndarray
    corrected: np.ndarray
    deviations: np.ndarray
    refitted: np.ndarray | None
    slopes: np.ndarray
    whole: float
    gains: np.ndarray
    chance: NullDistribution | None
    noise: NullDistribution | None
    is_tested_apart: np.ndarray


class StoredFit:
    """The shards of one fit's replicates. Every column starts with the null model, and the subsets follow."""

    def __init__(self, fit: FitPlan, read: Read, chosen: np.ndarray | str | None = None) -> None:
        """``chosen`` holds the masks of some subsets, where all have replicates; or it names one shard."""
        self.fit, self._read, self._is_apart = fit, read, isinstance(chosen, str)
        shards: Sequence[int | str] = [chosen] if isinstance(chosen, str) else range(fit.replicate_shards)
        self._tables = [read(REPLICATES, shard_name(fit, index)) for index in shards]
        self.constants = read(REPLICATES, shard_name(fit, CONSTANTS))
        self.names = self._tables[0].column_names
        self._order: Any = slice(None)
        if "mask" in self.names:
            self._order = np.argsort(self._stacked("mask"))
            self._order = self._order if chosen is None else self._order[chosen]

    def _stacked(self, name: str) -> np.ndarray:
        parts = [table[name].combine_chunks() for table in self._tables]
        if pa.types.is_fixed_size_list(parts[0].type):
            parts = [part.flatten().to_numpy().reshape(len(part), -1) for part in parts]
        return np.concatenate(parts)[self._order]

    def column(self, name: str, null: float | None = None) -> np.ndarray:
        values = self._stacked(name)
        first = self.constants[name].to_numpy() if null is None else np.array([null])
        return np.concatenate([first[None] if values.ndim > 1 else first[:1], values], dtype=float)

    def changes(self, name: str) -> np.ndarray:
        """By replicate, the change in one of the sums that the measures need beside the deviances."""
        return self.constants[name].to_numpy() * self.fit.replicate_step

    def refits(self) -> np.ndarray | None:
        if not self.fit.refit_shards or self._is_apart:
            return None
        shards = (self._read(REFITS, shard_name(self.fit, index)) for index in range(self.fit.refit_shards))
        refits = np.concatenate([shard["deviance"].to_numpy() for shard in shards])
        refits = refits.reshape(len(self.constants), -1).T
        return np.concatenate([refits[:1], refits[1:][self._order]])

    def levels(self) -> list[LevelFigures]:
        return figures_in(self._read(REPLICATES, shard_name(self.fit, LEVELS)))

    def optimism(self) -> tuple[Dispersion, DesignEffects, tuple[float, float]]:
        """The subsets' dispersions, the players' design effects and the controls' `shuffled_gain`."""
        table = self._read(REPLICATES, shard_name(self.fit, DESIGN_EFFECTS))
        names = {field.name for field in fields(DesignEffects)}.intersection(table.column_names)
        effects = replace(DesignEffects.none(len(table)), **{name: table[name].to_numpy() for name in names})
        dispersion = Dispersion(*(self.column(field.name) for field in fields(Dispersion)))
        return (
            dispersion,
            effects,
            (table["controls_shuffled"][0].as_py(), table["controls_slope"][0].as_py()),
        )


def _deviances_of(
    stored: StoredFit, steps: Steps, preparation: Preparation
) -> tuple[Deviances, np.ndarray | None]:
    """A fit's deviances, and those of any refits, over its dispersion."""
    fit, constants = stored.fit, stored.constants
    deviance = stored.column("deviance", fit.scoring.null_deviance * fit.dispersion)
    rank, refits = stored.column("rank", None if "rank" in constants.column_names else 1), stored.refits()
    if refits is None:
        deviations = stored.column(DEVIATIONS)
        deviations *= fit.replicate_unit
    else:
        deviations = refits - refits.mean(axis=1, keepdims=True)
    if "within" in stored.names:
        found = corrected(
            steps,
            deviance,
            rank,
            deviations,
            *stored.optimism(),
            fit.has_free_scale,
            preparation,
            fit.design,
        )
        if fit.has_levels:
            found = with_levels(found, steps, stored.column("pooled"), stored.levels())
    else:
        found = held_out(deviance, rank, deviations)
    if fit.replicate_step != 1:
        found = replace(found, deviations=found.deviations * fit.replicate_step)
    if "dispersion" in constants.column_names:
        found = found.with_varying_dispersion(stored.changes("dispersion"))
    return found.over(fit.dispersion), None if refits is None else refits / fit.dispersion


def _values_of(
    fits: list[FitPlan],
    measure: str,
    read: Read,
    steps: Steps,
    preparations: dict[str | None, Preparation],
    chosen: np.ndarray | str | None,
) -> Values:
    """The values of one imputation, whose parts or folds are added."""
    stored = [StoredFit(fit, read, chosen) for fit in fits]
    parts, refits = zip(
        *(_deviances_of(each, steps, preparations[each.fit.key.part]) for each in stored),
        strict=True,
    )
    total, scoring = reduce(add, parts), scoring_of(fits)
    rank = total.rank[1:, None]

    def scored(scoring: Scoring, deviances: np.ndarray) -> np.ndarray:
        deviances = deviances.reshape(len(deviances), -1)
        return replace(scoring, null_deviance=deviances[0]).value(measure, deviances[1:], rank)

    # Buckets differ in size, so each replicate is scaled back to the data's own number of observations.
    size = 1 + stored[0].changes("observations") / fits[0].scoring.observations
    resampled = scoring
    if scoring.saturated_loglik is not None:
        changes = sum(each.changes("saturated_loglik") for each in stored)
        resampled = replace(scoring, saturated_loglik=(scoring.saturated_loglik + changes) / size)
    with np.errstate(all="ignore"):
        estimate, net = scored(scoring, total.deviance), scored(scoring, total.corrected)
        replicates = total.deviations
        replicates += total.corrected[:, None]
        replicates /= size
        deviations = scored(resampled, replicates)
        deviations -= net
        if fits[0].replicate_step != 1:
            deviations /= fits[0].replicate_step
        deviance = total.deviance[1:]
        step = 1e-6 * np.maximum(deviance, 1e-6 * abs(scoring.null_deviance))
        slopes = (scoring.value(measure, deviance, 0) - scoring.value(measure, deviance + step, 0)) / step
        return Values(
            estimate,
            scoring.value(measure, deviance[:, None], 0),
            net,
            deviations,
            None if refits[0] is None else scored(resampled, sum(refits) / size),
            steps.mean(slopes[steps.after]),
            float(slopes[0] * scoring.null_deviance),
            -steps.shapley(deviance) - total.no_evidence,
            total.chance,
            total.noise,
            np.zeros(len(steps.before)) + total.is_tested_apart,
        )


def read_values(
    imputed_fits: FitsByImputation,
    measure: str,
    read: Read,
    steps: Steps,
    preparations: dict[str | None, Preparation],
    chosen: np.ndarray | str | None = None,
) -> Values:
    """The replicates take several imputations in turn, and so vary between them by Rubin's rules."""
    count, pooled, centres = len(imputed_fits), {}, []
    for index, fits in enumerate(imputed_fits):
        values = _values_of(fits, measure, read, steps, preparations, chosen)
        if count == 1:
            return values
        centres.append(values.corrected)
        for name, value in vars(values).items():
            if value is None or (index == 0 and name in ("deviations", "refitted")):
                pooled[name] = value
            elif name in ("deviations", "refitted"):
                pooled[name][:, index::count] = value[:, index::count]
            elif isinstance(value, NullDistribution):
                share = NullDistribution(value.mean / count, value.variance / count, value.error / count)
                pooled[name] = pooled[name] + share if index else share
            else:
                pooled[name] = pooled.get(name, 0) + value / count
    for index, centre in enumerate(centres):
        pooled["deviations"][:, index::count] += np.sqrt((count + 1) / (count - 1)) * (
            centre - pooled["corrected"]
        )
    return Values(**pooled)
