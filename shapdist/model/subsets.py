"""The three ways to ask for many subsets at once. A fitter can use their structure to save work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapdist.attribution.orderings import prefixes
from shapdist.attribution.shapley import members_of
from shapdist.cached import cached_property

# From here on, the subsets of one ordering are fitted side by side, and below, those of several orderings.
PLAYERS_TO_FILL_LANES = 36


@dataclass(frozen=True)
class Subtree:
    """Every combination of the first ``free`` players of ``order``, from all of them down to none.

    The bits of ``fixed`` say which of the other players are in all these subsets.
    """

    order: Sequence[int]
    free: int
    fixed: int

    @property
    def root(self) -> int:
        """The mask of the players that are in every subset."""
        others = self.order[self.free :]
        return sum(1 << player for bit, player in enumerate(others) if self.fixed >> bit & 1)

    @cached_property
    def masks(self) -> np.ndarray:
        """The subsets' masks. The earlier a player is in ``order``, the more often it toggles."""
        masks = np.array([self.root])
        for player in self.order[: self.free]:
            masks = np.concatenate([masks | 1 << player, masks])
        return masks

    @cached_property
    def members(self) -> np.ndarray:
        return members_of(self.masks, len(self.order))


@dataclass(frozen=True)
class Orderings:
    """The first 0 to p players of each ordering, one ordering after another.

    ``positions`` holds each player's place, as (orderings, players).
    """

    positions: np.ndarray

    @cached_property
    def members(self) -> np.ndarray:
        return prefixes(self.positions).reshape(-1, self.positions.shape[1])


@dataclass(frozen=True)
class Listed:
    """Any subsets. ``members`` says which players are in each, as (subsets, players)."""

    members: np.ndarray


Subsets = Subtree | Orderings | Listed
