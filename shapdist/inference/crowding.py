"""What a sparse player gains by chance beside other terms of many columns.

Those terms are fitted anew whenever the player enters, which a shuffled copy on top of their fit as an offset
misses. The miss is a share of the chance gain, so with enough levels it is many standard errors. Here one
copy is fitted together with them. A column's gain is then stated as a multiple of the model's dispersion,
which follows the signal that a subset omits, so the multiple depends on little but the subset's rank.
"""

import numpy as np

from shapdist.data.sample import Term
from shapdist.data.terms.limits import width_of
from shapdist.inference.residuals import Residuals
from shapdist.inference.shuffling import copies_in_memory, offsets_of
from shapdist.model.interface import Convergence, SubsetModel

_WIDE_TERM = 10
# The other terms count where they could move the chance gain by this many of its standard deviations.
_LEAST_SHIFT = 0.15


def crowd_of(fitted: SubsetModel, residuals: Residuals, players: tuple[int, ...]) -> list[Term]:
    """The wide terms beside a sparse player, or none where their columns are too few to matter."""
    if not (players and fitted.model.family.has_order) or fitted.model.follow_up is not None:
        return []
    wide = [term for term in fitted.terms if width_of(term) >= _WIDE_TERM and not term.is_shrunk]
    others = [term for term in wide if players[0] not in term.players]
    columns = fitted.parameters.degrees_of_freedom(players)
    share = min(sum(map(width_of, others)), fitted.rank - columns) / residuals.count
    return others if share * np.sqrt(columns / 2) > _LEAST_SHIFT else []


def _multiple(copy: SubsetModel, residuals: Residuals, columns: int, rank: float) -> float:
    """What each of a copy's ``columns`` gains, over the dispersion that it leaves in a model of that rank."""
    if not copy.has_deviance or copy.status == Convergence.FAILED or columns <= 0:
        return np.nan
    dispersion = residuals.dispersion
    if not copy.model.classes:
        scores, curvatures = copy.rows.derivatives(copy.coefficients)
        dispersion = float(scores[0] @ scores[0] / curvatures.sum())
    kept = max(1 - rank / residuals.count, 1 / residuals.count)
    return (copy.null_deviance - copy.deviance) / columns * kept / max(dispersion, 1e-300)


def chance_multiples(
    fitted: SubsetModel,
    frequency: np.ndarray | None,
    residuals: Residuals,
    players: tuple[int, ...],
    crowd: list[Term],
    seed: int,
) -> tuple[float, float]:
    """A column's mean gain over the dispersion, where the player enters first and last. It may be NaN."""
    offsets, first, last, columns = offsets_of(fitted, players)[0], [], [], []
    for alone, on_top in copies_in_memory(fitted, frequency, players, offsets, seed):
        columns.append(alone.rank - alone.model.null_rank)
        first.append(_multiple(alone, residuals, columns[-1], alone.rank))
        last.append(_multiple(on_top, residuals, columns[-1], fitted.effective_rank))
    # It is the first copy again, so most of its chance cancels.
    (together,) = next(iter(copies_in_memory(fitted, frequency, players, offsets[1:], seed, crowd)))
    refitting = _multiple(together, residuals, columns[0], fitted.effective_rank) / max(last[0], 1e-300)
    return float(np.mean(first)), float(np.mean(last) * refitting)
