"""Nine analyses as one experiment, beside the same nine as separate runs.

python -m benchmarks.experiments [--rows 1000000] [--rounds 1] [--csv]

A simulated motor book has three perils, each with a frequency, a severity and a pure premium, and seven
rating factors. All other keys have their defaults. All runs are `shapdist run` with nothing set up, and each
analysis of the experiment must equal its separate run.
"""

import argparse
import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import scratch, timed
from benchmarks.workloads import DATA

# Each peril's claims in a year of cover.
PERILS = {"liability": 0.07, "theft": 0.01, "glass": 0.05}
PREDICTORS = ["bs(driver_age, df=4)", "bonus_malus", "power", "vehicle_age", "fuel", "region", "log(density)"]
ANALYSES = {
    "frequency": {"response": "n_{peril}", "family": "poisson", "exposure": "exposure"},
    "severity": {
        "response": "amount_{peril}",
        "family": "gamma",
        "exposure": "n_{peril}",
        "filter": "n_{peril} > 0",
    },
    "premium": {"response": "amount_{peril}", "family": "tweedie", "exposure": "exposure"},
}


def book(rows: int) -> pd.DataFrame:
    """The example portfolio's rating factors, each drawn on its own so that few policies are alike."""
    rng, example = np.random.default_rng(0), pd.read_parquet(DATA / "motor.parquet")
    names = ["driver_age", "bonus_malus", "power", "vehicle_age", "fuel", "region", "density", "exposure"]
    frame = pd.DataFrame({name: example[name].array[rng.integers(len(example), size=rows)] for name in names})
    factors = [np.exp((18 - frame.driver_age) / 9), frame.bonus_malus, frame.power, np.log(frame.density)]
    scaled = np.column_stack([(each - each.mean()) / each.std() for each in factors])
    for peril, rate in PERILS.items():
        frequency, severity = np.exp(scaled @ rng.normal(0, 0.2, (len(factors), 2))).T
        frame[f"n_{peril}"] = claims = rng.poisson(rate * frame.exposure * frequency)
        frame[f"amount_{peril}"] = np.ceil(rng.gamma(1.3 * claims, 1500 * severity))
    return frame


def run(folder: Path, name: str, keys: dict) -> float:
    shutil.rmtree(folder / name, ignore_errors=True)
    (folder / f"{name}.yaml").write_text(json.dumps(keys | {"output": name}))
    return timed("-m", "shapdist", "run", folder / f"{name}.yaml")[0]


def together(folder: Path, shared: dict) -> float:
    return run(folder, "together", shared | {"grid": {"peril": list(PERILS)}, "analyses": ANALYSES})


def apart(folder: Path, shared: dict) -> dict[str, float]:
    seconds = {}
    for peril in PERILS:
        for analysis, keys in ANALYSES.items():
            name, own = f"{analysis}-{peril}", {key: text.format(peril=peril) for key, text in keys.items()}
            seconds[name] = run(folder, name, shared | own)
            results = (
                json.loads((at / name / "result.json").read_bytes()) for at in (folder, folder / "together")
            )
            if next(results) != next(results):
                raise SystemExit(f"{name} differs from its separate run.")
    return seconds


def main(folder: Path, rows: int, rounds: int, as_csv: bool) -> None:
    frame, shared = book(rows), {"data": "book.csv" if as_csv else "book.parquet", "predictors": PREDICTORS}
    (frame.to_csv if as_csv else frame.to_parquet)(folder / shared["data"], index=False)
    # The first run makes Prefect's database and compiles, and is left out.
    analyses = {
        name: {key: text.format(peril="glass") for key, text in keys.items()}
        for name, keys in ANALYSES.items()
    }
    run(folder, "first", shared | {"analyses": analyses, "predictors": PREDICTORS[:2]})
    ratios = []
    for _ in range(rounds):
        one, each = together(folder, shared), apart(folder, shared)
        ratios.append(one / sum(each.values()))
        print(", ".join(f"{name} {seconds:.1f} s" for name, seconds in each.items()))
        print(f"one experiment {one:.1f} s, nine runs {sum(each.values()):.1f} s", flush=True)
    print(f"{rows:,} rows: {statistics.median(ratios):.2f} of the time, and the same results")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--csv", action="store_true")
    options = parser.parse_args()
    with scratch() as scratch_folder:
        main(scratch_folder, options.rows, options.rounds, options.csv)
