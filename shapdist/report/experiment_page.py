"""An experiment's page, which sets its analyses side by side and links to their own reports."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from shapdist import __version__
from shapdist.chunks import chunks
from shapdist.report import experiment_tables as tables
from shapdist.report.canvas import GREY, SERIES, Canvas, Key, row_axes
from shapdist.report.experiment_reading import FEW, ExperimentReading, explains_nothing, shares_of
from shapdist.report.experiment_tables import named
from shapdist.report.html import Block, Picture, Section, template
from shapdist.report.ranking import Figures
from shapdist.report.reading import GameReading
from shapdist.report.svg import svg
from shapdist.report.tables import left_out
from shapdist.report.text import joined

_MOST_PLOTS, _MOST_DRAWN_PLAYERS, _MOST_LEADERS, _MOST_WARNINGS = 12, 12, 5, 200
_SERIES_AT_ONCE = _MOST_NAMED = 4
_PAGE_WIDTH = 8.6


def experiment_html(experiment: ExperimentReading) -> str:
    experiment = experiment.for_page()
    count, warnings = len(experiment.members), experiment.warnings
    return template("page.html").render(
        heading=f"Which {experiment.noun}s matter in which analysis?",
        about=f"{experiment.name} · {experiment.date} · {count:,} {'analysis' if count == 1 else 'analyses'}",
        answer=list(_answer(experiment)),
        sections=list(_sections(experiment)),
        warnings=[*warnings[:_MOST_WARNINGS], *left_out(len(warnings), _MOST_WARNINGS, "warnings")],
        facts=[
            ("Records", "Each analysis's own report gives its model, its config and its data's fingerprint."),
            ("Date", experiment.date),
            ("Versions", f"shapdist {__version__}"),
        ],
        config="",
    )


def _answer(experiment: ExperimentReading) -> Iterator[str]:
    if experiment.failed:
        yield (
            f"There is no result of {named(experiment, experiment.failed)}. Running the config again resumes "
            "what is unfinished, or says why it fails."
        )
    yield " ".join(_leaders(experiment))
    places: dict[str, list[bool]] = {}
    for reading in experiment.readings.values():
        for player in reading.order:
            places.setdefault(player, []).append(player in reading.noisy)
    if idle := [f"“{experiment.player(player)}”" for player in experiment.order if all(places[player])]:
        yield f"No analysis shows a sure contribution from {joined(idle)}."


def _leaders(experiment: ExperimentReading) -> Iterator[str]:
    """Which player comes first where, and where that could be chance."""
    led: dict[str, list[str]] = {}
    empty, unsure = [], []
    for name, reading in experiment.readings.items():
        if explains_nothing(reading):
            empty.append(name)
            continue
        led.setdefault(reading.order[0], []).append(name)
        is_sure = isinstance(reading, GameReading) and reading.rows[reading.order[0]].rank_upper == 1
        if not is_sure and len(reading.order) > 1:
            unsure.append(name)
    leaders = sorted(led, key=lambda player: -len(led[player]))

    def which(names: list[str], every: str) -> str:
        """The names of a few analyses, or the count of more."""
        if len(names) == len(experiment.members) or len(experiment.readings) <= _MOST_NAMED:
            return named(experiment, names, every=every)
        return f"{len(names):,} of the {len(experiment.readings):,} analyses"

    for player in leaders[:_MOST_LEADERS]:
        yield f"“{experiment.player(player)}” comes first in {which(led[player], 'all analyses')}."
    if leaders[_MOST_LEADERS:]:
        yield f"Other {experiment.noun}s come first in the rest."
    if unsure:
        yield f"The first place is not shown to be sure in {which(unsure, 'any analysis')}."
    if empty:
        where = named(experiment, empty, 4, "any analysis")
        yield f"No {experiment.noun} is sure to add anything in {where}."


def _sections(experiment: ExperimentReading) -> Iterator[Section]:
    noun = experiment.noun
    if shares := tables.shares(experiment):
        text = (
            f"Each column divides up what the {noun}s explain in one analysis. The darker a cell, the larger "
            f"it is within its column. No difference between the analyses is tested. Each tests its {noun}s "
            f"on its own, so among many analyses a {noun} that is only noise may pass in a few."
        )
        yield Section(f"{noun.capitalize()}s against analyses", [text, *shares])
    if pictures := list(_pictures(experiment)):
        yield Section("How sure are the shares?", pictures)
    text = (
        "Each column is on the scale of its own measure, response and rows, so a larger value in one "
        f"analysis than in another does not make a {noun} more important there."
    )
    if any(reading.in_percent for reading in experiment.readings.values()):
        text += " A percentage here is a part of all that there is to explain, and not of what is explained."
    values = tables.values(experiment)
    yield Section("Shapley values", [text, *(values if values[1:] else [values[0].untitled()])])
    if groups := tables.groups(experiment):
        yield Section("Groups", groups)

    def link(name: str) -> str:
        return Markup('<a href="{}/report.html">{}</a>').format(quote(name), experiment.title(name))

    text = "Each name leads to that analysis's own report, in the folder beside this page."
    yield Section(
        "The analyses", [text, tables.analyses(experiment, len(experiment.members), link).untitled()]
    )


def _panels(experiment: ExperimentReading, names: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """The title of each plot, and the label of each analysis in it. A point of the grid stays together."""
    if points := experiment.by_point(names):
        return list(points.items())
    at_once = FEW if len(names) <= FEW else _SERIES_AT_ONCE
    return [
        ("", {name: experiment.title(name) for name in names[part]}) for part in chunks(len(names), at_once)
    ]


def _pictures(experiment: ExperimentReading) -> Iterator[Block]:
    shares = {name: found for name, each in tables.shown(experiment).items() if (found := shares_of(each))}
    if not any(row.interval[0] is not None for own in shares.values() for row in own.values()):
        return
    panels = _panels(experiment, list(shares))
    players = [player for player in experiment.order if any(player in own for own in shares.values())]
    kinds = " or ".join(dict.fromkeys(experiment.readings[name].interval for name in shares))
    yield " ".join(
        [
            f"A line is a share's {kinds}. An open mark is a {experiment.noun} that may add nothing.",
            *left_out(len(players), _MOST_DRAWN_PLAYERS, f"{experiment.noun}s"),
            *left_out(len(panels), _MOST_PLOTS, "plots"),
        ]
    )
    panels, players = panels[:_MOST_PLOTS], players[:_MOST_DRAWN_PLAYERS]
    # A label keeps its colour from plot to plot, where there are colours enough.
    labels = list(dict.fromkeys(label for _, own in panels for label in own.values()))
    drawn = [
        shares[name][player]
        for _, own in panels
        for name in own
        for player in players
        if player in shares[name]
    ]
    reach = [point for row in drawn for point in (row.value, *row.interval) if point is not None]
    pictures = []
    for title, own in panels:
        styles = labels if len(labels) <= len(SERIES) else list(own.values())
        series = [
            _Series(label, *SERIES[styles.index(label)], shares[name], experiment.readings[name].noisy)
            for name, label in own.items()
        ]
        arguments = ({player: experiment.player(player) for player in players}, series, reach)
        wide = svg(_shares_chart, *arguments, width=_PAGE_WIDTH) if len(panels) == 1 else ""
        pictures.append(Picture(title, svg(_shares_chart, *arguments), wide_svg=wide))
    yield pictures


class _Series(NamedTuple):
    label: str
    colour: str
    marker: str
    shares: Mapping[str, Figures]
    noisy: Collection[str]


def _shares_chart(
    canvas: Canvas, players: Mapping[str, str], series: Sequence[_Series], reach: Sequence[float]
) -> Axes:
    """A row for each player, in which each analysis has a mark and a line. The axis covers ``reach``."""
    key, stretch = Key([each.label for each in series]), max(1.0, 0.45 * len(series))

    def taller(height: float, left: float, top: float) -> Axes:
        return canvas(stretch * height, left, top)

    ax, places = row_axes(taller, list(players.values()), "share of what is explained", key)
    offsets = 0.2 / len(series) * (np.arange(len(series)) - (len(series) - 1) / 2)
    for each, offset in zip(series, offsets, strict=True):
        own = [
            (player, place + offset)
            for player, place in zip(players, places, strict=True)
            if player in each.shares
        ]
        heights = [height for _, height in own]
        rows = [each.shares[player] for player, _ in own]
        lower, upper = np.array([row.interval for row in rows], float).reshape(-1, 2).T
        ax.hlines(heights, lower, upper, each.colour, linewidth=1.3)
        faces = ["white" if player in each.noisy else each.colour for player, _ in own]
        ax.scatter(
            [row.value for row in rows],
            heights,
            22,
            faces,
            marker=each.marker,
            edgecolors=each.colour,
            zorder=3,
        )
    for above, below in pairwise(places):
        ax.axhline((above + below) / 2, color="#eceef0", linewidth=0.8, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.update_datalim([(value, 0) for value in reach], updatey=False)
    ax.autoscale_view(scaley=False)
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    key.draw(ax, [Line2D([], [], color=each.colour, marker=each.marker, markersize=4.5) for each in series])
    return ax
