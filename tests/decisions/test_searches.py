"""The searches agree with their definitions, and with refits that the user could ask for."""

import math
from itertools import combinations

import numpy as np
import pytest

import shapdist
from shapdist.analysis import interactions, searching
from shapdist.attribution.overlaps import best_masks, exact_overlaps, overlap_weights, sampled_overlaps
from shapdist.attribution.selection import Leaders
from shapdist.attribution.shapley import members_of
from tests.analysis.lakes import as_if_large, policies, write_lake

FIND = ["best_models", "overlaps", "missing_interactions"]
CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure"}


@pytest.fixture(scope="module")
def frame():
    rows, rng = policies(3000), np.random.default_rng(1)
    rows["copy"] = rows.x + 0.3 * rng.normal(size=len(rows))
    rows["claims"] = rng.poisson(rows.exposure * np.exp(rows.x * np.where(rows.kind == "a", 0.8, 0.2)))
    return rows


@pytest.mark.parametrize("players", [2, 3, 6, 7])
def test_overlaps_and_best_subsets_follow_their_definitions(players):
    values, masks = np.random.default_rng(players).normal(size=2**players), np.arange(2**players)
    sizes, expected = np.bitwise_count(masks), []
    for a, b in combinations(2 ** np.arange(players), 2):
        rest = masks[masks & (a | b) == 0]
        weights = [1 / ((players - 1) * math.comb(players - 2, size)) for size in sizes[rest]]
        expected.append((values[rest | a] + values[rest | b] - values[rest | a | b] - values[rest]) @ weights)
    pairs = np.triu_indices(players, 1)
    assert exact_overlaps(values)[pairs] == pytest.approx(expected)
    assert overlap_weights(players) @ values == pytest.approx(expected)
    assert list(values[best_masks(values)]) == [values[sizes == size].max() for size in range(players + 1)]

    def lookup(_, members):
        return values[members @ 2 ** np.arange(players)]

    found, errors = sampled_overlaps(lookup, players, 400, np.random.default_rng(0))
    assert (np.abs(found[pairs] - expected) <= 4 * errors[pairs] + 1e-12).all()


@pytest.mark.parametrize("budget", [0, 30, 100, 10_000])
def test_what_branch_and_bound_proves_is_true(budget):
    for seed in range(10):
        # The weight that a union of sets covers never falls as sets are added.
        rng = np.random.default_rng(seed)
        covers, weights = rng.random((9, 30)) < 0.2, rng.exponential(size=30) ** 3

        def values_of(members, covers=covers, weights=weights):
            return (members @ covers) @ weights

        leaders, every = Leaders(values_of, 9, 1e-12), values_of(members_of(np.arange(512), 9))
        leaders.enter(np.ones((1, 9), bool))
        leaders.try_all_of_the_rare_sizes(0)
        leaders.branch_and_bound(budget)
        is_best = np.isclose(leaders.values, every[best_masks(every)])
        assert is_best[1:][leaders.proven[1:]].all()
        assert leaders.proven.all() or budget < 512


@pytest.mark.parametrize("free_seconds", [0, 0.05])
def test_a_sampled_run_finds_what_an_exact_one_does(frame, free_seconds, monkeypatch):
    monkeypatch.setattr(searching, "_FREE_SECONDS", free_seconds)
    keys = CLAIMS | {"predictors": ["noise", "copy", "x", "kind", "year"], "interactions": [["x", "kind"]]}
    keys |= {"find": FIND[:2], "bootstrap": False, "tolerance": 0.05}
    exact, sampled = (shapdist.analyze(frame, method=method, **keys) for method in ("exact", "sampled"))
    assert list(sampled.best_models.players) == list(exact.best_models.players)
    assert list(sampled.best_models.value) == pytest.approx(list(exact.best_models.value), abs=1e-7)
    assert sampled.overlaps.index[0] == exact.overlaps.index[0] == ("copy", "x")
    assert (sampled.overlaps.value - exact.overlaps.value).abs().max() < 0.2 * exact.overlaps.value.max()


@pytest.mark.parametrize(
    "keys",
    [
        CLAIMS | {"cluster": "hospital", "measure": "aic"},
        CLAIMS | {"measure": "heldout_kl", "holdout": {"folds": 2}},
        {"response": "claims", "family": "hurdle_poisson"},
        {"response": "grade", "family": "multinomial_logit"},
        {"response": "cost", "family": "cox", "event": "event"},
    ],
    ids=lambda keys: keys["family"],
)
def test_an_interaction_gains_what_naming_it_adds(frame, keys):
    keys = keys | {"predictors": ["bs(x, df=3)", "kind"], "bootstrap": False}
    lacking = shapdist.analyze(frame, find="missing_interactions", **keys)
    named = shapdist.analyze(frame, interactions=[keys["predictors"]], **keys)
    missing, own = lacking.missing_interactions.iloc[0], named.interactions.iloc[0]
    assert missing.gain == pytest.approx(named.total - lacking.total, rel=1e-4)
    assert list(own[missing.index]) == pytest.approx(list(missing), rel=0.02, abs=1e-6)


def test_the_screen_keeps_the_planted_pair_on_both_routes(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(interactions, "_MOST_FITTED", 2)
    keys = CLAIMS | {"predictors": ["noise", "x", "area", "kind"], "find": FIND}
    in_memory = shapdist.analyze(frame, **keys)
    with as_if_large(800):
        partitioned = shapdist.analyze(write_lake(frame, tmp_path), route="partitioned", **keys)
    for result in (in_memory, partitioned):
        assert result.missing_interactions.index[0] == ("x", "kind")
        assert list(result.missing_interactions.p < 0.05) == [True, False]
    ours, theirs = (result.missing_interactions.gain.iloc[0] for result in (partitioned, in_memory))
    assert ours == pytest.approx(theirs, rel=1e-5)


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_last_is_the_value_of_a_lone_player_beside_controls(frame, method):
    players, keys = ["x", "copy", "noise", "kind"], CLAIMS | {"tolerance": 0.05}
    result = shapdist.analyze(frame, predictors=players, groups={"both": players[:2]}, method=method, **keys)
    for row, own in [(result.importance.loc["x"], ["x"]), (result.groups.loc["both"], players[:2])]:
        controls = [name for name in players if name not in own]
        alone = shapdist.analyze(frame, predictors={"own": own}, controls=controls, **keys).importance.iloc[0]
        found = [row["last"], row.last_corrected, row.last_lower, row.last_upper]
        expected = [alone.shapley, alone.corrected, alone.lower, alone.upper]
        assert found == pytest.approx(expected, abs=0.3 * alone.se)
    assert result.importance.last_p["copy"] > 0.05 > result.importance.noise_p["copy"]


def test_the_report_says_what_to_do(frame, tmp_path):
    keys = {"predictors": ["x", "copy", "kind", "noise"], "interactions": [["noise", "kind"]], "find": FIND}
    result = shapdist.analyze(frame, **CLAIMS | keys)
    overlap = result.overlaps.iloc[0]
    assert 0 < overlap.lower < overlap.corrected < overlap.upper
    assert result.best_models.reproducibility[4] == 1
    for text in (result.to_html(), result.to_markdown()):
        for advice in (
            "Add x × kind",
            "shared by “x” with “copy”",
            "short model, take “x”",
            "drop “kind:noise”",
        ):
            assert advice in text
    result.to_excel(tmp_path / "result.xlsx")
    assert shapdist.Result(result.to_dict()).best_models.equals(result.best_models)
