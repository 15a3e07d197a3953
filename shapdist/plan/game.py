"""The plan of a game: enough to find its shards, and to score them under any measure."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from shapdist.inference.survey import DesignUse
from shapdist.model.subsets import PLAYERS_TO_FILL_LANES
from shapdist.plan.scoring import Scoring

# The tables of shards.
SUBSETS, APPROXIMATIONS, PILOTS = "subsets", "approximations", "pilots"
REPLICATES, REFITS = "replicates", "refits"
# The two kinds of orderings: free, for Shapley values, and with groups kept together, for Owen values.
FREE, GROUPED = "free", "grouped"
# Orderings are drawn in blocks of this many pairs: one vector's worth.
BLOCK_PAIRS = 4


class Stored(BaseModel):
    """A frozen part of a plan. It is stored as JSON, without the fields that were not given."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class FitKey(Stored):
    """What tells one fit of a subset from its others. Only the fields that vary in a run are given.

    Those become columns of the table of subsets. Among segments, the fits to all rows have a segment of None.
    """

    segment: str | None = None
    imputation: int = 0
    part: str | None = None
    fold: int = 0

    def columns(self) -> dict[str, str | int | None]:
        return self.model_dump(exclude_unset=True)


class FitPlan(Stored):
    """One model that is fitted to every subset.

    Attributes
    ----------
    name : the start of its shards' names.
    dispersion : what its deviances are divided by before they are scored.
    shards : how many shards its exact subsets fill.
    seconds, approximation_seconds : the rough cost of an ordering, and of its quadratic approximation, or 0.
    pilot_seconds : the rough cost of an ordering in its pilot, or 0 without one.
    replicate_shards, refit_shards : how many of these there are.
    replicate_unit : the deviance that a stored deviation of 1 stands for.
    replicate_step : the share of a deviation at which a measure is evaluated, to be scaled back up.
    design : what its replicates make of a survey's design, if there is one.
    has_free_scale : whether its residuals shrink with its deviance, as those of a class do not.
    has_last : whether the subsets of `last_members` have replicates, as in older runs they have not.
    has_levels : whether its replicates come with the figures of credibility terms.
    """

    name: str
    key: FitKey = FitKey()
    scoring: Scoring
    dispersion: float = 1.0
    shards: int = 0
    seconds: float = 0.0
    approximation_seconds: float = 0.0
    pilot_seconds: float = 0.0
    replicate_shards: int = 0
    refit_shards: int = 0
    replicate_unit: float = 1.0
    replicate_step: float = 1.0
    design: DesignUse | None = None
    has_free_scale: bool = True
    has_last: bool = False
    has_levels: bool = False

    def ordering_seconds(self, table: str) -> float:
        """The rough cost of one ordering in that table."""
        return {SUBSETS: self.seconds, PILOTS: self.pilot_seconds}.get(table, self.approximation_seconds)


# By imputation, the fits whose deviances are added: those of a hurdle's parts, and those of the folds.
FitsByImputation = list[list[FitPlan]]


class GamePlan(Stored):
    """One game: its players, and the fits whose values it adds up or averages.

    Attributes
    ----------
    method : "exact" or "sampled".
    groups : a partition of the players by position, under the groups' names; empty without groups.
    column : the stored column that is scored.
    replicates_in_full : whether every subset has replicates, or only those of some orderings.
    is_long : whether a pass over its rows is so dear that as few subsets as possible get replicates.
    first_pairs : where orderings are dear, the few pairs that are fitted to all rows at first; else 0.
    observed_gap : in the game of a gap, whose values have either sign, the gap in the data; else None.
    """

    players: list[str]
    method: str
    seed: int
    tolerance: float
    fits: list[FitPlan]
    groups: dict[str, list[int]] = {}
    column: str = "deviance"
    replicates_in_full: bool = True
    is_long: bool = False
    first_pairs: int = 0
    observed_gap: float | None = None

    def size_of(self, values: np.ndarray) -> float:
        """What ``tolerance`` is a share of, given the Shapley values. Those of a gap may cancel."""
        if self.observed_gap is None:
            return float(values.sum())
        return max(float(np.abs(values).sum()), abs(self.observed_gap))

    @property
    def kinds(self) -> list[str]:
        """The kinds of orderings that it needs."""
        return [FREE, GROUPED] if self.groups else [FREE]

    @property
    def tables(self) -> list[str]:
        """The tables of shards that give the subsets their values, from the dearest to the cheapest."""
        is_approximated = all(fit.approximation_seconds for fit in self.fits)
        has_pilots = all(fit.pilot_seconds for fit in self.fits)
        return [SUBSETS] + [PILOTS] * has_pilots + [APPROXIMATIONS] * is_approximated

    def block_pairs(self, table: str) -> int:
        """The pairs of orderings in a block. A dear pair of many players fills its lanes alone."""
        is_alone = self.first_pairs and table == SUBSETS and len(self.players) >= PLAYERS_TO_FILL_LANES
        return 1 if is_alone else BLOCK_PAIRS

    def partition(self, kind: str) -> list[list[int]]:
        """The sets of players that such an ordering keeps together."""
        if kind == GROUPED:
            return list(self.groups.values())
        return [[player] for player in range(len(self.players))]

    @property
    def parts(self) -> list[str | None]:
        return list(dict.fromkeys(fit.key.part for fit in self.fits))

    def fits_of(self, part: str | None = None) -> FitsByImputation:
        """The fits of one part, or by default of all."""
        imputations: dict[int, list[FitPlan]] = {}
        for fit in self.fits:
            if part in (None, fit.key.part):
                imputations.setdefault(fit.key.imputation, []).append(fit)
        return list(imputations.values())


def shard_name(fit: FitPlan, index: int | str) -> str:
    return f"{fit.name}-{index:05d}" if isinstance(index, int) else f"{fit.name}-{index}"


def complete_groups(players: list[str], groups: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """The groups, and a group of its own for each player that is in none."""
    if not groups:
        return {}
    grouped = {player for members in groups.values() for player in members}
    alone = {name: [player] for player, name in enumerate(players) if player not in grouped}
    return {name: list(members) for name, members in groups.items()} | alone
