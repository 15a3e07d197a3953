"""Leaving out rows with no weight or with missing values, once for all subsets."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from shapdist.config.data_spec import MissingSpec, ResponseSpec
from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column
from shapdist.data.prepare.response import MAX_CLASSES, has_classes
from shapdist.data.terms.roles import Roles, columns_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.catalog import family_of

SIZES = ("weights", "frequency", "sampling_weights", "exposure", "trials")


def drop_weightless(roles: Roles, rows: Rows) -> None:
    """Leave out the rows that carry no information, and refuse negative weights."""
    for key in SIZES:
        if (term := roles.single.get(key)) is None:
            continue
        column = rows.numbers(term, rows.value(term))
        if column.bounds[0] > 0:
            continue
        if (is_negative := column.values < 0).any():
            raise term.refusal(
                f"is negative {rows.where(is_negative)}. Correct it, or filter those rows out."
            )
        if not (is_zero := column.values == 0).any():
            continue
        if is_zero.all():
            raise term.refusal("is 0 in every row. Check the column.")
        if key in ("exposure", "trials"):
            _refuse_events(roles, rows, key, is_zero)
        rows.warnings.append(
            f"{quoted(term.text)} is 0 {rows.where(is_zero)}. Such a row carries no information and is left "
            "out."
        )
        rows.keep(~is_zero)


def _refuse_events(roles: Roles, rows: Rows, key: str, is_zero: np.ndarray) -> None:
    response = roles.single["response"]
    column = rows.value(response)
    # Of two labels, the second is the event.
    is_label = column.is_factor and column.numbers is None
    values = column.as_factor().values if is_label else rows.numbers(response, column).values
    if (is_wrong := is_zero & (values > 0)).any():
        raise roles.single[key].refusal(
            f"is 0 {rows.where(is_wrong)}, where {quoted(response.text)} is not. "
            "Correct it, or leave those rows out with filter."
        )


def required_columns(missing: MissingSpec, roles: Roles) -> list[int]:
    """The columns whose gaps `missing` does not fill."""
    return roles.columns if missing.method in ("drop", "error") else columns_of(list(roles.single.values()))


def missing_shares(rows: Rows) -> dict[str, float]:
    """By name, the share of the rows in which each column is missing."""
    return {
        rows.names[position]: rows.how_many(column.gaps()) / rows.how_many() if column.has_gaps else 0.0
        for position, column in rows.columns.items()
    }


def drop_incomplete(missing: MissingSpec, spec: ResponseSpec, roles: Roles, rows: Rows) -> int:
    """Leave out the rows with a gap that `missing` does not fill, and count them."""
    gapped = [position for position, column in rows.columns.items() if column.has_gaps]
    if not gapped:
        return 0
    for position in gapped:
        if rows.columns[position].gaps().all():
            raise InputError(
                f"{quoted(rows.names[position])} is empty in every row. Leave it out of the config."
            )
    gapped = [position for position in required_columns(missing, roles) if position in gapped]
    gaps = {rows.names[position]: rows.columns[position].gaps() for position in gapped}
    if not gaps:
        return 0
    if missing.method == "error":
        found = "; ".join(f"{quoted(name)} {rows.where(is_gap)}" for name, is_gap in gaps.items())
        raise InputError(
            f"missing: values are missing: {found}. Fill them, or use missing: drop, category or impute."
        )
    is_dropped = reduce(np.logical_or, gaps.values())
    if is_dropped.all():
        raise InputError(
            f"missing: every row lacks a value: {_costs(rows, gaps)}. Leave out the emptiest columns, "
            "or use missing: category or impute."
        )
    term = roles.single.get("event") or roles.single["response"]
    response = rows.value(term)
    if label := lost_kind(spec, response, is_dropped):
        is_kind = dict(_kinds(spec, response))[label]
        costs = _costs(rows, {name: is_gap & is_kind for name, is_gap in gaps.items()})
        raise InputError(
            f"missing: dropping would remove every row where {quoted(term.text)} is {label}: {costs} "
            "of them. Leave that column out, fill it, or leave those rows out with filter."
        )
    dropped, count = rows.how_many(is_dropped), rows.how_many()
    rows.warnings.append(f"Missing values cost {dropped:,} of {counted(count)}: {_costs(rows, gaps)}.")
    rows.keep(~is_dropped)
    return dropped


def _costs(rows: Rows, gaps: dict[str, np.ndarray]) -> str:
    """The phrase for a message that counts each column's gaps, the most first."""
    counts = sorted(
        ((rows.how_many(is_gap), name) for name, is_gap in gaps.items()), key=lambda pair: -pair[0]
    )
    shown = [f"{quoted(name)} is missing in {count:,}" for count, name in counts if count]
    return ", ".join(shown[:10]) + (
        f", and {counted(len(shown) - 10, 'more column')}" if len(shown) > 10 else ""
    )


def _kinds(spec: ResponseSpec, response: Column) -> Iterator[tuple[str, np.ndarray]]:
    """The label and the rows of each class of the response, or of its zeros and its positive values.

    A Cox model's classes are those of its event.
    """
    if has_classes(spec, response) or family_of(spec.family).has_risk_sets:
        factor = response.as_factor()
        for code, level in enumerate(factor.levels[:MAX_CLASSES]):
            yield quoted(level), factor.values == code
    elif not response.is_factor and not (response.values < 0).any():
        for label, is_kind in (("0", response.values == 0), ("above 0", response.values > 0)):
            # One or two zeros among amounts can go by chance, and are no kind of their own.
            if np.count_nonzero(is_kind) > 2:
                yield label, is_kind


def lost_kind(spec: ResponseSpec, response: Column, is_dropped: np.ndarray) -> str | None:
    """The class of the response, or "0" or "above 0", whose rows would all be dropped; else None.

    A claim's size is missing just where there is no claim: dropping those rows would change the question.
    """
    if not is_dropped.any():
        return None
    return next((label for label, is_kind in _kinds(spec, response) if is_dropped[is_kind].all()), None)
