"""What `inference: true` costs on freMTPL2, beside one statsmodels fit of the full model.

    python -m benchmarks.drivers PATH

PATH is the freMTPL2freq table of the R package CASdatasets, as Parquet or CSV. Each line has a process
of its own, so that its peak memory is its own, after a run on a few rows that loads the libraries.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

import shapdist

MODEL = {"response": "ClaimNb", "family": "poisson", "exposure": "Exposure", "bootstrap": False}
EVERYTHING = {"inference": True, "robust_se": True, "scores": ["relative_weights"], "predictions": True}
LINES: dict[str, dict[str, Any] | None] = {
    "statsmodels: one fit of the full model": None,
    "shapdist: all 512 subsets": {},
    "  with inference": {"inference": True},
    "  and HC3, relative weights, predictions": EVERYTHING,
}


def policies(path: str) -> pd.DataFrame:
    raw = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)
    return raw[["ClaimNb", "Exposure", "Area", "BonusMalus", "VehBrand", "VehGas", "Region"]].assign(
        VehPower=raw.VehPower.clip(upper=9).astype("category"),
        VehAge=pd.cut(raw.VehAge, [-1, 0, 10, 200], labels=False).astype("category"),
        DrivAge=pd.cut(raw.DrivAge, [0, 20, 25, 30, 40, 50, 70, 200], labels=False).astype("category"),
        Density=np.log(raw.Density),
    )


def one_fit(frame: pd.DataFrame) -> float:
    """The seconds of the fit alone, without those of building its design."""
    import statsmodels.api as sm

    columns = pd.get_dummies(frame.drop(columns=["ClaimNb", "Exposure"]), drop_first=True, dtype=float)
    model = sm.GLM(frame.ClaimNb, sm.add_constant(columns), sm.families.Poisson(), exposure=frame.Exposure)
    start = time.perf_counter()
    model.fit()
    return time.perf_counter() - start


def whole_analysis(frame: pd.DataFrame, keys: dict[str, Any]) -> float:
    start = time.perf_counter()
    shapdist.analyze(frame, **MODEL, **keys)
    return time.perf_counter() - start


def measure(path: str, keys: dict[str, Any] | None) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    frame = policies(path)
    for rows in (frame[::30], frame):
        seconds = one_fit(rows) if keys is None else whole_analysis(rows, keys)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    print(f"{'':42}{'seconds':>8}{'peak GB':>9}")
    for name, keys in LINES.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(measure, path, keys).result()
        print(f"{name:42}{seconds:8.2f}{peak:9.2f}", flush=True)


if __name__ == "__main__":
    main()
