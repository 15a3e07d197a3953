"""The tables of Shapley values, for every medium."""

from collections.abc import Sequence
from dataclasses import replace

from shapdist.config.wording import counted
from shapdist.report import ranking
from shapdist.report.ranking import Figures, any_given
from shapdist.report.reading import NOISE_MARK, GameReading, ModelReading, SensitivityReading
from shapdist.report.table import Cell, Row, Table, from_columns, outside_note
from shapdist.report.text import ABSENT, aligned, joined, p_value, percent, plain, span
from shapdist.schema.dominance import Level
from shapdist.schema.importance import Importance

_LEVELS: dict[Level, tuple[str, float]] = {
    "complete": ("●", 1.0),
    "conditional": ("◐", 0.55),
    "general": ("○", 0.2),
}


def _columns(reading: GameReading, rows: Sequence[Figures], name: str = "shapley") -> dict[str, list[str]]:
    """The columns of values, shares and intervals. ``name`` is the heading of the raw values."""
    if reading.is_plain:
        return _plain_columns(reading, rows)
    number = reading.number
    raw = [number(row.raw) for row in rows]
    is_net = reading.corrected and any_given(row.corrected for row in rows)
    if is_net:
        columns = {"corrected": [number(row.corrected) for row in rows]}
    else:
        columns = {f"raw {name}" if reading.corrected else name: raw}
    if "shares" in reading.allows and any_given(row.share for row in rows):
        title = "raw share" if reading.corrected and not is_net else "share"
        columns[title] = [percent(row.share) for row in rows]
    if any_given(row.interval[0] for row in rows):
        columns[reading.interval_heading(reading.interval)] = [span(*row.interval, number) for row in rows]
    elif "share" in columns and any_given(row.share_interval[0] for row in rows):
        columns[f"share, {reading.interval}"] = [span(*row.share_interval, percent) for row in rows]
    return columns | ({f"raw {name}": raw} if is_net else {})


def _plain_columns(reading: GameReading, rows: Sequence[Figures]) -> dict[str, list[str]]:
    """As `_columns`, with each interval beside its figure, and raw values only where they have one."""
    number, is_net = reading.number, any_given(row.corrected for row in rows)
    title = f"raw {reading.scale}" if reading.corrected and not is_net else reading.scale
    columns = {title: [number(row.value) for row in rows]}
    if has_intervals := any_given(row.interval[0] for row in rows):
        if reading.raw_intervals:
            columns["raw value"] = [number(row.raw) for row in rows]
        columns[reading.interval_heading(reading.interval)] = [span(*row.interval, number) for row in rows]
    if "shares" in reading.allows and any_given(row.share for row in rows):
        columns["share"] = [percent(row.share) for row in rows]
        if not has_intervals and any_given(row.share_interval[0] for row in rows):
            columns[f"share, {reading.interval}"] = [span(*row.share_interval, percent) for row in rows]
    return columns


def _outside(reading: GameReading, rows: Sequence[Figures]) -> list[str]:
    centres = [(row.raw if reading.raw_intervals else row.value, *row.interval) for row in rows]
    return outside_note(centres, reading.number)


def _possible_ranks(row: Importance) -> str:
    return " to ".join(map(str, sorted({end for end in (row.rank_lower, row.rank_upper) if end}))) or ABSENT


def importance(reading: GameReading) -> Table:
    """The main table of a model or a function."""
    rows = [reading.rows[player] for player in reading.order]
    columns = {
        "rank": [str(ranking.rank(row)) for row in rows],
        reading.noun: [reading.marked(player) for player in reading.order],
    }
    columns |= _columns(reading, list(reading.figures.values()))
    if reading.sampling_error is not None and not reading.has_intervals:
        columns["sampling error"] = [reading.number(row.sampling_error) for row in rows]
    if reading.is_plain and reading.has_rank_intervals and len(rows) > 1:
        columns["possible ranks"] = list(map(_possible_ranks, rows))
    whole = {title: cells[0] for title, cells in _columns(reading, [_all_players(reading)]).items()}
    whole |= {reading.noun: f"all {reading.noun}s", "share": percent(1)}
    table = from_columns(reading.title, dict(columns), _importance_notes(reading))
    return replace(table, names=1, footer=[[whole.get(title, "") for title in columns]])


def _all_players(reading: GameReading) -> Figures:
    total = reading.bootstrap.total if reading.bootstrap else None
    # The total's interval is not that of the players' sum where there is a baseline.
    if total is None or reading.has_baseline:
        return Figures(reading.explained, sum(map(reading.value, reading.order)))
    return Figures(reading.explained, total.corrected, (total.lower, total.upper))


