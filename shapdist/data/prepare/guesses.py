"""What a column's name and values suggest of its role, for a first config."""

import re

import numpy as np

from shapdist.data.column import Column, is_whole
from shapdist.data.prepare.slips import WEIGHT_NAME
from shapdist.data.terms.evaluate import as_flags
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.catalog import family_of

MANY_VALUES = 20
# Against a name's letters alone, in lower case.
_EXPOSURE = re.compile(
    r"(earned|total|policy)?expo(s|sures?|sition|sicion)?((in)?(years?|yrs|months|days))?"
    r"|(person|patient|policy|car|vehicle|risk|p)(years?|yrs|months|days|time)"
    r"|(years|months|days|time)(atrisk|insured|covered|exposed)|jahreseinheiten"
)
# Likewise: the names of a time to an event, of the event itself, and of the start of a spell.
_TIME = re.compile(
    r"(f|fu|d|r|t|surv(ival)?|follow(up)?|event|os|pfs|dfs|rfs)?(time|days|weeks|months|years)(to[a-z]+)?"
    r"|tstop|stop|duration|tenure|followup|lifetime|permth(exm|int)"
)
_EVENT = re.compile(
    r"(is|has|os|pfs|dfs|rfs)?(event|fu?stat|status|death|died|dead|deceased|failure|failed|relapsed?|recur"
    r"(rence)?|lapsed?|churn(ed)?|readmitted|observed|mortstat)"
)
_ENTRY = re.compile(r"t?(start|entry|enter)(time|days|age)?")


def _letters(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name.casefold())


def known(column: Column) -> np.ndarray:
    """The column's values without its gaps."""
    return column.values[~column.gaps()]


def likely_family(response: Column) -> str:
    """The name of a family that suits the response's values."""
    values = known(response)
    distinct = len(np.unique(values))
    if distinct <= 2:
        return "binomial"
    if response.is_factor:
        return "ordered_logit" if response.ordered else "multinomial_logit"
    if values.min() < 0:
        return "gaussian"
    deviations = values - values.mean()
    skewness = np.mean(deviations**3) / np.mean(deviations**2) ** 1.5
    is_skewed = skewness > 1
    # Ratings from 0 are whole numbers too, but they do not trail off to the right.
    if values.min() == 0 and is_whole(values) and values.mean() < 100 and skewness > 0.25:
        return "poisson"
    if values.min() == 0:
        return "tweedie" if is_skewed and np.mean(values == 0) > 0.05 else "gaussian"
    return "gamma" if is_skewed and distinct > MANY_VALUES else "gaussian"


def likely_exposure(family: str, response: Column, rows: Rows) -> str | None:
    """The name of a column that is called like an exposure and could be one, or None."""
    if not family_of(family).expects_exposure:
        return None
    for position, column in list(rows.columns.items())[1:]:
        letters = _letters(rows.names[position])
        if column.kind == "number" and _EXPOSURE.fullmatch(letters) and (column.values > 0).mean() > 0.9:
            # To an epidemiologist an exposure is a risk factor, and there are events without it.
            is_impossible = (column.values < 0) | ((column.values == 0) & (response.values > 0))
            if not is_impossible.any():
                return rows.names[position]
    return None


def is_likely_time(name: str, response: Column) -> bool:
    """Whether the response is called like a time to an event, and could be one."""
    return response.kind == "number" and bool(_TIME.fullmatch(_letters(name))) and known(response).min() >= 0


def is_likely_event(name: str, column: Column) -> bool:
    """Whether the column is called like an event, and holds 0 and 1."""
    try:
        return bool(_EVENT.fullmatch(_letters(name)) and (as_flags(column) > 0).any())
    except InputError:
        return False


def likely_event(rows: Rows) -> str | None:
    """The name of the first such column, or None."""
    named = [(rows.names[position], column) for position, column in rows.columns.items()][1:]
    return next((name for name, column in named if is_likely_event(name, column)), None)


def likely_entry(response: Column, rows: Rows) -> str | None:
    """The name of a column that is called like the start of a spell and lies before the response, or None."""
    for position, column in list(rows.columns.items())[1:]:
        is_named = column.kind == response.kind and _ENTRY.fullmatch(_letters(rows.names[position]))
        if is_named and not (column.values >= response.values).any():
            return rows.names[position]
    return None


def likely_weights(rows: Rows) -> str | None:
    """The name of a column of survey weights, or None. They average 1, unlike the weight of a car."""
    for position, column in list(rows.columns.items())[1:]:
        if column.kind == "number" and WEIGHT_NAME.search(rows.names[position]):
            low, high = column.bounds
            if 0 < low < high and abs(column.values.mean() - 1) < 0.1:
                return rows.names[position]
    return None


def gives_away(column: Column, response: Column) -> bool:
    """Whether the column is another record of the response, as a claim's flag or amount is of its count."""
    is_known = ~(column.gaps() | response.gaps())
    x, y = column.values[is_known], response.values[is_known]
    if len(y) < 20:
        return False
    has_two_values = len(np.unique(y)) == 2
    if has_two_values or response.kind == "number":
        groups = x if column.is_factor else x == (0 if x.min() < 0 else x.min())
        if _tells_events(groups, y > y.min() if has_two_values else y != 0):
            return True
    return not response.is_factor and not column.is_factor and _is_monotone(x, y)


def _tells_events(groups: np.ndarray, is_event: np.ndarray) -> bool:
    """Whether the groups explain most of the variance of having an event, by the adjusted R²."""
    sizes = np.bincount(groups)
    events = np.bincount(groups, is_event)[sizes > 0]
    sizes = sizes[sizes > 0]
    if min(is_event.sum(), (~is_event).sum()) < 10 or 5 * len(sizes) > len(groups):
        return False
    within = np.sum(events * (1 - events / sizes)) / (len(groups) - len(sizes))
    # Not all of it, since some claims close without a payment.
    return bool(within < is_event.var() / 3)


def _is_monotone(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is y on another scale, capped or in bands."""
    x, y = x[:100_000], y[:100_000]
    if np.count_nonzero(x != np.median(x)) < 10:
        return False
    order = np.argsort(y)
    with np.errstate(invalid="ignore"):
        steps, is_tie = np.diff(x[order]), np.diff(y[order]) == 0
    return not steps[is_tie].any() and bool((steps >= 0).all() or (steps <= 0).all())
