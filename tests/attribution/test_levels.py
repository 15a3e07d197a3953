"""The parts of the multilevel estimate, on arrays."""

import numpy as np
from numpy.testing import assert_allclose

from shapdist.attribution import levels, orderings
from shapdist.model.gram import GramFitter
from shapdist.model.subsets import Orderings


def test_stratified_orderings_are_uniform_and_vary_less_than_random_ones():
    alone, rng = [[player] for player in range(5)], np.random.default_rng(0)
    positions = orderings.stratified_orderings(rng, 3000, alone)
    counts = np.unique(positions[2::8], axis=0, return_counts=True)[1]
    assert len(counts) == 120
    assert np.square(counts - 25).sum() / 25 < 170
    random = orderings.random_orderings(rng, 12_000, alone)
    own, plain = (np.square(each - 2).reshape(-1, 8, 5).mean(axis=1).var() for each in (positions, random))
    assert own < 0.8 * plain


def test_stratified_orderings_keep_groups_together():
    positions = orderings.stratified_orderings(np.random.default_rng(0), 20, [[0, 3, 4], [1], [2, 5]])
    assert (np.ptp(positions[:, [0, 3, 4]], axis=1) == 2).all()
    assert (np.ptp(positions[:, [2, 5]], axis=1) == 1).all()


def test_a_curve_finds_the_polynomial_between_two_games():
    rng = np.random.default_rng(0)
    positions = orderings.random_orderings(rng, 50, [[player] for player in range(8)])
    quadratic = 1 - orderings.prefixes(positions) @ rng.dirichlet(np.ones(8))
    assert_allclose(levels.Curve.of(quadratic, quadratic**2, positions)(quadratic), quadratic**2, atol=1e-3)


def test_a_pilot_that_serves_some_players_keeps_every_sum():
    missed, is_chosen = np.random.default_rng(0).normal(size=(20, 6)), np.arange(6) < 2
    found = levels.only_of(missed, is_chosen)
    assert_allclose(found.sum(axis=1), missed.sum(axis=1))
    assert not found[:, ~is_chosen].any()


def test_two_errors_of_a_few_skewed_pairs_hold_nine_values_in_ten():
    rng, scales = np.random.default_rng(0), np.geomspace(1, 1e-3, 30)
    many, beyond = rng.exponential(size=(200, 30)) * scales, []
    for pairs in (2, 4):
        for _ in range(100):
            left = (rng.exponential(size=(pairs, 30)) - 1) * scales / 10
            errors = np.sqrt(levels.covariance_of_few(left, many, np.zeros(30)).diagonal())
            beyond += [np.abs(left.mean(axis=0)) > 2 * errors]
    assert 0.002 < np.mean(beyond) < 0.1


def test_an_approximation_from_both_ends_is_that_from_one():
    rng = np.random.default_rng(0)
    narrow = [(), (0,), (0,), (1,), (2,), (0, 2), (3,)], [(), (0,), (1,), (2,), (3,), (3,)]
    # So many columns are factored in blocks.
    wide = [(), *[(0,)] * 300, *[(1,)] * 120, (2,), (3,)]
    for column_players in (*narrow, wide):
        rows = 6 * len(column_players)
        columns = rng.normal(size=(rows, 1 + len(column_players))) + rng.normal(size=(rows, 1))
        fitter = GramFitter(columns.T @ columns, column_players, 4)
        some = Orderings(orderings.random_orderings(rng, 10, [[0], [1], [2], [3]]))
        assert_allclose(fitter.deviances(some), fitter.evaluate(some)["deviance"], rtol=1e-10)
