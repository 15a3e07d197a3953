"""The searches as tables, each with a sentence that says what to do."""

from dataclasses import replace

from shapdist.config.wording import counted
from shapdist.report.driver_segments import varying_players
from shapdist.report.reading import ModelReading
from shapdist.report.table import Cell, Row, Table, from_columns, outside_note
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, joined, p_value, percent, plain, span
from shapdist.schema.searches import BestModel, InteractionGain, Overlap

# A model is good enough with this share of what the best of all gains.
_ENOUGH = 0.95
# A pair stands in for each other where it overlaps by this share of the lesser one's gain alone.
_STANDS_IN = 0.25


def keep_or_drop(reading: ModelReading, most: int) -> Table | None:
    """Each player's gain on top of all others, and each group's."""
    record = reading.record
    rows = {reading.name(player): reading.rows[player] for player in reading.order[:most]}
    groups = {f"{plain(name)} (group)": row for name, row in (record.groups or {}).items() if row.players[1:]}
    every = rows | dict(list(groups.items())[:most])
    is_tested = all(row.last_p is not None for row in (reading.rows | groups).values())
    if reading.withheld or not is_tested or len(reading.rows) < 2:
        return None
    number = reading.number
    columns = {
        reading.noun: list(every),
        "gain on top of all others": [number(row.last_corrected) for row in every.values()],
        reading.interval_heading(reading.interval): [
            span(row.last_lower, row.last_upper, number) for row in every.values()
        ],
        "p": [p_value(row.last_p) for row in every.values()],
    }
    gains = [(row.last_corrected, row.last_lower, row.last_upper) for row in every.values()]
    notes = outside_note(gains, number) + left_out(len(reading.rows), most, f"{reading.noun}s")
    return from_columns("", dict(columns), notes)


def idle_players(reading: ModelReading) -> list[str]:
    """Those that add nothing sure on top of all the others."""
    return [name for name in reading.order if (reading.rows[name].last_p or 0) > 1 - reading.level]


def keep_or_drop_advice(reading: ModelReading) -> str:
    idle = idle_players(reading)
    local = [name for name in idle if name in varying_players(reading)]
    # The test on top of all others can pass where that of the average gain does not.
    doubtful = [name for name in reading.noisy if name not in idle]
    kept = [name for name in reading.order if name not in idle and name not in doubtful]
    if len(kept) == len(reading.rows):
        return f"Keep every {reading.noun}: each surely adds something that the others do not hold."
    sentences = [f"Keep {reading.named(kept)}, which the others cannot replace."] if kept else []
    if kept and len(reading.rows) * (1 - reading.level) >= 1:
        sentences.append(
            f"Among so many, some may pass by chance, as {1 - reading.level:.0%} of idle ones do."
        )
    if doubtful:
        sentences.append(
            f"The gain of {reading.named(doubtful)} is sure beside all the others, but not on average, so "
            "check it on other rows."
        )
    if local:
        sentences.append(
            f"Do not drop {reading.named(local)} for a small gain over all rows: the effect differs by "
            f"“{plain(reading.record.by)}”."
        )
    if len(idle := [name for name in idle if name not in local]) == 1:
        sentences.append(f"{reading.named(idle)} adds nothing sure to the others, so you could drop it.")
    elif idle:
        sentences.append(
            f"{reading.named(idle)} each add nothing sure to the others. If you drop them, do so one at a "
            "time and look again, since two that stand in for each other both seem idle."
        )
    return " ".join(sentences)


def _best(reading: ModelReading) -> list[BestModel]:
    return list((reading.record.best_models or {}).values())


def advised_size(reading: ModelReading) -> int:
    """The fewest players that gain nearly as much as the best model of any size. It is 0 if none gains."""
    gains = [(model.value or 0) - reading.record.baseline for model in _best(reading)]
    if max(gains) <= 0 or len(reading.noisy) == len(reading.rows):
        return 0
    enough = max(gains) - (1 - _ENOUGH) * abs(max(gains)) * reading.record.measure_properties.monotone
    return next(size for size, gain in enumerate(gains, 1) if gain >= enough)


