"""Tables 2 to 5 of "Variable Importance in Generalized Linear Models", from the example configs."""

from pathlib import Path

import pytest

import shapdist
from shapdist.config.load import load_config

CONFIGS = Path(__file__).parent.parent / "configs"
VISITS = ["reduced", "illness", "health", "lchronic", "age"]
POSITIVE = ["cartype", "jobclass", "red", "educ", "singlep"]
ZERO = ["violation", "area", "cartype", "jobclass", "educ"]
POSITIVE_GAINS = [2.9199, 1.9136, 1.2756, 1.0252, 1.0212]
ZERO_GAINS = [303.7332, 109.3837, 7.1795, 6.4305, 4.4890]
OFFICE = ["chronic", "health", "insurance", "adl", "afam"]


def analyse(name, **changes):
    keys = load_config(CONFIGS / f"{name}.yaml").model_dump(exclude_defaults=True)
    return shapdist.analyze(**keys | {"bootstrap": False} | changes).to_dict()


@pytest.mark.parametrize(
    ("name", "part", "measure", "players", "values", "total"),
    [
        ("doctor_visits", None, "kl", VISITS, [0.1250, 0.0415, 0.0207, 0.0111, 0.0110], 0.2211),
        ("doctor_visits", None, "mcfadden", VISITS, [0.0884, 0.0293, 0.0146, 0.0079, 0.0078], 0.1564),
        ("auto_claim", "positive", "kl", POSITIVE, [0.0103, 0.0067, 0.0045, 0.0036, 0.0036], 0.0340),
        ("auto_claim", "positive", "loglik_gain", POSITIVE, POSITIVE_GAINS, 9.6376),
        ("auto_claim", "positive", "loglik", POSITIVE, POSITIVE_GAINS, -1453.3342),
        ("auto_claim", "zero", "kl", ZERO, [0.1612, 0.0580, 0.0038, 0.0034, 0.0024], 0.2353),
        ("auto_claim", "zero", "loglik_gain", ZERO, ZERO_GAINS, 443.5264),
        ("auto_claim", "zero", "loglik", ZERO, ZERO_GAINS, -1441.0973),
        ("office_visits", None, "kl", OFFICE, [0.0535, 0.0233, 0.0086, 0.0056, 0.0017], 0.0953),
    ],
)
def test_the_five_largest_values_round_to_the_papers(name, part, measure, players, values, total):
    content = analyse(name, measure=measure)
    content = content["parts"][part] if part else content
    rows = [content["importance"][player] for player in players]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5]
    assert [round(row["shapley"], 4) for row in rows] == values
    assert round(content["total"], 4) == total


def test_mcfaddens_measure_is_zeta_times_the_kullback_leibler_one():
    content = analyse("doctor_visits", measure="mcfadden")
    assert round(content["zeta"], 2) == 0.71
    assert content["total"] == pytest.approx(content["zeta"] * analyse("doctor_visits")["total"])
    assert content["measure_properties"]["allows"] == ["ranks", "shares"]
