"""Any combination of keys gives a sound result, or a refusal that names one of them."""

import re
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

import shapdist
from shapdist.config.schema import Config
from shapdist.families.catalog import NAMES
from tests.analysis.lakes import as_if_large, by_position
from tests.crossing import REFUSED, SEEDS, combination, stored
from tests.soundness import assert_sound

SOUND = sorted(set(SEEDS) - REFUSED)
# These say where and when a run happens, and change no figure.
OF_RUNS = {"output", "dask", "schedule", "monitor"}
FORMS = {
    *("credibility(", "variance=", "lump(", "te(", "bs(", "dx_*", "pro?y", "*on*", "we?k", "delta"),
    *("rebase", "folds", "column", "heldout_kl", "predicted", "sampled", "percentile", "refit"),
    *("best_models", "overlaps", "missing_interactions", "category", "impute", "multiple_imputation"),
}
SPELLED_OUT = {"dx_*": ["dx_heart", "dx_lung"], "pro?y": ["proxy"]}
BESIDE_THE_VALUES = {"route", "method", "find", "inference", "robust_se", "correction", "scores", "absolute"}
BESIDE_THE_VALUES |= {"predictions", "labels", "groups", "exclude", "data"}
OF_THE_DESIGN = {"cluster", "id", "sampling_strata", "replicate_weights"}


def analysed(frame, keys, folder):
    if keys.keys().isdisjoint(["data", "route"]):
        return shapdist.analyze(frame, **keys)
    keys = stored(frame, keys, folder)
    with as_if_large(sample_rows=500):
        return shapdist.analyze(keys.pop("data"), **keys)


def spelled_out(terms):
    if isinstance(terms, dict):
        return [{name: spelled_out(term) for name, term in terms.items()}]
    return (
        [name for term in terms for name in spelled_out(term)]
        if isinstance(terms, list)
        else SPELLED_OUT.get(terms, [terms])
    )


def plain_twin(frame, keys):
    """The same values by the plainest way: exact, in memory, and without patterns or anything beside."""
    frame = frame.replace({"weak": {-99: np.nan}})
    plain = {key: value for key, value in keys.items() if key not in BESIDE_THE_VALUES}
    plain |= {key: spelled_out(plain[key]) for key in ("predictors", "controls") if key in plain}
    has_folds = keys.get("measure") == "heldout_kl" and "column" not in keys.get("holdout", {})
    # Folds and imputations are drawn by the rows' places and their design.
    if not has_folds and "imput" not in keys.get("missing", ""):
        plain = {key: value for key, value in plain.items() if key not in OF_THE_DESIGN}
        # Knots take no account of weights, and an outlier is a whole row.
        if "frequency" in plain and not re.search(r"\b(bs|te)\(|outliers", repr(plain)):
            frame = frame.loc[frame.index.repeat(frame[plain.pop("frequency")])]
        frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    with by_position() if "route" in keys else nullcontext():
        return shapdist.analyze(frame, **plain | {"bootstrap": False})


def assert_same_values(result, twin):
    slack = 1e-6 * max(1, abs(twin.total))
    assert (result.total, result.baseline) == pytest.approx((twin.total, twin.baseline), abs=slack)
    assert result.record.players == twin.record.players
    for player, row in result.record.importance.items():
        expected = twin.record.importance[player]
        assert (row.first, row.last) == pytest.approx((expected.first, expected.last), abs=slack), player
        assert abs(row.shapley - expected.shapley) <= slack + 5 * (row.sampling_error or 0), player
    for ours, theirs in ((result.parts, twin.parts), (result.segments, twin.segments)):
        assert ours.keys() == theirs.keys()
        for name in ours:
            assert_same_values(ours[name], theirs[name])


@pytest.mark.parametrize("seed", SOUND)
def test_a_combination_is_sound_and_has_the_values_of_its_plain_twin(seed, tmp_path):
    frame, keys = combination(seed)
    result = analysed(frame, keys, tmp_path)
    assert_sound(result.to_dict())
    assert "region" in str(result)
    assert not result.subsets["deviance"].isna().any()
    assert_same_values(result, plain_twin(frame, keys))


@pytest.mark.parametrize("seed", sorted(REFUSED))
def test_a_combination_without_meaning_is_refused_by_name(seed, tmp_path):
    frame, keys = combination(seed)
    with pytest.raises(shapdist.InputError) as refusal:
        analysed(frame, keys, tmp_path)
    if refusal.type is shapdist.FitError:
        # Only predictions for other rows can fail, and here only in a segment of a few rows.
        assert keys.keys() & {"holdout", "gap"}
        assert str(refusal.value).startswith("In segment")
    assert any(key in str(refusal.value) for key in set(keys) - {"response", "family", "predictors"})


def test_few_are_refused_and_every_key_family_and_form_succeeds():
    """The tests above hold each seed to its side, so a new refusal must be listed, and then counts here."""
    successes = Counter()
    for seed in SOUND:
        _, keys = combination(seed)
        successes.update([*keys, keys["family"], *(form for form in FORMS if form in repr(keys))])
    assert len(SOUND) >= 0.85 * len(SEEDS)
    wanted = {*Config.model_fields, *NAMES, *FORMS} - OF_RUNS
    assert {name for name in wanted if successes[name] < 2} == set()
