"""Intervals, corrected values and tests from the bootstrap, in the words of result.json."""

from typing import Any

import numpy as np

from shapdist.analysis.replicates import Attributor, Values, read_values
from shapdist.analysis.summary import by_pair, by_player
from shapdist.analysis.values import Attribution, View, on_all_cores
from shapdist.attribution import dominance, intervals
from shapdist.config.schema import Bootstrap
from shapdist.families.measures import MEASURES
from shapdist.games.job import Read
from shapdist.games.ledger import Ledger


class _Bootstrap:
    """The replicates of one view of a game, under one measure."""

    def __init__(
        self, values: Values, attributor: Attributor, found: Attribution, measure: str, settings: Bootstrap
    ) -> None:
        self.values, self.attributor, self.found, self.settings = values, attributor, found, settings
        self.floor = 0.0 if MEASURES[measure].monotone else -np.inf
        self.ceiling = 1.0 if measure in ("kl", "heldout_kl") else np.inf
        self.changes = values.replicates - values.estimate
        if values.biased is None:
            self.bias = np.zeros_like(values.estimate)
        else:
            self.bias = (
                self.changes.mean(axis=1, keepdims=True)
                if settings.refit
                else values.biased - values.estimate
            )

    def centred(self, estimate: np.ndarray, changes: np.ndarray, bias: np.ndarray) -> np.ndarray:
        if self.settings.interval == "percentile":
            return estimate[:, None] + changes
        return intervals.recentred(changes, estimate - bias)

    def interval(
        self, replicates: np.ndarray, prefix: str = "", bounded: bool = True
    ) -> dict[str, np.ndarray]:
        ends = intervals.bounds(replicates, self.settings.level)
        lower, upper = np.clip(ends, self.floor, self.ceiling) if bounded else ends
        return {f"{prefix}lower": lower, f"{prefix}upper": upper}

    def described(
        self, estimate: np.ndarray, changes: np.ndarray, bias: np.ndarray, bounded: bool = True
    ) -> dict[str, np.ndarray]:
        ends = self.interval(self.centred(estimate, changes, bias), bounded=bounded)
        return {"se": changes.std(axis=1, ddof=1), **ends, "corrected": estimate - bias}


def _shuffled_bias(values: Values, gains: np.ndarray) -> np.ndarray:
    """What shuffled copies gain in deviance, on the measure's scale."""
    fall = values.deviance[0, 0] - values.deviance[-1, 0]
    return gains * ((values.unpenalised[-1, 0] - values.unpenalised[0, 0]) / fall if fall > 0 else 0.0)


def _reproducibility(
    players: list[str], boot: _Bootstrap, changes: np.ndarray, conditional: np.ndarray | None
) -> dict[str, Any]:
    """The share of the replicates, as they are, in which a dominates b."""
    found = boot.found
    holds = {"general": dominance.leads(found.shapley[:, None] + changes, found.tolerance)}
    if conditional is not None and found.conditional is not None:
        holds["conditional"] = dominance.dominates_conditionally(
            found.conditional[:, :, None] + conditional, found.tolerance
        )
    if boot.attributor.has_all:
        wins = dominance.wins(
            boot.attributor.restricted(boot.values.replicates), found.tolerance, on_all_cores
        )
        holds["complete"] = dominance.beats_everywhere(wins)
    return {level: by_pair(players, held.mean(axis=-1)) for level, held in holds.items()}


