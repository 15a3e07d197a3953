"""A Cox model's rows in the order of their risk sets, and the passes over them."""

from dataclasses import dataclass, field, replace

import numpy as np

from shapdist.families.model import Model
from shapdist.families.survival.risk_sets import RiskSets, risk_sets_of
from shapdist.kernel.cox import layout
from shapdist.kernel.cox.sweep import sweep_address
from shapdist.kernel.design import RowTable
from shapdist.kernel.lanes import aligned
from shapdist.kernel.layout import STRIDE
from shapdist.kernel.passes import Passes
from shapdist.kernel.workspace import Workspace, address

# The pass over the leavers looks this far ahead of their end.
_SPARE_LEAVERS = 64


@dataclass(frozen=True)
class RiskTable(RowTable):
    """The rows that are ever at risk, and weightless ones that fill the last stride. The response is w δ.

    Only the whole table has a likelihood, so a part that is taken from it has no ``sets``.

    Attributes
    ----------
    arrays : what the sweep reads beside the columns, by its field.
    """

    sets: RiskSets | None = None
    arrays: dict[int, np.ndarray] = field(default_factory=dict)

    def with_units(self, places: np.ndarray, weights: np.ndarray) -> "RiskTable":
        """The table whose sums by bucket are over units of those weights, at those rows in rising order."""
        ends = np.searchsorted(places, np.arange(len(self) + 1)).astype(np.int64)
        units = {layout.UNIT_ENDS: ends, layout.UNIT_SHARES: weights / self.weights[places]}
        return replace(self, arrays=self.arrays | units)


def _arrays(sets: RiskSets, padded: np.ndarray) -> dict[int, np.ndarray]:
    count, leavers = len(sets), np.flatnonzero(sets.leaves < len(sets))
    leavers = leavers[np.argsort(sets.leaves[leavers], kind="stable")]
    records = np.zeros((count + 1, layout.SET_SIZE), np.uint32)
    records[1:, layout.OPENS] = sets.opens
    for end, places in (
        (layout.ROWS_END, sets.joins),
        (layout.LEAVERS_END, sets.leaves[leavers]),
        (layout.DENOMINATORS_END, sets.sets),
    ):
        records[1:, end] = np.cumsum(np.bincount(places, minlength=count))
    carries = np.ones(len(padded))
    carries[records[:-1, layout.ROWS_END][sets.opens]] = 0
    return {
        layout.JOINS: sets.joins[padded].astype(np.uint32),
        layout.LEAVES: sets.leaves[padded].astype(np.uint32),
        layout.CARRIES: carries,
        layout.LEAVERS: np.pad(leavers, (0, _SPARE_LEAVERS)).astype(np.uint32),
        layout.SETS: records,
        layout.DENOMINATORS: np.column_stack([sets.fractions, sets.weights]),
    }


def risk_table(table: RowTable, model: Model, rows: np.ndarray | None = None) -> RiskTable:
    """The risk sets among a table's ``rows``, or among all. ``model`` is of those rows, and has an event.

    The sets' ``rows`` are positions in the whole table.
    """
    assert model.follow_up
    sets = risk_sets_of(model.follow_up, model.response, model.weights)
    count = len(sets.rows)
    padded = np.minimum(np.arange(-(-count // STRIDE) * STRIDE), count - 1)
    weights = model.weights[sets.rows[padded]]
    weights[count:] = 0
    events = model.response[sets.rows[padded]] * weights
    if rows is not None:
        sets = replace(sets, rows=rows[sets.rows])
    return RiskTable(events, weights, table.take(sets.rows[padded]).columns, sets, _arrays(sets, padded))


class CoxPasses(Passes):
    """The passes of a Cox model. Those that need its likelihood take a whole `RiskTable`."""

    def workspace(self, table: RowTable, members: np.ndarray, slots: int = 1) -> Workspace:
        assert isinstance(table, RiskTable)
        assert table.sets
        count, columns = len(table.sets), self.design.columns
        # Pages count only once they are touched, and few passes touch all of these.
        arrays = table.arrays | {
            layout.RISKS: aligned(len(table)),
            layout.TOTALS: aligned(count + 1),
            layout.ERRORS: aligned(count + 1),
            layout.LOGS: aligned(count),
            layout.MOMENTS: aligned(columns * layout.MOMENT_VECTORS),
            layout.HELD_COLUMNS: np.empty(columns, np.int64),
        }
        if table.sets.are_few:
            arrays[layout.ETAS] = aligned(len(table))
        arrays[layout.TOTALS][count] = arrays[layout.ERRORS][count] = 0
        fields = np.zeros(layout.FIELD_COUNT, np.int64)
        fields[list(arrays)] = [address(array) for array in arrays.values()]
        fields[layout.SET_COUNT] = count
        fields[layout.HAS_LEAVERS] = arrays[layout.SETS][-1, layout.LEAVERS_END] > 0
        space = Workspace(self.design, table, self.design.active_sets(members), slots)
        space.set(own_sweep=sweep_address(), risk_sets=fields, settings=np.zeros(3))
        space.given |= {f"risk_sets.{index}": array for index, array in arrays.items()}
        return space
