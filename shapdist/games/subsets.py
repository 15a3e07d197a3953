"""The job of giving subsets their values: all of them, or those of sampled orderings, and replicates."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from shapdist.attribution.steps import ends_members
from shapdist.config.wording import naming_segment
from shapdist.errors import InputError
from shapdist.games.job import Read, Shard
from shapdist.games.multilevel import sampler_of
from shapdist.games.resampling import LEAST_FREE_PLAYERS
from shapdist.games.sampling import Draw
from shapdist.model.fitter import Columns, Cost, Fitter
from shapdist.model.pilot import Pilot
from shapdist.model.statuses import STATUSES
from shapdist.model.subsets import Listed, Orderings, Subtree
from shapdist.plan.game import PILOTS, SUBSETS, FitKey, FitPlan, GamePlan, shard_name

MAX_EXACT_PLAYERS = 28
# `auto` is exact for up to this many players whatever the rows, and beyond while the rough cost on one core
# and the number of stored fits stay under these.
_ALWAYS_EXACT = 15
_AUTO_SECONDS, _AUTO_FITS = 600, 2**26
_SHORTEST_SHARD, _LONGEST_SHARD = 0.5, 20.0
_LABEL_TYPES = {"segment": pa.string(), "imputation": pa.int16(), "part": pa.string(), "fold": pa.int16()}
_STATUS_NAMES = pa.array(STATUSES)


def choose_method(method: str, players: int, seconds: list[float]) -> str:
    """``seconds`` holds the rough cost of each of a subset's fits."""
    if method == "exact" and players > MAX_EXACT_PLAYERS:
        raise InputError(
            f"method: exact takes at most {MAX_EXACT_PLAYERS} players, and there are {players}. "
            "Use method: sampled, or join predictors into fewer players."
        )
    if method != "auto":
        return method
    affordable = len(seconds) << players <= _AUTO_FITS and sum(seconds) * 2**players <= _AUTO_SECONDS
    return "exact" if players <= _ALWAYS_EXACT or affordable else "sampled"


def shard_count(players: int, cost: Cost) -> int:
    """A power of two: enough shards to fill the cores, each worth its cold start, and none long."""
    total = cost.seconds * 2**players
    # The more subsets a shard has, the better they start from each other's fits.
    worthwhile = min(max(players - 8, 3), int(math.log2(max(total / _SHORTEST_SHARD, 1))))
    wanted = 0 if total < 2e-4 else 1 if total < 1e-2 else max(worthwhile, 2)
    if total > 20:
        # The last shard keeps one core busy while the others wait, so it should be a small part of the whole.
        wanted = min(max(players - 8, 5), 7)
    fixed = max(wanted, math.ceil(math.log2(max(total / _LONGEST_SHARD, 1))), players - cost.most_free)
    return 1 << min(fixed, max(players - LEAST_FREE_PLAYERS, 0))


def _masks(members: np.ndarray) -> pa.Array:
    packed = np.packbits(members, axis=1, bitorder="little")
    if members.shape[-1] > 63:
        return pa.FixedSizeBinaryArray.from_buffers(
            pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)]
        )
    return pa.array(np.pad(packed, [(0, 0), (0, 8 - packed.shape[1])]).view("<i8").reshape(-1))


def _table(columns: Mapping[str, np.ndarray | pa.Array], key: FitKey) -> pa.Table:
    arrays = {
        name: pa.array(column) if isinstance(column, np.ndarray) else column
        for name, column in columns.items()
    }
    if "status" in arrays:
        arrays["status"] = pa.DictionaryArray.from_arrays(arrays["status"], _STATUS_NAMES, safe=False)
    rows = len(arrays["mask"])
    arrays |= {
        name: pa.repeat(pa.scalar(label, _LABEL_TYPES[name]), rows) for name, label in key.columns().items()
    }
    return pa.Table.from_arrays(list(arrays.values()), names=list(arrays))


class Approximation(Protocol):
    """Control variates for sampled orderings, which need no rows."""

    approximation_seconds: float

    def deviances(self, orderings: Orderings) -> np.ndarray: ...


class Replicates(Protocol):
    """The shards from which a fit's intervals come, as a `Resampler` has them."""

    def shards(self) -> Iterator[tuple[str, int | str, int, float]]: ...

    def evaluate(self, table: str, part: int | str) -> pa.Table: ...


