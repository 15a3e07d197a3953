"""The tables of result.json as DataFrames."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from shapdist.report import ranking
from shapdist.schema.base import Record
from shapdist.schema.diagnostics import Diagnostics
from shapdist.schema.drivers import FullModel
from shapdist.schema.game import GameResult
from shapdist.schema.kinds import AnyResult
from shapdist.schema.model import ModelResult
from shapdist.schema.sensitivity import SensitivityResult

T = TypeVar("T")

_NEEDS = {
    "model": "inference=True",
    "diagnostics": "inference=True",
    "differences": "the bootstrap's intervals",
    "comparison": "by",
    "gap": "gap={'between': ...}",
    "frontier": "gap, and method='exact'",
    "validation": 'measure="heldout_kl"',
    **{search: f"find={search!r}" for search in ("best_models", "overlaps", "missing_interactions")},
}
# The figures that are net of chance lead a table. The raw ones follow.
_LEADING = ("corrected_rank", "corrected", "corrected_share", "lower", "upper", "above_noise")
_SHARES = ["share", "corrected_share", "share_lower", "share_upper"]


class Frames:
    """A result's tables. Asking for one that the result does not have raises AttributeError."""

    def __init__(self, record: AnyResult) -> None:
        self.record = record

    @cached_property
    def importance(self) -> pd.DataFrame:
        """One row a player, most important first; a sensitivity analysis keeps its inputs' order."""
        record = self.record
        if isinstance(record, SensitivityResult):
            return _frame(record.importance, "player")
        order = ranking.player_order(record)
        return _ranked(record, {player: record.importance[player] for player in order}, "player")

    @property
    def groups(self) -> pd.DataFrame:
        """With ``groups``: one row a group, taken as one player, most important first."""
        record = self._game_result("groups")
        return _ranked(record, self._needed("groups", ranking.ordered_groups(record) or None), "group")

    @property
    def differences(self) -> pd.DataFrame:
        """With the bootstrap: a player's Shapley value less another's, and its interval."""
        pairs = self._needed("differences", self._model_result("differences").differences)
        return _frame({a: self._in_order(row) for a, row in self._in_order(pairs).items()}, "player", "other")

    @property
    def dominance(self) -> pd.DataFrame:
        """One row a pair in which ``player`` dominates ``other``, with its strongest ``level``."""
        relations = self._game_result("dominance").dominance
        self._needed("dominance", relations.given() or None)

        def row(a: str, b: str, level: str) -> dict[str, str | float]:
            cells: dict[str, str | float] = {"level": level}
            if relations.complete:
                cells["wins"] = relations.complete[a][b]
            if relations.reproducibility:
                shares = relations.reproducibility.of_pair(a, b)
                cells |= {f"reproducibility_{name}": share for name, share in shares.items()}
            return cells

        pairs = {
            a: {b: row(a, b, level) for b, level in self._in_order(levels).items()}
            for a, levels in self._in_order(relations.levels).items()
        }
        return _frame(pairs, "player", "other")

    @property
    def conditional_dominance(self) -> pd.DataFrame:
        """Each player's mean raw gain in models of 1, 2, … players. A sampled result has none."""
        key = "dominance.conditional"
        gains = pd.DataFrame(self._needed(key, self._game_result(key).dominance.conditional)).T.loc[
            self.importance.index
        ]
        return gains.set_axis(pd.RangeIndex(1, gains.shape[1] + 1, name="size"), axis=1).rename_axis("player")

    @property
    def complete_dominance(self) -> pd.DataFrame:
        """The fraction of subsets in which the row's player has a larger raw gain than the column's."""
        key, order = "dominance.complete", self.importance.index
        wins = pd.DataFrame(self._needed(key, self._game_result(key).dominance.complete))
        return wins.T.reindex(index=order, columns=list(order))

    @property
    def interactions(self) -> pd.DataFrame:
        """What each of a model's interactions adds; or a surrogate's sets of inputs with their shares."""
        if isinstance(self.record, ModelResult):
            return _frame(self._needed("interactions", self.record.interactions), "interaction")
        terms = self._needed("interactions", self._sensitivity_result("interactions").interactions)
        return _frame({" × ".join(term.players): {"share": term.share} for term in terms}, "inputs")

    @property
    def best_models(self) -> pd.DataFrame:
        """With ``find``: one row a size, with the best subset of that size."""
        table = _frame(self._needed("best_models", self._model_result("best_models").best_models), "size")
        return table.set_axis(table.index.astype(int))

    @property
    def overlaps(self) -> pd.DataFrame:
        """With ``find``: one row a pair, those that stand in for each other most first."""
        table = _frame(self._needed("overlaps", self._model_result("overlaps").overlaps), "player", "other")
        return table.sort_values("value", ascending=False, kind="stable")

    @property
    def missing_interactions(self) -> pd.DataFrame:
        """With ``find``: one row for each pair whose interaction was fitted, the most significant first."""
        key = "missing_interactions"
        table = _frame(self._needed(key, self._model_result(key).missing_interactions), "player", "other")
        table = table.reindex(columns=["gain", "df", "corrected", "p"])
        return table.sort_values(["p", "corrected", "gain"], ascending=[True, False, False])

    @property
    def gap(self) -> pd.DataFrame:
        """With ``gap``: the observed gap and its explained and unexplained parts, with any intervals."""
        record = self._model_result("gap")
        figures = self._needed("gap", record.gap).to_dict() | {"baseline": record.baseline}
        ends = ("lower", "upper") if "observed_lower" in figures else ()
        rows = {
            name: {"value": figures[name]} | {end: figures[f"{name}_{end}"] for end in ends}
            for name in ("observed", "explained", "unexplained", "baseline")
        }
        return _frame(rows, "figure")

    @property
    def frontier(self) -> pd.DataFrame:
        """With ``gap``, in an exact run: the subsets that no other beats in both fit and size of gap."""
        models = self._needed("frontier", self._model_result("frontier").frontier)
        return pd.DataFrame([model.to_dict() for model in models]).rename_axis("model")

    @property
    def validation(self) -> pd.DataFrame:
        """Under ``heldout_kl``: the Gini and its kin on the test rows, and actual over expected."""
        figures = self._needed("validation", self._model_result("validation").validation).to_dict()
        return _frame({key: {"value": each} for key, each in figures.items() if "lift" not in key}, "figure")

    @property
    def lift(self) -> pd.DataFrame:
        """Under ``heldout_kl``: the rates in each band of the ``lift`` and of the ``double_lift``."""
        found = self._needed("validation", self._model_result("validation").validation)
        charts = {"lift": found.lift, "double_lift": found.double_lift}
        tables = {name: pd.DataFrame(self._needed(name, bands).to_dict()) for name, bands in charts.items()}
        return pd.concat(tables, names=["chart", "band"]).rename(lambda band: band + 1, level="band")

    @property
    def scores(self) -> pd.DataFrame:
        """With ``scores``: one row a score and player."""
        scores = self._needed("scores", self._model_result("scores").scores)
        return _frame({name: self._in_order(table) for name, table in scores.items()}, "score", "player")

    @property
    def coefficients(self) -> pd.DataFrame:
        """With ``inference``: the full model's estimates and tests; under ``multinomial_logit``, by class."""
        model = self._full_model("model")
        if model.classes is not None:
            return _frame(model.classes, "class", "term")
        return _frame(self._needed("model.coefficients", model.coefficients), "term")

    @property
    def relativities(self) -> pd.DataFrame:
        """With ``inference`` and a log or logit link: each level against that of most exposure."""
        key = "model.relativities"
        return _frame(self._needed(key, self._full_model(key).relativities), "term", "level")

    @property
    def thresholds(self) -> pd.DataFrame:
        """With ``inference``: an ordered logit's thresholds."""
        key = "model.thresholds"
        return _frame(self._needed(key, self._full_model(key).thresholds), "between")

    @property
    def anova(self) -> pd.DataFrame:
        """With ``inference``: each player's test on top of all others, and its variance inflation factor."""
        table = _frame(self._in_order(self._full_model("model.anova").anova), "player")
        inflation = self._checks("diagnostics").vif
        return table.assign(vif=pd.Series(inflation, dtype=float)) if inflation else table

    @property
    def diagnostics(self) -> pd.DataFrame:
        """With ``inference``: tests of the residuals, the largest measures of influence, and accuracy."""
        checks = self._checks("diagnostics")
        tests = {
            "durbin_watson": checks.durbin_watson,
            "shapiro_wilk": checks.shapiro_wilk,
            "heteroscedasticity": checks.heteroscedasticity,
        }
        overall = {"proportional_hazards": found.overall} if (found := checks.proportional_hazards) else {}
        figures = checks.influence.to_dict() if checks.influence else {}
        if checks.accuracy is not None:
            figures["accuracy"] = checks.accuracy
        rows: dict[str, object] = {name: test for name, test in (tests | overall).items() if test}
        return _frame(rows | {name: {"statistic": value} for name, value in figures.items()}, "check")

    @property
    def proportional_hazards(self) -> pd.DataFrame:
        """With ``inference``, for a Cox model: each player's test of proportional hazards."""
        key = "diagnostics.proportional_hazards"
        tests = self._needed(key, self._checks(key).proportional_hazards).players
        return _frame(self._in_order(tests), "player").astype({"statistic": float, "p": float})

    @property
    def confusion(self) -> pd.DataFrame:
        """With ``inference``, for classes: the rows by observed (down) and predicted class (across)."""
        key = "diagnostics.confusion"
        return _frame(self._needed(key, self._checks(key).confusion), "observed").rename_axis(
            columns="predicted"
        )

    @property
    def comparison(self) -> pd.DataFrame:
        """With ``by``: each segment's scores and coefficients less those of all other rows, with tests."""
        found = self._needed("comparison", self._model_result("comparison").comparison)
        tables = dict(found.scores or {})
        if found.coefficients is not None:
            tables["coefficients"] = found.coefficients
        for segment, classes in (found.classes or {}).items():
            for level, rows in classes.items():
                tables.setdefault(f"coefficients[{level}]", {})[segment] = rows
        return _frame(tables, "table", "segment", "name")

    def _in_order(self, by_player: Mapping[str, T]) -> dict[str, T]:
        return {player: by_player[player] for player in self.importance.index if player in by_player}

    def _game_result(self, key: str) -> GameResult:
        """What would hold this key of result.json, if the result has that. So too the next four methods."""
        return self._holder(key, self.record if isinstance(self.record, GameResult) else None)

    def _model_result(self, key: str) -> ModelResult:
        return self._holder(key, self.record if isinstance(self.record, ModelResult) else None)

    def _sensitivity_result(self, key: str) -> SensitivityResult:
        return self._holder(key, self.record if isinstance(self.record, SensitivityResult) else None)

    def _full_model(self, key: str) -> FullModel:
        return self._holder(key, self._model_result(key).model)

    def _checks(self, key: str) -> Diagnostics:
        return self._holder(key, self._model_result(key).diagnostics)

    def _holder(self, key: str, holder: T | None) -> T:
        if holder is None:
            raise self._missing(key, key.partition(".")[0])
        return holder

    def _needed(self, key: str, value: T | None) -> T:
        """The value of this key of result.json, if the result has it."""
        if value is None:
            raise self._missing(key, key)
        return value

    def _missing(self, key: str, lacking: str) -> AttributeError:
        """The error for a key, where the result is ``lacking`` the key or the section that holds it."""
        message = f"This result has no {key}."
        if lacking in _NEEDS:
            message += f" It needs {_NEEDS[lacking]}."
        is_hurdle = isinstance(self.record, ModelResult) and self.record.parts
        if is_hurdle and lacking in ("model", "diagnostics", "scores", "validation"):
            message += ' A hurdle has it in parts["zero"] and parts["positive"].'
        return AttributeError(message)


def _ranked(record: GameResult, rows: Mapping[str, Record], index: str) -> pd.DataFrame:
    """The players' or the groups' table, with the columns that the measure allows."""
    table = _frame(rows, index)
    if "shares" not in ranking.allows(record):
        table = table.drop(columns=_SHARES, errors="ignore")
    leading = [key for key in _LEADING if key in table] if "corrected" in table else []
    return table[[*leading, *table.columns.drop(leading)]]


def _frame(nested: Mapping[str, object], *levels: str) -> pd.DataFrame:
    """One row for each innermost record or mapping, indexed by the keys that lead to it."""
    rows: list[tuple[tuple[str, ...], Any]] = [((), nested)]
    for _ in levels:
        rows = [((*keys, key), inner) for keys, row in rows for key, inner in row.items()]
    cells = [row.to_dict() if isinstance(row, Record) else row for _, row in rows]
    if len(levels) == 1:
        return pd.DataFrame(cells, pd.Index([keys[0] for keys, _ in rows], name=levels[0]))
    return pd.DataFrame(cells, pd.MultiIndex.from_tuples([keys for keys, _ in rows], names=levels))
