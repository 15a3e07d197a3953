"""The answer in plain sentences."""

from collections import Counter
from collections.abc import Iterator

from shapdist.config.wording import counted
from shapdist.report.reading import Reading
from shapdist.report.text import aligned, fixed, joined, percent, plain, span

_LEADERS = 3
_whole_percent = fixed(0, "%")


def answer(reading: Reading) -> list[str]:
    """One short paragraph for each thing that a reader asks first."""
    if reading.kind == "sensitivity":
        return list(_effects(reading))
    found = [_explained(reading), _leaders(reading), _sure(reading), _noise(reading)]
    found += [_parts(reading), _segments(reading)]
    return [paragraph for paragraph in found if paragraph]


def _explained(reading: Reading) -> str:
    content, total = reading.content, reading.bootstrap.get("total")
    shown = aligned([content["total"], content["baseline"]])
    if reading.kind == "function":
        return (
            f"The function is {shown(content['baseline'])} with no player and {shown(content['total'])} "
            f"with all. The difference, {reading.number(reading.explained)}, is split among them."
        )
    if "absolute importance" in reading.allows:
        shown = percent if content["total"] >= 0.01 else fixed(2, "%")
        what = "variance" if content["family"] == "gaussian" else "deviance"
        text = f"The model explains {shown(content['total'])} of the {what} in “{reading.response}”"
    else:
        text = f"The model of “{reading.response}” scores {shown(content['total'])} in {reading.measure}"
    if total:
        net = f", or {shown(total['corrected'])} once chance gains are taken off"
        net *= shown(total["corrected"]) != shown(content["total"])
        interval = f" ({reading.interval}: {span(total['lower'], total['upper'], shown)})"
        text += net + interval if reading.net_intervals else interval + net
    if reading.has_baseline:
        text += (
            f". With no player it scores {shown(content['baseline'])}, and the players share the difference"
        )
    return f"{text}."


def _contenders(reading: Reading) -> list[str]:
    """The players that add something, best first."""
    return [
        player
        for player in reading.order
        if player not in reading.noisy and reading.sign * _value(reading, player) > 0
    ]


def _value(reading: Reading, player: str) -> float:
    row = reading.rows[player]
    return row.get("corrected", row["shapley"])


def _leaders(reading: Reading) -> str:
    rows, corrected = reading.rows, reading.corrected
    if not (contenders := _contenders(reading)):
        return "" if len(reading.noisy) == len(rows) else "No player improves the fit."
    rank, share = ("corrected_rank", "corrected_share") if corrected else ("rank", "share")
    doubtful = "shares_withheld" in reading.bootstrap
    in_shares = reading.shows_shares and reading.has(share) and not doubtful

    def amount(player: str) -> str:
        return _whole_percent(rows[player][share]) if in_shares else reading.number(_value(reading, player))

    first = [player for player in contenders if rows[player][rank] == rows[contenders[0]][rank]]
    text = "The players together may explain nothing, so read what follows with care. " * doubtful
    if first[0] != reading.order[0]:
        text += "Of the players that do better than noise, "
    elif corrected:
        text += "Net of chance, "
    text += reading.named(first, 4)
    text += " leads with " if len(first) == 1 else " share the lead, each with "
    text += (
        f"{amount(first[0])} of what the players explain" if in_shares else f"a value of {amount(first[0])}"
    )
    if following := contenders[len(first) : _LEADERS]:
        text += ", followed by " + joined([f"“{reading.name(name)}” ({amount(name)})" for name in following])
    raw = min(rows, key=lambda player: rows[player]["rank"])
    if rows[raw]["rank"] < rows[first[0]]["rank"]:
        text += f". “{reading.name(raw)}” has the largest uncorrected value, but owes that place to chance"
    return f"{text}."