def best_models_advice(reading: ModelReading) -> str:
    if not (size := advised_size(reading)):
        return f"No model surely beats the one without {reading.noun}s, so do not choose among them."
    model, record = _best(reading)[size - 1], reading.record
    names = reading.named(model.players, 12)
    if record.measure_properties.monotone and size == len(reading.rows):
        text = (
            f"Keep all the {reading.noun}s: no shorter model that was tried has {_ENOUGH:.0%} of their gain."
        )
    elif record.measure_properties.monotone:
        share = percent(((model.value or 0) - record.baseline) / reading.explained)
        text = f"For a short model, take {names}, with {share} of what all {reading.noun}s gain."
    else:
        text = f"Take {names}: no model that was tried has a higher value."
    doubtful = reading.noisy + idle_players(reading) * (size == len(reading.rows))
    if noisy := [player for player in model.players if player in doubtful]:
        text += f" But the gain of {reading.named(noisy)} may be chance, so try a run without."
    if model.reproducibility is not None and model.reproducibility < 0.8:
        text += (
            f" Others do about as well: this one is best in {model.reproducibility:.0%} of the replicates."
        )
    return text


def best_models(reading: ModelReading, most: int | None = None) -> Table:
    models = _best(reading)[:most]

    def change(before: list[str], after: list[str]) -> str:
        added = [f"+ {reading.name(player)}" for player in after if player not in before]
        return ", ".join(added + [f"- {reading.name(player)}" for player in before if player not in after])

    earlier = [[], *(model.players for model in models)]
    number = reading.format_of(model.value for model in models)
    columns = {
        "size": [str(len(model.players)) for model in models],
        "change from the row above": list(map(change, earlier, earlier[1:])),
        "raw value" if reading.corrected else "value": [number(model.value) for model in models],
    }
    if any(model.reproducibility is not None for model in models):
        columns["best again"] = [percent(model.reproducibility) for model in models]
    notes = left_out(len(_best(reading)), len(models), "sizes")
    if "best again" in columns and reading.is_plain:
        notes.append(
            "Best again: how often the same model is the best of its size when the rows are resampled."
        )
    if not all(model.proven for model in models):
        columns["proven"] = ["yes" if model.proven else "no" for model in models]
        notes.append("Where it is not proven, a model is the best that a search by swaps found.")
    return replace(from_columns("The best model of each size", dict(columns), notes), words={1})


def _size(overlap: Overlap) -> float:
    return (overlap.value if overlap.corrected is None else overlap.corrected) or 0.0


def _overlaps(reading: ModelReading) -> dict[tuple[str, str], Overlap]:
    """The largest first, whatever their sign."""
    pairs = {(a, b): each for a, row in (reading.record.overlaps or {}).items() for b, each in row.items()}
    return dict(sorted(pairs.items(), key=lambda item: -abs(_size(item[1]))))


def overlaps_advice(reading: ModelReading) -> str:
    def stands_in(pair: tuple[str, str], overlap: Overlap) -> bool:
        lesser = min(reading.rows[player].first or 0 for player in pair)
        least = _size(overlap) - 3 * (overlap.sampling_error or 0) if overlap.lower is None else overlap.lower
        is_large = _size(overlap) > max(_STANDS_IN * lesser, 0.01 * abs(reading.explained))
        return is_large and least > 0 and not set(pair) & set(reading.noisy)

    found = [pair for pair, overlap in _overlaps(reading).items() if stands_in(pair, overlap)]
    if not found:
        return f"No two {reading.noun}s are shown to stand in for each other to any great extent."
    pairs = joined([f"“{reading.name(a)}” with “{reading.name(b)}”" for a, b in found], 5)
    return (
        f"Much is shared by {pairs}. Of such a pair, see first what one loses without the other, since "
        "one may be enough; or report the two as a group."
    )


def overlaps(reading: ModelReading, most: int) -> Table:
    every = _overlaps(reading)
    rows = dict(list(every.items())[:most])
    number = reading.format_of(map(_size, rows.values()))
    columns = {
        "pair": [f"{reading.name(a)}, {reading.name(b)}" for a, b in rows],
        "overlap": [number(_size(row)) for row in rows.values()],
    }
    notes = ["Above 0, the two stand in for each other. Below 0, each gains more once the other is in."]
    first = next(iter(rows.values()))
    if first.lower is not None:
        columns[reading.interval] = [span(row.lower, row.upper, number) for row in rows.values()]
        notes += outside_note([(_size(row), row.lower, row.upper) for row in rows.values()], number)
    elif reading.has_intervals:
        notes.append(f"Overlaps have intervals only in an exact run of up to 13 {reading.noun}s.")
    if first.sampling_error is not None:
        columns["sampling error"] = [number(row.sampling_error) for row in rows.values()]
    if first.approximate:
        notes.append("They come from a quadratic approximation around the full model.")
    return from_columns("The largest overlaps", dict(columns), notes + left_out(len(every), most, "pairs"))


