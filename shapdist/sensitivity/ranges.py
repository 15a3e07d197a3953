"""The doubt about a range that was guessed from the data, carried into a surrogate's resamples."""

from itertools import product

import numpy as np
from numpy.polynomial.legendre import leggauss

from shapdist.sensitivity.expansion import Expansion, Range, legendre


def on_likely_ranges(
    expansion: Expansion, coefficients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Write each resample's polynomial in the basis of ranges drawn for it: its powers and coefficients.

    The gap between a uniform sample's last value and the true end is close to exponential. With a
    smooth model and no noise, it is nearly all of the shares' error.
    """
    margins = [each.margin if isinstance(each, Range) else 0 for each in expansion.marginals]
    kept = list(map(tuple, expansion.powers.tolist()))
    # On another range, a polynomial has parts of all lower degrees.
    lowered = (
        product(
            *(range(power + 1) if margin else [power] for power, margin in zip(term, margins, strict=True))
        )
        for term in kept
    )
    terms = list(dict.fromkeys([*kept, *(term for each in lowered for term in each)]))
    places = {term: place for place, term in enumerate(terms)}
    moved = np.zeros((len(terms), len(coefficients)))
    moved[: len(kept)] = coefficients.T
    for i in np.flatnonzero(margins):
        low, high = margins[i] * (rng.exponential(size=(2, len(coefficients))) - 1)
        change = _change_of_basis(-low, 1 + high, int(expansion.powers[:, i].max()))
        before = moved.copy()
        for place, term in enumerate(terms):
            if power := term[i]:
                lower = [places[(*term[:i], each, *term[i + 1 :])] for each in range(power + 1)]
                moved[place] -= before[place]
                moved[lower] += change[power, : power + 1] * before[place]
    powers = np.array(terms)
    varies = powers.any(axis=1)
    return powers[varies], moved[varies].T


def _change_of_basis(low: np.ndarray, high: np.ndarray, degree: int) -> np.ndarray:
    """Entry (j, k, r): how much of polynomial k on the range r there is in polynomial j on [0, 1]."""
    nodes, weights = leggauss(degree + 1)
    nodes = (nodes + 1) / 2
    old = legendre(low[:, None] + (high - low)[:, None] * nodes, degree)
    return (old.mT @ (legendre(nodes, degree) * weights[:, None] / 2)).transpose(1, 2, 0)
