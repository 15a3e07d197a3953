"""The problems that the benchmarks time."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

DATA = Path(__file__).parents[1] / "data"


@dataclass
class Workload:
    frame: pd.DataFrame
    response: str
    family: str
    exposure: str | None = None

    @property
    def players(self) -> list[str]:
        return [name for name in self.frame if name not in (self.response, self.exposure)]

    def write_config(self, folder: Path, **more: Any) -> Path:
        """Save the data and a config for it, whose output is folder/out."""
        self.frame.to_parquet(folder / "data.parquet")
        keys = {"response": self.response, "family": self.family, "exposure": self.exposure}
        keys |= {"data": "data.parquet", "predictors": self.players, "output": "out"} | more
        (folder / "config.yaml").write_text(json.dumps(keys))
        return folder / "config.yaml"


def public(name: str, columns: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / f"{name}.parquet")[columns.split()]


def synthetic(family: str, rows: int, numbers: int, levels: list[int], seed: int = 0) -> Workload:
    """Correlated predictors whose effects range from strong to slight."""
    rng = np.random.default_rng(seed)
    count = numbers + len(levels)
    latent = 0.5 * rng.normal(size=(rows, 1)) + rng.normal(size=(rows, count))
    strength = rng.permutation(0.45 * 0.8 ** np.arange(count))
    columns, eta = {}, np.zeros(rows)
    for j in range(numbers):
        columns[f"x{j}"] = latent[:, j]
        eta += rng.choice([-1, 1]) * strength[j] * latent[:, j]
    for j, size in enumerate(levels, numbers):
        codes = pd.qcut(latent[:, j], size, labels=False)
        columns[f"f{j}"] = pd.Categorical(codes)
        eta += strength[j] * rng.normal(size=size)[codes]
    if family == "poisson":
        columns["exposure"] = rng.uniform(0.05, 1, rows)
        columns["y"] = rng.poisson(columns["exposure"] * np.exp(eta - 2))
    elif family == "binomial":
        columns["y"] = rng.binomial(1, 1 / (1 + np.exp(1 - 2 * eta)))
    elif family == "gamma":
        columns["y"] = rng.gamma(2, np.exp(eta + 7) / 2)
    else:
        columns["y"] = eta + rng.normal(size=rows)
    return Workload(pd.DataFrame(columns), "y", family, "exposure" if family == "poisson" else None)


def _doctor_visits() -> Workload:
    columns = "visits age gender health illness income lchronic nchronic private reduced"
    return Workload(public("doctor_visits", columns), "visits", "poisson")


def _nmes1988() -> Workload:
    columns = "visits adl afam age chronic employed gender health income insurance married"
    return Workload(public("nmes1988", columns), "visits", "geometric")


def _auto_claim() -> Workload:
    columns = (
        "cfreq5 age area cartype educ gender income jobclass married red revoked singlep usage violation"
    )
    frame = public("auto_claim", columns)
    return Workload(frame.assign(cfreq5=(frame.cfreq5 > 0).astype(int)), "cfreq5", "binomial")


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "doctor_visits": _doctor_visits,
    "nmes1988": _nmes1988,
    "auto_claim": _auto_claim,
    "dense_logit": lambda: synthetic("binomial", 100_000, 12, []),
    "severity": lambda: synthetic("gamma", 50_000, 4, [2, 3, 4, 5, 7, 10, 12, 20]),
    "motor": lambda: synthetic("poisson", 1_000_000, 0, [2, 2, 3, 4, 5, 6, 6, 7, 8, 11, 12, 22]),
    "linear": lambda: synthetic("gaussian", 10_000, 22, []),
}