def _importance_notes(reading: GameReading) -> list[str]:
    record, notes = reading.record, []
    if reading.noisy:
        values = [reading.value(player) for player in reading.order]
        is_sorted = values == sorted(values, reverse=True)
        notes.append(reading.noise_note + ("" if is_sorted else f" Such {reading.noun}s are ranked last."))
    notes += _outside(reading, [*reading.figures.values(), _all_players(reading)])
    if reading.corrected and not reading.is_plain:
        following = "Ranks and shares follow" if reading.has_shares else "Ranks follow"
        notes.append(f"corrected: the raw value less chance gains. {following} it.")
    if reading.uncorrected:
        notes.append(f"The values are raw: they include what each {reading.noun} gains by chance.")
    if reading.raw_intervals:
        notes.append("The intervals are plain percentiles, and include chance gains.")
    notes += reading.withheld
    if reading.bootstrap and reading.bootstrap.note:
        notes.append(plain(reading.bootstrap.note))
    if reading.has_baseline and not reading.is_plain:
        shown = aligned([record.baseline, record.total])
        what = "the raw value" if reading.corrected else "it"
        notes.append(f"With no player {what} is {shown(record.baseline)}; with all, {shown(record.total)}.")
    if "shares" not in reading.allows and not reading.is_plain:
        notes.append("This measure allows ranks, but not shares.")
    if (largest := reading.sampling_error) is not None:
        size = reading.format_of([largest])(largest) if reading.in_percent else f"{largest:.2g}"
        notes.append(f"Estimated from {record.orderings:,} orderings, with sampling errors up to {size}.")
    return notes


def effects(reading: SensitivityReading) -> Table:
    """The main table of a sensitivity analysis."""
    record, number, rows = reading.record, reading.number, [reading.rows[name] for name in reading.order]
    columns = {
        "input": [reading.name(player) for player in reading.order],
        "shapley": [number(row.shapley) for row in rows],
        reading.interval: [span(row.lower, row.upper, number) for row in rows],
        "first-order Sobol": [number(row.sobol_first) for row in rows],
        "total Sobol": [number(row.sobol_total) for row in rows],
    }
    note = f"Variance {record.variance:.4g}, from {counted(record.evaluations, 'evaluation')}."
    if record.r2 is not None:
        note += f" The surrogate's cross-validated R² is {record.r2:.3f}."
    outside = outside_note([(row.shapley, row.lower, row.upper) for row in rows], number)
    return from_columns(reading.title, dict(columns), [note, *outside])


def sobol(reading: SensitivityReading) -> Table:
    number, rows = reading.number, [reading.rows[player] for player in reading.order]
    columns = {
        "input": [reading.name(player) for player in reading.order],
        "first-order": [number(row.sobol_first) for row in rows],
        f"first-order, {reading.interval}": [
            span(row.sobol_first_lower, row.sobol_first_upper, number) for row in rows
        ],
        "total": [number(row.sobol_total) for row in rows],
        f"total, {reading.interval}": [
            span(row.sobol_total_lower, row.sobol_total_upper, number) for row in rows
        ],
    }
    indices = [(row.sobol_first, row.sobol_first_lower, row.sobol_first_upper) for row in rows]
    indices += [(row.sobol_total, row.sobol_total_lower, row.sobol_total_upper) for row in rows]
    return from_columns("Sobol indices", dict(columns), outside_note(indices, number))


def interactions(reading: SensitivityReading, most: int = 20) -> Table:
    terms = reading.record.interactions or []
    rows = [[" × ".join(map(reading.name, term.players)), percent(term.share)] for term in terms[:most]]
    return Table("The surrogate's terms", ["inputs", "share"], rows, left_out(len(terms), most, "terms"))


def left_out(count: int, most: int, nouns: str = "players") -> list[str]:
    return [f"The first {most} of {count:,} {nouns} are shown."] if count > most else []


def certainty(reading: ModelReading, most: int) -> Table:
    """What the bootstrap says beside the main table."""
    players = reading.order[:most]
    rows, figures = (
        [reading.rows[player] for player in players],
        [reading.figures[player] for player in players],
    )
    columns = {reading.noun: [reading.marked(player) for player in players]}
    if reading.has_shares:
        columns["share"] = [percent(row.share) for row in figures]
        if any_given(row.share_lower for row in rows):
            title = reading.interval_heading(f"share, {reading.interval}")
            columns[title] = [span(*row.share_interval, percent) for row in figures]
    columns["possible ranks"] = list(map(_possible_ranks, rows))
    if not reading.held_out:
        columns["degrees of freedom"] = [f"{reading.record.degrees_of_freedom[name]:g}" for name in players]
    against = "no gain" if reading.held_out else "noise"
    columns[f"p against {against}"] = [p_value(row.noise_p) for row in rows]
    notes = [reading.shares_withheld] if reading.shares_withheld and reading.has_shares else []
    if reading.has_shares:
        notes += outside_note([(row.share, *row.share_interval) for row in figures], percent)
    return from_columns("", dict(columns), notes + left_out(len(reading.order), most, f"{reading.noun}s"))


def group_name(reading: GameReading, group: str, players: list[str]) -> str:
    """The group's name, with the mark of noise where all its players have it."""
    name = reading.name(group) if players == [group] else plain(group)
    return f"{name}\u00a0{NOISE_MARK}" if ranking.is_noise(reading.record, players) else name


def groups(reading: GameReading) -> Table:
    rows = ranking.ordered_groups(reading.record)
    columns = {"group": [group_name(reading, name, row.players) for name, row in rows.items()]}
    figures = [Figures.of_group(row) for row in rows.values()]
    columns |= _columns(reading, figures)
    return from_columns("Groups, each as one player", dict(columns), _outside(reading, figures))


