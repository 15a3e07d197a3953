"""The models that games start from. Each segment's, imputation's, part's and fold's fit is a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from shapdist.config.game_spec import GameSpec
from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.model.fitted import FittedModel
from shapdist.model.folds import fold_shares
from shapdist.model.heldout import HeldOut, hold_out
from shapdist.model.nuisance import full_model
from shapdist.model.parts import Part, parts_of
from shapdist.partitions.copies import ArrayPool
from shapdist.partitions.workers import Workers

Item = TypeVar("Item")
Value = TypeVar("Value")
# Fits are tasks from so many rows times terms, which take a second or so. Less work is not worth sending.
WORTH_TASKS = 2**24
# About how many fits the estimate of a nuisance parameter is worth.
_NUISANCE_FITS = 6


@dataclass(frozen=True)
class GameModels:
    """By imputation and part, the full model and its folds. A measure of in-sample fit has no folds."""

    fulls: list[list[FittedModel]]
    folds: list[list[list[HeldOut]]]


def _work_of(part: Part) -> int:
    model = part.model
    fits = _NUISANCE_FITS if model.family.nuisance and not model.nuisance else 1
    return part.sample.rows * len(part.sample.terms) * model.equation_count**2 * fits


def attempt(call: Callable[[Item], Value], item: Item) -> Value | InputError:
    """An error is a result here, since one segment's need not end the others' fits."""
    try:
        return call(item)
    except InputError as error:
        return error


def _pooled(pool: ArrayPool, call: Callable[[Item], Value], item: Item) -> Value:
    return pool.shared(call(item))


def _by_game(
    call: Callable[[Item], Value],
    items: Sequence[Sequence[Item] | InputError],
    work_of: Callable[[Item], int],
    workers: Workers,
) -> list[list[Value] | InputError]:
    """For each game, the results of the call on its items, or else its first error."""
    flat = [item for own in items if not isinstance(own, InputError) for item in own]
    if len(flat) < 2 or sum(map(work_of, flat)) < WORTH_TASKS:
        results = {index: attempt(call, item) for index, item in enumerate(flat)}
    else:
        # The fits of imputations and of folds lay out the same columns, and a worker returns copies of all.
        pool, longest_first = ArrayPool(), sorted(range(len(flat)), key=lambda index: -work_of(flat[index]))
        ordered = pool.shared([flat[index] for index in longest_first], are_own=True)
        returned = workers.map(partial(attempt, partial(_pooled, pool, call)), ordered)
        results = {index: pool.shared(returned.pop()) for index in reversed(longest_first)}
    following = (results[index] for index in range(len(flat)))
    found: list[list[Value] | InputError] = []
    for own in items:
        each = [own] if isinstance(own, InputError) else [next(following) for _ in own]
        values = [value for value in each if not isinstance(value, InputError)]
        found.append(next((error for error in each if isinstance(error, InputError)), values))
    return found


def _parts(spec: ModelSpec, samples: Sequence[Sample]) -> list[Part]:
    return [part for sample in samples for part in parts_of(sample, spec)]


def _splits(spec: GameSpec, sample: Sample, fulls: Sequence[FittedModel]) -> list[tuple[Part, np.ndarray]]:
    """Each part, at its nuisance parameter, with each fold's share of its rows."""
    shares = fold_shares(sample, spec.folds) if spec.folds else []
    parts = [full.part for full in fulls]
    return [(part, share if part.rows is None else share[part.rows]) for part in parts for share in shares]


def _fold(spec: ModelSpec, split: tuple[Part, np.ndarray]) -> HeldOut:
    return hold_out(*split, spec)


def _in_groups(values: list[Value], count: int) -> list[list[Value]]:
    size = len(values) // count
    return [values[index * size : (index + 1) * size] for index in range(count)]


def fit_games(
    games: Sequence[Sequence[Sample]], spec: GameSpec, workers: Workers
) -> list[GameModels | InputError]:
    """Each game's models, from its imputations; or the error that says why it has none."""
    parts = [attempt(partial(_parts, spec.model), samples) for samples in games]
    fulls = _by_game(partial(full_model, spec=spec.model), parts, _work_of, workers)
    splits = [
        own if isinstance(own, InputError) else _splits(spec, samples[0], own)
        for samples, own in zip(games, fulls, strict=True)
    ]
    folds = _by_game(partial(_fold, spec.model), splits, lambda split: _work_of(split[0]), workers)
    found: list[GameModels | InputError] = []
    for samples, own, held_out in zip(games, fulls, folds, strict=True):
        if isinstance(held_out, InputError):
            found.append(held_out)
            continue
        assert not isinstance(own, InputError)
        by_part = _in_groups(held_out, len(own))
        found.append(GameModels(_in_groups(own, len(samples)), _in_groups(by_part, len(samples))))
    return found
