from pathlib import Path

import numpy as np
import pytest

from benchmarks.designs import survey, with_replicates
from shapdist.config.load import load_config
from shapdist.data.prepare.starter import starter_config


def first_config(folder, path, response):
    (folder / "first.yaml").write_text(
        text := starter_config(path, response, folder=folder), encoding="utf-8"
    )
    return load_config(folder / "first.yaml"), text


def test_init_finds_the_design_of_nhanes(tmp_path):
    config, _ = first_config(tmp_path, Path(__file__).parents[3] / "data/nhanes.parquet", "HI_CHOL")
    assert (config.sampling_weights, config.sampling_strata, config.cluster) == (
        "WTMEC2YR",
        "SDMVSTRA",
        "SDMVPSU",
    )
    assert list(config.predictors) == ["race", "agecat", "RIAGENDR"]


@pytest.mark.parametrize(
    "names",
    [
        ("VARSTR", "VARPSU", "PERWT21F", "SAQWT21F"),
        ("varstr02", "varpsu02", "perwt02f", "diabw02f"),
        ("SDMVSTRA", "SDMVPSU", "WTMECPRP", "WTINTPRP"),
        ("_STSTR", "_PSU", "_LLCPWT", "_STRWT"),
    ],
)
def test_init_takes_the_usual_weight_and_names_the_others(tmp_path, names):
    frame = survey(np.random.default_rng(0), "gaussian", size=5)
    frame = frame.assign(other=frame["w"] * 2)[["y", "other", "strong", "stratum", "unit", "w"]]
    frame.rename(columns=dict(zip(["stratum", "unit", "w", "other"], names, strict=True))).to_csv(
        tmp_path / "a.csv", index=False
    )
    config, text = first_config(tmp_path, tmp_path / "a.csv", "y")
    assert (config.sampling_strata, config.cluster, config.sampling_weights) == names[:3]
    assert list(config.predictors) == ["strong"]
    assert f'also has "{names[3]}"' in text


def test_init_finds_the_replicate_weights_of_the_acs(tmp_path):
    rng = np.random.default_rng(0)
    frame = with_replicates(rng, survey(rng, "gaussian", size=5), "sdr")[0].filter(
        regex="^(y|strong|w|rep.*)$"
    )
    frame.rename(columns=lambda name: {"w": "PWGTP"}.get(name, name.replace("rep", "PWGTP"))).to_parquet(
        tmp_path / "a.parquet"
    )
    config, _ = first_config(tmp_path, tmp_path / "a.parquet", "y")
    assert (config.sampling_weights, config.replicate_weights.described) == ("PWGTP", "PWGTP* (sdr)")
    assert list(config.predictors) == ["strong"]
