"""What the rows of a gap's two groups can bear: whether it has a value, and whether it has intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shapdist.config.wording import counted, listed, quoted
from shapdist.data.sample import Sample, Term
from shapdist.families.model import Model
from shapdist.inference.buckets import Sampling
from shapdist.model.fitted import FittedModel, fit_full_model
from shapdist.model.gap import Fits, GapModel
from shapdist.model.gap_rows import GapRows
from shapdist.model.parts import NothingToExplain
from shapdist.partitions.tallies import Tally

# What each group needs for intervals.
_LEAST_ROWS, _LEAST_EVENTS, _LEAST_CLUSTERS = 15, 5, 5
_MOST_ABSORBED = 0.9


class Support(NamedTuple):
    """What the groups hold. Each array's first axis is the group.

    Attributes
    ----------
    counts, responses : the trials, and the sum of their responses, on the response's lower edge and off it.
    sizes, squares : the denominator of the rate, and the sum of the squares of its observations' parts.
    clusters : each cluster's part of that denominator, or None without clusters.
    """

    rows: np.ndarray
    observations: np.ndarray
    counts: np.ndarray
    responses: np.ndarray
    sizes: np.ndarray
    squares: np.ndarray
    clusters: Tally | None

    @classmethod
    def of(cls, piece: GapRows) -> "Support":
        part, side, sizes = piece.first.part, piece.side.astype(np.intp), piece.sizes
        frequencies, y = part.sample.weights.frequencies, part.model.response
        trials = frequencies if part.sample.trials is None else frequencies * part.sample.trials
        kinds = 2 * side + (y > (part.model.family.domain.edges or (-np.inf,))[0])
        counts, responses = (np.bincount(kinds, each, 4).reshape(2, 2) for each in (trials, trials * y))
        by_cluster = None
        if (clusters := Sampling.of(part.sample).clusters) is not None:
            cells = np.bincount(2 * clusters.astype(np.intp) + side, sizes, 2 * int(clusters.max()) + 2)
            by_cluster = Tally(cells.reshape(-1, 2).T)
        observations, total, squares = (
            np.bincount(side, each, 2) for each in (frequencies, sizes, sizes * sizes / frequencies)
        )
        return cls(
            np.bincount(side, minlength=2), observations, counts, responses, total, squares, by_cluster
        )

    def shortfalls(self, model: Model, labels: Sequence[str]) -> Iterator[str]:
        """Why the groups are too small for intervals. ``model`` is the first part's."""
        for side, label in enumerate(map(quoted, labels)):
            seen = self.counts[side] > 0
            counts = self.counts[side, seen]
            events = model.family.events(self.responses[side, seen] / counts, counts, 0)
            if self.observations[side] < _LEAST_ROWS:
                cause = f"has {counted(round(self.observations[side]))}"
            elif events < _LEAST_EVENTS:
                cause = f"has the rarer kind of response {counted(round(events), 'time')}"
            elif self.clusters and (effective := _effective(self.clusters.sums[side])) < _LEAST_CLUSTERS:
                count = np.count_nonzero(self.clusters.sums[side])
                cause = f"lies in {counted(count, 'cluster')}"
                cause += f", so unequal that they count as {effective:.1f}" * int(count >= _LEAST_CLUSTERS)
            else:
                continue
            yield f"The group {label} {cause}: too few to tell chance from a gap. Use more rows."

    @property
    def cluster_count(self) -> int:
        return int(np.count_nonzero(self.clusters.sums.sum(axis=0))) if self.clusters else 0

    @property
    def share_between_clusters(self) -> float:
        """How much of the variance of the groups' indicator lies between clusters."""
        if not self.clusters:
            return 0.0
        sizes, share = self.clusters.sums.sum(axis=0), self.sizes[1] / self.sizes.sum()
        excess = (self.clusters.sums[1] - share * sizes)[sizes > 0]
        return float(excess @ (excess / sizes[sizes > 0]) / (sizes.sum() * share * (1 - share)))


def _effective(sizes: np.ndarray) -> float:
    """Kish's number of equal units."""
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1e-300))


