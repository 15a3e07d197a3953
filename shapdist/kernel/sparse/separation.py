"""Rows that the levels of several large factors separate together, and coefficients that take them there.

Suppose that a rare postcode's only claim is the only row of a rare vehicle model. The postcode's effect then
falls without bound, and the model's rises to match. Newton's method would creep there, and conjugate
gradients are slow in such directions. So they are found beforehand, from the graph of the levels.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from shapdist.kernel.design import RowTable
from shapdist.kernel.limits import Roles
from shapdist.kernel.passes import Passes
from shapdist.kernel.sparse.cells import Cells, links, peel
from shapdist.kernel.sparse.ranks import Factors

# A row whose linear predictor is moved by this much has no loss left, even in double precision.
_FAR = 100.0
# Larger multiples of it would cost the other rows their digits. Newton's method finds what is left.
_MOST_MULTIPLE, _MOST_ROUNDS = 1e4, 20


def _of_pair(first: np.ndarray, second: np.ndarray, signs: np.ndarray, count: int) -> np.ndarray:
    """Heights of the levels, such that a cell's first less its second has the cell's sign wherever it can.

    The difference may never have the other sign. So each cell is an edge along which heights cannot fall, or
    two edges, and it can be moved if it joins two strongly connected components.
    """
    tails = np.concatenate([first[signs <= 0], second[signs >= 0]])
    heads = np.concatenate([second[signs <= 0], first[signs >= 0]])
    components, component = connected_components(links(tails, heads, count), connection="strong")
    tails, heads = component[tails], component[heads]
    tails, heads = tails[tails != heads], heads[tails != heads]
    heights = np.zeros(components)
    while (is_low := heights[heads] <= heights[tails]).any():
        np.maximum.at(heights, heads[is_low], heights[tails[is_low]] + 1)
    # Most levels then stay where they are.
    heights[np.union1d(tails, heads)] -= heights[np.bincount(component).argmax()]
    return heights[component]


def _direction(levels: np.ndarray, signs: np.ndarray, count: int) -> np.ndarray:
    """Effects of the levels that move some cells the way of their ``signs``, and leave all others alone."""
    pivots, peeled = peel(levels, count)
    core, core_signs = np.delete(levels, peeled, axis=1), np.delete(signs, peeled)
    direction = np.zeros(count)
    for first, second in combinations(core, 2):
        heights = _of_pair(first, second, core_signs, count)
        is_first = np.zeros(count, bool)
        is_first[first] = True
        direction += np.where(is_first, heights, -heights)
    for pivot, cell in zip(pivots[::-1].tolist(), peeled[::-1].tolist(), strict=True):
        direction[pivot] += signs[cell] - direction[levels[:, cell]].sum()
    return direction


def limiting_effects(cells: Cells, signs: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
    """Effects of the levels that take separated rows to their limits, and cancel in all other rows.

    ``signs`` has -1 or 1 for a row whose loss vanishes in that direction, and else 0. The rows of a level
    that ``is_fixed`` are at their limits already.
    """
    totals, sizes = (np.bincount(cells.of_row, each) for each in (signs, None))
    is_live = ~is_fixed[cells.levels].any(axis=0)
    levels, signs = cells.levels[:, is_live], np.trunc(totals / sizes)[is_live]
    rounds: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    # Without the rows that one round has separated, the next may find more.
    while len(rounds) < _MOST_ROUNDS and signs.any():
        direction = _direction(levels, signs, cells.count)
        is_moved = direction[levels].sum(axis=0) != 0
        if not is_moved.any():
            break
        rounds.append((direction, levels[:, is_moved], signs[is_moved]))
        levels, signs = levels[:, ~is_moved], signs[~is_moved]
    for last in range(len(rounds), 0, -1):
        effects = np.zeros(cells.count)
        for direction, moved, own_signs in reversed(rounds[:last]):
            # A round must outweigh what the later ones do to its cells.
            later, own = (own_signs * each[moved].sum(axis=0) for each in (effects, direction))
            effects += direction * max(np.ceil((1 - later) / own).max(), 0)
        if np.abs(effects).max() <= _MOST_MULTIPLE:
            return _FAR * effects
    return np.zeros(cells.count)


class Separation:
    """The `limiting_effects` of each set of a model's large factors."""

    def __init__(self, passes: Passes, table: RowTable, roles: Roles) -> None:
        self._design, self._table, self._is_fixed = passes.design, table, roles.fixed_values != 0
        self._found: dict[Factors, np.ndarray | None] = {}
        model, signs = passes.model, np.zeros((passes.model.equation_count, len(table)), np.int8)
        for predictor, sign, holds in model.family.limits(model.link, table.response, model.classes):
            signs[predictor][~holds] = sign
        self._signs = signs if signs.any() else signs[:0]

    def effects(self, factors: Factors) -> np.ndarray | None:
        """By coefficient; None where those factors separate no rows together."""
        if len(factors) < 2 or not len(self._signs):
            return None
        if factors not in self._found:
            blocks = {(block.predictor, block.term): block for block in self._design.large}
            cells = Cells.of(self._table, [blocks[0, term] for term in factors])
            effects = np.zeros(self._design.columns)
            for predictor, signs in enumerate(self._signs):
                columns = np.r_[tuple(blocks[predictor, term].span for term in factors)]
                effects[columns] = limiting_effects(cells, signs, self._is_fixed[columns])
            self._found[factors] = effects if effects.any() else None
        return self._found[factors]
