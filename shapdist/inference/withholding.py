"""Where rows are too few, or tails too heavy, for intervals and tests. The limits come from simulation."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from shapdist.chunks import chunks
from shapdist.config.wording import counted
from shapdist.data.sample import Sample
from shapdist.inference.buckets import Sampling
from shapdist.inference.cells import Grid
from shapdist.inference.residuals import Residuals, has_free_scale
from shapdist.inference.survey import design_notes, design_of, lost_degrees
from shapdist.model.fitted import FittedModel
from shapdist.model.interface import Convergence
from shapdist.model.residuals import row_deviances
from shapdist.partitions.tallies import Largest, Tally

_LEAST_ROWS, _ROWS_A_COLUMN = 20, 3
_LEAST_CLUSTERS, _LEAST_EFFECTIVE_CLUSTERS = 10, 4
_LEAST_DESIGN_DEGREES = 7
_LEAST_EVENTS = 10
# Normal errors make a third of the rows effective, and a cluster's sum is taken to be normal.
_EFFECTIVE_SHARE = 1 / 3
_LEAST_DEGREES = 4
# The null deviance has heavy tails where Hill's index of its rows is under the first number, and the rows
# that hold it are in effect fewer than the second. A deviance that does not square its errors bears more.
_LEAST_TAIL_INDEX, LEAST_HOLDERS, _LEAST_HOLDERS_UNSQUARED = 1.4, 300, 60
# Residuals with less kurtosis than this need no such look.
PLAIN_KURTOSIS = 12
# A few rows pin a fit if those that hold its information are in effect fewer than both of these.
_LEAST_INFORMED_ROWS, _LEAST_INFORMED_SHARE = 200, 1 / 20

_EXACT = (
    "The full model fits the rows exactly, or nearly so, which leaves no noise to judge the players by. Use "
    "fewer coefficients, or leave out a predictor that is made from the response."
)
_HEAVY_TAILS = (
    "A few rows hold much of the null deviance, so the values have no interval that would cover, though "
    "their shares have. For costs, use family: gamma or tweedie; or cap the largest with clip."
)


@dataclass(frozen=True)
class ReasonsToWithhold:
    """Why a model's players get no interval or test. Each list holds sentences, and is empty if they do.

    Attributes
    ----------
    degrees : the degrees of freedom with which the replicates' spread is itself known.
    nothing : why not even the chance gains can be estimated.
    no_test : why there are no intervals and no test.
    no_intervals : why there are no intervals.
    no_values : why the values have no intervals, though their shares and ranks have.
    notes : how the rows were treated.
    """

    degrees: float = 1e9
    nothing: list[str] = field(default_factory=list)
    no_test: list[str] = field(default_factory=list)
    no_intervals: list[str] = field(default_factory=list)
    no_values: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_parts(cls, parts: dict[str, Self]) -> Self:
        reasons = {
            key: [
                f"In the {name} part: {text}" for name, part in parts.items() for text in getattr(part, key)
            ]
            for key in vars(cls())
            if key != "degrees"
        }
        return cls(min(part.degrees for part in parts.values()), **reasons)


class _Support(NamedTuple):
    """What some of a model's rows hold.

    Attributes
    ----------
    responses, counts : the mean response of each kind, such as with and without a claim, and its number of
        trials. They have as many events as the rows have.
    clusters : each one's weight, or None without clusters.
    """

    observations: float
    responses: list[float]
    counts: list[float]
    clusters: Tally | None

    def events(self, full: FittedModel) -> float:
        """The observations that are off the response's commoner edge, such as the policies with a claim."""
        model = full.part.model
        return model.family.events(np.array(self.responses), np.array(self.counts), model.classes)


