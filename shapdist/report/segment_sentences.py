"""Sentences on the segments: which effects differ between them and how, and who leads where."""

from shapdist.report.directions import plus_and_minus
from shapdist.report.driver_segments import differing
from shapdist.report.order_sentences import standing_out
from shapdist.report.reading import ModelReading
from shapdist.report.text import joined, plain
from shapdist.schema.drivers import EffectBySegment

_MOST_NAMED, _MOST_IN_SUMMARY = 4, 3


def _listed(levels: list[str]) -> str:
    return joined([f"“{plain(level)}”" for level in levels], _MOST_NAMED)


def summary(reading: ModelReading) -> list[str]:
    """The answer's paragraphs on the segments: their effects if those were tested, else their leaders."""
    found = [" ".join(differences(model, _MOST_IN_SUMMARY)) for model in reading.fitted_models().values()]
    return found if any(found) else [leaders(reading)]


def differences(reading: ModelReading, most: int) -> list[str]:
    """Which players' effects differ, and how the first ``most`` of them do. It is empty without a test."""
    record = reading.record
    if not (tests := record.comparison and record.comparison.players):
        return []
    by, players = f"“{plain(record.by)}”", differing(reading)
    where = f" in the {record.part} part" if record.part else ""
    if not players:
        return [f"No {reading.noun}'s effect{where} is shown to differ by {by}."]
    subject = "The effect" if len(players) == 1 else "The effects"
    text = (
        f"{subject} of {reading.named(players)}{where} {'differs' if len(players) == 1 else 'differ'} by {by}"
    )
    text += f", and no other {reading.noun}'s is shown to." if len(players) < len(tests) else "."
    return [text, *filter(None, (_direction(reading, player, tests[player]) for player in players[:most]))]


def _direction(reading: ModelReading, player: str, test: EffectBySegment) -> str:
    """Where the effect is surely above 0 and where below; nothing if it has no single direction."""
    if test.term is None:
        return ""
    if test.levels:
        level, reference = map(plain, test.levels)
        subject = f"For “{reading.name(player)}”, “{level}” rather than “{reference}”"
    else:
        subject = f"A higher “{reading.name(test.term)}”"
    effects = dict(sorted(test.segments.items(), key=lambda item: -abs(item[1].estimate or 0)))
    above = [level for level, own in effects.items() if (own.lower or 0) > 0]
    below = [level for level, own in effects.items() if (own.upper or 0) < 0]
    ways = zip(plus_and_minus(reading, test.of_class), (above, below), strict=True)
    if not (clauses := [f"with {way} in {_listed(levels)}" for way, levels in ways if levels]):
        return ""
    text = f"{subject} goes {', and '.join(clauses)}"
    if len(clauses) == 1 and len(sure := above + below) > 1:
        text += f", with the largest estimate in {_listed(sure[:1])}"
    if len(above + below) < len(reading.segments):
        text += ", and has no sure direction elsewhere"
    return f"{text}."


def leaders(reading: ModelReading) -> str:
    """Which player has the largest value in which segments."""
    leads: dict[str, list[str]] = {}
    for level, segment in reading.segments.items():
        for best in standing_out(segment):
            leads.setdefault(best, []).append(level)
    if not leads:
        return ""
    by, count = f"“{plain(reading.record.by)}”", len(reading.segments)
    if [len(levels) for levels in leads.values()] == [count]:
        return f"In each of the {count} segments of {by}, {reading.named(list(leads))} has the largest value."
    ordered = sorted(leads.items(), key=lambda item: -len(item[1]))
    clauses = [f"that of “{reading.name(player)}” in {_listed(levels)}" for player, levels in ordered]
    text = f"By {by}, the largest value is {'; '.join(clauses[:_MOST_NAMED])}."
    if unclear := [level for level, segment in reading.segments.items() if not standing_out(segment)]:
        text += f" In {_listed(unclear)}, no {reading.noun} is known to stand out."
    return text
