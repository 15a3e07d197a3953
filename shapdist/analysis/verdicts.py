"""Values, order and dominance net of chance, and the test against noise."""

import numpy as np
from scipy import special

from shapdist.analysis.replicates import Attributor, Values
from shapdist.analysis.summary import Columns, by_pair, strongest_levels
from shapdist.analysis.values import Attribution, on_all_cores
from shapdist.attribution import dominance
from shapdist.families.measures import MEASURES
from shapdist.schema.dominance import Dominance, Reproducibility


class Verdicts:
    """What is left of each player's value once chance is taken off. The arrays have an entry a player.

    Attributes
    ----------
    biases : by subset, the value that it gains by chance.
    corrected, deviations : the Shapley values net of chance, and the replicates' deviations from them.
    degrees : the degrees of freedom with which the spread of those deviations is known.
    is_noise : whether the test finds the player no better than noise.
    floor : the least that a value can be.
    """

    def __init__(
        self,
        values: Values,
        attributor: Attributor,
        found: Attribution,
        measure: str,
        degrees: float,
        level: float | None,
    ) -> None:
        """``level`` is that of the test. With None there is no test, and no player is called noise."""
        self.values, self.attributor, self.found, own = values, attributor, found, attributor.own
        self.floor = 0.0 if MEASURES[measure].monotone else -np.inf
        self.biases = values.estimate - values.corrected
        self.corrected = found.shapley - attributor.shapley(self.biases)[:, 0]
        self.deviations = self.of_replicates(values.deviations)
        self.degrees = np.full(len(own), degrees)
        if values.noise:
            self.degrees = values.noise.error_degrees[own].clip(1).clip(max=degrees)
        self._test: Columns = {}
        self.is_noise = np.zeros(len(own), bool)
        if level is not None:
            probability = self.noise_probability()
            self.is_noise = probability > 1 - level
            self._test = {"noise_p": probability, "above_noise": ~self.is_noise}

    def of_replicates(self, deviations: np.ndarray, owen: bool = False) -> np.ndarray:
        """From the subsets' deviations in the replicates to those of the players' Shapley or Owen values."""
        own = self.attributor.owen(deviations) if owen else self.attributor.shapley(deviations)
        spreads = self.found.owen_spreads if owen else self.found.spreads
        return own if spreads is None else own * spreads[:, None]

    def noise_probability(self, members: np.ndarray | None = None) -> np.ndarray:
        """How often noise gains as much as each player; or as each sum of them, (sums, players)."""
        values, found, own = self.values, self.found, self.attributor.own
        members = np.eye(len(own)) if members is None else members
        if values.chance is None:
            error = 0 if found.error is None else members @ found.error
            spread = np.hypot((members @ self.deviations).std(axis=1, ddof=1), error)
            degrees = np.where(members > 0, self.degrees, np.inf).min(axis=1)
            lacking = found.tolerance - members @ found.shapley
            return special.stdtr(degrees, lacking / np.maximum(spread, 1e-300))
        # The test is of deviances, whatever the measure. It counts the subsets without replicates too.
        beyond = found.shapley - self.attributor.shapley(values.estimate)[:, 0] - found.tolerance
        gains = values.gains[own] + beyond / values.slopes[own] * (values.is_tested_apart[own] == 0)
        return values.chance.added(members, own).probability(members @ gains)

    def ranks(self) -> np.ndarray:
        """The players' ranks by corrected value. Those that are more than noise come first."""
        ahead = dominance.leads(self.corrected, self.found.tolerance)
        return 1 + np.where(self.is_noise[:, None] == self.is_noise, ahead, self.is_noise).sum(axis=0)

    def shares(self, corrected: np.ndarray) -> Columns:
        net = np.maximum(corrected, self.floor)
        return {"corrected_share": net / net.sum()} if net.sum() > self.found.tolerance else {}

    def corrected_owen(self) -> np.ndarray:
        assert self.found.owen is not None
        return self.found.owen - self.attributor.owen(self.biases)[:, 0]

    def of_players(self) -> Columns:
        """The players' corrected figures, and the test."""
        columns = {"corrected": self.corrected, "corrected_rank": self.ranks()} | self.shares(self.corrected)
        if self.found.owen is not None:
            columns["owen_corrected"] = self.corrected_owen()
        return columns | self._test

    def of_groups(self, groups: dict[str, list[int]]) -> Columns:
        if not groups:
            return {}
        corrected = membership(groups, len(self.corrected)) @ self.corrected_owen()
        return {"corrected": corrected} | self.shares(corrected)

    def dominance(self, players: list[str], raw: Dominance) -> Dominance:
        """Who dominates whom, net of chance. The mean gains and the fractions of wins stay raw."""
        found, tolerance = self.found, self.found.tolerance
        general = dominance.leads(self.corrected, tolerance) & ~self.is_noise[:, None]
        if found.conditional is None or found.wins is None:
            assert found.difference_error is not None
            sure = general & dominance.leads_surely(self.corrected, found.difference_error)
            return raw.replace(general=by_pair(players, sure, sure))
        conditional = general & dominance.dominates_conditionally(self._conditional_gains(), tolerance)
        wins = found.wins
        if self.attributor.has_all:
            subsets = self.attributor.restricted(self.values.corrected[:, 0])
            wins = dominance.wins(subsets, tolerance, on_all_cores)
        complete = conditional & dominance.beats_everywhere(wins)
        return raw.replace(strongest=strongest_levels(players, complete, conditional, general))

    def _conditional_gains(self) -> np.ndarray:
        """Each player's mean gain by the size of the model, net of chance."""
        assert self.found.conditional is not None
        if self.attributor.has_conditional:
            return self.found.conditional - self.attributor.conditional(self.biases)[:, :, 0]
        return self.found.conditional - (self.found.shapley - self.corrected)[:, None]

    def reproducibility(self, players: list[str]) -> Reproducibility:
        """The share of the replicates, net of chance, in which a dominates b."""
        values, attributor, tolerance = self.values, self.attributor, self.found.tolerance
        holds = {"general": dominance.leads(self.corrected[:, None] + self.deviations, tolerance)}
        if attributor.has_conditional and self.found.conditional is not None:
            gains = self._conditional_gains()[:, :, None] + attributor.conditional(values.deviations)
            holds["conditional"] = dominance.dominates_conditionally(gains, tolerance)
        if attributor.has_all:
            subsets = attributor.restricted(values.corrected + values.deviations)
            holds["complete"] = dominance.beats_everywhere(dominance.wins(subsets, tolerance, on_all_cores))
        is_real = ~self.is_noise[:, None]
        shares = {level: held.mean(axis=-1) * is_real for level, held in holds.items()}
        return Reproducibility(**{level: by_pair(players, each) for level, each in shares.items()})


def membership(groups: dict[str, list[int]], players: int) -> np.ndarray:
    """1 where a group has a player, as (groups, players)."""
    return np.array([np.isin(np.arange(players), members) for members in groups.values()], float)
