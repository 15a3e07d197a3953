"""Relativities as a table, with a sentence that says what to do."""

from shapdist.report.reading import ModelReading
from shapdist.report.table import Table, from_columns
from shapdist.report.tables import left_out
from shapdist.report.text import aligned, fixed, joined, plain, span
from shapdist.schema.drivers import Relativity

_number = fixed(3)


def commonest(levels: dict[str, Relativity], most: int) -> dict[str, Relativity]:
    """The levels of most exposure, in their own order."""
    kept = set(sorted(levels, key=lambda level: -levels[level].exposure)[:most])
    return {level: row for level, row in levels.items() if level in kept}


def advice(levels: dict[str, Relativity]) -> str:
    (base,) = commonest(levels, 1)
    text = f"Against “{plain(base)}”, which has the most exposure."
    unsure = [
        f"“{plain(level)}”"
        for level, row in levels.items()
        if level != base and not (row.lower and row.upper and (row.lower > 1 or row.upper < 1))
    ]
    if not unsure:
        return f"{text} Every other level surely differs from it, so keep them apart."
    return f"{text} These rows do not tell {joined(unsure, 4)} from it: join levels, or get more rows."


def table(reading: ModelReading, factors: dict[str, dict[str, Relativity]], most: int) -> Table:
    every = sum(map(len, factors.values()))
    rows = [(term, *pair) for term, levels in factors.items() for pair in levels.items()][:most]
    exposure = aligned(row.exposure for _, _, row in rows)
    columns = {
        "level": [f"{reading.name(term)}: {plain(level)}" for term, level, _ in rows],
        "relativity": [_number(row.value) for _, _, row in rows],
        "95% interval": [span(row.lower, row.upper, _number) for _, _, row in rows],
        "exposure": [exposure(row.exposure) for _, _, row in rows],
        "actual over expected": [_number(row.actual_over_expected) for _, _, row in rows],
    }
    return from_columns("", dict(columns), left_out(every, most, "levels"))
