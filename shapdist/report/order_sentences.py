"""Sentences on the players' order: who leads, what is settled, and who is not shown to matter."""

from collections.abc import Iterator
from itertools import pairwise

from shapdist.report.plain_reading import PlainReading
from shapdist.report.ranking import rank
from shapdist.report.reading import GameReading, ModelReading
from shapdist.report.text import joined, whole_percent

_LEADERS, _MOST_TIERS = 3, 4
_PLACES = ("first", "second", "third", "fourth", "fifth")


def contenders(reading: GameReading) -> list[str]:
    """The players that add something, best first."""
    return [
        player
        for player in reading.order
        if player not in reading.noisy and reading.sign * reading.value(player) > 0
    ]


def standing_out(reading: ModelReading) -> list[str]:
    """The one player of the largest value, unless that or the whole gain may be chance."""
    best = contenders(reading)[:1]
    if best and any(reading.value(name) >= reading.value(best[0]) for name in reading.rows.keys() - best):
        return []
    if not best or not reading.bootstrap:
        return best
    return best if reading.rows[best[0]].above_noise and reading.shares_withheld is None else []


def leaders(reading: GameReading) -> str:
    """The first few players with their shares, or their values where they have no sound shares."""
    rows, nouns = reading.rows, f"{reading.noun}s"
    if not (ahead := contenders(reading)):
        return "" if len(reading.noisy) == len(rows) else f"No {reading.noun} improves the fit."
    if len(rows) == 1:
        return ""
    as_share = reading.has_shares and reading.shares_withheld is None

    def amount(player: str) -> str:
        figures = reading.figures[player]
        return whole_percent(figures.share) if as_share else reading.number(figures.value)

    first = [player for player in ahead if rank(rows[player]) == rank(rows[ahead[0]])]
    larger = [player for player in reading.noisy if reading.value(player) > reading.value(first[0])]
    text = "Over all rows together, " if isinstance(reading, ModelReading) and reading.segments else ""
    text = f"{text}of the {nouns} whose gain is sure, ".capitalize() if larger else text
    text += reading.named(first, 4) + (" leads with " if len(first) == 1 else " share the lead, each with ")
    if as_share:
        text += f"{amount(first[0])} of what the {nouns} explain"
    else:
        text += f"{'a cut' if reading.held_out else 'a value'} of {amount(first[0])}"
    if following := ahead[len(first) : _LEADERS]:
        text += ", followed by " + joined([f"“{reading.name(name)}” ({amount(name)})" for name in following])
    raw = min(rows, key=lambda player: rows[player].rank)
    if larger:
        verb = "has a larger value" if len(larger) == 1 else "have larger values"
        text += f". {reading.named(larger, 4)} {verb}, which may be chance"
    elif reading.corrected and reading.value(raw) < reading.value(first[0]) and raw not in first:
        text += f". “{reading.name(raw)}” would lead if what it gains by chance were counted"
    return f"{text}."


def _is_settled(reading: ModelReading, ahead: list[str], behind: list[str]) -> bool:
    """Whether those ahead are so by the intervals of their ranks, and by that of each pair's difference."""
    rows, gaps = reading.rows, reading.record.differences
    return (
        all((rows[player].rank_upper or len(rows)) <= len(ahead) for player in ahead)
        and not set(ahead) & set(reading.noisy)
        and (not gaps or all((gaps[a][b].lower or 0) > 1e-9 for a in ahead for b in behind))
    )


def tiers(reading: ModelReading) -> list[list[str]]:
    """The order, cut wherever all players above are surely ahead of all below."""
    order = reading.order
    cuts = [place for place in range(1, len(order)) if _is_settled(reading, order[:place], order[place:])]
    return [order[start:end] for start, end in pairwise([0, *cuts, len(order)])]


def _unsettled(reading: ModelReading, found: list[list[str]]) -> Iterator[str]:
    """Each stretch of the order that is open, unless no player in it is shown to matter."""
    for tier in found:
        if len(tier) > 1 and set(tier) - set(reading.noisy):
            start = reading.order.index(tier[0]) + 1
            places = f"{start} {'and' if len(tier) == 2 else 'to'} {start + len(tier) - 1}"
            yield f"in places {places} ({reading.named(tier)})"


def certainty(reading: ModelReading) -> str:
    """Which places are sure, and every stretch of the order that is not."""
    if len(reading.rows) < 2 or not contenders(reading):
        return ""
    if not reading.has_rank_intervals:
        return "Without intervals, no lead is known to be sure."
    found = tiers(reading)
    if len(found) == len(reading.rows):
        if len(found) == 2:
            return f"The data surely put {reading.named(found[0])} ahead of {reading.named(found[1])}."
        return f"The order of all the {reading.noun}s is sure."
    if len(found) == 1:
        last = reading.rows[reading.order[0]].rank_upper or 1
        lead = f": {reading.named(reading.order[:1])} could be as low as place {last}" if last > 1 else ""
        return f"The data do not settle the order{lead}."
    top = found[: min(next(place for place, tier in enumerate(found) if len(tier) > 1), len(_PLACES))]
    sure = [f"{reading.named(tier)} {place}" for tier, place in zip(top, _PLACES, strict=False)]
    sentences = [f"They surely put {joined(sure)}."] if sure else []
    if open_places := list(_unsettled(reading, found)):
        sentences.append(f"They do not settle the order {joined(open_places, _MOST_TIERS)}.")
    return " ".join(sentences).replace("They", "The data", 1)


def noise(reading: PlainReading) -> str:
    """Who fails the test against noise. That is a lack of proof, and no proof that a player is idle."""
    if not reading.is_tested:
        return ""
    if untested := [player for player in reading.order if reading.rows[player].above_noise is None]:
        failed = f"{_failed(reading)} " if reading.noisy else ""
        return f"{failed}{reading.named(untested)} could not be tested."
    if len(reading.noisy) in (0, len(reading.rows)):
        if len(reading.rows) == 1:
            return (
                f"{reading.named(reading.order)} is {'not ' * len(reading.noisy)}shown to {reading.matters}."
            )
        where = " over all rows together" if reading.segments else ""
        return f"{'No' if reading.noisy else 'Every'} predictor is shown to {reading.matters}{where}."
    return _failed(reading)


def _failed(reading: PlainReading) -> str:
    noisy = reading.noisy
    is_one = len(noisy) == 1
    text = f"{reading.named(noisy)} {'is' if is_one else 'are'} not shown to {reading.matters}"
    if reading.segments:
        text += " over all rows together"
    if reading.held_fixed and not reading.segments:
        return f"{text}, which may already hold what {'it tells' if is_one else 'they tell'}."
    return f"{text}: {'its gain' if is_one else 'their gains'} may be chance."
