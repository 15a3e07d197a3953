"""Reading the columns that are used, in the rows that the filter keeps."""

import numpy as np

from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column
from shapdist.data.read.reader import UNEVEN, Reader, Unusable
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError

NO_ROWS = "there are no rows. Check that the data were exported whole."


def read_rows(roles: Roles, reader: Reader) -> Rows:
    """Read the columns of ``roles``. A default predictor that no model can take is removed from them."""
    reader.load(roles.columns_read, roles.codes)
    rows = Rows(reader.names, {})

    def column(position: int) -> Column:
        try:
            found = reader.column(position, rows.position)
        except Unusable as error:
            raise Unusable(f"{quoted(reader.names[position])} {error}") from None
        if not len(found.values):
            raise InputError(NO_ROWS)
        return found

    try:
        if roles.filter:
            rows.columns = _of_one_length({position: column(position) for position in roles.filter.columns})
            rows.position = _filtered(roles.filter, rows)
            rows.filtered = 0 if rows.position is None else rows.count - len(rows.position)
            rows.columns = {}
    finally:
        # A header among the rows may also be why the filter failed.
        reader.refuse_odd_rows(rows.position)
    for position in roles.columns:
        try:
            rows.columns[position] = column(position)
        except Unusable as error:
            rows.warnings.append(without_unusable(roles, reader.names[position], error))
    _of_one_length(rows.columns)
    return rows


def without_unusable(roles: Roles, name: str, error: Unusable) -> str:
    """Remove the column from the default predictors, and return a warning. Refuse it in any other role."""
    if not roles.is_default or name not in roles.predictors:
        raise error
    del roles.predictors[name]
    return f"{error} It is not a predictor."


def _of_one_length(columns: dict[int, Column]) -> dict[int, Column]:
    """The columns, or a refusal if their lengths differ, since compiled code checks no bounds."""
    if len({len(column.values) for column in columns.values()}) > 1:
        raise InputError(UNEVEN)
    return columns


def _filtered(condition: Expression, rows: Rows) -> np.ndarray | None:
    """The positions of the rows that meet the condition, or None if all do."""
    flags = rows.flags(condition)
    kept = np.flatnonzero(flags > 0)
    check_filter(condition, rows.warnings, len(flags), len(kept), int(np.count_nonzero(flags < 0)))
    return None if len(kept) == len(flags) else kept


def check_filter(condition: Expression, warnings: list[str], count: int, kept: int, unknown: int) -> None:
    """Refuse a filter that keeps none of ``count`` rows, and warn of those where its value is ``unknown``."""
    if unknown:
        warnings.append(f"The filter leaves out {counted(unknown)} where a value that it needs is missing.")
    if not kept:
        raise condition.refusal(" ".join([f"keeps none of the {counted(count)}.", *warnings]))
