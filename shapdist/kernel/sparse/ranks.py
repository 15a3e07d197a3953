"""The rank of each subset, and which of its columns are aliased.

It is the rank of the subset's large factors, plus that of its narrow columns once those factors have been
partialled out. Both depend on which large factors it has, so they are kept under that set. Credibility
terms are always fitted, and count in no rank.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shapdist.cholesky import cholesky_in_order
from shapdist.errors import InputError
from shapdist.kernel.design import INTERCEPT, CoefficientBlock, RowTable
from shapdist.kernel.lanes import LANES
from shapdist.kernel.limits import Roles
from shapdist.kernel.sparse.cells import Cells, links, peel
from shapdist.kernel.sparse.conjugate import Preconditioner, product_with, solve, vector_of
from shapdist.kernel.sparse.matrix import SparseProducts

# A narrow column is aliased when the others leave less than this share of its sum of squares.
_ALIAS_TOLERANCE = 1e-12
_MOST_RELATIONS, _SKETCH_ROWS, _SKETCH_DEPTH = 500, 2048, 4
# A relation shows in the probes with a size near 1, and their error is far below this.
_LEAST_RELATION, _SPARE_PROBES = 1e-3, 3

# Some large factors, as the positions of their terms, the widest first.
Factors = tuple[int, ...]


def _relations(gram: sparse.csr_array) -> int | None:
    """The dimension of a Gram matrix's null space, or None if that cannot be found.

    For a random v, the solution x of Gx = Gv differs from v by a random null vector. Such probes are added
    until they span fewer dimensions than their number.
    """
    size, rng = gram.shape[0], np.random.default_rng(0)
    roots, product = np.sqrt(gram.diagonal())[:, None], product_with(gram)
    everywhere, nowhere = np.ones((size, LANES), bool), np.empty(0, np.intp)
    jacobi = Preconditioner([slice(size)], roots**2, everywhere, nowhere, np.empty((0, 0)), centred=[False])
    places = rng.integers(_SKETCH_ROWS, size=size * _SKETCH_DEPTH), np.arange(size).repeat(_SKETCH_DEPTH)
    sketch = sparse.csr_array((rng.normal(size=len(places[0])), places), (_SKETCH_ROWS, size))
    probes = np.empty((_SKETCH_ROWS, 0))
    while probes.shape[1] < _MOST_RELATIONS + _SPARE_PROBES:
        v = vector_of(rng.normal(size=(size, LANES)) / roots, size)
        found = solve(product, jacobi, product(v), lambda left: 1e-26 * left)
        if not found.has_converged.all():
            break
        probes = np.hstack([probes, sketch @ ((v - found.x) * roots)])
        relations = int(np.linalg.matrix_rank(probes, tol=_LEAST_RELATION))
        if relations <= probes.shape[1] - _SPARE_PROBES:
            return relations
    return None


def level_rank(cells: Cells) -> int | None:
    """The rank of two or more factors' indicators, or None if that cannot be found.

    Each connected component of two factors' levels is one linear relation, and two factors have no others.
    """
    levels = cells.levels
    if len(levels) == 2:
        return cells.count - int(
            connected_components(links(levels[0], levels[1], cells.count), directed=False)[0]
        )
    peeled = peel(levels, cells.count)[1]
    levels = np.delete(levels, peeled, axis=1)
    if not levels.size:
        return len(peeled)
    kept = np.bincount(levels.reshape(-1), minlength=cells.count) > 0
    for pair in combinations(levels, 2):
        component = connected_components(links(*pair, cells.count), directed=False)[1]
        sizes = np.bincount(component)
        # A component gives up a level, unless it has done so for another pair. The largest keeps all, as
        # the probes converge slowly where one level holds very many in place.
        is_whole = (np.bincount(component, kept) == sizes) & (sizes > 1)
        is_whole[sizes.argmax()] = False
        kept[np.unique(component, return_index=True)[1][is_whole]] = False
    starts = np.arange(levels.shape[1] + 1) * len(levels)
    shape = levels.shape[1], cells.count
    indicators = sparse.csr_array((np.ones(levels.size), levels.T.reshape(-1), starts), shape)[:, kept]
    relations = _relations(sparse.csr_array(indicators.T @ indicators))
    return None if relations is None else len(peeled) + int(kept.sum()) - relations


@dataclass(frozen=True)
class Span:
    """What some terms span.

    Attributes
    ----------
    factors : their large factors, less any that a finer one of them spans.
    active : which coefficients are fitted. All levels of those factors are, so none is a reference.
    """

    factors: Factors
    active: np.ndarray
    rank: int


class Ranks:
    """The spans of any of a design's terms.

    Attributes
    ----------
    columns : the narrow ones that can count in a rank, but for the intercepts, term by term.
    """

    def __init__(self, gram: SparseProducts, table: RowTable, roles: Roles) -> None:
        design = self._design = gram.design
        self.gram, self._table, self._roles = gram, table, roles
        self._term_of = np.empty(design.columns, np.intp)
        for block in design.blocks:
            self._term_of[block.span] = block.term
        plain = [block for block in design.large if block not in design.shrunk]
        widest_first = sorted(plain, key=lambda block: -np.count_nonzero(roles.squares[block.span]))
        self.blocks = {block.term: block for block in widest_first if block.predictor == 0}
        self._nestings = {
            (fine.term, coarse.term)
            for fine, coarse in combinations(self.blocks.values(), 2)
            if self._is_nested(fine, coarse)
        }
        narrow = design.narrow[~design.is_shrunk[design.narrow]]
        narrow = narrow[np.argsort(self._term_of[narrow], kind="stable")]
        self.columns = narrow[(roles.free[narrow] != 0) & (self._term_of[narrow] != INTERCEPT)]
        self._equations = len(design.intercepts)
        self._level_ranks: dict[Factors, int] = {}
        self._partialled: dict[Factors, np.ndarray] = {}
        every = self._partialled_products(self.factors_of(np.ones(len(design.terms), bool)))
        self._is_regular = bool(cholesky_in_order(every, _ALIAS_TOLERANCE)[0].all())

    def _is_nested(self, fine: CoefficientBlock, coarse: CoefficientBlock) -> bool:
        """Whether each level of the first lies within one level of the second."""
        own, others = self._table.columns[fine.codes], self._table.columns[coarse.codes]
        within = np.zeros(fine.width, others.dtype)
        within[own] = others
        return np.array_equal(within[own], others)

    def factors_of(self, has_term: np.ndarray) -> Factors:
        held = [term for term in self.blocks if has_term[term]]
        return tuple(term for term in held if not any((fine, term) in self._nestings for fine in held))

    def narrow_of(self, has_term: np.ndarray) -> np.ndarray:
        """The positions among ``columns`` of those terms' columns, and of any thresholds."""
        return np.flatnonzero(np.append(has_term, True)[self._term_of[self.columns].clip(-1)])

    def _level_rank(self, factors: Factors) -> int:
        """With the intercept, in one linear predictor."""
        blocks = [self.blocks[term] for term in factors]
        if len(blocks) < 2:
            return int(np.count_nonzero(self._roles.squares[blocks[0].span])) if blocks else 1
        if factors not in self._level_ranks:
            if (rank := level_rank(Cells.of(self._table, blocks))) is None:
                names = ", ".join(self._design.terms[term].name for term in factors)
                raise InputError(
                    f"predictors: the rows are too few to tell the levels of {names} apart. Merge rare "
                    "levels, or leave out one of these."
                )
            self._level_ranks[factors] = rank
        return self._level_ranks[factors]

    def _partialled_products(self, factors: Factors) -> np.ndarray:
        """The narrow columns' cross products without those factors, as shares of their sums of squares."""
        if factors not in self._partialled:
            gram = self.gram
            products = gram.partialled(gram.absorbing(factors), self.columns, 1e-22)[1]
            sizes = np.sqrt(gram.diagonal[self.columns])
            self._partialled[factors] = products / sizes / sizes[:, None]
        return self._partialled[factors]

    def span(self, has_term: np.ndarray) -> Span:
        """``has_term`` has an entry a term."""
        roles, factors, held = self._roles, self.factors_of(has_term), self.narrow_of(has_term)
        if not self._is_regular:
            products = self._partialled_products(factors)[np.ix_(held, held)]
            held = held[cholesky_in_order(products, _ALIAS_TOLERANCE)[0]]
        active = self.gram.absorbing(factors)
        active[self.columns[held]] = True
        for block in self._design.shrunk:
            active[block.span] = has_term[block.term]
        active &= (roles.squares > 0) & (roles.fixed_values == 0)
        return Span(factors, active, self._equations * self._level_rank(factors) + len(held))

    def unaliased(self) -> np.ndarray:
        """For each term, as many of its fitted coefficients as it adds to the rank of the earlier terms.

        The large factors come first, and interactions last.
        """
        terms, free = self._design.terms, self._roles.free
        order = [*self.blocks, *(term for term in range(len(terms)) if term not in self.blocks)]
        has_term, result = np.zeros(len(terms), bool), free > 0
        rank = self.span(has_term).rank
        order = [term for term in order if not terms[term].is_shrunk]
        for term in sorted(order, key=lambda term: max(len(terms[term].players), 1)):
            has_term[term], own = True, self._term_of == term
            before, rank = rank, self.span(has_term).rank
            aliased = np.count_nonzero(free[own]) - (rank - before)
            result[np.flatnonzero(own & result)[::-1][:aliased]] = False
        return result
