"""The right side of a statsmodels formula as players, read from the design matrix that its engine built."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shapdist.config.wording import quoted
from shapdist.data.terms.roles import player_position
from shapdist.errors import InputError

ColumnValues: TypeAlias = np.ndarray | pd.Categorical


@dataclass(frozen=True)
class FormulaPlayers:
    """A formula's columns by name, and the config's keys of the same names that refer to them."""

    columns: dict[str, ColumnValues]
    predictors: dict[str, list[str]]
    controls: list[str]
    interactions: list[list[str]]


@dataclass(frozen=True)
class FormulaTerm:
    """The expressions that a term multiplies, and its design columns by name."""

    factors: tuple[str, ...]
    columns: dict[str, np.ndarray]

    @property
    def name(self) -> str:
        return ":".join(self.factors)


def formula_terms(spec: Any, model: Any) -> list[FormulaTerm]:
    """All but the intercept, main effects first. ``spec`` is patsy's DesignInfo or formulaic's ModelSpec."""
    # A Cox model has dropped the formula's intercept, which comes first.
    terms, dropped = [], len(spec.column_names) - model.exog.shape[1] if hasattr(model, "surv") else 0
    for term, span in spec.term_slices.items():
        factors = tuple(factor.name() if hasattr(factor, "name") else factor.expr for factor in term.factors)
        if factors not in ((), ("1",)):
            places = range(span.start, span.stop)
            terms.append(
                FormulaTerm(factors, {spec.column_names[i]: model.exog[:, i - dropped] for i in places})
            )
    typed = "".join(str(model.formula).partition("~")[2].split())

    def place(term: FormulaTerm) -> tuple[int, int]:
        """The engines put factors first, and users expect their own order."""
        found = re.search(rf"(?<![^+*:/]){re.escape(''.join(term.name.split()))}(?![^-+*:/])", typed)
        return len(term.factors), found.start() if found else len(typed)

    return sorted(terms, key=place)


def _as_factor(term: FormulaTerm, frame: pd.DataFrame) -> pd.Categorical | None:
    """The levels behind a factor's contrasts; None where the columns are numbers, or span less than it."""
    names = list(term.columns)
    if not names or names[0] == term.name or re.fullmatch(re.escape(term.name) + r"\[\d+\]", names[0]):
        return None
    # Sorting by the last column first puts a treatment contrast's reference first, and the rest in order.
    codes = pd.DataFrame(term.columns).groupby(names[::-1]).ngroup().to_numpy()
    _, examples = np.unique(codes, return_index=True)
    if len(examples) > len(names) + 1:
        return None
    source = re.sub(r"^C\((\w+)(,.*)?\)$", r"\1", term.name)
    labels = [str(label).strip() for label in frame[source].iloc[examples]] if source in frame else []
    if len({label.casefold() for label in labels if label}) < len(examples):
        marked = [[name for name in names if term.columns[name][row]] for row in examples]
        labels = [own[0].removeprefix(term.name) if len(own) == 1 else "" for own in marked]
        labels = [f"{code}{label}" for code, label in enumerate(labels)]
    return pd.Categorical.from_codes(codes, labels)


def _own_columns(term: FormulaTerm, frame: pd.DataFrame) -> dict[str, ColumnValues]:
    factor = _as_factor(term, frame) if len(term.factors) == 1 else None
    if factor is not None:
        return {term.name: factor}
    return dict(term.columns) or {term.name: np.zeros(len(frame))}


def _is_named(name: str, names: list[str]) -> str | None:
    try:
        return names[player_position("controls", name, names)]
    except InputError:
        return None


def players_of(terms: list[FormulaTerm], controls: list[str], frame: pd.DataFrame) -> FormulaPlayers:
    """Sort a formula's terms into players, controls and interactions.

    ``controls`` names terms of the formula, which then are no players, or further terms of the data.
    """
    names = [term.name for term in terms]
    named = {control: _is_named(control, names) for control in controls}
    fixed = set(named.values())
    mains = {term.name for term in terms if len(term.factors) == 1}
    columns: dict[str, ColumnValues] = {}
    predictors: dict[str, list[str]] = {}
    interactions = []
    always = [control for control, term in named.items() if term is None]

    for term in terms:
        free = [factor for factor in term.factors if factor not in fixed]
        is_crossing = len(term.factors) > 1 and mains.issuperset(term.factors) and term.name not in fixed
        if is_crossing and len(free) == len(term.factors):
            interactions.append(free)
            continue
        if is_crossing and len(free) > 1:
            raise InputError(
                f"controls: {quoted(term.name)} crosses a control with several players. Make that factor a "
                "player, or refit without the term."
            )
        own = _own_columns(term, frame)
        columns |= own
        # Without its lower terms' columns, a term's own would depend on the reference levels.
        lower = [
            other for other in terms if set(other.factors) < set(term.factors) and other.name not in fixed
        ]
        if term.name in fixed or not free:
            always += own
        elif is_crossing:
            predictors[free[0]] += own
        else:
            inherited = {
                name: values for other in lower for name, values in _own_columns(other, frame).items()
            }
            columns |= inherited
            predictors[term.name] = [*inherited, *own]

    for players in interactions:
        for player in players:
            if len(predictors[player]) > len(_own_columns(terms[names.index(player)], frame)):
                raise InputError(
                    f"controls: {quoted(player)} is crossed with both a control and a player. Make the "
                    "control a player, or refit without one of those terms."
                )
    if not predictors:
        raise InputError("The formula has no term that is not a control, so there is no player.")
    return FormulaPlayers(columns, predictors, always, interactions)