def _support(tested: bool | None, piece: FittedModel) -> _Support:
    """Of the test rows, of the training rows, or with None of all."""
    sample, model = piece.part.sample, piece.backend.model
    own = (
        sample.weights.frequencies if tested is None else sample.weights.frequencies * (sample.test == tested)
    )
    trials, y = own if sample.trials is None else own * sample.trials, model.response
    edges = model.family.domain.edges or (-np.inf,)
    kinds = (y if model.classes else y > edges[0]).astype(np.intp)
    counts = np.bincount(kinds, trials)
    is_seen = counts > 0
    means = np.bincount(kinds, trials * y)[is_seen] / counts[is_seen]
    if model.classes:
        means = np.round(means)
    elif is_seen[0]:
        means[0] = edges[0]
    clusters = Sampling.of(sample).clusters
    sizes = None if clusters is None else Tally(np.bincount(clusters, model.weights * (own > 0)))
    return _Support(float(own.sum()), means.tolist(), counts[is_seen].tolist(), sizes)


def _null_deviances(piece: FittedModel) -> tuple[np.ndarray, np.ndarray]:
    """The null deviance of one observation in each row, and how many the row holds."""
    fitted, weights = piece.backend, piece.part.sample.weights
    return weights.per_observation(row_deviances(fitted, fitted.null.coefficients[0])), weights.frequencies


def _null_moments(piece: FittedModel) -> tuple[float, float]:
    deviances, counts = _null_deviances(piece)
    return counts @ deviances, counts @ deviances**2


def _largest_null_deviances(most: int, piece: FittedModel) -> Largest:
    return Largest.of(*_null_deviances(piece), most)


def _has_heavy_tails(full: FittedModel, residuals: Residuals) -> bool:
    """Whether a few observations hold so much of the null deviance that no resampling shows its spread."""
    model = full.part.model
    if residuals.kurtosis < PLAIN_KURTOSIS or model.classes or not has_free_scale(full.backend):
        return False
    total, squares = full.pieces.total(_null_moments)
    least = LEAST_HOLDERS if model.family.is_normal else min(_LEAST_HOLDERS_UNSQUARED, residuals.count / 20)
    if total**2 >= least * squares:
        return False
    # The tail ends well before the rows without an event, which a rare response has a cliff down to.
    tail = int(min(np.sqrt(residuals.count), full.pieces.total(partial(_support, None)).events(full) / 3))
    top = full.pieces.total(partial(_largest_null_deviances, tail + 1))
    largest = np.repeat(top.values, np.ceil(top.counts).clip(1, tail + 1).astype(np.intp))[: tail + 1]
    return bool(
        tail >= 5 and largest[-1] > 0 and np.log(largest[:-1] / largest[-1]).mean() > 1 / _LEAST_TAIL_INDEX
    )


@np.errstate(over="ignore")
def _information_sums(piece: FittedModel) -> np.ndarray:
    """The sums of the weights, and of the weighted information and its square."""
    sums = np.zeros(3)
    for rows in chunks(len(piece.backend.rows)):
        weights, information = piece.part.model.weights[rows], piece.information(rows)[0]
        own = np.divide(information, weights, out=np.zeros(len(weights)), where=weights > 0)
        sums += weights.sum(), information.sum(), information @ own
    return sums


def _pinned(full: FittedModel, rows: float) -> list[str]:
    """Whether the link limits the linear predictor, and a few rows at that limit hold the fit in place.

    Any column then gains much by freeing those rows, and far more than the test expects of noise.
    """
    model = full.part.model
    if model.is_linear or (model.is_unitless and not model.is_bounded):
        return []
    if full.status != Convergence.AT_EDGE:
        weight, total, squares = full.pieces.total(_information_sums)
        least = min(_LEAST_INFORMED_ROWS / rows, _LEAST_INFORMED_SHARE)
        if not (total > 0 and total / weight < least * (squares / total)):
            return []
    return [
        f"Under the {model.link} link a few extreme rows hold the fit in place, so even noise gains much by "
        f"freeing them. Use link: {model.mean_family.default_link}, or let strong numbers curve with bs()."
    ]


def _few_clusters(count: int, effective: float, where: str, sample: Sample) -> str:
    uneven = f", so unequal that they count as {effective:.1f}," if count >= _LEAST_CLUSTERS else ""
    cause = f"{counted(count, 'cluster')}{where}{uneven} are too few to tell chance from signal."
    if design_of(sample):
        return f"{cause} Analyse a domain that reaches more of the survey's units, or pool several years."
    if sample.weights.sampling is not None:
        cause += " If their codes repeat across a survey's strata, give those as sampling_strata."
    return (
        f"{cause} To judge the players within these clusters, list that column under controls and leave out "
        "cluster."
    )


