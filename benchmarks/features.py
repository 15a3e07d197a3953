"""What each feature costs with intervals, on a small and a large table, in CPU seconds (and on the clock).

python -m benchmarks.features [--commands] [--rows N...] [FEATURE...]

--commands adds the times of `shapdist run`, and of `shapdist analyze` where that has options for the feature.
Both read a Parquet file in a new process. The ratio is to "plain" on the same table, in CPU time.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import shapdist
from benchmarks.commands import scratch, timed
from benchmarks.designs import with_replicates
from benchmarks.workloads import synthetic

PLAYERS = ["x0", "x1", "x2", "f3", "f4", "f5", "f6", "f7"]
GAPS = ["gappy", *PLAYERS[1:]]
COX = {"family": "cox", "response": "time", "event": "died", "exposure": None}
FEATURES = {
    "plain": {},
    "hurdle": {"family": "hurdle_poisson"},
    "theta": {"family": "negative_binomial"},
    "sampled": {"method": "sampled"},
    "clusters": {"cluster": "household"},
    "segments": {"by": "side"},
    "splines": {"predictors": ["bs(x0, df=5)", "cr(x1, df=4)", *PLAYERS[2:]]},
    "interactions": {"interactions": [["f3", "f7"], ["x0", "f6"]]},
    "groups": {"groups": {"numbers": PLAYERS[:3]}},
    "drivers": {"inference": True, "scores": ["relative_weights"]},
    "outliers": {"outliers": 0.01},
    "imputation": {"predictors": GAPS, "missing": "impute"},
    "imputations": {"predictors": GAPS, "missing": "multiple_imputation", "imputations": 5},
    "cox": COX,
    "cox_inference": COX | {"inference": True},
    "strata": {"sampling_weights": "w", "sampling_strata": "stratum", "cluster": "unit"},
    "replicates": {
        "sampling_weights": "w",
        "replicate_weights": {"columns": "rep*", "method": "fay", "rho": 0.3},
    },
    "credibility": {"predictors": [*PLAYERS[:-1], "credibility(district)"]},
    "best_models": {"find": ["best_models"]},
    "overlaps": {"find": ["overlaps"]},
    "missing_interactions": {"find": ["missing_interactions"]},
    "validation": {"measure": "heldout_kl"},
    "gap": {"gap": "group"},
    "id": {"id": "policy"},
}
OPTIONS = json.loads((resources.files("shapdist.cli") / "options.json").read_text())["model"].keys()


class Seconds(NamedTuple):
    cpu: float
    clock: float


def table(rows: int) -> pd.DataFrame:
    frame, rng = synthetic("poisson", rows, 3, [2, 3, 5, 9, 14], seed=11).frame, np.random.default_rng(11)
    district, (stratum, unit) = (
        rng.integers(rows // 200 + 20, size=rows),
        rng.integers([[31], [2]], size=(2, rows)),
    )
    death, lost = rng.exponential(np.exp(-0.5 * frame.x0 - 0.2 * frame.x1)), rng.exponential(0.5, rows)
    frame = frame.assign(
        y=frame.y + rng.poisson(0.02 * frame.exposure * rng.lognormal(size=rows)[district]),
        gappy=frame.x0.mask(rng.random(rows) < 0.1),
        household=np.arange(rows) // 3,
        side=rng.choice(list("abcd"), rows),
        group=frame.x0 + rng.normal(size=rows) > 0,
        policy=rng.permutation(rows),
        district=pd.Categorical(district),
        time=np.ceil(1000 * np.minimum(death, lost)),
        died=death < lost,
        stratum=stratum,
        unit=unit,
        w=rng.lognormal(0, 0.5, rows),
    )
    return with_replicates(rng, frame, "fay")[0]


def keys_of(feature: str) -> dict:
    keys = {"response": "y", "family": "poisson", "exposure": "exposure", "predictors": PLAYERS}
    return {key: value for key, value in (keys | FEATURES[feature]).items() if value is not None}


def seconds(action: Callable[[], object]) -> Seconds:
    """Its CPU time includes that of the processes which it starts and waits for."""

    def now() -> np.ndarray:
        return np.array([time.process_time() + sum(os.times()[2:4]), time.perf_counter()])

    start = now()
    action()
    return Seconds(*(now() - start))


def through_commands(data: Path, feature: str) -> dict[str, Seconds]:
    keys, config = keys_of(feature), data.with_name(f"{data.stem}-{feature}.yaml")
    config.write_text(json.dumps(keys | {"data": data.name, "output": config.stem}))
    commands = {"run": [config]}
    if keys.keys() <= OPTIONS:
        options = ([f"--{key.replace('_', '-')}", *np.atleast_1d(value)] for key, value in keys.items())
        commands["analyze"] = [data, *(word for option in options for word in option if word is not np.True_)]
    return {name: seconds(partial(timed, "-m", "shapdist", name, *words)) for name, words in commands.items()}


def main(features: list[str], sizes: list[int], has_commands: bool, folder: Path) -> None:
    small = table(2_000)
    for rows in sizes:
        frame, data = table(rows), folder / f"{rows}.parquet"
        if has_commands:
            frame.to_parquet(data)
        found = {}
        for feature in dict.fromkeys(["plain", *features]):
            shapdist.analyze(small, **keys_of(feature))  # This imports and compiles.
            found[feature] = own = seconds(partial(shapdist.analyze, frame, **keys_of(feature)))
            line = f"{rows:9,} rows  {feature:21}{own.cpu / found['plain'].cpu:5.1f}×"
            ways = {"Python": own} | (through_commands(data, feature) if has_commands else {})
            print(
                line,
                *(f"  {way} {cpu:6.2f} ({clock:5.2f})" for way, (cpu, clock) in ways.items()),
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--commands", action="store_true")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 300_000])
    arguments = parser.parse_args()
    if unknown := set(arguments.features) - FEATURES.keys():
        parser.error(f"there is no feature {', '.join(unknown)}. Choose from {', '.join(FEATURES)}.")
    with scratch() as folder:
        main(arguments.features or list(FEATURES), arguments.rows, arguments.commands, folder)