def owen(reading: GameReading) -> Table:
    group_of = {
        player: group_name(reading, group, row.players)
        for group, row in ranking.ordered_groups(reading.record).items()
        for player in reading.order
        if player in row.players and row.players != [group]
    }
    columns = {reading.noun: list(map(reading.marked, group_of)), "group": list(group_of.values())}
    figures = [Figures.of_owen_value(reading.rows[name]) for name in group_of]
    columns |= _columns(reading, figures, "Owen value")
    title = f"Each group's value, split among its {reading.noun}s"
    return replace(from_columns(title, dict(columns), _outside(reading, figures)), words={1})


def side_by_side(reading: ModelReading, inner: dict[str, ModelReading], most: int | None = None) -> Table:
    """Each player's value in each of the result's parts or segments."""
    # A column that has no corrected values stays empty: raw ones could not be compared with its neighbours'.
    is_net = any(each.corrected for each in inner.values())
    values = [
        {
            name: value
            for name, row in each.rows.items()
            if (value := row.corrected if is_net else row.shapley) is not None
        }
        for each in inner.values()
    ]
    number = reading.format_of(value for own in values for value in (sum(own.values()), *own.values()))

    def cell(each: ModelReading, own: dict[str, float], player: str) -> Cell:
        if player not in own:
            return Cell(ABSENT)
        if player in each.noisy:
            # The mark goes first, so that the digits stay in line.
            return Cell(f"{NOISE_MARK}\u00a0{number(own[player])}")
        top = max(value for name, value in own.items() if name not in each.noisy)
        return Cell(number(own[player]), max(own[player], 0) / top if top > 0 else 0)

    rows: list[Row] = [
        [
            reading.name(player),
            *(cell(*column, player) for column in zip(inner.values(), values, strict=True)),
        ]
        for player in reading.order[:most]
    ]
    footer = [
        [f"all {reading.noun}s", *(number(sum(own.values()) if own else None) for own in values)],
        ["rows", *(f"{each.record.rows:,}" for each in inner.values())],
    ]
    what = (
        "Corrected Shapley values"
        if is_net
        else "Raw Shapley values"
        if reading.corrected
        else "Shapley values"
    )
    if reading.is_plain and (is_net or not reading.corrected):
        what = reading.scale[0].upper() + reading.scale[1:]
    where = "in each part" if next(iter(inner.values())).record.part else f"by {plain(reading.record.by)}"
    notes = [reading.noise_note] if any(each.noisy for each in inner.values()) else []
    notes += _withheld_within(inner) + left_out(
        len(reading.order), most or len(reading.order), f"{reading.noun}s"
    )
    return Table(f"{what} {where}", [reading.noun, *map(plain, inner)], rows, notes, footer, matrix=True)


def _withheld_within(inner: dict[str, ModelReading], most: int = 6) -> list[str]:
    """Why parts or segments lack intervals or tests, so that a missing mark is not read as a verdict."""
    places: dict[str, list[str]] = {}
    for name, each in inner.items():
        for sentence in each.withheld:
            places.setdefault(sentence, []).append(f"“{plain(name)}”")
    notes = [f"In {joined(names, 4)}: {sentence}" for sentence, names in places.items()]
    if others := list(dict.fromkeys(name for names in list(places.values())[most:] for name in names)):
        return [*notes[:most], f"Intervals or tests are also withheld in {joined(others)}."]
    return notes


def dominance(reading: GameReading, most: int = 14) -> Table:
    """How the row's player dominates the column's, and in how many replicates."""
    relations, players = reading.record.dominance, reading.order[:most]
    levels, reproduced = relations.levels, relations.reproducibility

    def cell(a: str, b: str) -> Cell:
        level = levels.get(a, {}).get(b)
        if level is None or a in reading.noisy:
            return Cell("")
        symbol, shade = _LEVELS[level]
        again = reproduced.of_pair(a, b).get(level) if reproduced else None
        # Rounded down, so that 100 means every replicate.
        return Cell(symbol if again is None else f"{symbol} {int(100 * again + 1e-9)}", shade)

    rows: list[Row] = [
        [f"{place}. {reading.marked(a)}", *(cell(a, b) for b in players)]
        for place, a in enumerate(players, 1)
    ]
    note = (
        f"The row's {reading.noun} gains more than the column's: ● in every model (complete dominance); "
        "◐ on average at every size of model (conditional); ○ on average over all models (general)."
        if relations.strongest is not None
        else f"○ The row's {reading.noun} has a larger Shapley value than the column's, past sampling error."
    )
    if reproduced:
        note += " The number is the percentage of bootstrap replicates in which that holds again."
    if reading.corrected:
        note += " The gains are compared net of chance."
    if set(players) & set(reading.noisy):
        note += f" A {reading.noun} marked {NOISE_MARK} dominates no one."
    header = [reading.noun, *(str(place) for place in range(1, len(players) + 1))]
    notes = [note, *left_out(len(reading.order), most, f"{reading.noun}s")]
    return Table("Dominance", header, rows, notes, matrix=True)