def _few_degrees(degrees: float) -> str:
    return (
        f"The survey's design has {counted(degrees, 'degree')} of freedom in these rows, too few to tell "
        "chance from signal. Analyse a domain that reaches more of its units, or pool several years."
    )


def _of_grid(full: FittedModel, grid: Grid) -> ReasonsToWithhold:
    fitted, sample = full.backend, full.part.sample
    notes = [
        f"The {sample.rows:,} rows are cells of a fixed grid and not a sample, so chance is the variation "
        f"within them, at a dispersion of {grid.dispersion:.3g}."
    ]
    if grid.degrees < 1 or not grid.dispersion > 1e-7 * fitted.null_deviance / sample.rows:
        return ReasonsToWithhold(nothing=[_EXACT])
    events = _support(None, full).events(full)
    if fitted.model.family.is_count and not fitted.model.family.is_truncated:
        events = float(sample.response.sum())
    few = [_few_events(events, fitted.rank)] if events < max(_LEAST_EVENTS, fitted.rank) else []
    no_test = few + _pinned(full, sample.rows)
    return ReasonsToWithhold(float(np.clip(grid.degrees, 1, 1e9)), no_test=no_test, notes=notes)


def _few_events(events: float, rank: int, where: str = "") -> str:
    return (
        f"The rarest kind of response occurs {counted(events, 'time')}{where}, too seldom for "
        f"{counted(rank, 'coefficient')}. Use more rows, or merge rare classes or levels."
    )


def reasons_to_withhold(full: FittedModel, residuals: Residuals, grid: Grid | None) -> ReasonsToWithhold:
    """Judge whether the rows suffice for the model. Where there are test rows, these must suffice too."""
    if grid:
        return _of_grid(full, grid)
    fitted, sample = full.backend, full.part.sample
    rank = -(-fitted.rank // fitted.model.equation_count)
    if fitted.deviance <= 1e-7 * fitted.null_deviance or residuals.count < 1.5 * rank:
        return ReasonsToWithhold(nothing=[_EXACT])
    sets: list[tuple[str, bool | None, int]] = [("", None, rank)]
    if sample.test is not None:
        sets = [(" among the training rows", False, rank), (" among the test rows", True, 1)]
    no_test = _pinned(full, residuals.count)
    no_intervals, degrees = [], []
    for where, tested, columns in sets:
        own = full.pieces.total(partial(_support, tested))
        rows = own.observations
        # Satterthwaite's degrees of freedom of a sum of squares.
        degrees.append(2 * residuals.effective * rows / residuals.count)
        if rows < max(_LEAST_ROWS, _ROWS_A_COLUMN * columns):
            no_intervals.append(
                f"{counted(round(rows))}{where} are too few for {counted(rank, 'coefficient')}: intervals "
                "would not cover. Use more rows, or merge levels."
            )
        elif (events := own.events(full)) < max(_LEAST_EVENTS, columns):
            (no_test if events < _LEAST_EVENTS else no_intervals).append(_few_events(events, rank, where))
        if own.clusters:
            sizes = own.clusters.sums
            count, effective = np.count_nonzero(sizes), sizes.sum() ** 2 / max(sizes @ sizes, 1e-300)
            degrees.append(_EFFECTIVE_SHARE * effective)
            if count < _LEAST_CLUSTERS or effective < _LEAST_EFFECTIVE_CLUSTERS:
                no_test.append(_few_clusters(int(count), effective, where, sample))
    no_values = [_HEAVY_TAILS] if _has_heavy_tails(full, residuals) else []
    least, notes = min(degrees), design_notes(sample)
    if design := design_of(sample):
        least = 1 / (1 / max(least, 1e-9) + lost_degrees(sample, design))
        if not no_test and (own_degrees := design.degrees(sample.cluster)) < _LEAST_DESIGN_DEGREES:
            no_test.append(_few_degrees(own_degrees))
    return ReasonsToWithhold(float(max(least, _LEAST_DEGREES)), [], no_test, no_intervals, no_values, notes)
