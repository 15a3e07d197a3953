"""What credibility terms add to the subsets' corrected deviances, to their replicates and to the test."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import special

from shapdist.attribution.steps import Steps
from shapdist.inference.chance import NullDistribution
from shapdist.inference.correction import Deviances
from shapdist.inference.credibility import Levels, LevelTest, PopulationGain
from shapdist.model.interface import SubsetModel

_LEVEL_STREAM = 9
# What stands for the player of a term that is a control.
_CONTROLS = -1


@dataclass(frozen=True)
class LevelFigures:
    """What is known of one player's credibility terms, or of the controls', from the full model.

    Attributes
    ----------
    is_alone : whether the player has no other column.
    degrees, gain : their effective degrees of freedom, and what they take off the penalised deviance.
    test, last_test : against noise, and of dropping them from the full model.
    between, drawing : by player, the `Levels.effects_on_players`.
    """

    player: int
    is_alone: bool
    degrees: float
    gain: float
    test: LevelTest
    last_test: LevelTest
    population: PopulationGain
    between: list[float]
    drawing: list[float]

    @classmethod
    def of(cls, fitted: SubsetModel, players: tuple[int, ...], levels: Levels) -> Self:
        members = np.zeros((2, fitted.players), bool)
        members[0, list(players)] = True
        own, controls = fitted.shrunk_degrees(members)
        between, drawing = levels.effects_on_players()
        return cls(
            players[0] if players else _CONTROLS,
            not fitted.parameters.degrees_of_freedom(players),
            float(own - controls if players else controls),
            levels.gain,
            levels.test(is_last=False) if players else LevelTest(),
            levels.test(is_last=True) if players else LevelTest(),
            levels.population,
            between.tolist(),
            drawing.tolist(),
        )


def table_of(figures: Sequence[LevelFigures]) -> pa.Table:
    return pa.Table.from_pylist([asdict(each) for each in figures])


def figures_in(table: pa.Table) -> list[LevelFigures]:
    records = {"test": LevelTest, "last_test": LevelTest, "population": PopulationGain}
    return [
        LevelFigures(**row | {name: record(**row[name]) for name, record in records.items()})
        for row in table.to_pylist()
    ]


def _draws(size: float, variance: float, count: int, *seed: int) -> np.ndarray:
    """Deviations with that variance of a positive quantity of that ``size``, which is lognormal."""
    if not (size > 0 and variance > 0):
        return np.zeros(count)
    order = np.random.default_rng([_LEVEL_STREAM, *seed]).permutation(count)
    draws = np.exp(np.sqrt(np.log1p(variance / size**2)) * special.ndtri((order + 0.5) / count))
    return (draws - draws.mean()) * (np.sqrt(variance) / max(draws.std(), 1e-300))


def _of_player(player: int, players: int, mean: float, variance: float, error: float) -> NullDistribution:
    is_own = np.arange(players) == player
    return NullDistribution(mean * is_own, variance * is_own, error * is_own)


def _lacking_variance(population: PopulationGain, gain: float, shown: float) -> tuple[float, float]:
    """The size of the χ² behind a corrected ``gain``, and the variance that replicates of rows lack."""
    chance, size = population.chance, max(gain, 0) + population.chance
    variance = 2 * size**2 / population.level_degrees + 2 * chance**2 / population.noise_degrees
    # First-order deviations overstate the spread of a χ²'s central part, and `Gains` takes that off again.
    variance *= size / max(size - chance / 2, 1e-300)
    return size, variance - min(shown, population.resampled)


def _with_own_gain(found: Deviances, steps: Steps, own: LevelFigures, dispersions: np.ndarray) -> Deviances:
    """With the test and the spread of the terms' own player."""
    player, population, test, deviations = own.player, own.population, own.test, found.deviations
    if player == _CONTROLS:
        lacking = _lacking_variance(population, population.value, (deviations[0] - deviations[1]).var())
        deviations[0] += _draws(*lacking, deviations.shape[1])
        return found
    assert found.chance
    assert found.noise
    players, lacks = len(steps.before), np.append(True, ~steps.members[:, player])
    gain = -steps.shapley(found.corrected[1:])[player]
    gain = gain if own.is_alone else min(gain, population.value)
    lacking = _lacking_variance(population, gain, steps.shapley(deviations[1:])[player].var())
    deviations[lacks] += _draws(*lacking, deviations.shape[1], player)

    mean, variance = test.scale * test.degrees, 2 * test.scale**2 * test.degrees
    no_evidence, is_apart = (np.zeros(players) + each for each in (found.no_evidence, found.is_tested_apart))
    if own.is_alone:
        no_evidence[player], is_apart[player] = -steps.shapley(found.deviance[1:])[player] - test.statistic, 1
    else:
        # The statistic takes the place of the levels' gain, whose part from omitted signal is left as noise.
        omitted = max(steps.mean(dispersions[steps.after])[player] - dispersions[-1], 0)
        no_evidence[player] += own.gain + own.degrees * omitted - test.statistic
        variance += 2 * own.degrees * ((omitted + dispersions[-1]) ** 2 - dispersions[-1] ** 2)
    squared = 2 * population.chance**2
    spread = squared / population.chance_degrees, squared / population.level_degrees
    return replace(
        found,
        chance=found.chance + _of_player(player, players, mean, variance, test.error),
        noise=found.noise + _of_player(player, players, population.chance, *spread),
        no_evidence=no_evidence,
        is_tested_apart=is_apart,
    )


def _with_others_gains(found: Deviances, steps: Steps, own: LevelFigures, has_terms: np.ndarray) -> Deviances:
    """With what the players whose columns vary between the levels gain by chance where those are omitted."""
    assert found.chance
    assert found.noise
    omitting, columns = (
        steps.mean(~has_terms[1:][steps.after]),
        steps.mean(steps.rise(found.rank[1:])).clip(1),
    )
    added, gains = omitting * own.between, -steps.shapley(found.corrected[1:]).clip(max=0)
    variances = 4 * omitting * added / columns * gains + np.array(own.drawing) * gains**2
    for player in np.flatnonzero(variances):
        size, count = gains[player] + added[player], found.deviations.shape[1]
        draws = _draws(size, variances[player], count, int(player), own.player + 2)
        found.deviations[np.append(True, ~steps.members[:, player])] += draws
    error = NullDistribution(0 * added, 0 * added, 2 * added**2 / own.population.level_degrees)
    chance, noise = (each.widened(added, np.inf) + error for each in (found.chance, found.noise))
    return replace(found, chance=chance, noise=noise)


def with_levels(
    found: Deviances, steps: Steps, dispersions: np.ndarray, figures: Sequence[LevelFigures]
) -> Deviances:
    """``dispersions`` are those of ``found``'s subsets, whose deviations are changed in place."""
    members = np.concatenate([np.zeros_like(steps.members[:1]), steps.members])
    excess, corrected = dispersions - dispersions[-1], found.corrected.copy()
    holding = [np.arange(len(members)) > 0 if own.player < 0 else members[:, own.player] for own in figures]
    for own, has_terms in zip(figures, holding, strict=True):
        optimism = own.degrees * excess + own.gain - own.population.value
        corrected += np.where(has_terms, optimism, members @ own.between)
    found = replace(found, corrected=corrected)
    players = [own.player for own in figures if own.player != _CONTROLS]
    for own in figures:
        test = own.last_test if own.player in steps.last_apart(players) else own.test
        found = _with_own_gain(found, steps, replace(own, test=test), dispersions[1:])
    for own, has_terms in zip(figures, holding, strict=True):
        found = _with_others_gains(found, steps, own, has_terms)
    return found
