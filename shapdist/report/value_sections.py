"""The page's sections on the Shapley values, their order, and those of groups, parts and inputs."""

from collections.abc import Iterator
from dataclasses import replace

from shapdist.report import charts, order_sentences, sentences, tables
from shapdist.report.html import Block, Fold, Picture, Section, Verdict
from shapdist.report.naming import model_and_rows
from shapdist.report.plain_reading import PlainReading
from shapdist.report.reading import NOISE_MARK, GameReading, ModelReading, Reading, SensitivityReading
from shapdist.report.svg import svg
from shapdist.report.table import Table

_PAGE_WIDTH = 8.6


def _first(count: int, noun: str) -> str:
    return "".join(f" {note}" for note in tables.left_out(count, charts.MOST_ROWS, f"{noun}s"))


def _main_picture(reading: Reading, caption: str) -> list[Picture]:
    if reading.has_intervals:
        caption += f" The line through a bar is its {reading.interval}: the range that agrees with the data."
    caption += _first(len(reading.rows), reading.noun)
    wide = svg(charts.importance, reading, width=_PAGE_WIDTH)
    return [Picture("", svg(charts.importance, reading), caption, wide)]


def values_section(reading: GameReading) -> Section:
    """The main chart and table."""
    noun, what = reading.noun, "fit" if isinstance(reading, ModelReading) else "function"
    caption = (
        f"Each bar is a {noun}'s Shapley value: what it adds to the {what}, averaged over every order in "
        f"which the {noun}s can enter."
    )
    if reading.corrected:
        caption += " What it would gain by chance has been taken off."
    table = tables.importance(reading).untitled()
    table = replace(table, notes=[*table.notes, " ".join(model_and_rows(reading.record))])
    blocks: list[Block] = [_main_picture(reading, caption), table]
    if isinstance(reading, ModelReading):
        exact = Fold(
            "For the specialist: the exact figures", [tables.importance(ModelReading(reading.record))]
        )
        blocks.append(exact)
    return Section(f"Shapley values: how much does each {noun} matter?", blocks)


def group_sections(reading: GameReading) -> Iterator[Section]:
    if not (groups := reading.record.groups):
        return
    caption = f"Each group is taken as one {reading.noun}.{_first(len(groups), 'group')}"
    blocks: list[Block] = [Verdict(sentences.groups(reading))] if isinstance(reading, PlainReading) else []
    wide = svg(charts.groups, reading, width=_PAGE_WIDTH)
    blocks += [[Picture("", svg(charts.groups, reading), caption, wide)], tables.groups(reading).untitled()]
    if (owen := tables.owen(reading)).rows:
        text = (
            f"These are Owen values, in which a group's {reading.noun}s always enter together. So they can "
            "differ from the Shapley values."
        )
        blocks.append(Fold(owen.title, [text, owen.untitled()]))
    yield Section("Groups: how much does each matter?", blocks)


def part_sections(reading: PlainReading) -> Iterator[Section]:
    if not (parts := reading.parts):
        return
    text = (
        f"The model is a hurdle, which has two parts. The zero part is about whether “{reading.response}” is "
        "above 0, and the positive part about how large it then is. Each has its own scale."
    )
    pictures = [
        Picture(f"The {name} part", svg(charts.importance, part), _first(len(part.rows), part.noun))
        for name, part in parts.items()
    ]
    found = [_shortened(tables.importance(part), f"The {name} part") for name, part in parts.items()]
    blocks: list[Block] = [
        Verdict(sentences.parts(reading)),
        text,
        pictures,
        Fold("The parts' tables", found),
    ]
    yield Section("The two parts: whether at all, and how much?", blocks)


def _shortened(table: Table, title: str) -> Table:
    notes = [*table.notes, *tables.left_out(len(table.rows), charts.MOST_ROWS, "predictors")]
    return replace(table, title=title, rows=table.rows[: charts.MOST_ROWS], notes=notes)


def certainty_sections(reading: ModelReading) -> Iterator[Section]:
    if not reading.has_rank_intervals:
        return
    text = "The last column is the probability " + (
        "of so large a gain on the held-out rows, if the predictor did not improve the fit."
        if reading.held_out
        else "that random noise with the same degrees of freedom would gain as much."
    )
    said = order_sentences.certainty(reading)
    if len(reading.noisy) == len(reading.rows) > 1:
        said = "Every predictor's gain may be chance, so their order tells nothing."
    blocks: list[Block] = [Verdict(said)] if said else []
    blocks.append(
        Fold("Each predictor's ranks and test", [text, tables.certainty(reading, charts.MOST_ROWS)])
    )
    yield Section("How sure is the order?", blocks)


def _dominance_verdict(reading: GameReading) -> str:
    relations, count, noun = reading.record.dominance, len(reading.rows), reading.noun
    if relations.strongest is None:
        return (
            f"This run fitted only some of the possible models, so it cannot tell whether one {noun} adds "
            "more than another in all of them."
        )
    beaten = {
        player: list(relations.strongest.get(player, {}).values()).count("complete")
        for player in reading.order
        if player not in reading.noisy
    }
    pairs, leader = count * (count - 1) // 2, reading.order[0]
    found = sum(beaten.values())
    where = (
        "no pair" if not found else "every pair" if found == pairs else f"{found:,} of the {pairs:,} pairs"
    )
    text = f"One {noun} dominates another completely if it adds more, whichever others are in the model. "
    text += f"That is so in {where}."
    if reading.noisy and found < pairs:
        text += f" A {noun} marked {NOISE_MARK} is never counted as dominating."
    if beaten.get(leader) and count > 2:
        others = (
            "every other" if beaten[leader] == count - 1 else f"{beaten[leader]} of the {count - 1} others"
        )
        text += f" {reading.named([leader])} dominates {others}."
    return text + " This describes these rows, and is no test." * isinstance(reading, ModelReading)


def dominance_sections(reading: GameReading) -> Iterator[Section]:
    if len(reading.rows) < 2:
        return
    noun, pictures = reading.noun, []
    if reading.record.dominance.conditional:
        caption = f"A {noun} whose line stays above another's gains more at every size of model."
        pictures.append(Picture("Gain by model size", svg(charts.conditional, reading), caption))
    caption = f"A {noun} that gains far less on top of the others shares its information with them."
    caption += _first(len(reading.rows), noun)
    pictures.append(Picture("Alone, and on top of all others", svg(charts.first_and_last, reading), caption))
    fold = Fold(
        "The gains in other models, and the table of dominance", [pictures, tables.dominance(reading)]
    )
    yield Section(
        "Dominance: does the order hold in every model?", [Verdict(_dominance_verdict(reading)), fold]
    )


def input_sections(reading: SensitivityReading) -> Iterator[Section]:
    """Those of a sensitivity analysis."""
    caption = (
        "Each bar is an input's Shapley effect: its share of the output's variance. What several inputs "
        "cause only together is shared out among them."
    )
    blocks: list[Block] = [_main_picture(reading, caption), tables.effects(reading).untitled()]
    yield Section("Shapley effects: how much does each input matter?", blocks)
    caption = (
        "The first-order index is what an input explains alone, and the total index what is left when all "
        "others are known. They differ where inputs interact or depend on one another."
    )
    picture = Picture("", svg(charts.first_and_last, reading), caption + _first(len(reading.rows), "input"))
    blocks = [[picture], tables.sobol(reading)]
    if reading.record.interactions:
        blocks.append(tables.interactions(reading))
    yield Section("Sobol indices: alone, and in interaction", blocks)
