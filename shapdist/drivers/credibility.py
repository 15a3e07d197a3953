"""The line of a player with credibility terms in the analysis of deviance."""

import numpy as np
from scipy import special

from shapdist.drivers.estimates import JointTest, pooled_test
from shapdist.drivers.regression import Regression
from shapdist.inference.buckets import Sampling
from shapdist.inference.credibility import Levels
from shapdist.inference.level_sums import SampledRows
from shapdist.model.fitted import FittedModel


def _sampled(piece: FittedModel) -> SampledRows:
    return SampledRows(piece.backend, Sampling.of(piece.part.sample))


def shrunk_test(fit: Regression, player: int, gain: float, others: JointTest | None) -> JointTest:
    """Its ``gain`` in penalised deviance, scaled so that it has the p of the test of σ² = 0.

    ``others`` tests any other columns of the player. Bonferroni's rule then joins the two tests.
    """
    full = fit.full
    names = [term.name for term in full.backend.terms if term.is_shrunk and term.players == (player,)]
    p = (
        Levels(full.backend, names, full.pieces.each(_sampled), fit.observations)
        .test(is_last=True)
        .probability
    )
    if others:
        p = min(2 * np.fmin(p, pooled_test([others])[2]), 1.0)
    statistic, df = max(gain / fit.dispersion, 1e-100), max(full.degrees_of_freedom[player], 1)
    return JointTest(statistic, df, np.inf, special.chdtri(df, max(p, 1e-300)) / statistic)
