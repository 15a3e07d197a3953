"""Intervals of values, shares, ranks and differences."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapdist.analysis.summary import Columns, by_pair, records
from shapdist.analysis.verdicts import Verdicts, membership
from shapdist.attribution import dominance
from shapdist.config.schema import Bootstrap
from shapdist.families.measures import MEASURES
from shapdist.inference import intervals
from shapdist.inference.intervals import Gains
from shapdist.schema.base import ByPair
from shapdist.schema.bootstrap import TotalInterval
from shapdist.schema.importance import Difference

_NO_SHARES = "The players together may explain nothing, so their shares have no interval."


@dataclass(frozen=True)
class Intervals:
    """All that the replicates bound. Where the values have no intervals, only shares and ranks have."""

    of_players: Columns
    of_groups: Columns
    shares_withheld: str | None
    total: TotalInterval | None = None
    differences: ByPair[Difference] | None = None


class Uncertainty:
    """The intervals of a game, or of one of its parts. They agree with its ``verdicts``."""

    def __init__(self, verdicts: Verdicts, measure: str, settings: Bootstrap) -> None:
        values, attributor, found = verdicts.values, verdicts.attributor, verdicts.found
        self._verdicts, self._values, self._attributor, self._found = verdicts, values, attributor, found
        self._corrected, self._is_noise, self._floor = verdicts.corrected, verdicts.is_noise, verdicts.floor
        self._measure, self._settings = MEASURES[measure], settings
        self._ceiling = 1.0 if measure in ("kl", "heldout_kl", "oquigley") and found.total <= 1 else np.inf
        self._is_plain = settings.interval == "percentile"
        # What AIC or BIC takes off each player for its columns.
        self._penalty = attributor.shapley(values.unpenalised - values.estimate)[:, 0]
        self._chance = self._scale = np.zeros(len(attributor.own))
        if values.noise:
            self._chance = (values.slopes * values.noise.mean)[attributor.own]
            self._scale = (values.slopes * values.noise.scale)[attributor.own]

    def _gains(self, corrected: np.ndarray, deviations: np.ndarray, error: np.ndarray | None) -> Gains:
        """The players' Shapley or Owen values, without any penalty for their columns."""
        corrected = corrected + self._penalty
        if self._values.refitted is not None:
            deviations = intervals.first_order(deviations, corrected + self._chance, self._chance)
        if error is not None:
            spread = deviations.std(axis=1)
            deviations = deviations * (np.hypot(spread, error) / np.maximum(spread, 1e-300))[:, None]
        return Gains(
            corrected,
            self._chance,
            self._scale,
            deviations,
            self._widening(corrected, deviations),
            self._values.whole,
            self._ceiling,
        )

    def _widening(self, corrected: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Student's factor. As far as a variance is the χ²'s own, it is known as well as the chance gain."""
        level, noise = self._settings.level, self._values.noise
        of_replicates = intervals.expansion(self._verdicts.degrees, level)
        if noise is None:
            return of_replicates
        of_chance = intervals.expansion(noise.error_degrees[self._attributor.own].clip(1), level)
        expected = 4 * self._scale * corrected.clip(0)
        weight = np.minimum(expected / np.maximum(deviations.var(axis=1), 1e-300), 1) ** 2
        return weight * of_chance + (1 - weight) * of_replicates

    def _draws(
        self, gains: Gains, raw: np.ndarray, refitted: np.ndarray | None, is_gain: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws whose quantiles are the intervals, and the standard errors. ``raw`` includes chance."""
        deviations = gains.deviations - gains.deviations.mean(axis=1, keepdims=True)
        if self._is_plain and refitted is not None:
            return raw[:, None] + refitted, refitted.std(axis=1, ddof=1)
        if self._values.noise is None or not is_gain:
            errors = deviations.std(axis=1, ddof=1)
            if self._is_plain:
                return (2 * raw - gains.corrected)[:, None] + deviations, errors
            return gains.corrected[:, None] + gains.widening[:, None] * deviations, errors
        draws, errors = gains.population_values()
        return gains.refitted_values(raw - gains.corrected) if self._is_plain else draws, errors

    def _described(
        self,
        draws: np.ndarray,
        errors: np.ndarray,
        penalty: np.ndarray | float = 0.0,
        is_noise: np.ndarray | None = None,
        bounded: bool = True,
    ) -> Columns:
        lower, upper = intervals.bounds(draws, self._settings.level)
        if is_noise is not None and not self._is_plain:
            # An interval holds what the test does not reject.
            lower = np.where(is_noise, np.minimum(lower, 0), lower)
        ends = np.array([lower, upper]) - penalty
        lower, upper = np.clip(ends, self._floor, self._ceiling) if bounded else ends
        return {"se": errors, "lower": lower, "upper": upper}

    def intervals(self, players: list[str], groups: dict[str, list[int]], has_values: bool) -> Intervals:
        found, values = self._found, self._values
        gains = self._gains(self._corrected, self._verdicts.deviations, found.error)
        raw = found.shapley + self._penalty
        refitted = (
            None
            if values.refitted is None
            else self._verdicts.of_replicates(values.refitted - values.estimate)
        )
        draws, errors = self._draws(gains, raw, refitted)
        if found.error is not None:
            # Sampling can put a gain below 0, where a χ² has no spread.
            errors = np.maximum(errors, found.error)
        columns = self._described(draws, errors, self._penalty, self._is_noise) if has_values else {}
        shares = self._share_bounds(gains, draws, raw, refitted)
        columns, shares_withheld = columns | shares, None if shares else _NO_SHARES
        draws -= self._penalty[:, None]
        best, worst = intervals.rank_bounds(draws, self._settings.level, found.tolerance)
        ranks = dominance.ranks(found.shapley, found.tolerance) if self._is_plain else self._verdicts.ranks()
        columns |= {"rank_lower": np.minimum(best, ranks), "rank_upper": np.maximum(worst, ranks)}
        if not has_values:
            return Intervals(columns, {}, shares_withheld)
        of_owen, of_groups = self._owen_intervals(membership(groups, len(players))) if groups else ({}, {})
        total, differences = self._total(gains), self._differences(players, draws)
        return Intervals(columns | of_owen, of_groups, shares_withheld, total, differences)

    def bounds_of_sums(self, members: np.ndarray, is_noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The intervals of sums of the players' values, from which are in each: (sums, players)."""
        found, values = self._found, self._values
        gains = self._gains(self._corrected, self._verdicts.deviations, found.error)
        refitted = values.refitted
        refitted = None if refitted is None else self._verdicts.of_replicates(refitted - values.estimate)
        sums = self._sums(gains, members, found.shapley + self._penalty, refitted)
        described = self._described(*sums, members @ self._penalty, is_noise)
        return described["lower"], described["upper"]

    def _sums(
        self, gains: Gains, members: np.ndarray, raw: np.ndarray, refitted: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._draws(
            gains.added(members), members @ raw, None if refitted is None else members @ refitted
        )

    def _share_bounds(
        self, gains: Gains, draws: np.ndarray, raw: np.ndarray, refitted: np.ndarray | None
    ) -> Columns:
        """A share is a player's draw over that plus the draw of all the others together."""
        level, tolerance, count = self._settings.level, self._found.tolerance, len(draws)
        members = np.concatenate([1 - np.eye(count), np.ones((1, count))])
        sums = self._sums(gains, members, raw, refitted)[0] - (members @ self._penalty)[:, None]
        if intervals.bounds(sums[-1], level)[0] <= tolerance:
            return {}
        own, others = (np.maximum(each, self._floor) for each in (draws - self._penalty[:, None], sums[:-1]))
        lower, upper = intervals.bounds(own / np.maximum(own + others, tolerance), level)
        if not self._is_plain:
            share = next(iter(self._verdicts.shares(self._corrected).values()), lower)
            lower = np.minimum(np.where(self._is_noise, np.minimum(lower, 0), lower), share)
            upper = np.maximum(upper, share)
        return {"share_lower": lower, "share_upper": upper}

    def _total(self, players: Gains) -> TotalInterval:
        values, found = self._values, self._found
        bias, together = self._verdicts.biases[-1], players.added(np.ones((1, len(self._corrected))))
        corrected, deviations = found.total - bias, values.deviations[-1:]
        is_gain = self._measure.lower_bound
        if values.refitted is not None and is_gain:
            deviations = intervals.first_order(deviations, np.array([found.total]), bias.clip(0))
        gains = replace(together, corrected=corrected, chance=bias.clip(0), deviations=deviations)
        refitted = None if values.refitted is None else (values.refitted - values.estimate)[-1:]
        described = self._described(
            *self._draws(gains, np.array([found.total]), refitted, is_gain), bounded=is_gain
        )
        return records(TotalInterval, described | {"corrected": corrected})[0]

    def _owen_intervals(self, members: np.ndarray) -> tuple[Columns, Columns]:
        """The intervals of the players' Owen values, and those of the groups' values."""
        found, values, owen = self._found, self._values, partial(self._verdicts.of_replicates, owen=True)
        assert found.owen is not None
        gains = self._gains(self._verdicts.corrected_owen(), owen(values.deviations), found.owen_error)
        raw = found.owen + self._penalty
        refitted = None if values.refitted is None else owen(values.refitted - values.estimate)
        sums, is_noise = self._sums(gains, members, raw, refitted), members @ ~self._is_noise == 0
        of_groups = self._described(*sums, members @ self._penalty, is_noise)
        described = self._described(*self._draws(gains, raw, refitted), self._penalty, self._is_noise)
        return {f"owen_{name}": column for name, column in described.items()}, of_groups

    def _differences(self, players: list[str], draws: np.ndarray) -> ByPair[Difference]:
        """Each pair's difference with its interval."""
        rows, ends = [], np.zeros((2, len(draws), len(draws)))
        for a in range(1, len(draws)):
            ends[:, a, :a] = intervals.bounds(draws[a] - draws[:a], self._settings.level)
            ends[:, :a, a] = 0 - ends[::-1, a, :a]
        for a, value in enumerate(self._found.shapley):
            lower, upper = ends[:, a]
            if not self._is_plain:
                # Noise is surely ahead of no one.
                lower = np.minimum(lower, 0) if self._is_noise[a] else lower
                upper = np.where(self._is_noise, np.maximum(upper, 0), upper)
            gaps = {
                "difference": value - self._found.shapley,
                "corrected": self._corrected[a] - self._corrected,
            }
            rows.append(records(Difference, gaps | {"lower": lower, "upper": upper}))
        return by_pair(players, rows)
