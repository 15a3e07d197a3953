"""The tables that the benchmarks analyse."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parent.parent / "data"
# CASdatasets' freMTPL2freq as Parquet. It is not part of the project.
FREMTPL2 = os.environ.get("FREMTPL2")


@dataclass
class Workload:
    frame: pd.DataFrame
    response: str
    family: str
    exposure: str | None = None
    weights: str | None = None
    # Where a player is not a column: its term, and the columns that a peer gets in its place.
    terms: dict[str, pd.DataFrame] | None = None

    @property
    def players(self) -> list[str]:
        others = (self.response, self.exposure, self.weights)
        return list(self.terms or [name for name in self.frame if name not in others])

    @property
    def keys(self) -> dict:
        """For `analyze`, or a config."""
        keys = {"response": self.response, "family": self.family, "predictors": self.players}
        optional = {"exposure": self.exposure, "weights": self.weights}
        return (
            keys
            | {key: value for key, value in optional.items() if value}
            | {"method": "exact", "bootstrap": False}
        )

    def write_config(self, folder: Path, **more) -> Path:
        """Save the data and a config for it, whose output is folder/out. Other keys have their defaults."""
        self.frame.to_parquet(folder / "data.parquet")
        keys = {key: value for key, value in self.keys.items() if key not in ("method", "bootstrap")}
        (folder / "config.yaml").write_text(
            json.dumps(keys | {"data": "data.parquet", "output": "out"} | more)
        )
        return folder / "config.yaml"

    def column(self, name: str | None) -> np.ndarray:
        """A column as numbers, or ones where there is no name."""
        return self.frame[name].to_numpy(float) if name else np.ones(len(self.frame))

    def columns(self, players: list[str]) -> pd.DataFrame:
        return (
            pd.concat([self.terms[name] for name in players], axis=1) if self.terms else self.frame[players]
        )


def public(name: str, response: str, family: str, players: str) -> Workload:
    frame = pd.read_parquet(DATA / f"{name}.parquet")[[response, *players.split()]]
    for column in frame.select_dtypes("category"):
        frame[column] = frame[column].cat.remove_unused_categories()
    if family == "binomial":
        frame[response] = (frame[response] > 0).astype(int)
    return Workload(frame, response, family)


def fremtpl2() -> Workload:
    raw = pd.read_parquet(FREMTPL2)
    frame = raw[["ClaimNb", "Exposure", "Area", "BonusMalus", "VehBrand", "VehGas", "Region"]].assign(
        VehPower=raw.VehPower.clip(upper=9).astype("category"),
        VehAge=pd.cut(raw.VehAge, [-1, 0, 10, 200], labels=False).astype("category"),
        DrivAge=pd.cut(raw.DrivAge, [0, 20, 25, 30, 40, 50, 70, 200], labels=False).astype("category"),
        Density=np.log(raw.Density),
    )
    return Workload(frame, "ClaimNb", "poisson", "Exposure")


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


def diagnoses(rows: int, count: int, seed: int = 0) -> Workload:
    """Patients' ages, and flags that from a fifth to one in 200 of them have. Frail patients have more."""
    rng = np.random.default_rng(seed)
    frailty, age = np.exp(0.6 * rng.normal(size=rows) - 0.18), rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            f"d{index}": (rng.random(rows) < share * frailty).astype(np.int8)
            for index, share in enumerate(np.geomspace(1 / 5, 1 / 200, count))
        }
    )
    eta = 0.5 * age - 3
    for name in frame:
        eta += rng.exponential(0.2) * frame[name].to_numpy()
    return Workload(frame.assign(age=age, y=rng.binomial(1, 1 / (1 + np.exp(-eta)))), "y", "binomial")


def splines() -> Workload:
    from formulaic import model_matrix

    work = synthetic("binomial", 30_000, 5, [3, 4, 6, 9], seed=4)
    names = [f"bs({name}, df=5)" if name.startswith("x") else name for name in work.players]
    work.terms = {
        name: work.frame[[name]]
        if name in work.frame
        else pd.DataFrame(model_matrix(f"{name} - 1", work.frame))
        for name in names
    }
    return work


def weighted() -> Workload:
    work = synthetic("gamma", 200_000, 3, [2, 3, 5, 8, 13, 21], seed=5)
    work.frame["w"], work.weights = np.random.default_rng(5).lognormal(size=len(work.frame)), "w"
    return work


VISITS = "age gender health illness income lchronic nchronic private reduced"
OFFICE = "adl afam age chronic employed gender health income insurance married"
CLAIMS = "age area cartype educ gender income jobclass married red revoked singlep usage violation"

# The kernel was tuned on these,
WORKLOADS: dict[str, Callable[[], Workload]] = {
    "doctor_visits": lambda: public("doctor_visits", "visits", "poisson", VISITS),
    "nmes1988": lambda: public("nmes1988", "visits", "geometric", OFFICE),
    "auto_claim": lambda: public("auto_claim", "cfreq5", "binomial", CLAIMS),
    **({"fremtpl2": fremtpl2} if FREMTPL2 else {}),
    "dense_logit": lambda: synthetic("binomial", 100_000, 12, []),
    "severity": lambda: synthetic("gamma", 50_000, 4, [2, 3, 4, 5, 7, 10, 12, 20]),
    "motor": lambda: synthetic("poisson", 1_000_000, 0, [2, 2, 3, 4, 5, 6, 6, 7, 8, 11, 12, 22]),
    "linear": lambda: synthetic("gaussian", 10_000, 22, []),
}
# then on these,
FURTHER: dict[str, Callable[[], Workload]] = {
    "few_rows": lambda: synthetic("binomial", 400, 13, [2, 3, 4], seed=1),
    "many_rows": lambda: synthetic("poisson", 3_000_000, 3, [2, 4, 6, 10, 15], seed=2),
    "postcodes": lambda: synthetic("poisson", 250_000, 2, [2, 3, 5, 7, 12, 20, 600], seed=3),
    "splines": splines,
    "weighted": weighted,
}
# and never on these.
UNTUNED: dict[str, Callable[[], Workload]] = {
    "renewals": lambda: synthetic("binomial", 400_000, 2, [2, 2, 3, 4, 6, 9, 16, 30], seed=21),
    "survey": lambda: synthetic("binomial", 1_500, 6, [2, 3, 5, 5, 5, 5, 7, 11], seed=22),
    "stays": lambda: synthetic("gamma", 15_000, 9, [2, 4], seed=23),
    "districts": lambda: synthetic("poisson", 2_000_000, 1, [2, 3, 4, 5, 8, 10, 18, 250], seed=24),
    "wide_linear": lambda: synthetic("gaussian", 60_000, 20, [], seed=25),
}
# Large books, for the default call.
TARIFF = [2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50]
BOOKS: dict[str, Callable[[], Workload]] = {
    "rating": lambda: synthetic("poisson", 1_000_000, 6, TARIFF),
    "costs": lambda: synthetic("gamma", 500_000, 20, [2, 3, 4, 6, 10] * 4),
    "flags": lambda: diagnoses(500_000, 120),
    "wide": lambda: synthetic("poisson", 1_000_000, 4, [4, 6, 20, 60, 200, 300]),
    "crossed": lambda: synthetic("poisson", 1_000_000, 4, [3, 5, 8, 12, 1500, 3000]),
}