@dataclass(frozen=True)
class Work:
    """What does the work of one `FitPlan`."""

    fitter: Fitter
    approximation: Approximation | None = None
    resampler: Replicates | None = None
    pilot: Pilot | None = None


@dataclass(frozen=True)
class SubsetJob:
    """A `Job` over games, with each of their fits' work under the fit's name."""

    game_plans: Sequence[GamePlan]
    work: dict[str, Work]

    def plan(self, read: Read, rounds_done: int) -> list[Shard]:
        shards = []
        for number, game_plan in enumerate(self.game_plans):
            draws = (
                next(islice(sampler_of(game_plan, read).rounds(), rounds_done, None), [])
                if game_plan.method == "sampled"
                else []
            )
            for index, fit in enumerate(game_plan.fits):
                shards += [self._of_draw(game_plan, fit, draw, (number, index, draw)) for draw in draws]
                if rounds_done == 0:
                    shards += self._first_shards(game_plan, fit, (number, index))
        return shards

    def _first_shards(self, game_plan: GamePlan, fit: FitPlan, place: tuple[int, int]) -> list[Shard]:
        work, players = self.work[fit.name], len(game_plan.players)
        if game_plan.method == "sampled":
            size = 2 * players + 2
            shards = [
                Shard(
                    SUBSETS,
                    shard_name(fit, "ends"),
                    size,
                    2 * size * work.fitter.cost.seconds,
                    (*place, None),
                )
            ]
        else:
            size = (1 << players) // fit.shards
            # A subtree with more players fixed in has more columns, and fewer rows that merge.
            costs = 0.5 + np.bitwise_count(np.arange(fit.shards)) / max(fit.shards.bit_length() - 1, 1)
            shards = [
                Shard(
                    SUBSETS,
                    shard_name(fit, index),
                    size,
                    size * work.fitter.cost.seconds * cost,
                    (*place, index),
                )
                for index, cost in enumerate(costs.tolist())
            ]
        if work.resampler:
            for table, part, size, seconds in work.resampler.shards():
                shards.append(Shard(table, shard_name(fit, part), size, seconds, (*place, part)))
        return shards

    @staticmethod
    def _of_draw(game_plan: GamePlan, fit: FitPlan, draw: Draw, spec: tuple[int, int, Draw]) -> Shard:
        count = 2 * draw.pairs(game_plan)
        size = count * (len(game_plan.players) + 1) if draw.table == SUBSETS else 0
        return Shard(draw.table, draw.name(fit), size, count * fit.ordering_seconds(draw.table), spec)

    def evaluate(self, shard: Shard) -> pa.Table:
        number, index, part = shard.spec
        game_plan = self.game_plans[number]
        fit = game_plan.fits[index]
        with naming_segment(fit.key.segment):
            return self._shard(game_plan, fit, shard.table, part)

    def _shard(self, game_plan: GamePlan, fit: FitPlan, table: str, part: Any) -> pa.Table:
        work, players = self.work[fit.name], len(game_plan.players)
        if isinstance(part, Draw):
            return self._orderings(game_plan, fit, part)
        if table != SUBSETS:
            assert work.resampler
            return work.resampler.evaluate(table, part)
        if part is not None:
            subtree = Subtree(work.fitter.order, players - (fit.shards.bit_length() - 1), part)
            return _table(work.fitter.evaluate(subtree), fit.key)
        members = ends_members(players)
        is_beside = work.approximation and not work.pilot
        unsampled = {"approximation": np.full(len(members), np.nan)} if is_beside else {}
        return _table({"mask": _masks(members)} | work.fitter.evaluate(Listed(members)) | unsampled, fit.key)

    def _orderings(self, game_plan: GamePlan, fit: FitPlan, draw: Draw) -> pa.Table:
        work, orderings = self.work[fit.name], Orderings(draw.positions(game_plan))
        approximate: Columns = {}
        if work.approximation and not (work.pilot and draw.table == SUBSETS):
            approximate["approximation"] = work.approximation.deviances(orderings)
        if work.pilot and draw.table == PILOTS:
            approximate["pilot"] = work.pilot.deviances(orderings)
            if work.pilot.quadratic and work.approximation:
                approximate["pilot_approximation"] = work.pilot.quadratic.deviances(orderings)
        if draw.table != SUBSETS:
            return pa.table(approximate)
        masks = {"mask": _masks(orderings.members)}
        return _table(masks | work.fitter.evaluate(orderings) | approximate, fit.key)
