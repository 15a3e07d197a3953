import json
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pydantic import ValidationError
from scipy import stats

import shapdist
from shapdist.analysis.effects import prepare, reduce
from shapdist.config.sensitivity import SensitivityConfig
from shapdist.engine.local import evaluate
from tests.sensitivity.problems import sum_and_product

UNIFORMS = {name: {"distribution": "uniform", "loc": -1, "scale": 2} for name in "cab"}
SAME_UNIFORMS = dict.fromkeys("cab", stats.uniform(-1, 2))
CORRELATION = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
MODEL = "def f(x):\n    return x[:, 0] + x[:, 1] * x[:, 2]\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "model.py").write_text(MODEL)
    points = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    pd.DataFrame(points, columns=list("cab")).assign(y=sum_and_product(points)).to_parquet(
        tmp_path / "runs.parquet"
    )
    return tmp_path


def config(folder, **keys):
    keys = {"model": "model.py:f", "inputs": UNIFORMS, "n": 256} | keys
    return SensitivityConfig.model_validate({"sensitivity": keys}, context={"folder_of": lambda _: folder})


def of_runs(folder, bounds=None, **keys):
    surrogate = {"data": "runs.parquet", "response": "y", "degrees": [2, 1], "bounds": bounds or {}}
    return config(folder, model=None, surrogate=surrogate, **keys)


def result_of(config):
    """The result, with all that a run stores or sends passed through its format."""
    config = SensitivityConfig.model_validate(
        json.loads(json.dumps(config.model_dump(mode="json"), allow_nan=False))
    )
    prepared = prepare(config)
    read = evaluate(cloudpickle.loads(cloudpickle.dumps(prepared.job)))
    stored = json.dumps(prepared.plan.to_dict(), allow_nan=False)
    return reduce(config, type(prepared.plan).model_validate_json(stored), read)


def fingerprint(config):
    return prepare(config).fingerprints().run


def test_a_config_gives_the_numbers_of_the_python_call(folder):
    expected = shapdist.shapley_effects(sum_and_product, SAME_UNIFORMS, correlation=CORRELATION, n=256)
    assert result_of(config(folder, correlation=CORRELATION)).to_dict() == expected.to_dict()


def test_a_truncated_normal_takes_infinite_and_null_bounds(folder):
    normal = {"names": list("pqr"), "mean": [0, 1, 0], "cov": CORRELATION, "lower": [-np.inf, None, 0]}
    inputs = shapdist.TruncatedNormal([0, 1, 0], CORRELATION, [-np.inf, -np.inf, 0], names=list("pqr"))
    expected = shapdist.shapley_effects(sum_and_product, inputs, n=256)
    assert result_of(config(folder, inputs={"normal": normal})).to_dict() == expected.to_dict()


def test_an_input_may_be_called_normal(folder):
    inputs = {
        "normal": {"distribution": "norm"},
        "a": UNIFORMS["a"],
        "b": {"distribution": "randint", "low": 0, "high": 3},
    }
    assert result_of(config(folder, inputs=inputs)).to_dict()["players"] == ["normal", "a", "b"]


@pytest.mark.parametrize("model", ["trap.py:f", "trap:f", "trap.inner:f"])
def test_validating_runs_no_code(folder, model):
    (folder / "trap.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()\n{MODEL}")
    sys.path.insert(0, str(folder))
    assert config(folder, model=model).names_code
    assert not (folder / "ran").exists()
    assert not of_runs(folder).names_code


def test_the_fingerprint_follows_what_the_shards_depend_on(folder):
    first = fingerprint(config(folder))
    assert fingerprint(config(folder, level=0.5, thread_safe=True, n=200, method="exhaustive")) == first
    changes = [
        {"seed": 1},
        {"n": 512},
        {"method": "permutation"},
        {"max_order": 1},
        {"max_order": 2},
        {"evaluation_seconds": 10},
        {"correlation": CORRELATION},
        {"inputs": dict(reversed(UNIFORMS.items()))},
        {"inputs": UNIFORMS | {"a": {"distribution": "uniform"}}},
    ]
    assert len({first, *(fingerprint(config(folder, **change)) for change in changes)}) == len(changes) + 1