def _sure(reading: Reading) -> str:
    if reading.kind == "function":
        return ""
    if not reading.has("lower"):
        reason = reading.bootstrap.get("withheld", "")
        return f"There are no intervals, so no lead is known to be sure. {reason}".strip()
    differences, order = reading.content["differences"], reading.order
    contenders = _contenders(reading)

    def rivals(player: str) -> list[str]:
        below = order[order.index(player) + 1 :]
        return [other for other in below if differences[player][other]["lower"] <= 1e-9]

    if len(order) < 2 or not contenders:
        return ""
    sure = []
    for player in order[:-1]:
        if player not in contenders or rivals(player):
            break
        sure.append(player)
    if len(sure) == len(order) - 1:
        return "That lead is sure." if len(order) == 2 else "The order of all the players is sure."
    text = ""
    if len(sure) == 1:
        text = f"{reading.named(sure)} is surely ahead of every other player. "
    elif sure:
        text = f"The order at the top is sure: {reading.named(sure, 5)}. "
    following = order[len(sure)]
    if following in contenders:
        unsettled = reading.named(rivals(following), 4)
        text += f"The data do not settle whether {reading.named([following])} is ahead of {unsettled}."
    return text.strip() or "No lead is sure."


def _noise(reading: Reading) -> str:
    noisy = reading.noisy
    if not reading.has("above_noise"):
        return ""
    if len(noisy) in (0, len(reading.rows)):
        return f"{'No' if noisy else 'Every'} player does better than random noise would."
    return f"{reading.named(noisy)} {'does' if len(noisy) == 1 else 'do'} no better than random noise would."


def _standing_out(reading: Reading) -> list[str]:
    """The leader, if it beats noise and the players surely explain something."""
    if "withheld" in reading.bootstrap and not reading.has("above_noise"):
        return []
    best = reading.order[:1]
    return best if best == _contenders(reading)[:1] and "shares_withheld" not in reading.bootstrap else []


def _parts(reading: Reading) -> str:
    questions = {"zero": "whether it is above 0", "positive": "how large it then is"}
    found = []
    for name, part in reading.inner("parts").items():
        lead = f"{part.named(best)} leads" if (best := _standing_out(part)) else "no player stands out"
        found.append(f"In the {name} part, on {questions[name]}, {lead}.")
    return " ".join(found)


def _segments(reading: Reading) -> str:
    segments = reading.inner("segments")
    leads = Counter(best for segment in segments.values() for best in _standing_out(segment))
    if not leads:
        return ""
    counts = [f"“{reading.name(player)}” in {count}" for player, count in leads.most_common()]
    where = f"{counted(len(segments), 'segment')} of “{plain(reading.content['by'])}”"
    if list(leads.values()) == [len(segments)]:
        return f"{reading.named(list(leads))} leads in each of the {where}."
    unclear = len(segments) - leads.total()
    rest = f" In {unclear}, no player stands out." * bool(unclear)
    return f"Among the {where}, the lead goes to {joined(counts, 4)}.{rest}"


def _effects(reading: Reading) -> Iterator[str]:
    content, rows, order = reading.content, reading.rows, reading.order
    first, *others = order[:_LEADERS]
    following = [f"“{reading.name(name)}” ({_whole_percent(rows[name]['shapley'])})" for name in others]
    yield (
        f"“{reading.name(first)}” accounts for {_whole_percent(rows[first]['shapley'])} of the variance of "
        + reading.response
        + (f", followed by {joined(following)}." if following else ".")
    )
    if others and None not in reading.column("upper"):
        rivals = [name for name in order[1:] if rows[name]["upper"] >= rows[first]["lower"]]
        yield (
            f"Its interval overlaps that of {reading.named(rivals, 4)}, so its lead is not sure."
            if rivals
            else "Its interval lies above all the others, so its lead is sure."
        )
    if small := [name for name in order if rows[name]["upper"] is not None and rows[name]["upper"] < 0.01]:
        yield f"{reading.named(small)} {'accounts' if len(small) == 1 else 'each account'} for less than 1%."
    if "r2" in content:
        yield (f"The shares are those of a surrogate, whose cross-validated R² is {content['r2']:.3f}.")