def overlap_map(reading: ModelReading, most: int = 12) -> Table:
    """The overlaps of the players that have the largest, in percent of the largest."""
    pairs = {pair: _size(overlap) for pair, overlap in _overlaps(reading).items()}
    chosen = list(dict.fromkeys(player for pair in pairs for player in pair))[:most]
    players, top = [name for name in reading.order if name in chosen], max(map(abs, pairs.values())) or 1.0

    def cell(a: str, b: str) -> Cell:
        share = pairs.get((a, b), pairs.get((b, a), 0.0)) / top
        return Cell("" if a == b else f"{100 * share:z.0f}", abs(share), "high" if share > 0 else "low")

    rows: list[Row] = [
        [f"{place}. {reading.name(a)}", *(cell(a, b) for b in players)] for place, a in enumerate(players, 1)
    ]
    return Table("", [reading.noun, *(str(place) for place in range(1, len(players) + 1))], rows, matrix=True)


def missing(reading: ModelReading) -> dict[str, InteractionGain]:
    """The missing interactions by name: those that pass the test first, and then by their corrected gain."""
    found = {
        f"{reading.name(a)} × {reading.name(b)}": gain
        for a, row in (reading.record.missing_interactions or {}).items()
        for b, gain in row.items()
    }
    return dict(sorted(found.items(), key=lambda item: (not is_sure(reading, item[1]), -net_gain(item[1]))))


def net_gain(gain: InteractionGain) -> float:
    return (gain.gain if gain.corrected is None else gain.corrected) or 0.0


def is_sure(reading: ModelReading, gain: InteractionGain) -> bool:
    return gain.p is not None and gain.p <= 1 - reading.level


def missing_advice(reading: ModelReading) -> str:
    found, pairs = missing(reading), counted(reading.record.interaction_pairs or 0, "pair")
    if not any(gain.p is not None for gain in found.values()):
        return "No interaction could be tested, so add none on the strength of these rows."
    if not (sure := [name for name, gain in found.items() if is_sure(reading, gain)]):
        return f"No interaction gains more than the best of {pairs} would by chance, so add none."
    text = f"Add {sure[0]} under interactions: it gains more than the best of {pairs} would by chance."
    return text + " Then search again, since it may account for the others that pass." * (len(sure) > 1)


def _gains(
    reading: ModelReading, title: str, found: dict[str, InteractionGain], p: str, notes: list[str]
) -> Table:
    number = reading.format_of(gain.gain for gain in found.values())
    columns = {
        "interaction": list(found),
        "corrected": [number(gain.corrected) for gain in found.values()],
        "raw gain": [number(gain.gain) for gain in found.values()],
        "df": [str(gain.df) for gain in found.values()],
        p: [p_value(gain.p) if gain.df else ABSENT for gain in found.values()],
    }
    return from_columns(title, dict(columns), notes)


def missing_interactions(reading: ModelReading, most: int) -> Table:
    found, pairs = missing(reading), reading.record.interaction_pairs or 0
    notes = left_out(len(found), most, "pairs")
    if len(found) < pairs:
        notes.append(
            f"Of {pairs:,} pairs, the {len(found)} that a score test found most promising were fitted."
        )
    return _gains(
        reading, "Interactions that the model lacks", dict(list(found.items())[:most]), "adjusted p", notes
    )


def named(reading: ModelReading) -> dict[str, InteractionGain]:
    """The interactions that the model has."""
    return {plain(name): gain for name, gain in (reading.record.interactions or {}).items()}


def named_advice(reading: ModelReading) -> str:
    tested = {f"“{name}”": gain for name, gain in named(reading).items() if gain.p is not None and gain.df}
    sure = [name for name, gain in tested.items() if is_sure(reading, gain)]
    sentences = [f"Keep {joined(sure)} in the model, for a gain that is more than chance."] if sure else []
    if idle := [name for name in tested if name not in sure]:
        sentences.append(f"You can drop {joined(idle)}, for want of a sure gain.")
    return " ".join(sentences) or "The gains of the model's interactions were not tested against chance."


def named_interactions(reading: ModelReading) -> Table:
    notes = [f"Each is on top of all else. Its gain is also within its {reading.noun}s' Shapley values."]
    return _gains(reading, "What the model's interactions add", named(reading), "p", notes)


def printed(reading: ModelReading, most: int | None) -> list[Table]:
    """The tables that the result has, with their advice as a last note."""
    record, advised = reading.record, []
    if record.interactions:
        advised.append((named_interactions(reading), named_advice(reading)))
    if record.best_models:
        advised.append((best_models(reading, most), best_models_advice(reading)))
    if record.overlaps:
        advised.append((overlaps(reading, 10), overlaps_advice(reading)))
    if record.missing_interactions:
        advised.append((missing_interactions(reading, 10), missing_advice(reading)))
    return [replace(table, notes=[*table.notes, advice]) for table, advice in advised]
