"""Relativities as a table, with sentences on how to read them."""

from shapdist.families.catalog import family_of
from shapdist.report.directions import up_and_down
from shapdist.report.effect_sentences import may_be_chance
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


def ratio_of(reading: ModelReading) -> str:
    """What a coefficient multiplies, under a log or logit link."""
    record, response = reading.record, f"“{reading.response}”"
    if record.events is not None:
        return "risk of the event at any moment"
    what = "odds" if record.link == "logit" else "chance"
    if record.part == "zero":
        return f"{what} that {response} is above 0"
    if record.event is not None:
        return f"{what} that {response} is “{plain(record.event)}”"
    if record.link == "logit":
        return f"odds of {up_and_down(reading)[0]}"
    # The mean of a truncated count is not in proportion to its rate.
    return f"rate behind {response}" if family_of(record.family).is_truncated else f"expected {response}"


def meaning(reading: ModelReading) -> str:
    """A sentence on what a relativity is a ratio of."""
    what = ratio_of(reading)
    base = "the one of most exposure" if reading.record.exposure else "the commonest one"
    return (
        f"A relativity compares a level with {base}, where all else is equal. At 1.2, the {what} "
        f"{'are' if what.startswith('odds') else 'is'} 20% higher."
    )


def advice(reading: ModelReading, term: str, levels: dict[str, Relativity]) -> str:
    """Which levels lie above the base and which below, the furthest first, and which may do neither."""
    (base,) = commonest(levels, 1)
    rising = sorted(levels.keys() - {base}, key=lambda level: (levels[level].value or 1, level))
    above = [level for level in rising[::-1] if (levels[level].lower or 1) > 1]
    below = [level for level in rising if (levels[level].upper or 1) < 1]

    def named(own: list[str]) -> str:
        return joined([f"“{plain(level)}”" for level in own], 4)

    ways = [f"{named(own)} {way}" for way, own in (("above", above), ("below", below)) if own]
    clauses = [f"{way} {than}" for way, than in zip(ways, (named([base]), "it"), strict=False)]
    sentences = [f"The intervals put {', and '.join(clauses)}."] if clauses else []
    if clauses and may_be_chance(reading, term):
        sentences.append("But by the test of all levels together, that may be chance.")
    told = {base, *above, *below}
    if unsure := [level for level in levels if level not in told]:
        text = f"These rows do not tell {named(unsure)} from {named([base])}"
        if term in (reading.record.variances or {}):
            sentences.append(f"{text}. The relativities are already shrunk to allow for that.")
        else:
            sentences.append(
                f"{text}, so do not rely on {'those differences' if unsure[1:] else 'that difference'}."
            )
    return " ".join(sentences)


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
