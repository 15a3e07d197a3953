"""The time and size of report.html: python -m benchmarks.report"""

import time
from importlib import import_module

import numpy as np
import pandas as pd

import shapdist

_DRIVERS = {"inference": True, "scores": ["relative_weights", "correlation"]}
_WORKLOADS = {
    "1,000 rows": (1_000, 9, 0, {}),
    "1,000,000 rows": (1_000_000, 9, 0, {}),
    "1,000 rows, drivers": (1_000, 9, 0, _DRIVERS),
    "1,000,000 rows, drivers": (1_000_000, 9, 0, _DRIVERS),
    "200 players, drivers": (3_000, 200, 0, _DRIVERS | {"tolerance": 0.01}),
    "50 segments, drivers": (20_000, 9, 50, _DRIVERS | {"by": "segment"}),
}


def _result(rows: int, players: int, segments: int, keys: dict) -> shapdist.Result:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, players))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x @ 0.8 ** np.arange(players) + rng.normal(size=rows))
    if segments:
        frame["segment"] = rng.integers(segments, size=rows)
    return shapdist.analyze(frame, response="y", family="gaussian", **keys)


def _seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    results = {name: _result(*workload) for name, workload in _WORKLOADS.items()}
    print(f"{'':26}{'CPU s':>7}{'kB':>7}")
    print(f"{'imports, once':26}{_seconds(lambda: import_module('shapdist.report.page')):7.2f}")
    for name, result in results.items():
        size = len(str(result.to_html()).encode())
        print(f"{name:26}{min(_seconds(result.to_html) for _ in range(3)):7.2f}{size // 1000:7}")


if __name__ == "__main__":
    main()
