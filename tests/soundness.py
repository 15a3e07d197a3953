"""What any result must satisfy, whatever its keys."""

import json

import pytest


def assert_sound(content):
    assert json.loads(json.dumps(content, allow_nan=False)) == content
    rows, explained = content["importance"].values(), content["total"] - content["baseline"]
    slack = 1e-7 * max(1, abs(content["total"]))
    assert list(content["importance"]) == content["players"]
    assert sum(row["shapley"] for row in rows) == pytest.approx(explained, abs=slack)
    for row in rows:
        if content["measure_properties"]["monotone"]:
            assert min(row["first"], row["last"], row["shapley"] + 5 * row.get("sampling_error", 0)) >= -slack
        assert 1 <= row.get("rank_lower", 1) <= row.get("rank_upper", 1) <= len(rows)
    if "bootstrap" in content:
        is_withheld = bool(content["bootstrap"].keys() & {"withheld", "values_withheld"})
        assert all(("lower" in row) != is_withheld for row in rows)
    if "groups" in content:
        assert sum(group["shapley"] for group in content["groups"].values()) == pytest.approx(
            explained, abs=slack
        )
    if content["measure"] in ("kl", "oquigley"):
        assert 0 <= content["baseline"] <= content["total"] + slack <= 1 + 2 * slack
    assert all(variance >= 0 for variance in content.get("variances", {}).values())
    _assert_in_range(content)
    _assert_gap_adds_up(content, slack)
    _assert_searches_agree(content, slack)
    for inner in [*content.get("parts", {}).values(), *content.get("segments", {}).values()]:
        assert_sound(inner)


def _assert_in_range(figures):
    """At any depth, intervals run upwards, errors are not negative, and probabilities are such."""
    for key, value in figures.items():
        if isinstance(value, dict):
            _assert_in_range(value)
        elif not isinstance(value, int | float):
            continue
        elif key.endswith("lower") and (upper := figures[key.replace("lower", "upper")]) is not None:
            assert value <= upper, key
        elif key in ("p", "noise_p", "last_p", "auc", "concordance"):
            assert 0 <= value <= 1, key
        elif key in ("se", "owen_se", "sampling_error"):
            assert value >= 0, key
        elif key in ("gini", "baseline_gini"):
            assert -1 <= value <= 1, key


def _assert_gap_adds_up(content, slack):
    if gap := content.get("gap"):
        assert gap["observed"] == pytest.approx(gap["rates"][1] - gap["rates"][0], abs=slack)
        assert gap["explained"] == content["total"]
        assert gap["explained"] + gap["unexplained"] == pytest.approx(gap["observed"], abs=slack)
        for row in content["importance"].values():
            assert "lower" not in row or row["above_noise"] == (not row["lower"] <= 0 <= row["upper"])


def _assert_searches_agree(content, slack):
    """The best models of one player, of all but one and of all follow from the players' own figures."""
    if best := content.get("best_models"):
        rows, count = content["importance"].values(), len(content["players"])
        known = {
            1: content["baseline"] + max(row["first"] for row in rows),
            count - 1: content["total"] - min(row["last"] for row in rows),
            count: content["total"],
        }
        assert {size: best[str(size)]["value"] for size in known} == pytest.approx(known, abs=slack)
        assert all(len(model["players"]) == int(size) for size, model in best.items())
    if content["measure_properties"]["monotone"]:
        pairs = [pair for own in content.get("missing_interactions", {}).values() for pair in own.values()]
        assert all(pair["gain"] is None or pair["gain"] >= -slack for pair in pairs)
