"""One call of the compiled code: its state record, and the arrays behind the addresses in it."""

from typing import Any

import numpy as np

from shapdist.kernel import layout
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.layout import ARENA_TOP, KINDS, RESPONSES, ROWS, TABLE_HEAD, TILE, WEIGHTS
from shapdist.kernel.merging import GROUP_SIZE
from shapdist.kernel.walk import run

# Merging to more rows than this would take gigabytes a thread, and miss the cache at every row.
_MAX_MERGED_ROWS = 2**22
# With more, the coefficients and gradients of factors that share cursors would leave the first-level cache.
_MOST_CELLS = 128
_ONES, _ZEROS = np.ones(TILE), np.zeros(TILE)
_FIELDS = {name: index for index, name in enumerate(layout.STATE.names or ())}


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def addresses_of(rows: RowTable) -> np.ndarray:
    """The table as compiled code reads it. It does not keep the rows alive."""
    words = np.zeros(TABLE_HEAD + len(rows.columns), np.int64)
    words[:ARENA_TOP] = len(rows), address(rows.response), address(rows.weights)
    words[TABLE_HEAD:] = [*map(address, rows.columns)]
    return words


class Workspace:
    """Memory for ``batches`` of one design on one table. It belongs to one thread."""

    def __init__(self, design: Design, table: RowTable, active_sets: np.ndarray, slots: int = 1) -> None:
        """``active_sets`` is (batches, lanes, player sets)."""
        self._table = table.padded()
        self._fields: list[Any] = [0] * len(_FIELDS)
        self.given: dict[str, np.ndarray] = {}
        self._columns, self._is_sparse = design.columns, bool(design.large)
        batches, columns, predictor_count = len(active_sets), design.columns, design.predictor_count
        width = len(table.columns)
        small = len(design.blocks) + len(design.player_sets) + width + KINDS * predictor_count
        sizes = dict.fromkeys(layout.SCRATCH_BY_BLOCK, small) | dict.fromkeys(
            layout.SCRATCH_BY_COLUMN, columns
        )
        most_cells = min(_MOST_CELLS // predictor_count, len(table) // layout.ROWS_A_CELL)
        sizes |= dict.fromkeys(
            ("effects", "gradient"), columns + len(design.coded_values) + most_cells * len(design.blocks)
        )
        sizes |= {
            "joint_codes": 2 * TILE * len(design.blocks) // (8 * LANES),
            "standardised": TILE * len(design.blocks) // LANES,
            "etas": TILE * predictor_count,
            "curvatures": TILE * predictor_count * (predictor_count + 1) // 2,
            "losses": TILE + 1,
            "padded": 1,
            "keys": layout.KEY_CHUNK // LANES,
            "factors": design.hessian_size,
            "secants": layout.SECANT_PAIRS * (2 * columns + 2),
            "gram": design.hessian_size,
            "hessians": design.hessian_size * slots,
            "active_sets": (batches + 1) * len(design.player_sets),
            "betas": (batches + 1) * columns,
            "misses": (batches + 1) * columns,
            "reports": (batches + 1) * layout.REPORT_SIZE,
        }
        self._memory = aligned(sum(sizes.values()))
        self._spans: dict[str, tuple[int, int]] = {}
        base, start = address(self._memory), 0
        for name, size in sizes.items():
            self._spans[name] = start, start + size
            self._fields[_FIELDS[name]] = base + start * LANES * 8
            start += size
        self.vectors("active_sets", batches + 1)[1:] = active_sets.swapaxes(1, 2)

        self._tables = np.zeros((slots + 1, TABLE_HEAD + width), np.int64)
        self._tables[0] = addresses_of(self._table)
        self.set(
            predictor_count=predictor_count,
            columns=columns,
            diagonal=design.diagonal,
            hessian_size=design.hessian_size,
            block_count=len(design.blocks),
            player_set_count=len(design.player_sets),
            code_columns=design.code_columns,
            table_size=TABLE_HEAD + width,
            batches=batches,
            most_cells=most_cells,
            blocks=design.packed_blocks,
            scalings=design.scalings,
            coded_count=len(design.coded_values),
            coded_columns=design.coded_columns,
            coded_values=design.coded_values,
            row_start=design.row_start,
            order=design.order,
            player_set_of=design.player_set_of,
            tables=self._tables,
            ones=_ONES,
            zeros=_ZEROS,
            needs=design.needs,
            radices=design.radices,
        )

    @property
    def rows(self) -> int:
        return len(self._table)

    def vectors(self, name: str, rows: int = 1) -> np.ndarray:
        """A field's vectors, as (rows, any, lanes)."""
        start, end = self._spans[name]
        return self._memory[start:end].reshape(rows, -1, LANES)

    def set(self, **fields: Any) -> None:
        """Set fields of the state. An array stands for its address."""
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self.given[name] = value
                value = address(value)
            self._fields[_FIELDS[name]] = value

    def allow_merging(self, has_classes: bool, tables: int) -> None:
        """Set aside room for that many merged tables of the largest size. Pages count only once touched."""
        limit = min(len(self._table), _MAX_MERGED_ROWS)
        row_bytes = 16 + sum(column.itemsize for column in self._table.columns)
        self._arena = np.empty(tables * (limit + layout.STRIDE) * row_bytes, np.uint8)
        self._tables[0, ARENA_TOP] = address(self._arena)
        self.set(
            merge_limit=limit,
            arena_end=address(self._arena) + len(self._arena),
            slots=np.empty(max(32, 8 << limit.bit_length()), np.uint32),
            groups=np.empty((limit + 2 * layout.KEY_CHUNK) * GROUP_SIZE, np.int64),
            has_classes=has_classes,
        )

    def merged_table(self) -> RowTable:
        """The table that a merge left in the first slot. A column that no subset reads stays as it was."""
        head = self._tables[1].tolist()
        if head[RESPONSES] == self._tables[0, RESPONSES]:
            return self._table

        def column(start: int, dtype: Any) -> np.ndarray:
            return np.frombuffer(self._arena, dtype, head[ROWS], start - address(self._arena))

        columns = tuple(
            old if start == address(old) else column(start, old.dtype)
            for start, old in zip(head[TABLE_HEAD:], self._table.columns, strict=True)
        )
        return RowTable(column(head[RESPONSES], np.float64), column(head[WEIGHTS], np.float64), columns)

    def sweep(self, betas: np.ndarray, mode: int, task: int = layout.SWEEP) -> np.ndarray:
        """Sweep each batch at its coefficients, and return the losses, as (batches, lanes)."""
        self.vectors("betas", len(betas) + 1)[1:] = betas
        self.set(mode=mode)
        self.run(task)
        return self.vectors("reports", len(betas) + 1)[1:, layout.LOSS]

    def sums_at(
        self, betas: np.ndarray | float, mode: int, lanes: int | slice = 0, output: np.ndarray | None = None
    ) -> np.ndarray:
        """Sweep one batch. Returns those lanes' loss, gradient and any packed Hessian, end to end."""
        self.vectors("betas", 2)[1] = betas
        self.set(mode=mode, output=self.vectors("gram") if output is None else output)
        self.run(layout.SWEEP)
        loss = self.vectors("reports", 2)[1, layout.LOSS : layout.LOSS + 1, lanes]
        hessian = self.vectors("gram")[0, : None if mode == layout.HESSIAN else 0, lanes]
        return np.concatenate([loss, self.vectors("gradient")[0, : self._columns, lanes], hessian])

    def set_sums(self, sums: np.ndarray) -> None:
        """Put such sums, or their start, where a walk of one batch expects a sweep's. One lane's fill all."""
        loss, gradient, hessian = np.split(sums.reshape(len(sums), -1), [1, 1 + self._columns])
        self.vectors("losses")[0, TILE] = loss[0]
        self.vectors("gradient")[0, : len(gradient)] = gradient
        self.vectors("hessians", 2)[1, : len(hessian)] = hessian

    def run(self, task: int) -> None:
        is_packed = (
            task not in (layout.SWEEP, layout.MERGE) or self._fields[_FIELDS["mode"]] == layout.HESSIAN
        )
        assert not (is_packed and self._is_sparse), "a sparse design has no packed Hessian"
        run(np.array([tuple(self._fields)], layout.STATE)[0], task)
