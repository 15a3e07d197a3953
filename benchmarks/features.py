"""What each feature costs, on a small and a large table, with intervals.

python -m benchmarks.features [--commands] [FEATURE...]

--commands adds the large table's time through `shapdist run`, and through `shapdist analyze` where that has
options for the feature. Both read a Parquet file in a new process.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import shapdist
from benchmarks.workloads import synthetic

ROWS = (2_000, 300_000)
GAPS = ["gappy", "x1", "x2", "f3", "f4", "f5", "f6", "f7"]
FEATURES = {
    "plain": {},
    "hurdle": {"family": "hurdle_poisson"},
    "estimated theta": {"family": "negative_binomial"},
    "held out": {"measure": "heldout_kl"},
    "sampled": {"method": "sampled"},
    "clusters": {"cluster": "household"},
    "segments": {"by": "side"},
    "splines": {"predictors": ["bs(x0, df=5)", "cr(x1, df=4)", *GAPS[2:]]},
    "interactions": {"interactions": [["f3", "f7"], ["x0", "f6"]]},
    "groups": {"groups": {"numbers": ["x0", "x1", "x2"]}},
    "drivers": {"inference": True, "scores": ["relative_weights"]},
    "outliers": {"outliers": 0.01},
    "imputation": {"predictors": GAPS, "missing": "impute"},
    "5 imputations": {"predictors": GAPS, "missing": "multiple_imputation", "imputations": 5},
}
OPTIONS = {"response", "family", "exposure", "predictors", "measure", "method", "cluster", "by", "missing"}


def table(rows):
    work, rng = synthetic("poisson", rows, 3, [2, 3, 5, 9, 14], seed=11), np.random.default_rng(11)
    keys = work.keys | {"bootstrap": True}
    extras = {"household": np.arange(rows) // 3, "side": rng.choice(list("abcd"), rows)}
    return work, work.frame.assign(gappy=work.frame["x0"].mask(rng.random(rows) < 0.1), **extras), keys


def seconds(action, *arguments, **keys):
    start = time.perf_counter()
    action(*arguments, **keys)
    return time.perf_counter() - start


def command(*words):
    subprocess.run([sys.executable, "-m", "shapdist", *map(str, words)], check=True, capture_output=True)


def through_commands(work, frame, keys, feature):
    with tempfile.TemporaryDirectory() as folder:
        config, data = work.write_config(Path(folder), **feature), Path(folder, "data.parquet")
        frame.to_parquet(data)
        line = f"  run {seconds(command, 'run', config):6.1f} s"
        if set(feature) <= OPTIONS:
            given = {key: value for key, value in (keys | feature).items() if key in OPTIONS}
            words = [word for key, value in given.items() for word in (f"--{key}", *np.atleast_1d(value))]
            line += f"  analyze {seconds(command, 'analyze', data, *words):6.1f} s"
        return line


if __name__ == "__main__":
    small, large = map(table, ROWS)
    for name in [word for word in sys.argv[1:] if word != "--commands"] or FEATURES:
        shapdist.analyze(small[1], **small[2] | FEATURES[name])
        times = [
            seconds(shapdist.analyze, frame, **keys | FEATURES[name]) for _, frame, keys in (small, large)
        ]
        line = f"{name:16}" + "".join(
            f"  {rows:,} rows {took:7.3f} s" for rows, took in zip(ROWS, times, strict=True)
        )
        print(
            line + (through_commands(*large, FEATURES[name]) if "--commands" in sys.argv else ""), flush=True
        )
