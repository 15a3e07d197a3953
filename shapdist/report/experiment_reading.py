"""An experiment as its reader meets it: its analyses' names, and one order of the players for them all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property

import pandas as pd

from shapdist.config.member import Member
from shapdist.config.wording import once_each
from shapdist.report.frames import Frames
from shapdist.report.gap_reading import gap_reading
from shapdist.report.plain_reading import PlainReading, in_plain_words
from shapdist.report.ranking import Figures
from shapdist.report.reading import AnyReading, GameReading, ModelReading, reading_of
from shapdist.report.text import plain
from shapdist.schema.kinds import AnyResult

# The columns of `importance` that the summary sets side by side, where any analysis has them.
_FIGURES = (
    *("corrected_share", "corrected", "lower", "upper", "corrected_rank", "above_noise"),
    *("share", "shapley", "rank"),
)
# So many analyses fit side by side on a phone, and have a colour each in a plot.
FEW = 6
_NO_WORDS = ("true", "false", "none")


class ExperimentReading:
    """What is shown of an experiment.

    Attributes
    ----------
    readings : those of the finished analyses, by the names of their folders.
    failed : the names of the others.
    noun : what a player is called.
    """

    noun = "player"

    def __init__(
        self, name: str, date: str, members: Sequence[Member], records: Mapping[str, AnyResult]
    ) -> None:
        self.name, self.date = name, date
        self.members = {member.name: member for member in members}
        self.readings = {name: _reading_of(record) for name, record in records.items()}
        self.failed = [name for name in self.members if name not in records]

    def for_page(self) -> "ExperimentReading":
        """The same in the words and the units of its analyses' own pages."""
        found = copy(self)
        found.readings = {name: in_plain_words(reading) for name, reading in self.readings.items()}
        if any(isinstance(reading, ModelReading) for reading in self.readings.values()):
            found.noun = PlainReading.noun
        return found

    def title(self, analysis: str) -> str:
        """What an analysis is called, such as "frequency, theft"."""
        member = self.members[analysis]
        return ", ".join(filter(None, [plain(member.analysis or ""), self.point(analysis)])) or analysis

    def point(self, analysis: str) -> str:
        """Its point of the grid. A value that is no word, such as 2, is given with its name."""
        point = self.members[analysis].point
        is_word = {
            name: any(map(str.isalpha, label)) and label not in _NO_WORDS for name, label in point.items()
        }
        return plain(
            ", ".join(label if is_word[name] else f"{name} {label}" for name, label in point.items())
        )

    def by_point(self, analyses: Sequence[str]) -> dict[str, dict[str, str]]:
        """These analyses' own names, by their point of the grid. It is empty unless a point has a few."""
        points: dict[str, dict[str, str]] = {}
        for name in analyses:
            points.setdefault(self.point(name), {})[name] = plain(self.members[name].analysis)
        return points if 1 < len({self.members[name].analysis for name in analyses}) <= FEW else {}

    @cached_property
    def order(self) -> list[str]:
        """All players, by their mean place in the analyses that have them. A place runs from 0 to 1."""
        places: dict[str, list[float]] = {}
        for reading in self.readings.values():
            for index, player in enumerate(reading.order):
                place = 1.0 if player in reading.noisy else index / len(reading.order)
                places.setdefault(player, []).append(place)
        return sorted(places, key=lambda player: sum(places[player]) / len(places[player]))

    def player(self, player: str) -> str:
        """The player's label, unless the analyses differ in it or another player has it too."""
        return self._labels[player]

    @cached_property
    def _labels(self) -> dict[str, str]:
        found: dict[str, set[str]] = {}
        for reading in self.readings.values():
            for player in reading.order:
                found.setdefault(player, set()).add(reading.name(player))
        labels = {player: own.pop() if len(own) == 1 else plain(player) for player, own in found.items()}
        uses = Counter(labels.values())
        return {player: label if uses[label] == 1 else plain(player) for player, label in labels.items()}

    @cached_property
    def warnings(self) -> list[str]:
        return once_each({name: reading.warnings for name, reading in self.readings.items()})

    def importance(self) -> pd.DataFrame:
        tables = {name: Frames(reading.record).importance for name, reading in self.readings.items()}
        return pd.concat(tables, names=["analysis"])

    def summary(self) -> pd.DataFrame:
        """A row for each player, and a column for each figure of each analysis that has that figure."""
        tables = {name: Frames(reading.record).importance for name, reading in self.readings.items()}
        columns = {
            (figure, name): _nullable(table[figure]).reindex(self.order)
            for figure in _FIGURES
            for name, table in tables.items()
            if figure in table
        }
        return pd.concat(columns, axis=1, names=["figure", "analysis"]).rename_axis("player")


def _reading_of(record: AnyResult) -> AnyReading:
    reading = reading_of(record)
    return gap_reading(reading) or reading


def _nullable(column: pd.Series) -> pd.Series:
    """Ranks and verdicts keep their types beside the gap of a player that an analysis lacks."""
    return column if pd.api.types.is_float_dtype(column) else column.convert_dtypes()


def shares_of(reading: AnyReading) -> dict[str, Figures] | None:
    """Each player's share with its interval, as the value of its figures; None if the analysis has none."""
    if not isinstance(reading, GameReading):
        # A Shapley effect is a share of the variance.
        return reading.figures
    if not reading.has_shares or explains_nothing(reading):
        return None
    return {
        player: Figures(row.share, interval=(None, None) if reading.raw_intervals else row.share_interval)
        for player, row in reading.figures.items()
        if row.share is not None
    }


def explains_nothing(reading: AnyReading) -> bool:
    """Whether no player beats noise, so that shares would divide up nothing but chance."""
    return len(reading.noisy) == len(reading.order)
