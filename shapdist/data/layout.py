"""Where the header is in a sheet or a text file, and whether the last row is data."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from shapdist.config.wording import quoted
from shapdist.data.column import Column
from shapdist.data.table import tidy
from shapdist.errors import InputError

HEAD_ROWS = 300


def names_found(row: Sequence[object], wanted: Collection[str]) -> int:
    return len({tidy(cell).casefold() for cell in row}.intersection(wanted))


def header_row(head: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The row with most of the ``wanted`` names; without any, the first that spans the data below it."""
    filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in head]
    occupied = [index for index, cells in enumerate(filled) if cells]
    if not occupied:
        raise InputError("is empty. Export it again, with a header and rows.")
    widest = max(map(len, filled))
    found = [names_found(row, wanted) for row in head]
    if any(found):
        return max(occupied, key=lambda index: (found[index], 2 * len(filled[index]) > widest, -index))
    # The first column may be an index, which has no name.
    spans = [index for index in occupied if len(filled[index] | {0}) >= widest]
    return spans[0]


def refuse_totals(columns: Iterable[tuple[str, Column]]) -> None:
    """A last row of sums would be fitted as one huge case, with nothing to show for it."""
    sums, others = [], 0
    for name, column in columns:
        values = column.values
        if column.kind != "number" or len(values) < 6 or not np.isfinite(last := values[-1]):
            continue
        # Nearly always, the last value is in the range of the few before it.
        is_large = abs(last) > np.fmax.reduce(np.abs(values[-100:-1]), initial=0)
        if is_large and np.isclose(np.nansum(values[:-1]), last, rtol=1e-4, atol=0):
            sums.append((name, np.count_nonzero(values)))
        else:
            others += 1
    if len(sums) > 1 or (sums and sums[0][1] > (20 if others else 5)):
        raise InputError(
            f"the last row is a total: its {quoted(sums[0][0])} is the sum of the rows above. Delete that "
            "row."
        )
