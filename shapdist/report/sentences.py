"""The answer in plain sentences."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from shapdist.config.wording import counted
from shapdist.families.catalog import family_of
from shapdist.report import gap_sentences
from shapdist.report.gap_reading import gap_reading
from shapdist.report.naming import model_and_rows
from shapdist.report.ranking import rank
from shapdist.report.reading import AnyReading, FunctionReading, GameReading, ModelReading, SensitivityReading
from shapdist.report.text import aligned, fixed, joined, percent, plain, span

_LEADERS = 3
_whole_percent = fixed(0, "%")


def answer(reading: AnyReading) -> list[str]:
    """One short paragraph for each thing that a reader asks first."""
    if gap := gap_reading(reading):
        return gap_sentences.findings(gap)
    if isinstance(reading, SensitivityReading):
        return list(_effects(reading))
    if isinstance(reading, FunctionReading):
        return [_function_range(reading), _leaders(reading), *model_and_rows(reading.record)]
    found = [_explained(reading), _leaders(reading), _sure(reading), _noise(reading), *reading.withheld]
    found += [_parts(reading), _segments(reading), " ".join(model_and_rows(reading.record))]
    return [paragraph for paragraph in found if paragraph]


def _function_range(reading: FunctionReading) -> str:
    total, baseline = reading.record.total, reading.record.baseline
    shown = aligned([total, baseline])
    return (
        f"The function is {shown(baseline)} with no player and {shown(total)} "
        f"with all. The difference, {reading.number(reading.explained)}, is split among them."
    )


def _explained(reading: ModelReading) -> str:
    record, total = reading.record, reading.bootstrap.total if reading.bootstrap else None
    raw, baseline = record.total, record.baseline
    shown = aligned([raw, baseline])
    if not reading.corrected:
        value = raw
    elif total and total.corrected is not None:
        value = total.corrected
    else:
        value = baseline + sum(map(reading.value, reading.order))
    text = "Net of chance, the model" if reading.corrected else "The model"
    if "absolute importance" in reading.allows:
        shown = percent if value >= 0.01 else fixed(2, "%")
        what = "variance" if family_of(record.family).is_normal else "deviance"
        what = f"{what} in" if record.events is None else "randomness in the time to event"
        text += f" explains {shown(value) if value > 0 else 'none'} of the {what} “{reading.response}”"
        text += " that the offset leaves" if record.offset else ""
    else:
        text += f" of “{reading.response}” scores {shown(value)} in {reading.measure}"
    interval = ""
    if total and total.lower is not None:
        interval = f" ({reading.interval}: {span(total.lower, total.upper, shown)})"
    if reading.raw_intervals:
        text += f". The raw figure is {shown(raw)}{interval}"
    else:
        text += interval + (f". The raw figure is {shown(raw)}" if shown(raw) != shown(value) else "")
    if reading.has_baseline:
        start = "With the controls alone" if record.controls else "With no player"
        start += " the raw figure is" if reading.corrected else " it scores"
        text += f". {start} {shown(baseline)}, and the players share what they add to that"
    return f"{text}."


def _contenders(reading: GameReading) -> list[str]:
    """The players that add something, best first."""
    return [
        player
        for player in reading.order
        if player not in reading.noisy and reading.sign * reading.value(player) > 0
    ]


def _leaders(reading: GameReading) -> str:
    rows = reading.rows
    if not (contenders := _contenders(reading)):
        return "" if len(reading.noisy) == len(rows) else "No player improves the fit."
    doubtful = reading.shares_withheld is not None
    as_share = reading.has_shares and not doubtful

    def amount(player: str) -> str:
        figures = reading.figures[player]
        return _whole_percent(figures.share) if as_share else reading.number(figures.value)

    first = [player for player in contenders if rank(rows[player]) == rank(rows[contenders[0]])]
    text = "The players together may explain nothing, so read what follows with care. " if doubtful else ""
    if larger := [player for player in reading.noisy if reading.value(player) > reading.value(first[0])]:
        text += f"Of the players that {_verdicts(reading)[1]}, "
    elif reading.corrected:
        text += "Net of chance, "
    text += reading.named(first, 4)
    text += " leads with " if len(first) == 1 else " share the lead, each with "
    text += (
        f"{amount(first[0])} of what the players explain" if as_share else f"a value of {amount(first[0])}"
    )
    if following := contenders[len(first) : _LEADERS]:
        text += ", followed by " + joined([f"“{reading.name(name)}” ({amount(name)})" for name in following])
    raw = min(rows, key=lambda player: rows[player].rank)
    if larger:
        verb = "has a larger value" if len(larger) == 1 else "have larger values"
        text += f". {reading.named(larger, 4)} {verb}, which may be chance"
    elif reading.corrected and reading.value(raw) < reading.value(first[0]) and raw not in first:
        text += f". “{reading.name(raw)}” has the largest raw value, but owes that place to chance"
    if reading.uncorrected:
        text += ". These values are raw: they include what each player gains by chance"
    return f"{text}."


def _rivals(reading: ModelReading, player: str) -> list[str]:
    """The players below this one in the order that it is not surely ahead of."""
    place, rows = reading.order.index(player) + 1, reading.rows
    below = reading.order[place:]
    if reading.record.differences:
        gaps = reading.record.differences[player]
        if unsettled := [other for other in below if (gaps[other].lower or 0) <= 1e-9]:
            return unsettled
    # A rank's interval judges all its pairs together, so it can doubt a lead that each pair allows.
    last = rows[player].rank_upper or len(rows)
    if last <= place:
        return []
    return [other for other in below if (rows[other].rank_lower or 1) <= place] or below[:1]


def _sure(reading: ModelReading) -> str:
    if not reading.has_rank_intervals:
        return "Without intervals, no lead is known to be sure."
    order, contenders = reading.order, _contenders(reading)
    if len(order) < 2 or not contenders:
        return ""
    sure = list(takewhile(lambda player: player in contenders and not _rivals(reading, player), order[:-1]))
    if len(sure) == len(order) - 1:
        return "That lead is sure." if len(order) == 2 else "The order of all the players is sure."
    text = ""
    if len(sure) == 1:
        text = f"{reading.named(sure)} is surely ahead of every other player. "
    elif sure:
        text = f"The order at the top is sure: {reading.named(sure, 5)}. "
    following = order[len(sure)]
    if following in contenders:
        unsettled = reading.named(_rivals(reading, following), 4)
        text += f"The data do not settle whether {reading.named([following])} is ahead of {unsettled}."
    return text.strip() or "No lead is sure."


def _verdicts(reading: GameReading) -> tuple[str, str, str]:
    """What is said of one player that passes the test, of several that do, and of failing it after "do"."""
    if reading.held_out:
        fit = "the fit on held-out rows"
        return f"surely improves {fit}", f"surely improve {fit}", f"not surely improve {fit}"
    noise = "better than random noise would"
    return f"does {noise}", "do better than noise", f"no {noise}"


def _noise(reading: ModelReading) -> str:
    if not reading.is_tested:
        return ""
    noisy, (passes, _, fails) = reading.noisy, _verdicts(reading)
    if len(noisy) in (0, len(reading.rows)):
        return f"{'No' if noisy else 'Every'} player {passes}."
    return f"{reading.named(noisy)} {'does' if len(noisy) == 1 else 'do'} {fails}."


def _standing_out(reading: ModelReading) -> list[str]:
    """The leader, if the players surely explain something and it beats noise where a test was asked for."""
    best = _contenders(reading)[:1]
    if not best or not reading.bootstrap:
        return best
    return best if reading.rows[best[0]].above_noise and reading.shares_withheld is None else []


def _parts(reading: ModelReading) -> str:
    questions = {"zero": "whether it is above 0", "positive": "how large it then is"}
    found = []
    for name, part in reading.parts.items():
        lead = (
            f"{part.named(best)} leads"
            if (best := _standing_out(part))
            else "no player is known to stand out"
        )
        found.append(f"In the {name} part, on {questions[name]}, {lead}.")
    return " ".join(found)


def _segments(reading: ModelReading) -> str:
    segments = reading.segments
    leads = Counter(best for segment in segments.values() for best in _standing_out(segment))
    if not leads:
        return ""
    counts = [f"“{reading.name(player)}” in {count}" for player, count in leads.most_common()]
    where = f"{counted(len(segments), 'segment')} of “{plain(reading.record.by)}”"
    if list(leads.values()) == [len(segments)]:
        return f"{reading.named(list(leads))} leads in each of the {where}."
    unclear = len(segments) - leads.total()
    rest = f" In {unclear}, no player is known to stand out." if unclear else ""
    return f"Among the {where}, the lead goes to {joined(counts, 4)}.{rest}"


def _effects(reading: SensitivityReading) -> Iterator[str]:
    rows, order = reading.rows, reading.order
    first, *others = order[:_LEADERS]
    following = [f"“{reading.name(name)}” ({_whole_percent(rows[name].shapley)})" for name in others]
    yield (
        f"“{reading.name(first)}” accounts for {_whole_percent(rows[first].shapley)} of the variance of "
        + reading.response
        + (f", followed by {joined(following)}." if following else ".")
    )
    uppers = {name: upper for name in order if (upper := rows[name].upper) is not None}
    lower = rows[first].lower
    if others and lower is not None and len(uppers) == len(order):
        rivals = [name for name in order[1:] if uppers[name] >= lower]
        yield (
            f"Its interval overlaps that of {reading.named(rivals, 4)}, so its lead is not sure."
            if rivals
            else "Its interval lies above all the others, so its lead is sure."
        )
    if small := [name for name, upper in uppers.items() if upper < 0.01]:
        yield f"{reading.named(small)} {'accounts' if len(small) == 1 else 'each account'} for less than 1%."
    if (r2 := reading.record.r2) is not None:
        yield f"The shares are those of a surrogate, whose cross-validated R² is {r2:.3f}."
