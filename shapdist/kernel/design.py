"""Terms as the kernel reads them: a table of codes and numbers, and the blocks that point into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from shapdist.data.sample import Term
from shapdist.data.terms.limits import MAX_NARROW_PRODUCT, is_large, width_of
from shapdist.errors import InputError
from shapdist.families.model import Model
from shapdist.kernel.coding import as_codes, standardisation
from shapdist.kernel.layout import FACTOR, KINDS, NUMBER, SLOPES, STRIDE

if TYPE_CHECKING:
    from scipy import sparse

# A sweep reads a number with at most this many values as a factor, which can share its work with others.
_FEW_VALUES = 8
# A longer column is centred anew in each sweep, which costs 2% of the time and saves a copy of it.
_MOST_COPIED = 2**23
# Cells of a packed Hessian, each of 64 bytes. A thread holds a few such matrices.
_MAX_HESSIAN = 6_000_000
# Beyond this many columns, cells, or operations to factor those, a design with a large factor is sparse.
_SPARSE_COLUMNS, _SPARSE_CELLS, _SPARSE_OPERATIONS = 20_000, 1e6, 3e7
# The further passes of conjugate gradients cost as much as this many of those operations for each row.
_OPERATIONS_A_ROW = 300
# By term and column, the centre and the scale of the numbers.
Standardisations = dict[tuple[int, int], tuple[float, float]]


class CoefficientBlock(NamedTuple):
    """Consecutive coefficients in one linear predictor. ``codes`` and ``values`` are table columns, or -1.

    The coefficients are those of ``(values - centre) * scale``. ``column`` is the numbers' place in the term.
    """

    codes: int
    values: int
    first: int
    width: int
    player_set: int
    group: int
    term: int = -1
    centre: float = 0.0
    scale: float = 1.0
    column: int = -1

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.width)

    @property
    def predictor(self) -> int:
        return self.group // KINDS

    @property
    def kind(self) -> int:
        return self.group % KINDS


# What stands in ``CoefficientBlock.term`` for the blocks that are no term.
INTERCEPT, OFFSET, THRESHOLDS = -1, -2, -3


@dataclass(frozen=True)
class RowTable:
    """Rows by column: codes as uint16, then numbers as float64. ``response`` is the family's statistic."""

    response: np.ndarray
    weights: np.ndarray
    columns: tuple[np.ndarray, ...]

    def __len__(self) -> int:
        return len(self.response)

    def numbers(self, block: CoefficientBlock) -> np.ndarray:
        """What the block's coefficients multiply."""
        return (self.columns[block.values] - block.centre) * block.scale

    def take(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        response, weights, *columns = (
            np.ascontiguousarray(column[rows]) for column in (self.response, self.weights, *self.columns)
        )
        return type(self)(response, weights, tuple(columns))

    def padded(self) -> Self:
        """With at least the rows that a sweep takes at once; the added ones have no weight."""
        if len(self) >= STRIDE:
            return self
        table = self.take(np.minimum(np.arange(STRIDE), len(self) - 1))
        return replace(table, weights=table.weights * (np.arange(STRIDE) < len(self)))


def calls_for_sparse(terms: Sequence[Term], model: Model) -> bool:
    """Whether conjugate gradients fit the subsets faster than factors of a packed Hessian do."""
    if model.follow_up is not None or not any(map(is_large, terms)):
        return False
    columns = model.equation_count * (1 + sum(map(width_of, terms)))
    dense = columns - max((width_of(term) for term in terms if _may_be_diagonal(term)), default=0)
    if columns > _SPARSE_COLUMNS or dense * (columns - dense / 2 + 1) + columns > _MAX_HESSIAN:
        return True
    # Only a packed Hessian follows a fit to the edge of its range, or tries several starts.
    is_plain = model.is_convex and not model.is_bounded
    operations = _SPARSE_OPERATIONS + _OPERATIONS_A_ROW * min(len(model.response), 10**6)
    return is_plain and (dense * columns > _SPARSE_CELLS or dense * dense * columns > operations)


def _may_be_diagonal(term: Term) -> bool:
    """A small interaction follows its members, and holds only what they leave."""
    return is_large(term) or not (term.values or len(term.players) > 1)


class Design:
    """Where each term's coefficients and columns are.

    Attributes
    ----------
    player_sets : the sets of players that bring blocks into a model; the first is empty.
    diagonal : the number of leading coefficients that belong to the largest factor, which may be an
        interaction of factors.
    large, narrow : in a sparse design, the blocks of the large factors, and all other coefficients. Its
        packed matrices hold only their diagonals, and no compiled walk may fit it.
    shrunk, is_shrunk : the blocks of the credibility terms, and by coefficient whether it is in one.
    order : the coefficients in the order of elimination: that factor, the intercept, then term by term.
    standardisations : by term and column, the centre and the scale of the numbers as they were given.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        model: Model,
        mergeable: bool = True,
        standardisations: Standardisations | None = None,
        is_sparse: bool = False,
    ) -> None:
        """Given the ``standardisations`` of other rows' design, it has the same coefficients and Hessian."""
        self.terms = tuple(terms)
        self.predictor_count = model.predictor_count
        self.player_sets = list(dict.fromkeys([(), *(term.players for term in terms)]))
        self.standardisations: Standardisations = dict(standardisations or {})
        self._player_sets_of_terms = [self.player_sets.index(term.players) for term in terms]
        # A partial likelihood merges no rows, and no block of its Hessian is diagonal.
        self._is_dense = model.follow_up is not None
        self._mergeable = mergeable and not self._is_dense
        self._columns: list[tuple[np.ndarray, int, int]] = []
        self._few_values: dict[int, np.ndarray] = {}
        shared = [CoefficientBlock(-1, -1, 0, 1, 0, NUMBER, INTERCEPT)]
        for index, term in enumerate(terms):
            shared += self._add_term(index, term)
        if model.offset is not None:
            shared.append(CoefficientBlock(-1, self._add_numbers(model.offset, 0), 0, 1, 0, NUMBER, OFFSET))

        blocks = [
            block._replace(group=predictor * KINDS + block.group) if predictor else block
            for predictor in range(model.equation_count)
            for block in shared
        ]
        if model.classes:
            classes = self._add(model.response.astype(np.uint16), model.classes, 0)
            if model.family.has_thresholds:
                blocks += [
                    CoefficientBlock(classes, -1, 0, model.classes, 0, c * KINDS, THRESHOLDS) for c in (1, 2)
                ]
        self._lay_out(blocks, is_sparse)

    def _add(self, column: np.ndarray, radix: int, player_set: int) -> int:
        self._columns.append((column, radix, player_set))
        return len(self._columns) - 1

    def _add_numbers(self, column: np.ndarray, player_set: int) -> int:
        coded = as_codes(column) if self._mergeable else None
        if coded:
            place = self._add(coded[0], len(coded[1]), player_set)
            if len(coded[1]) <= _FEW_VALUES:
                self._few_values[place] = coded[1]
        return self._add(np.ascontiguousarray(column, np.float64), coded is not None, player_set)

    def _add_term(self, index: int, term: Term) -> list[CoefficientBlock]:
        player_set, codes, width = self.player_sets.index(term.players), -1, 1
        if term.codes is not None:
            width = len(term.levels)
            codes = self._add(term.codes.astype(np.uint16), width, player_set)
            if not term.values:
                return [CoefficientBlock(codes, -1, 0, width, player_set, FACTOR, index)]
        blocks = []
        for column, values in enumerate(term.values):
            # Slopes may be centred only where the factor's own levels are surely in the model beside them.
            may_centre = codes < 0 or len(term.players) == 2
            if (index, column) not in self.standardisations:
                self.standardisations[index, column] = standardisation(values) if may_centre else (0.0, 1.0)
            centre, scale = self.standardisations[index, column]
            if (centre, scale) != (0.0, 1.0) and len(values) <= _MOST_COPIED:
                values, centre, scale = (values - centre) * scale, 0.0, 1.0
            place, kind = self._add_numbers(values, player_set), NUMBER if codes < 0 else SLOPES
            blocks.append(
                CoefficientBlock(codes, place, 0, width, player_set, kind, index, centre, scale, column)
            )
        return blocks

    def _lay_out(self, blocks: list[CoefficientBlock], is_sparse: bool) -> None:
        by_type = sorted(range(len(self._columns)), key=lambda index: self._columns[index][0].itemsize)
        place = {old: new for new, old in enumerate(by_type)} | {-1: -1}
        columns, radices, player_sets = (
            zip(*(self._columns[old] for old in by_type), strict=True) if by_type else ((),) * 3
        )
        del self._columns
        self.table_columns: tuple[np.ndarray, ...] = columns
        self.code_columns = sum(column.itemsize == 2 for column in columns)
        self.radices = np.array(radices, np.int64)
        self.needs = (np.arange(len(self.player_sets))[:, None] == np.array(player_sets)).astype(np.int64)

        factors = [
            b
            for b in blocks
            if b.group == FACTOR and not self._is_dense and _may_be_diagonal(self.terms[b.term])
        ]
        largest = max(factors, key=lambda block: block.width, default=None)
        self.diagonal = largest.width if largest else 0
        self.blocks: list[CoefficientBlock] = []
        count = 0
        for block in sorted(blocks, key=lambda block: (block.group, block is not largest)):
            # A class's upper threshold is the next class's lower one.
            first = count - block.width + 1 if block.term == THRESHOLDS and block.predictor == 2 else count
            self.blocks.append(CoefficientBlock(place[block.codes], place[block.values], first, *block[3:]))
            count = first + block.width
        self.columns = count
        # A number's codes were added just before it.
        self._pack({place[old + 1]: (place[old], values) for old, values in self._few_values.items()})

        player_set_of, turn = [0] * count, [0] * count
        for block in self.blocks:
            player_set_of[block.span] = [block.player_set] * block.width
            turn[block.span] = [THRESHOLDS - 1 if block.first < self.diagonal else block.term] * block.width
        self.player_set_of = np.array(player_set_of, np.int64)
        self.order = np.argsort(turn, kind="stable").astype(np.int64)
        self.intercepts = [block.first for block in self.blocks if block.term == INTERCEPT]
        self.large = [b for b in self.blocks if is_sparse and b.term >= 0 and is_large(self.terms[b.term])]
        self.shrunk = [b for b in self.blocks if b.term >= 0 and self.terms[b.term].is_shrunk]
        self.is_shrunk = np.zeros(count, bool)
        for block in self.shrunk:
            self.is_shrunk[block.span] = True
        self.rank_type = np.int16 if count < 2**15 else np.int32
        if self.large:
            self.narrow = np.delete(np.arange(count), np.r_[tuple(block.span for block in self.large)])
            self.diagonal = count
        lengths = np.arange(1, count + 1, dtype=np.int64)
        lengths[: self.diagonal] = 1
        self.row_start = np.cumsum(lengths) - lengths
        self.hessian_size = int(lengths.sum())
        self.row_start[: self.diagonal] = 0
        if self.large and len(self.narrow) * count > 2 * MAX_NARROW_PRODUCT:
            raise InputError(
                f"predictors: the model has {count:,} coefficients, {len(self.narrow):,} of them beside its "
                "large factors: too many to fit. Merge levels or classes, or leave out a term."
            )
        if self.hessian_size > _MAX_HESSIAN:
            raise InputError(
                f"predictors: the model has {count:,} coefficients, {count - self.diagonal:,} of them "
                "beside its largest factor: too many to fit. Merge levels or classes, or leave out a term."
            )

    def terms_of(self, members: np.ndarray) -> np.ndarray:
        """From whether each player is in a subset to whether each term is."""
        return self.active_sets(members)[self._player_sets_of_terms]

    def _pack(self, few_values: dict[int, tuple[int, np.ndarray]]) -> None:
        """List the blocks for compiled code: as they are, and again with numbers of few values as factors.

        ``few_values`` has such a table column's codes, as another column, and the values that they stand for.
        """
        values: list[float] = []
        coded, columns = [], []
        for block in self.blocks:
            if block.kind == NUMBER and block.values in few_values:
                codes, own = few_values[block.values]
                first, group = self.columns + len(values), block.predictor * KINDS + FACTOR
                coded.append(CoefficientBlock(codes, -1, first, len(own), block.player_set, group))
                columns += [block.first] * len(own)
                values += ((own - block.centre) * block.scale).tolist()
            else:
                coded.append(block)
        # The widest factors come first, which leaves the fewest cursors. The intercept comes last, so that
        # the other terms are added up while the sum is small and rounds finely.
        self.coded_blocks = sorted(coded, key=lambda b: (b.group, -b.width, b.term == INTERCEPT))
        both = self.blocks + self.coded_blocks
        self.packed_blocks = np.array([block[:6] for block in both], np.int64)
        self.scalings = np.array([(block.centre, block.scale) for block in both])
        self.coded_columns, self.coded_values = np.array(columns, np.int64), np.array(values, float)

    def members_first(self, fitted: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Which columns are not aliased, had an interaction on the diagonal come after its members.

        It is eliminated first and spans them, but the redundant columns are its own and not theirs.
        """
        players = self.player_sets[self.blocks[0].player_set]
        if not self.diagonal or len(players) < 2:
            return fitted
        result = fitted.copy()
        for block in self.blocks:
            if block.group == FACTOR and self.player_sets[block.player_set] in [
                (player,) for player in players
            ]:
                result[block.span] = free[block.span] > 0
        result[np.flatnonzero(fitted[: self.diagonal])[: result.sum() - fitted.sum()]] = False
        return result

    def diagonal_of(self, packed: np.ndarray) -> np.ndarray:
        return packed[self.row_start + np.arange(self.columns)]

    def with_added(self, packed: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """A packed matrix plus a diagonal one."""
        result = packed.copy()
        result[self.row_start + np.arange(self.columns)] += diagonal
        return result

    def put(self, packed: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        """Set cells of a packed matrix, on either side of its diagonal, but for those that it leaves out."""
        high, low = np.maximum(rows, columns), np.minimum(rows, columns)
        is_kept = (high >= self.diagonal) | (high == low)
        packed[(self.row_start[high] + low)[is_kept]] = values[is_kept]

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """A packed matrix as a full symmetric one."""
        index = np.arange(self.columns)
        high, low = np.maximum.outer(index, index), np.minimum.outer(index, index)
        return np.where((high >= self.diagonal) | (high == low), packed[self.row_start[high] + low], 0.0)

    def unpack_sparse(self, packed: np.ndarray) -> "sparse.csr_array":
        """A packed matrix as a sparse symmetric one."""
        from scipy import sparse

        lengths = np.where(np.arange(self.columns) < self.diagonal, 1, np.arange(1, self.columns + 1))
        cells = np.flatnonzero(packed)
        rows = np.repeat(np.arange(self.columns), lengths)[cells]
        columns = cells - self.row_start[rows]
        halved = packed[cells] / (1 + (rows == columns))
        starts = np.searchsorted(rows, np.arange(self.columns + 1))
        lower = sparse.csr_array((halved, columns, starts), (self.columns, self.columns))
        return lower + lower.T

    def active_sets(self, members: np.ndarray) -> np.ndarray:
        """From who is in each subset, (..., players), to whether each player set is, (..., player sets)."""
        required = np.zeros((members.shape[-1], len(self.player_sets)))
        for player_set, players in enumerate(self.player_sets):
            required[list(players), player_set] = 1
        return members @ required == required.sum(axis=0)
