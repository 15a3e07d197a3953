"""Checks for offsets and weights that are valid, but are hardly what the user meant."""

import ast
import re
from collections.abc import Mapping

import numpy as np

from shapdist.config.wording import counted, quoted
from shapdist.data.column import is_whole
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows

WEIGHT_NAME = re.compile(r"weight|wgh?t|(?<![a-z])wt|wt$|gewicht|poids|peso", re.IGNORECASE)
# On the log scale, this is a ratio of 70 billion between two rows' means.
_WIDEST_OFFSET = 25
# Enough rows to show a pattern, and few enough to cost nothing.
_SOME_ROWS = 20_000


def check_slips(link: str, roles: Roles, rows: Rows, arrays: Mapping[str, np.ndarray]) -> None:
    """Refuse a mistake that the data prove, and warn of one that they suggest.

    ``arrays`` holds the response, the offset and the weights, each under its key in the config.
    """
    if "offset" in arrays and link in ("log", "cloglog"):
        if "exposure" in arrays:
            _check_exposure_once(roles, rows, arrays["offset"], arrays["exposure"], arrays["response"])
        _check_logged(roles.single["offset"], rows, arrays["offset"])
    if "offset" in arrays and link in ("logit", "probit"):
        _check_odds(roles.single["offset"], arrays["offset"], link)
    if "frequency" in arrays:
        _check_frequency(roles, rows, arrays["frequency"])


def _check_logged(term: Expression, rows: Rows, offset: np.ndarray) -> None:
    """Refuse an offset too wide to be a log, and warn of one that looks like an amount."""
    low, high = offset.min(), offset.max()
    fix = "write log(…) around it or give it as exposure."
    if min(high, high - low) > _WIDEST_OFFSET:
        raise term.refusal(
            f"runs from {low:g} to {high:g}, so it is no log. A log link adds the offset as it is: {fix}"
        )
    has_call = term.tree is not None and any(isinstance(node, ast.Call) for node in ast.walk(term.tree))
    is_named_as_log = re.search(r"(?<![a-z])(log|ln)", term.text, re.IGNORECASE)
    if not has_call and not is_named_as_log and 0 <= low < high:
        rows.warnings.append(
            f"The offset {quoted(term.text)} is positive in every row, like a rate or an amount. Under a "
            f"log link it is added as it is: if it is not yet a log, {fix}"
        )


def _check_odds(term: Expression, offset: np.ndarray, link: str) -> None:
    """Refuse an offset that is wide and never negative. A very sure model's log odds have both signs."""
    low, high = offset.min(), offset.max()
    if low >= 0 and high - low > _WIDEST_OFFSET:
        raise term.refusal(
            f"runs from {low:g} to {high:g}, so it is not on the scale of the {link} link, which adds the "
            "offset as it is. Write log(…) around it; give a number of trials as trials, or a time at risk "
            "as the exposure of a poisson model."
        )


def _check_exposure_once(
    roles: Roles, rows: Rows, offset: np.ndarray, exposure: np.ndarray, response: np.ndarray
) -> None:
    """Refuse, or warn of, an offset that already holds the exposure, as an earned premium does."""
    term, name = roles.single["offset"], quoted(roles.single["exposure"].text)
    if exposure.min() < exposure.max() and np.array_equal(offset, exposure):
        raise term.refusal(f"is the exposure {name} again, so that would count twice. Remove offset.")
    step = len(offset) // _SOME_ROWS + 1
    if not _rises_one_for_one(offset[::step], np.log(exposure[::step])):
        return
    cause = (
        f"rises in step with the log of the exposure {name}, so it seems to hold that exposure already, "
        "which would then count twice. Take the log of the exposure out of the offset, or remove one of the "
        "two keys."
    )
    if _likelihood(response, offset) > _likelihood(response, offset + np.log(exposure)):
        raise term.refusal(cause)
    rows.warnings.append(f"The offset {quoted(term.text)} {cause}")


def _rises_one_for_one(y: np.ndarray, x: np.ndarray) -> bool:
    """Whether the least-squares slope of y on x is near 1, and surely well above 0."""
    if len(x) < 4 or np.ptp(x) < 1e-9:
        return False
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    error = np.sqrt(np.sum((y - slope * x) ** 2) / (len(x) - 2) / (x @ x))
    return bool(slope - 3 * error > 0.4 and slope < 1.5)


def _likelihood(response: np.ndarray, log_mean: np.ndarray) -> float:
    """Poisson's log-likelihood, up to a constant, of the best means in proportion to ``exp(log_mean)``."""
    shifted = log_mean - log_mean.max()
    return float(response @ shifted - response.sum() * np.log(np.exp(shifted).sum()))


def _check_frequency(roles: Roles, rows: Rows, frequency: np.ndarray) -> None:
    """Refuse fractions, and warn of survey weights, which as frequencies would shrink every interval."""
    term = roles.single["frequency"]
    if not is_whole(frequency) and (is_part := ~np.isclose(frequency, np.rint(frequency), 1e-9, 0)).any():
        raise term.refusal(
            f"is not a whole number {rows.where(is_part)}, so it does not count rows. Give a survey's "
            "weights as sampling_weights, a time at risk as exposure, and precisions as weights."
        )
    is_large = np.median(frequency[:_SOME_ROWS]) >= 10
    if WEIGHT_NAME.search(term.text) or (is_large and not _are_cells(rows, term)):
        count, total = rows.how_many(), rows.tally(frequency).total
        rows.warnings.append(
            f"The frequency {quoted(term.text)} makes {counted(count)} count as {total:,.0f} "
            "observations. If it is a survey's weight, the intervals are too narrow: give it as "
            "sampling_weights."
        )


def _are_cells(rows: Rows, frequency: Expression) -> bool:
    """Whether the rows are like a table's cells: all different, yet made of values that recur."""
    columns = [c.values[:2000] for position, c in rows.columns.items() if position not in frequency.columns]
    if not columns:
        return True
    codes = np.array([np.unique(values, return_inverse=True)[1] for values in columns])
    count = codes.shape[1]
    return np.unique(codes, axis=1).shape[1] == count and (count < 50 or codes.max() < count / 2)
