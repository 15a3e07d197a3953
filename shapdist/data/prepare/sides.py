"""Each row's group in a gap."""

import numpy as np

from shapdist.config.gap import Gap
from shapdist.config.wording import listed, quoted
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import Rows
from shapdist.data.terms.sides import is_among

_MOST_LISTED = 6


def sides_of(between: Expression, gap: Gap, rows: Rows) -> tuple[np.ndarray, tuple[str, ...]]:
    """0 for the rows of the first group and 1 for those of the second, and the two groups' labels."""
    column = rows.value(between)
    if "letter case" in column.doubt:
        raise between.refusal(column.doubt)
    factor = column.as_factor()
    levels = list(factor.levels)
    if gap.levels and len(levels) <= 2:
        firsts, seconds = (rows.flags(is_among(between, [level])) > 0 for level in gap.levels)
        for level, is_level in zip(gap.levels, (firsts & ~seconds, seconds), strict=True):
            if not is_level.any():
                hints = [warning for warning in rows.warnings if quoted(level) in warning]
                cause = f"is {quoted(level)} in none of the analysed rows. Correct levels, or the filter."
                raise between.refusal(" ".join([cause, *hints[:1]]))
        return seconds.astype(np.int8), tuple(
            levels[factor.values[own.argmax()]] for own in (firsts, seconds)
        )
    if len(levels) == 2:
        return factor.values.astype(np.int8), tuple(levels)
    if len(levels) == 1:
        raise between.refusal(
            f"is {quoted(levels[0])} in every analysed row, and a gap needs two groups. Check the filter, or "
            "name a term with two values, as in gap: {between: year, levels: [2023, 2024]}."
        )
    pair = ", ".join(map(quoted, levels[-2:]))
    split = f"== {quoted(levels[-1])}" if factor.numbers is None else f"> {levels[(len(levels) - 1) // 2]}"
    raise between.refusal(
        f"has more than two values: {listed(levels, _MOST_LISTED)}. Pick two, as in levels: [{pair}] under "
        f"gap; or split the rows in two, as in between: {between.text} {split}."
    )
