"""Gaps in the predictors, filled by chained equations with values that their columns hold elsewhere."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from statsmodels.imputation.mice import MICEData
from statsmodels.regression.linear_model import OLS

from shapdist.config.data_spec import MissingSpec
from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column
from shapdist.data.terms.roles import Roles, columns_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.partitions.workers import Workers
from shapdist.threads import one_blas_thread

MAX_LEVELS = 100
# The cycles over all columns before the first imputation, and between two.
BURN_IN, SPACING = 10, 4
# As in R's mice. statsmodels' 20 reach too far in a small sample.
DONORS = 5
# The intervals of a single imputation need this many, to learn how much imputations vary.
DRAWS_FOR_INTERVALS = 5
# A block of rows has so many known values of each incomplete column, and so many for each coefficient.
_KNOWN_IN_BLOCK, _KNOWN_A_COEFFICIENT = 30_000, 250


def imputed(
    spec: MissingSpec, roles: Roles, rows: Rows, workers: Workers, outcome: Sequence[np.ndarray] = ()
) -> list[Rows]:
    """The rows without gaps, once for each imputation. Complete data are their own single imputation.

    The columns of a Cox model's ``outcome`` help in the place of its times and its event.
    """
    unseen = {"cluster", "id", "sampling_strata", "holdout", "event", "entry"}
    if outcome or not spec.uses_response:
        unseen.add("response")
    helpers = [term for key, term in roles.single.items() if key not in unseen]
    gapped = [position for position in columns_of(roles.terms) if rows.columns[position].has_gaps]
    if not gapped:
        return [rows]
    columns = {}
    for position in columns_of([*helpers, *roles.terms, *roles.auxiliary]):
        column = rows.columns[position]
        columns[str(position)] = column = column.as_factor() if column.is_factor else column
        _check(rows.names[position], column, rows)
    if spec.uses_response:
        columns |= {f"outcome {index}": Column(values) for index, values in enumerate(outcome)}

    filled = ", ".join(
        f"{np.count_nonzero(rows.columns[p].gaps()):,} in {quoted(rows.names[p])}" for p in gapped
    )
    count, caveat = spec.imputations, f"There are {spec.imputations} imputations."
    if spec.method == "impute":
        count = DRAWS_FOR_INTERVALS if spec.has_intervals else 1
        caveat = "The coefficients' errors treat them as observed."
    rows.warnings.append(f"Missing values were imputed: {filled}. {caveat}")

    # A stream of its own: data that were simulated from the same seed would otherwise be their own noise.
    stream, names = [spec.seed, *b"imputation"], [str(position) for position in gapped]
    if (block_count := _block_count(columns, rows.count)) == 1:
        drawn = _draw(_Block(columns, names, count, stream))
    else:
        drawn = _draw_by_blocks(_Block(columns, names, count, stream), block_count, workers)
    return [
        replace(
            rows, columns=rows.columns | {int(name): _filled(columns[name], each[name]) for name in names}
        )
        for each in drawn
    ]


@dataclass(frozen=True)
class _Block:
    """Rows that are imputed from each other alone: ``count`` times, and by the random numbers of ``stream``.

    Attributes
    ----------
    wanted : the columns whose draws are kept.
    """

    columns: dict[str, Column]
    wanted: list[str]
    count: int
    stream: list[int]


# For each imputation, by column, the values in its gaps.
_Draws = list[dict[str, np.ndarray]]


def _block_count(columns: dict[str, Column], rows: int) -> int:
    known = rows - max(np.count_nonzero(column.gaps()) for column in columns.values() if column.has_gaps)
    width = sum(min(len(c.levels), MAX_LEVELS) - 1 if _is_nominal(c) else 1 for c in columns.values())
    return max(int(known) // max(_KNOWN_IN_BLOCK, _KNOWN_A_COEFFICIENT * width), 1)


def _draw(block: _Block) -> _Draws:
    # With one incomplete column, nothing that an imputation is drawn from changes between cycles.
    is_alone = sum(column.has_gaps for column in block.columns.values()) == 1
    chain, draws = _Chain(block.columns, np.random.default_rng(block.stream)), []
    for index in range(block.count):
        # On several threads BLAS adds in another order, and the draws would then depend on the cores.
        with warnings.catch_warnings(), one_blas_thread():
            # Aliased columns and rare levels trouble an imputation model's coefficients, not its predictions.
            warnings.simplefilter("ignore")
            chain.update_all(1 if is_alone else SPACING if index else BURN_IN)
        draws.append({name: chain.data[name].to_numpy()[chain.ix_miss[name]] for name in block.wanted})
    return draws


def _draw_by_blocks(whole: _Block, count: int, workers: Workers) -> _Draws:
    """Deal the rows out at random, and impute each block as a task.

    Each block draws its own coefficients, so their mean varies as much as one draw for all rows would.
    """
    rows = len(whole.columns[whole.wanted[0]].values)
    of_row = np.random.default_rng(whole.stream).integers(count, size=rows, dtype=np.uint16)
    order, ends = np.argsort(of_row, kind="stable"), np.cumsum(np.bincount(of_row))[:-1]
    blocks = [
        replace(
            whole,
            columns={name: column.take(own) for name, column in whole.columns.items()},
            stream=[*whole.stream, 1 + number],
        )
        for number, own in enumerate(np.split(order, ends))
    ]
    # Threads that change the filters of warnings at once could otherwise leave them changed.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        by_block = workers.map(_draw, blocks)
    back = {name: np.argsort(order[whole.columns[name].gaps()[order]]) for name in whole.wanted}
    return [
        {name: np.concatenate([each[name] for each in draws])[back[name]] for name in whole.wanted}
        for draws in zip(*by_block, strict=True)
    ]


def _filled(column: Column, drawn: np.ndarray) -> Column:
    values = column.values.copy()
    values[column.gaps()] = drawn
    return replace(column, values=values, exact=None)


def _is_nominal(column: Column) -> bool:
    return column.is_factor and len(column.levels) > 2


def _check(name: str, column: Column, rows: Rows) -> None:
    if (is_infinite := np.isinf(column.values)).any():
        raise InputError(
            f"{quoted(name)} is infinite {rows.where(is_infinite)}. Correct it, or empty the cell."
        )
    if not column.has_gaps:
        return
    if len(column.levels) > MAX_LEVELS:
        raise InputError(
            f"missing: {quoted(name)} has {len(column.levels):,} levels, and at most {MAX_LEVELS} can be "
            "imputed. Merge its levels, or use missing: category."
        )
    if (known := np.count_nonzero(~column.gaps())) < DONORS:
        raise InputError(
            f"missing: {quoted(name)} has {counted(known, 'value')}, too few to impute from. Leave it out."
        )


class _Chain(MICEData):
    """statsmodels' predictive mean matching, on designs built from codes and not from formulas.

    Three or more levels have no mean to match, so such a factor is drawn from a multinomial logit.
    """

    def __init__(self, columns: dict[str, Column], rng: np.random.Generator) -> None:
        self.columns = columns
        frame = pd.DataFrame({name: np.where(c.gaps(), np.nan, c.values) for name, c in columns.items()})
        # The constant keeps a row that has nothing but gaps, which MICEData would drop.
        super().__init__(frame.assign(constant=1.0), k_pmm=DONORS, rng=rng)
        self.predictors = {name: self._predictor(name) for name in columns}

    def _predictor(self, name: str) -> np.ndarray:
        """A column as it predicts others: standardised, or as indicators of its commonest levels."""
        values = self.data[name].to_numpy()
        if _is_nominal(self.columns[name]):
            commonest = np.argsort(-np.bincount(values.astype(int)), kind="stable")[:MAX_LEVELS]
            return values[:, None] == commonest[1:]
        return ((values - values.mean()) / (values.std() or 1))[:, None]

    def update(self, vname: str) -> None:
        others = [values for name, values in self.predictors.items() if name != vname]
        # The noise breaks ties among predictions, so that like rows do not all take the same few donors.
        noise = self.rng.normal(size=(len(self.data), 1))
        design = np.hstack([np.ones_like(noise), noise, *others])
        self.known, self.unknown = design[self.ix_obs[vname]], design[self.ix_miss[vname]]
        self.observed = self.data[vname].to_numpy()[self.ix_obs[vname]]
        if _is_nominal(self.columns[vname]):
            self._draw_levels(vname)
        else:
            super().update(vname)
        self.predictors[vname] = self._predictor(vname)

    def perturb_params(self, vname: str) -> None:
        """Fit a bootstrap sample, on its cross products: decomposing all its rows would be slow."""
        # The donors are that sample too, or the imputations would vary less than the truth is unknown.
        rows = self.rng.integers(len(self.known), size=len(self.known))
        self.known, self.observed = self.known[rows], self.observed[rows]
        drawn = self.known.T
        self.models[vname] = model = OLS(drawn @ (self.observed - self.observed.mean()), drawn @ self.known)
        self.params[vname] = np.linalg.lstsq(model.exog, model.endog, rcond=1e-12)[0]

    def get_split_data(self, vname: str) -> tuple:
        return self.observed, self.known, self.unknown, {}, {}

    def _draw_levels(self, name: str) -> None:
        from sklearn.linear_model import LogisticRegression

        if (self.observed == self.observed[0]).all():
            # The other levels are so rare that this block has none of them.
            self.data.loc[self.ix_miss[name], name] = self.observed[0]
            return
        # Random weights stand for a draw of the coefficients. The slight ridge keeps a rare level finite.
        weights = self.rng.exponential(size=len(self.observed))
        model = LogisticRegression(C=10, max_iter=200).fit(self.known, self.observed, sample_weight=weights)
        below = model.predict_proba(self.unknown).cumsum(axis=1)[:, :-1]
        drawn = (self.rng.random((len(below), 1)) > below).sum(axis=1)
        self.data.loc[self.ix_miss[name], name] = model.classes_[drawn]
