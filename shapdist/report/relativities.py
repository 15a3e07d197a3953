"""Relativities as a table, with sentences on how to read them."""

from shapdist.report.directions import up_and_down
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


def size_name(reading: ModelReading) -> str:
    """What a level's size is counted in."""
    return "exposure" if reading.record.exposure else "trials" if reading.record.trials else "rows"


def meaning(reading: ModelReading) -> str:
    """A sentence on what a relativity is a ratio of."""
    record = reading.record
    what = (
        f"odds of {up_and_down(reading)[0]}" if record.link == "logit" else f"expected “{reading.response}”"
    )
    if record.event is not None and record.link == "logit":
        what = f"odds that “{reading.response}” is “{plain(record.event)}”"
    if record.part == "zero":
        what = f"odds that “{reading.response}” is above 0"
    if record.events is not None:
        what = "risk of the event at any moment"
    return (
        f"A relativity compares a level with the commonest one, where all else is equal. At 1.2, the {what} "
        f"{'are' if what.startswith('odds') else 'is'} 20% higher."
    )


def advice(levels: dict[str, Relativity]) -> str:
    (base,) = commonest(levels, 1)
    unsure = [
        f"“{plain(level)}”"
        for level, row in levels.items()
        if level != base and not (row.lower and row.upper and (row.lower > 1 or row.upper < 1))
    ]
    if not unsure:
        return f"Every other level surely differs from “{plain(base)}”."
    return f"These rows do not tell {joined(unsure, 4)} from “{plain(base)}”."


def table(reading: ModelReading, factors: dict[str, dict[str, Relativity]], most: int) -> Table:
    every = sum(map(len, factors.values()))
    rows = [(term, *pair) for term, levels in factors.items() for pair in levels.items()][:most]
    exposure = aligned(row.exposure for _, _, row in rows)
    columns = {
        "level": [f"{reading.term_name(term)}: {plain(level)}" for term, level, _ in rows],
        "relativity": [_number(row.value) for _, _, row in rows],
        "95% interval": [span(row.lower, row.upper, _number) for _, _, row in rows],
        size_name(reading): [exposure(row.exposure) for _, _, row in rows],
        "actual over expected": [_number(row.actual_over_expected) for _, _, row in rows],
    }
    return from_columns("", dict(columns), left_out(every, most, "levels"))