@pytest.mark.parametrize("model", ["outer.py:f", "outer:f", "beams.inner:f"])
def test_an_edit_to_a_module_that_the_model_imports_takes_effect(folder, model):
    (folder / "beams").mkdir()
    (folder / "beams/__init__.py").touch()
    (folder / "beams/inner.py").write_text(
        "def f(x):\n    from beam_parts import COLUMN\n    return x[:, COLUMN]"
    )
    (folder / "outer.py").write_text("from beams.inner import f")
    seen = []
    for column in ("0", "1 + 1"):
        (folder / "beam_parts.py").write_text(f"COLUMN = {column}")
        now = config(folder, model=model)
        seen.append((fingerprint(now), result_of(now).importance["shapley"].idxmax()))
    assert seen[0][0] != seen[1][0]
    assert [leader for _, leader in seen] == ["c", "b"]


@pytest.mark.parametrize("changed", ["model.py", "mesh.dat"])
def test_an_edit_to_the_model_or_its_files_changes_the_fingerprint(folder, changed):
    (folder / "mesh.dat").write_text("1")
    before = fingerprint(config(folder, files=["mesh.dat"]))
    (folder / changed).write_text(MODEL + "# edited")
    assert fingerprint(config(folder, files=["mesh.dat"])) != before


def test_an_installed_function_may_be_named(folder):
    result = result_of(config(folder, model="tests.sensitivity.problems:sum_and_product"))
    assert result.to_dict() == result_of(config(folder)).to_dict()


def test_an_edit_to_a_surrogates_data_changes_the_fingerprint(folder):
    before = fingerprint(of_runs(folder))
    assert fingerprint(of_runs(folder)) == before
    frame = pd.read_parquet(folder / "runs.parquet")
    frame.loc[7, "a"] /= 2
    frame.to_parquet(folder / "runs.parquet")
    assert fingerprint(of_runs(folder)) != before


@pytest.mark.parametrize(("inputs", "same"), [(None, None), (UNIFORMS, SAME_UNIFORMS)])
def test_a_surrogate_of_independent_inputs_gives_the_numbers_of_the_python_call(folder, inputs, same):
    expected = shapdist.surrogate(folder / "runs.parquet", "y", degrees=[2, 1], inputs=same)
    assert result_of(of_runs(folder, inputs=inputs)).to_dict() == expected.to_dict()


def test_a_surrogate_of_dependent_inputs_is_sampled(folder):
    result = result_of(of_runs(folder, correlation=CORRELATION))
    assert_allclose(
        result.importance, result_of(config(folder, correlation=CORRELATION)).importance, atol=1e-3
    )
    assert result.to_dict()["r2"] > 0.999


def test_inputs_that_reach_past_a_surrogates_bounds_are_warned_of(folder):
    result = result_of(
        of_runs(folder, bounds={"a": [-1, 1]}, inputs=UNIFORMS | {"a": {"distribution": "norm"}})
    )
    assert '"a" goes beyond' in result.to_dict()["warnings"][0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "absent.py:f"}, "cannot read .*absent.py"),
        ({"model": "model.py:g"}, 'no function "g". It has: f'),
        ({"model": "broken.py:f"}, "SyntaxError"),
        ({"model": "absent_package.model:f"}, "No module named 'absent_package'"),
        ({"files": ["absent.dat"]}, "files: cannot read"),
        ({"inputs": {"a": {"distribution": "lognormal"}}}, 'Did you mean "lognorm"'),
        ({"inputs": {"a": {"distribution": "describe"}}}, 'no distribution "describe"'),
        ({"inputs": {"a": {"distribution": "lognorm", "sigma": 1}}}, "needs s and takes loc and scale"),
    ],
)
def test_what_a_config_names_is_checked_before_any_work(folder, keys, cause):
    Path(folder, "broken.py").write_text("def f(x)")
    with pytest.raises(shapdist.InputError, match=cause):
        prepare(config(folder, **keys))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "model.py"}, "names no function"),
        ({"model": None}, "Give either"),
        ({"inputs": None}, "needs `inputs`"),
        ({"inputs": {"a": {"distribution": "norm", "loc": "zero"}}}, r"sensitivity\.inputs\.a\.loc"),
        ({"inputs": {"normal": {"mean": [0]}}}, r"sensitivity\.inputs\.normal\.cov"),
    ],
)
def test_a_mistake_in_a_config_is_reported_once(folder, keys, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        config(folder, **keys)
    assert caught.value.error_count() == 1