def _differences(
    players: list[str], boot: _Bootstrap, centred: np.ndarray, corrected: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """Each pair's difference with its interval, and whether a is surely ahead of b."""
    lower, upper = np.stack([intervals.bounds(row - centred, boot.settings.level) for row in centred], axis=1)
    columns = {
        "difference": boot.found.shapley[:, None] - boot.found.shapley,
        "corrected": corrected[:, None] - corrected,
        "lower": lower,
        "upper": upper,
    }
    rows = [
        list(by_player(players, {name: matrix[a] for name, matrix in columns.items()}).values())
        for a in range(len(players))
    ]
    return by_pair(players, rows), lower > boot.found.tolerance


def add_uncertainty(
    content: dict[str, Any],
    found: Attribution,
    ledger: Ledger,
    view: View,
    about: dict[str, Any],
    groups: dict[str, list[int]],
    measure: str,
    settings: Bootstrap,
    read: Read,
) -> None:
    """Add what the bootstrap says to a view's part of result.json."""
    content["bootstrap"] = head = settings.model_dump()
    is_default = settings.interval == "corrected"
    if about["doubts"] and is_default and not settings.refit:
        head["withheld"] = " ".join(about["doubts"])
        return
    values, own, players = (
        read_values(view, measure, read, is_default),
        about["own_players"],
        content["players"],
    )
    if not np.isfinite(values.replicates).all():
        head["withheld"] = "In some replicates the measure has no value, as there is nothing left to explain."
        return
    attributor = Attributor(ledger, own)
    boot = _Bootstrap(values, attributor, found, measure, settings)

    conditional = attributor.conditional(boot.changes) if attributor.has_conditional else None
    changes = attributor.shapley(boot.changes) if conditional is None else conditional.mean(axis=1)
    resampled_bias = attributor.shapley(boot.bias)[:, 0]
    shuffled = _shuffled_bias(values, np.array(about["shuffled_gains"])[own])
    extra = np.where(shuffled > 0, np.maximum(shuffled - resampled_bias, 0), 0.0)
    bias = resampled_bias + extra
    centred = boot.centred(found.shapley, changes, bias)
    columns = boot.described(found.shapley, changes, bias)

    explained = centred.sum(axis=0)
    if intervals.bounds(explained, settings.level)[0] > found.tolerance:
        ends = intervals.bounds(centred / np.maximum(explained, found.tolerance), settings.level)
        columns["share_lower"], columns["share_upper"] = np.clip(ends, 0, 1) if boot.floor == 0 else ends
    else:
        head["shares_withheld"] = (
            "The players together may explain nothing, so their shares have no interval."
        )
    net = np.maximum(columns["corrected"], boot.floor)
    if net.sum() > found.tolerance:
        columns["corrected_share"] = net / net.sum()
    columns["corrected_rank"] = dominance.ranks(columns["corrected"], found.tolerance)
    content["differences"], surely_ahead = _differences(players, boot, centred, columns["corrected"])
    columns["rank_lower"], columns["rank_upper"] = intervals.rank_bounds(surely_ahead)

    if values.by_chance is None:
        columns["noise_p"] = intervals.chance_probability(found.shapley - found.tolerance, changes)
    else:
        by_chance = attributor.shapley(values.by_chance - values.estimate)
        mean = by_chance.mean(axis=1)
        by_chance *= np.where(
            shuffled > np.maximum(mean, 0), shuffled / np.maximum(mean, found.tolerance), 1.0
        )[:, None]
        gained = found.shapley + attributor.shapley(values.unpenalised - values.estimate)[:, 0]
        columns["noise_p"] = intervals.chance_probability(gained - found.tolerance, by_chance)
    columns["above_noise"] = columns["noise_p"] <= 1 - settings.level

    if found.owen is not None:
        owen = found.owen, attributor.owen(boot.changes), attributor.owen(boot.bias)[:, 0] + extra
        columns |= boot.interval(boot.centred(*owen), "owen_") | {"owen_corrected": owen[0] - owen[2]}
        sums = (np.array([values[members].sum(axis=0) for members in groups.values()]) for values in owen)
        for name, row in by_player(list(groups), boot.described(*sums)).items():
            content["groups"][name] |= row
    for player, row in by_player(players, columns).items():
        content["importance"][player] |= row
    whole = boot.described(
        np.array([found.total]), boot.changes[-1:], boot.bias[-1] + extra.sum(), MEASURES[measure].lower_bound
    )
    head["total"] = {name: float(value[0]) for name, value in whole.items()}
    content["dominance"]["reproducibility"] = _reproducibility(players, boot, changes, conditional)
