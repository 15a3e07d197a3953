"""Signs that a column's source has failed, which the Shapley values may not show.

Rows that lack a column are left out or filled in, so the values stay as they were. And a number that sticks
at one value takes its player's credit away only as fast as the new rows replace the old.
"""

import math

from shapdist.report.text import percent, plain
from shapdist.schema.model import ModelResult
from shapdist.schema.pairing import COMMONEST_ROWS

# A share must rise by the first of these, and the second is always enough.
_LEAST_RISE, _ENOUGH = 0.01, 0.05
# In between, it must rise by this part of itself.
_MISSING_GROWTH, _COMMONEST_GROWTH = 0.25, 1.0
# A number with a commoner value than this is a code, whose mix may shift for good reasons.
_MOST_COMMON = 0.1
_STANDARD_ERRORS = 4


def _has_risen(before: float, after: float, growth: float, rows: tuple[int, int]) -> bool:
    mean = (before + after) / 2
    noise = _STANDARD_ERRORS * math.sqrt(mean * (1 - mean) * (1 / rows[0] + 1 / rows[1]))
    return after - before > max(noise, _LEAST_RISE, min(growth * before, _ENOUGH))


def _filtered_rows(record: ModelResult) -> int:
    return (record.rows_read or 0) - (record.rows_filtered or 0)


def _rise(before: float, after: float) -> str:
    return f"{percent(after)} of the rows, up from {percent(before)}."


def failed_feeds(old: ModelResult, new: ModelResult) -> dict[str, str]:
    """A sentence on each column or term that is missing, or the same, in far more rows than before.

    Without `id` only the rows that were dropped are known, and their sentence is under an empty name.
    """
    rows = _filtered_rows(old), _filtered_rows(new)
    if not (all(rows) and old.rows and new.rows):
        return {}
    if not (old.feeds and new.feeds):
        before, after = (old.rows_dropped or 0) / rows[0], (new.rows_dropped or 0) / rows[1]
        has_risen = _has_risen(before, after, _MISSING_GROWTH, rows)
        return {"": f"Missing values cost {_rise(before, after)}"} if has_risen else {}
    missing, stuck = {}, {}
    for name, after in new.feeds.missing.items():
        if _has_risen(before := old.feeds.missing.get(name, after), after, _MISSING_GROWTH, rows):
            missing[name] = f"“{plain(name)}” is missing in {_rise(before, after)}"
    rows = min(old.rows, COMMONEST_ROWS), min(new.rows, COMMONEST_ROWS)
    for name, after in new.feeds.commonest.items():
        before = old.feeds.commonest.get(name, after)
        if before < _MOST_COMMON and _has_risen(before, after, _COMMONEST_GROWTH, rows):
            stuck[name] = f"“{plain(name)}” has one and the same value in {_rise(before, after)}"
    # Gaps that are filled in may all get the same value.
    return stuck | missing
