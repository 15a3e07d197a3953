"""A result as its reader meets it: what things are called, their order and their digits."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from textwrap import shorten

from shapdist.config.wording import listed
from shapdist.report import ranking
from shapdist.report.ranking import Figures, any_given
from shapdist.report.text import Format, aligned, fixed, joined, plain
from shapdist.schema.bootstrap import BootstrapSummary
from shapdist.schema.effects import Effect
from shapdist.schema.game import FunctionResult
from shapdist.schema.importance import Importance
from shapdist.schema.kinds import AnyResult
from shapdist.schema.model import ModelResult
from shapdist.schema.sensitivity import Indices, SensitivityResult

NOISE_MARK = "†"
_LONG_STEM = 40
_PENALISED = ("aic", "bic", "heldout_kl")


def _without_stems(labels: dict[str, str]) -> dict[str, str]:
    """A grid's items share a long question, as in "Question? - Item". Its first words stand for it."""
    parted = {name: label.rpartition(" - ") for name, label in labels.items()}
    stems = Counter(stem for stem, _, _ in parted.values() if len(stem) > _LONG_STEM)
    short = {stem: shorten(stem, _LONG_STEM // 2, placeholder="…") for stem in stems}
    uses = Counter(short.values())
    return labels | {
        name: f"{short[stem]} {item}"
        for name, (stem, _, item) in parted.items()
        if stems[stem] > 1 and uses[short[stem]] == 1
    }


class Reading(ABC):
    """What is shown of any kind of result. ``reading_of`` chooses the subclass."""

    record: AnyResult
    rows: Mapping[str, Importance | Indices]
    noun = "player"
    is_plain = False
    """Whether it is for a reader who is no statistician."""

    @property
    @abstractmethod
    def figures(self) -> dict[str, Figures]:
        """Each player's value, share and intervals, most important first."""

    @property
    @abstractmethod
    def number(self) -> Format:
        """The format of values on the measure's scale."""

    @property
    @abstractmethod
    def measure(self) -> str:
        """The measure's name in words."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading of the main table."""

    @property
    def in_percent(self) -> bool:
        """Whether values are shown in percent."""
        return False

    @property
    def scale(self) -> str:
        """What an axis of values is called."""
        return self.measure

    def format_of(self, values: Iterable[float | None]) -> Format:
        """One format for a column of values on the measure's scale."""
        return aligned(values)

    @cached_property
    def order(self) -> list[str]:
        """The players, most important first."""
        return list(self.figures)

    def value(self, player: str) -> float:
        """The player's Shapley value, net of chance where the result has that."""
        return self.figures[player].value

    @cached_property
    def corrected(self) -> bool:
        """Whether chance gains were taken off. Held-out fit has none."""
        return any(row.corrected not in (None, row.raw) for row in self.figures.values())

    @property
    def has_intervals(self) -> bool:
        """Whether the Shapley values have intervals."""
        return any_given(row.interval[0] for row in self.figures.values())

    @property
    def raw_intervals(self) -> bool:
        """Whether the intervals lie about the raw values, although corrected ones are shown."""
        return False

    @property
    def noisy(self) -> list[str]:
        """The players that failed the test against noise."""
        return []

    @property
    def noise_label(self) -> str:
        """What the mark of noise means, in a few words."""
        return "no better than noise"

    @property
    def level(self) -> float:
        """The intervals' coverage."""
        return 0.95

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def interval_heading(self, heading: str) -> str:
        """The heading of an interval, which says so where the interval lies about the raw values."""
        return f"raw {heading}" if self.raw_intervals else heading

    @property
    def warnings(self) -> list[str]:
        return list(self.record.warnings)

    @property
    def labels(self) -> dict[str, str]:
        return {}

    @cached_property
    def _names(self) -> dict[str, str]:
        labels = _without_stems(self.labels)
        shown = {player: labels.get(player) or player for player in self.rows}
        uses = Counter(shown.values())
        return {
            player: label if uses[label] == 1 or label == player else f"{label} ({player})"
            for player, label in shown.items()
        }

    def name(self, player: str) -> str:
        return plain(self._names.get(player, player))

    def marked(self, player: str) -> str:
        """The name, with a mark where the player is no better than noise."""
        return f"{self.name(player)}\u00a0{NOISE_MARK}" if player in self.noisy else self.name(player)

    def named(self, players: list[str], most: int = 8) -> str:
        return joined([f"“{self.name(player)}”" for player in players], most)


class SensitivityReading(Reading):
    """A sensitivity analysis, whose players are a model's inputs."""

    record: SensitivityResult
    rows: dict[str, Indices]
    noun = "input"

    def __init__(self, record: SensitivityResult) -> None:
        self.record, self.rows = record, record.importance

    @cached_property
    def figures(self) -> dict[str, Figures]:
        order = sorted(self.rows, key=lambda name: -(self.rows[name].shapley or 0))
        return {name: Figures.of_input(self.rows[name]) for name in order}

    @property
    def number(self) -> Format:
        return fixed(3)

    @property
    def measure(self) -> str:
        return "share of the variance"

    @property
    def level(self) -> float:
        return self.record.level

    @property
    def response(self) -> str:
        return plain(self.record.response or "the output")

    @property
    def title(self) -> str:
        return f"Shapley effects: shares of the variance of {self.response}"


class GameReading(Reading):
    """What the readings of a model and of a function share."""

    record: ModelResult | FunctionResult
    rows: dict[str, Importance]
    bootstrap: BootstrapSummary | None = None

    def __init__(self, record: ModelResult | FunctionResult) -> None:
        self.record, self.rows = record, record.importance
        self.sign, self.allows = ranking.sign(record), ranking.allows(record)
        self.held_out = record.measure == "heldout_kl"

    @cached_property
    def figures(self) -> dict[str, Figures]:
        return {player: Figures.of_player(self.rows[player]) for player in ranking.player_order(self.record)}

    @cached_property
    def number(self) -> Format:
        return self.format_of([self.explained, *(row.shapley for row in self.rows.values())])

    @property
    def explained(self) -> float:
        return self.record.total - self.record.baseline

    @property
    def has_baseline(self) -> bool:
        """Whether the subset with no player scores anything but 0, rounding aside."""
        return abs(self.record.baseline) > 1e-7 * abs(self.record.total)

    @property
    def has_shares(self) -> bool:
        """Whether the players have shares, and the measure allows them."""
        return "shares" in self.allows and any_given(row.share for row in self.figures.values())

    @property
    def has_rank_intervals(self) -> bool:
        return any_given(row.rank_lower for row in self.rows.values())

    @property
    def is_tested(self) -> bool:
        """Whether the players were tested against noise."""
        return any_given(row.above_noise for row in self.rows.values())

    @property
    def sampling_error(self) -> float | None:
        """The largest sampling error of a Shapley value. An exact result has none."""
        errors = [row.sampling_error for row in self.rows.values() if row.sampling_error is not None]
        return max(errors, default=None)

    @property
    def uncorrected(self) -> bool:
        """Whether the values hold chance gains that neither a correction nor the measure takes off."""
        return False

    @property
    def raw_intervals(self) -> bool:
        is_percentile = self.bootstrap is not None and self.bootstrap.interval == "percentile"
        return is_percentile and self.corrected and self.has_intervals

    @property
    def level(self) -> float:
        return self.bootstrap.level if self.bootstrap else super().level

    @cached_property
    def noisy(self) -> list[str]:
        return [player for player in self.order if ranking.is_noise(self.record, [player])]

    @property
    def noise_label(self) -> str:
        return "no sure gain on held-out rows" if self.held_out else super().noise_label

    @property
    def noise_note(self) -> str:
        if self.held_out:
            return f"{NOISE_MARK} Does not surely improve the fit on held-out rows."
        return f"{NOISE_MARK} No better than noise with the same degrees of freedom."

    @property
    def withheld(self) -> list[str]:
        """Sentences on which intervals are withheld, and why."""
        found = []
        if self.bootstrap and (reason := self.bootstrap.withheld):
            what = "intervals" if self.is_tested else "intervals and no test against noise"
            found.append(f"There are no {what}. {plain(reason)}")
        if self.bootstrap and (reason := self.bootstrap.values_withheld):
            found.append(f"The Shapley values have no intervals. {plain(reason)}")
        return found

    @property
    def surely_explains(self) -> bool:
        """Whether the interval of what the players add together lies above 0."""
        return self.has_rank_intervals and self.shares_withheld is None

    @property
    def shares_withheld(self) -> str | None:
        """Why the shares have no intervals, where the players together may explain nothing."""
        return self.bootstrap.shares_withheld if self.bootstrap else None


class FunctionReading(GameReading):
    """The game of a user's function."""

    record: FunctionResult

    @property
    def measure(self) -> str:
        return "the function's value"

    @property
    def title(self) -> str:
        title = "Shapley values of a function"
        return f"{title}, where smaller is better" if self.record.smaller_is_better else title


class ModelReading(GameReading):
    """A model, or one of its parts or segments."""

    record: ModelResult

    def __init__(self, record: ModelResult) -> None:
        super().__init__(record)
        self.bootstrap = record.bootstrap

    @property
    def has_baseline(self) -> bool:
        # The fits' rounding does not shrink with the total.
        return super().has_baseline and abs(self.record.baseline) > 1e-7

    @property
    def uncorrected(self) -> bool:
        has_correction = any_given(row.corrected for row in self.rows.values())
        return not has_correction and self.record.measure not in _PENALISED

    @property
    def on_test_rows(self) -> str:
        """What follows the name of a figure that is held out. A run stored without ``holdout`` had none."""
        return " on the test rows" if self.record.holdout else ""

    @property
    def measure(self) -> str:
        return self.record.measure_properties.title

    @property
    def labels(self) -> dict[str, str]:
        return self.record.labels or {}

    @property
    def response(self) -> str:
        response = self.record.response or "the output"
        return plain(self.labels.get(response, response))

    @property
    def title(self) -> str:
        record = self.record
        about = [self.response if record.event is None else f"{self.response} ({plain(record.event)})"]
        if record.part is not None:
            about.append(f"{record.part} part")
        if record.segment is not None:
            about.append(f"{plain(record.by)} = {plain(record.segment)}")
        return f"{', '.join(about)}: {record.family}, {self.measure}"

    @property
    def warnings(self) -> list[str]:
        """Its own warnings, and those that only its segments have."""
        own = self.record.warnings
        levels: dict[str, list[str]] = {}
        for level, segment in (self.record.segments or {}).items():
            for warning in segment.warnings:
                levels.setdefault(warning, []).append(level)
        return own + [
            f"In {'segments' if len(where) > 1 else 'segment'} {listed(where)}: {warning}"
            for warning, where in levels.items()
            if warning not in own
        ]

    @cached_property
    def parts(self) -> dict[str, "ModelReading"]:
        return {name: type(self)(part) for name, part in self.record.whole_parts().items()}

    @cached_property
    def segments(self) -> dict[str, "ModelReading"]:
        return {level: type(self)(segment) for level, segment in self.record.whole_segments().items()}

    def effects_of(self, player: str) -> list[Effect]:
        """The predictions along each of the player's terms, where the result has them."""
        return ((self.record.model and self.record.model.effects) or {}).get(player, [])

    def terms_of(self, player: str) -> list[str]:
        return (self.record.terms or {}).get(player, [player])

    def player_of(self, term: str) -> str | None:
        """A control has none."""
        return next((player for player in self.rows if term in self.terms_of(player)), None)

    def term_name(self, term: str) -> str:
        """What a plot of the term is called: by its player, and by itself too where the player has others."""
        if (player := self.player_of(term)) is None:
            return plain(self.labels.get(term, term))
        return self.name(player) + f": {plain(term)}" * (len(self.terms_of(player)) > 1)

    def fitted_models(self) -> dict[str, "ModelReading"]:
        """A hurdle's parts, by what they are called; or else itself."""
        return {f"{name} part": part for name, part in self.parts.items()} or {"": self}


AnyReading = ModelReading | FunctionReading | SensitivityReading


def reading_of(record: AnyResult) -> AnyReading:
    """The reading that suits the result's kind."""
    if isinstance(record, ModelResult):
        return ModelReading(record)
    return FunctionReading(record) if isinstance(record, FunctionResult) else SensitivityReading(record)
