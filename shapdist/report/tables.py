"""The tables of Shapley values, for every medium."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shapdist.config.wording import counted
from shapdist.report.reading import NOISE_MARK, Reading
from shapdist.report.table import Cell, Row, Table, from_columns
from shapdist.report.text import ABSENT, Format, aligned, joined, p_value, percent, plain, span

NOISE_NOTE = f"{NOISE_MARK} No better than noise with the same degrees of freedom."
_LEVELS = {"complete": ("●", 1.0), "conditional": ("◐", 0.55), "general": ("○", 0.2)}


def spans(rows: Sequence[dict[str, Any]], prefix: str, shown: Format) -> list[str]:
    return [span(row.get(f"{prefix}lower"), row.get(f"{prefix}upper"), shown) for row in rows]


def _bootstrapped(reading: Reading, rows: Sequence[dict[str, Any]], prefix: str = "") -> dict[str, list[str]]:
    """The columns of the corrected values and of the intervals, where these rows have them."""
    columns = {}
    if reading.corrected and any(f"{prefix}corrected" in row for row in rows):
        columns["corrected"] = [reading.number(row[f"{prefix}corrected"]) for row in rows]
    if any(f"{prefix}lower" in row for row in rows):
        columns[reading.interval] = spans(rows, prefix, reading.number)
    return columns


def importance(reading: Reading) -> Table:
    """The main table."""
    if reading.kind == "sensitivity":
        return _effects(reading)
    number, rows = reading.number, [reading.rows[player] for player in reading.order]
    ranks = {"corrected rank": "corrected_rank"} if reading.reordered else {"rank": "rank"}
    columns = {title: [str(rank) for rank in reading.column(key)] for title, key in ranks.items()}
    columns["player"] = [reading.marked(player) for player in reading.order]
    columns["shapley"] = [number(row["shapley"]) for row in rows]
    whole = {"player": "all players", "shapley": number(reading.explained), "share": percent(1)}
    if reading.shows_shares:
        columns["share"] = [percent(row["share"]) for row in rows]
    if reading.reordered:
        columns["raw rank"] = [str(row["rank"]) for row in rows]
    columns |= _bootstrapped(reading, rows)
    # The total's interval is not that of the players' sum where there is a baseline.
    if not reading.has_baseline:
        total = _bootstrapped(reading, [reading.bootstrap.get("total", {})])
        whole |= {title: cells[0] for title, cells in total.items()}
    if reading.has("sampling_error") and not reading.has("lower"):
        columns["sampling error"] = [number(row["sampling_error"]) for row in rows]
    table = from_columns(reading.title, dict(columns), _importance_notes(reading))
    return replace(table, names=1, footer=[[whole.get(title, "") for title in columns]])


def _importance_notes(reading: Reading) -> list[str]:
    content, notes = reading.content, []
    if reading.noisy:
        notes.append(NOISE_NOTE)
    if reading.corrected:
        note = "corrected: the Shapley value less what the player gains by chance."
        if reading.reordered:
            note += " Rows are in that order, which differs from the raw rank."
        notes.append(note)
        if reading.has("lower") and not reading.net_intervals:
            notes.append("The intervals are plain percentiles, and include chance gains.")
    above = [name for name in reading.order if _lies_above(reading.rows[name], reading.number)]
    if above and reading.net_intervals:
        notes.append(
            f"The Shapley value of {reading.named(above, 4)} lies above its interval, since every column "
            "gains some fit by chance and the interval is net of that. Read the corrected value."
        )
    if "withheld" in reading.bootstrap:
        notes.append(f"No intervals. {reading.bootstrap['withheld']}")
    if reading.has_baseline:
        shown = aligned([content["baseline"], content["total"]])
        notes.append(
            f"With no player it is {shown(content['baseline'])}; with all, {shown(content['total'])}."
        )
    if "shares" not in reading.allows:
        notes.append("This measure allows ranks, but not shares.")
    if reading.has("sampling_error"):
        largest = max(reading.column("sampling_error"))
        notes.append(
            f"Estimated from {content['orderings']:,} orderings, with sampling errors up to {largest:.2g}."
        )
    return notes


def _lies_above(row: dict[str, Any], shown: Format) -> bool:
    return "upper" in row and row["shapley"] > row["upper"] and shown(row["shapley"]) != shown(row["upper"])


def _effects(reading: Reading) -> Table:
    number, rows = reading.number, [reading.rows[player] for player in reading.order]
    columns = {
        "input": [reading.name(player) for player in reading.order],
        "shapley": [number(row["shapley"]) for row in rows],
        reading.interval: spans(rows, "", number),
        "first-order Sobol": [number(row["sobol_first"]) for row in rows],
        "total Sobol": [number(row["sobol_total"]) for row in rows],
    }
    content = reading.content
    note = f"Variance {content['variance']:.4g}, from {counted(content['evaluations'], 'evaluation')}."
    if "r2" in content:
        note += f" The surrogate's cross-validated R² is {content['r2']:.3f}."
    return from_columns(reading.title, dict(columns), [note])


def sobol(reading: Reading) -> Table:
    rows = [reading.rows[player] for player in reading.order]
    columns = {"input": [reading.name(player) for player in reading.order]}
    for title, key in {"first-order": "sobol_first", "total": "sobol_total"}.items():
        columns[title] = [reading.number(row[key]) for row in rows]
        columns[f"{title}, {reading.interval}"] = spans(rows, f"{key}_", reading.number)
    return from_columns("Sobol indices", dict(columns))


def interactions(reading: Reading, most: int = 20) -> Table:
    terms = reading.content["interactions"]
    rows = [[" × ".join(map(reading.name, term["players"])), percent(term["share"])] for term in terms[:most]]
    return Table("The surrogate's terms", ["inputs", "share"], rows, left_out(len(terms), most, "terms"))


def left_out(count: int, most: int, nouns: str = "players") -> list[str]:
    return [f"The first {most} of {count:,} {nouns} are shown."] if count > most else []


def certainty(reading: Reading, most: int) -> Table:
    """What the bootstrap says beside the main table."""
    players = reading.order[:most]
    rows = [reading.rows[player] for player in players]
    columns = {"player": [reading.marked(player) for player in players]}
    if reading.shows_shares and reading.has("corrected_share"):
        columns["corrected share"] = [percent(row["corrected_share"]) for row in rows]
    if reading.shows_shares and reading.has("share_lower"):
        columns[f"share, {reading.interval}"] = spans(rows, "share_", percent)
    columns["possible ranks"] = [
        " to ".join(map(str, sorted({row["rank_lower"], row["rank_upper"]}))) for row in rows
    ]
    columns["degrees of freedom"] = [f"{reading.content['degrees_of_freedom'][name]:g}" for name in players]
    columns["p against noise"] = [p_value(row["noise_p"]) for row in rows]
    withheld = reading.bootstrap.get("shares_withheld")
    notes = [withheld] if withheld and reading.shows_shares else []
    return from_columns("", dict(columns), notes + left_out(len(reading.order), most))


def group_order(reading: Reading) -> list[str]:
    groups = reading.content["groups"]
    return sorted(
        groups, key=lambda name: -reading.sign * groups[name].get("corrected", groups[name]["shapley"])
    )


def group_name(reading: Reading, group: str) -> str:
    return reading.marked(group) if reading.content["groups"][group]["players"] == [group] else plain(group)


def groups(reading: Reading) -> Table:
    order, number = group_order(reading), reading.number
    rows = [reading.content["groups"][name] for name in order]
    columns = {
        "group": [group_name(reading, name) for name in order],
        "shapley": [number(row["shapley"]) for row in rows],
    }
    if reading.shows_shares:
        columns["share"] = [percent(row["share"]) for row in rows]
    columns |= _bootstrapped(reading, rows)
    return from_columns("Groups, each as one player", dict(columns))


def owen(reading: Reading) -> Table:
    members = [
        (group, player)
        for group in group_order(reading)
        for player in reading.order
        if player in (own := reading.content["groups"][group]["players"]) and own != [group]
    ]
    rows = [reading.rows[player] for _, player in members]
    columns = {
        "player": [reading.marked(player) for _, player in members],
        "group": [group_name(reading, group) for group, _ in members],
        "Owen value": [reading.number(row["owen"]) for row in rows],
    }
    columns |= _bootstrapped(reading, rows, "owen_")
    return replace(from_columns("Each group's value, split among its players", dict(columns)), words={1})


def side_by_side(reading: Reading, inner: dict[str, Reading], most: int | None = None) -> Table:
    """Each player's value in each of the result's parts or segments."""
    # One column may not be net of chance while its neighbour is, or the two could not be compared.
    value = "corrected" if all(each.corrected for each in inner.values()) else "shapley"
    values = [[row[value] for row in each.rows.values()] for each in inner.values()]
    number = aligned([*(each.explained for each in inner.values()), *(v for own in values for v in own)])
    largest = [max(own) for own in values]

    def cell(each: Reading, player: str, top: float) -> Cell:
        if (row := each.rows.get(player)) is None:
            return Cell(ABSENT)
        shade = max(row[value], 0) / top if top > 0 and player not in each.noisy else 0
        # The mark goes first, so that the digits stay in line.
        return Cell(f"{NOISE_MARK}\u00a0" * (player in each.noisy) + number(row[value]), shade)

    rows: list[Row] = [
        [
            reading.name(player),
            *(cell(each, player, top) for each, top in zip(inner.values(), largest, strict=True)),
        ]
        for player in reading.order[:most]
    ]
    footer = [
        ["all players", *(number(sum(own)) for own in values)],
        ["rows", *(f"{each.content['rows']:,}" for each in inner.values())],
    ]
    what = "Corrected Shapley values" if value == "corrected" else "Shapley values"
    where = (
        "in each part"
        if "part" in next(iter(inner.values())).content
        else f"by {plain(reading.content['by'])}"
    )
    notes = [NOISE_NOTE] * any(each.noisy for each in inner.values())
    lacking = [f"“{name}”" for name, each in inner.items() if "withheld" in each.bootstrap]
    if lacking:
        notes.append(f"Read {joined(lacking, 4)} with care: there are no sound intervals there.")
    if lacking and value == "shapley":
        notes.append("All these values include chance gains.")
    notes += left_out(len(reading.order), most or len(reading.order))
    return Table(f"{what} {where}", ["player", *map(plain, inner)], rows, notes, footer, matrix=True)


def dominance(reading: Reading, most: int = 14) -> Table:
    """How the row's player dominates the column's, and in how many replicates."""
    relations, players = reading.content["dominance"], reading.order[:most]
    reproduced = relations.get("reproducibility", {})

    def cell(a: str, b: str) -> Cell:
        if "strongest" in relations:
            level = relations["strongest"].get(a, {}).get(b)
        else:
            level = "general" if b in relations["general"].get(a, {}) else None
        if level is None:
            return Cell("")
        sign, shade = _LEVELS[level]
        # Rounded down, so that 100 means every replicate.
        again = f" {int(100 * reproduced[level][a][b] + 1e-9)}" if level in reproduced else ""
        return Cell(sign + again, 0 if a in reading.noisy else shade)

    rows: list[Row] = [
        [f"{place}. {reading.marked(a)}", *(cell(a, b) for b in players)]
        for place, a in enumerate(players, 1)
    ]
    note = (
        "The row's player gains more than the column's: ● in every model (complete dominance); "
        "◐ on average at every size of model (conditional); ○ on average over all models (general)."
        if "strongest" in relations
        else "○ The row's player has a larger Shapley value than the column's, beyond sampling error."
    )
    note += " The number is the percentage of bootstrap replicates in which that holds again." * bool(
        reproduced
    )
    if set(players) & set(reading.noisy):
        note += f" Dominance counts chance gains too, so rows marked {NOISE_MARK} are left uncoloured."
    header = ["player", *(str(place) for place in range(1, len(players) + 1))]
    return Table("Dominance", header, rows, [note, *left_out(len(reading.order), most)], matrix=True)
