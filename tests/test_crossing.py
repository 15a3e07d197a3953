"""Any combination of features gives a sound result, or a refusal that names one of its keys."""

import pytest

import shapdist
from tests.crossing import assert_sound, combination


@pytest.mark.parametrize("seed", range(150))
def test_a_combination_is_sound_or_refused_by_name(seed):
    frame, keys = combination(seed)
    try:
        result = shapdist.analyze(frame, **keys)
    except shapdist.InputError as error:
        refusal = error
    else:
        assert_sound(result.content)
        assert result.content["players"][0] in str(result)
        assert not result.subsets["deviance"].isna().any()
        return
    assert not isinstance(refusal, shapdist.FitError) or keys.get("measure") == "heldout_kl"
    assert any(key in str(refusal) for key in set(keys) - {"response", "family", "predictors"})
