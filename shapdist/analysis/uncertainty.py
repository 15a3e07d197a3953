"""Intervals, corrected values and tests from the bootstrap, in the words of result.json."""

from typing import Any

import numpy as np

from shapdist.analysis.replicates import Attributor, Values
from shapdist.analysis.summary import by_pair, by_player
from shapdist.analysis.values import Attribution, on_all_cores
from shapdist.attribution import dominance, intervals
from shapdist.config.schema import Bootstrap
from shapdist.families.measures import MEASURES

Columns = dict[str, np.ndarray]


class Uncertainty:
    """The replicates of one view of a game, attributed. ``about`` is the view's description."""

    def __init__(
        self,
        values: Values,
        attributor: Attributor,
        found: Attribution,
        about: dict[str, Any],
        measure: str,
        settings: Bootstrap,
    ) -> None:
        self._values, self._attributor, self._found, self._settings = values, attributor, found, settings
        self._measure = MEASURES[measure]
        self._floor = 0.0 if self._measure.monotone else -np.inf
        self._ceiling = 1.0 if measure in ("kl", "heldout_kl") and found.total <= 1 else np.inf
        self._expansion = intervals.expansion(about["spread_degrees"], settings.level)

        # By subset: how far each replicate is from the estimate, and that from the population's value.
        self._departures = values.replicates - values.estimate
        if values.biased is None:
            self._biases = np.zeros_like(values.estimate)
        elif settings.refit:
            self._biases = self._departures.mean(axis=1, keepdims=True)
        else:
            self._biases = values.biased - values.estimate

        # The same by player. A sparse player's bias is at least what its shuffled copies gain.
        self._conditional = attributor.conditional(self._departures) if attributor.has_conditional else None
        self._changes = (
            attributor.shapley(self._departures)
            if self._conditional is None
            else self._conditional.mean(axis=1)
        )
        fall, rise = (
            values.deviance[0, 0] - values.deviance[-1, 0],
            values.unpenalised[-1, 0] - values.unpenalised[0, 0],
        )
        self._shuffled = np.array(about["shuffled_gains"])[about["own_players"]] * (
            rise / fall if fall > 0 else 0.0
        )
        resampled = attributor.shapley(self._biases)[:, 0]
        self._extra_bias = np.where(self._shuffled > 0, np.maximum(self._shuffled - resampled, 0), 0.0)
        self._bias = resampled + self._extra_bias

    def corrections(self) -> Columns:
        """Each player's value net of what it gains by chance, and the test of whether anything is left."""
        found = self._found
        corrected = found.shapley - self._bias
        columns, net = {"corrected": corrected}, np.maximum(corrected, self._floor)
        if net.sum() > found.tolerance:
            columns["corrected_share"] = net / net.sum()
        chance = self._chance_probability()
        return columns | {
            "corrected_rank": dominance.ranks(corrected, found.tolerance),
            "noise_p": chance,
            # With few replicates, the least probability that they can show has to do.
            "above_noise": chance
            <= max(1 - self._settings.level, 1 / (1 + self._settings.replicates)) + 1e-12,
        }

    def _chance_probability(self) -> np.ndarray:
        values, attributor, gained = (
            self._values,
            self._attributor,
            self._found.shapley - self._found.tolerance,
        )
        if values.by_chance is None:
            return intervals.chance_probability(gained, self._expansion * self._changes)
        by_chance = attributor.shapley(values.by_chance - values.estimate)
        # A strong player lessens the others' chance gains, so its own can be near 0 or below in the mean.
        scale = np.maximum(
            self._shuffled / np.maximum(np.abs(by_chance).mean(axis=1), self._found.tolerance), 1.0
        )
        centre = np.maximum(by_chance.mean(axis=1), self._shuffled)
        by_chance = intervals.recentred(by_chance * scale[:, None], centre, self._expansion**2)
        penalty = attributor.shapley(values.unpenalised - values.estimate)[:, 0]
        return intervals.chance_probability(gained + penalty, by_chance)

    def _centred(self, estimate: np.ndarray, changes: np.ndarray, bias: np.ndarray) -> np.ndarray:
        if self._settings.interval == "percentile":
            return estimate[:, None] + changes
        return intervals.recentred(changes, estimate - bias, self._expansion)

    def _described(
        self, estimate: np.ndarray, changes: np.ndarray, bias: np.ndarray, bounded: bool = True
    ) -> Columns:
        ends = intervals.bounds(self._centred(estimate, changes, bias), self._settings.level)
        lower, upper = np.clip(ends, self._floor, self._ceiling) if bounded else ends
        return {
            "se": changes.std(axis=1, ddof=1),
            "lower": lower,
            "upper": upper,
            "corrected": estimate - bias,
        }

    def add_intervals(self, content: dict[str, Any], groups: dict[str, list[int]]) -> None:
        """Add every interval, and the reproducibility of dominance, to a view's part of result.json."""
        found, level, players = self._found, self._settings.level, content["players"]
        centred = self._centred(found.shapley, self._changes, self._bias)
        columns = self._described(found.shapley, self._changes, self._bias)
        explained = centred.sum(axis=0)
        if intervals.bounds(explained, level)[0] > found.tolerance:
            ends = intervals.bounds(centred / np.maximum(explained, found.tolerance), level)
            columns["share_lower"], columns["share_upper"] = np.clip(ends, 0, 1) if self._floor == 0 else ends
        else:
            reason = "The players together may explain nothing, so their shares have no interval."
            content["bootstrap"]["shares_withheld"] = reason
        content["differences"], surely_ahead = self._differences(players, centred, columns["corrected"])
        columns["rank_lower"], columns["rank_upper"] = intervals.rank_bounds(surely_ahead)

        if found.owen is not None:
            bias = self._attributor.owen(self._biases)[:, 0] + self._extra_bias
            owen = found.owen, self._attributor.owen(self._departures), bias
            columns |= {f"owen_{name}": values for name, values in self._described(*owen).items()}
            values, changes, bias = (
                np.array([each[members].sum(axis=0) for members in groups.values()]) for each in owen
            )
            add_columns(content["groups"], self._described(values, changes, bias))
        add_columns(content["importance"], columns)
        bias = self._biases[-1] + self._extra_bias.sum()
        total = self._described(
            np.array([found.total]), self._departures[-1:], bias, self._measure.lower_bound
        )
        content["bootstrap"]["total"] = {name: float(value[0]) for name, value in total.items()}
        content["dominance"]["reproducibility"] = self._reproducibility(players)

    def _differences(
        self, players: list[str], centred: np.ndarray, corrected: np.ndarray
    ) -> tuple[dict[str, Any], np.ndarray]:
        """Each pair's difference with its interval, and whether a is surely ahead of b."""
        rows, ahead = [], []
        for a, value in enumerate(self._found.shapley):
            lower, upper = intervals.bounds(centred[a] - centred, self._settings.level)
            gaps = {"difference": value - self._found.shapley, "corrected": corrected[a] - corrected}
            rows.append(list(by_player(players, gaps | {"lower": lower, "upper": upper}).values()))
            ahead.append(lower > self._found.tolerance)
        return by_pair(players, rows), np.array(ahead)

    def _reproducibility(self, players: list[str]) -> dict[str, Any]:
        """The share of the replicates, as they are, in which a dominates b."""
        found, tolerance = self._found, self._found.tolerance
        holds = {"general": dominance.leads(found.shapley[:, None] + self._changes, tolerance)}
        if self._conditional is not None and found.conditional is not None:
            holds["conditional"] = dominance.dominates_conditionally(
                found.conditional[:, :, None] + self._conditional, tolerance
            )
        if self._attributor.has_all:
            wins = dominance.wins(
                self._attributor.restricted(self._values.replicates), tolerance, on_all_cores
            )
            holds["complete"] = dominance.beats_everywhere(wins)
        return {level: by_pair(players, held.mean(axis=-1)) for level, held in holds.items()}


def add_columns(rows: dict[str, dict[str, Any]], columns: Columns) -> None:
    for name, row in by_player(list(rows), columns).items():
        rows[name] |= row
