"""Cases whose answers come from plain refits of every subset, in R or statsmodels."""

import json
from pathlib import Path

import pytest

import shapdist

CASES = sorted((Path(__file__).parent / "cases").glob("*/*.json"))


def assert_holds(expected, actual, tolerance, where="result"):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(value, actual.get(key), tolerance, f"{where}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            assert_holds(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, int | float):
        # A share magnifies a value's error by 1 / total.
        slack = 100 * tolerance if where.endswith(".share") else tolerance
        assert actual == pytest.approx(expected, abs=slack, rel=slack), where
    else:
        assert actual == expected, where


def assert_near(expected, actual, share, where="result"):
    """For figures that the reference, too, estimates from replicates."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_near(value, actual[key], share, f"{where}.{key}")
    else:
        assert actual == pytest.approx(expected, rel=share), where


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(path):
    case = json.loads(path.read_text(encoding="utf-8"))
    keys = {"bootstrap": False} | case["config"]
    data = keys.pop("data")
    data = data | {"path": path.parent / data["path"]} if isinstance(data, dict) else path.parent / data
    try:
        content = shapdist.analyze(data, **keys).to_dict()
    except shapdist.InputError as error:
        # Under `or_error`, a refusal that names the cause is as good as the answer.
        if not (words := case.get("error", case.get("or_error"))):
            raise
        message = str(error).replace(str(path.parent), "").lower()
        assert [word for word in words if word.lower() not in message] == []
        return
    assert "error" not in case, "accepted, but must be refused"
    assert_holds(case["expected"], json.loads(json.dumps(content, allow_nan=False)), case["tolerance"])
    assert_near(case.get("roughly", {}), content, case.get("within"))