def columns_between(full: FittedModel, clusters: np.ndarray | None, with_shrunk: bool = False) -> np.ndarray:
    """By player, and last for the controls, how many of its columns are the same throughout each cluster."""
    sample, parameters = full.part.sample, full.backend.parameters
    found = np.zeros(len(sample.players) + 1)
    if clusters is None:
        return found
    witness = np.empty(int(clusters.max()) + 1, np.intp)
    witness[clusters] = np.arange(len(clusters))
    some = slice(None, None, len(clusters) // 20_000 + 1)
    for place, term in enumerate(sample.terms):
        if term.is_shrunk and not with_shrunk:
            continue
        columns = [*term.values, *([] if term.codes is None else [term.codes])]
        if all(np.array_equal(column[some], column[witness[clusters[some]]]) for column in columns):
            width = np.count_nonzero((parameters.term == place) & parameters.is_estimated)
            if term.is_shrunk:
                members = np.isin(np.arange(len(sample.players)), term.players)
                with_it, without = full.backend.shrunk_degrees(np.array([members, members & False]))
                width = with_it - without * bool(term.players)
            found[max(term.players, default=-1)] += width
    return found


@dataclass(frozen=True)
class Overfit:
    """How much of a predicted gap is there only because the model was fitted to these very rows.

    Columns of pure noise fit a share of anything, and so of the gap that the model leaves. That share is
    their number over the effective number of rows, or of clusters for a column that describes clusters.

    Attributes
    ----------
    by_column : that share for one column of each part.
    between : by player, and last for the controls, what its columns of whole clusters add to it.
    """

    by_column: Sequence[float]
    between: np.ndarray

    @classmethod
    def of_model(cls, fulls: Sequence[FittedModel], support: Support) -> "Overfit":
        share = support.squares.sum() / support.sizes.sum() ** 2
        by_column = [share * fulls[0].size.observations / full.size.observations for full in fulls]
        of_cluster = 0.0
        if support.clusters:
            of_cluster = support.share_between_clusters / _effective(support.clusters.sums.sum(axis=0))
        between = columns_between(fulls[0], Sampling.of(fulls[0].part.sample).clusters, with_shrunk=True)
        return cls(by_column, max(of_cluster - share, 0) * between)

    def of(self, model: GapModel, fits: Fits, unexplained: np.ndarray) -> np.ndarray:
        """Each subset's overfit, from the gap that it leaves."""
        parts = zip(model.backends, fits, self.by_column, strict=True)
        shares = np.max(
            [(own.rank - 1 + glm.shrunk_degrees(own.members)) * each for glm, own, each in parts], axis=0
        )
        shares = np.minimum(shares + fits[0].members @ self.between[:-1] + self.between[-1], _MOST_ABSORBED)
        return shares / (1 - shares) * unexplained


def inflation_among(clusters: int, columns: float) -> float:
    """For the variance of clusters' sums, where so many columns beside the intercept describe clusters."""
    return (clusters - 1) / max(clusters - 1 - columns, 2 * clusters / 3 - 1, 0.5)


def inflation_of(fulls: Sequence[FittedModel], support: Support) -> float:
    """The share by which a fit shrinks its own residuals is put back into the variances."""
    if clusters := support.cluster_count:
        between = columns_between(fulls[0], Sampling.of(fulls[0].part.sample).clusters)
        return inflation_among(clusters, between.sum())
    return max(
        full.size.observations / max(full.size.observations - full.backend.effective_rank, 1)
        for full in fulls
    )


def refuse_one_group(rows: np.ndarray, sample: Sample) -> None:
    """``rows`` counts those of each group."""
    if not rows.all():
        raise NothingToExplain(f"No row is of the group {quoted(sample.sides[rows.argmin()])}.")


def refuse_spanned(full: FittedModel, between: str) -> None:
    """Refuse an adjusted gap where the other terms tell the groups apart. Its split would be arbitrary."""
    part = full.outline
    side = part.sample.side
    assert side is not None
    if not full.backend.parameters.is_aliased.any() or side.min() == side.max():
        return

    def is_other(term: Term) -> bool:
        return not term.is_shrunk and (bool(term.players) or term.name != between)

    sample = replace(part.sample, terms=tuple(filter(is_other, part.sample.terms)))
    model = Model("gaussian", "identity", side.astype(float), np.ones(len(side)))
    of_group = fit_full_model(replace(part, sample=sample, model=model), full.backend.spec)
    least, players = 1e-9 * of_group.null_deviance, len(sample.players)
    if of_group.deviance > least:
        return
    alone = of_group.fit_subsets(np.eye(players + 1, players, dtype=bool)).deviance <= least
    who = listed(np.array(sample.players)[alone[:-1]]) or "the players together"
    raise NothingToExplain(
        f"gap: {quoted(between)} follows exactly from {'the controls' if alone[-1] else who}, so no rows of "
        "the two groups are alike, and there is nothing to compare them on. Leave that out, merge its "
        "levels, or use kind: predicted."
    )
