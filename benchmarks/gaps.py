"""What a gap with intervals costs in CPU time, beside the same model's default run.

python benchmarks/gaps.py [WORKLOAD...]

The default run of an adjusted gap's model has the group as a control. A time under a second is the least
of two.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from workloads import FURTHER, UNTUNED, WORKLOADS, Workload, synthetic

import shapdist


def hurdle() -> Workload:
    work = synthetic("poisson", 50_000, 3, [2, 3, 5, 8, 12], seed=6)
    work.frame["y"] *= np.random.default_rng(6).gamma(2, 500, len(work.frame))
    work.family = "hurdle_gamma"
    return work


CHOSEN: dict[str, Callable[[], Workload]] = {
    **{name: WORKLOADS[name] for name in ("doctor_visits", "nmes1988", "auto_claim", "severity", "linear")},
    "tariff": lambda: synthetic("poisson", 500_000, 0, [2, 2, 3, 4, 5, 6, 8, 11, 12, 22]),
    "logit": lambda: synthetic("binomial", 100_000, 8, []),
    "hurdle": hurdle,
    "sampled": lambda: synthetic("binomial", 20_000, 20, [2, 3, 4, 6, 10] * 2),
}
EVERY = WORKLOADS | FURTHER | UNTUNED | CHOSEN


def cpu_seconds(work: Workload, **more: object) -> tuple[float, str]:
    keys = {key: value for key, value in work.keys.items() if key not in ("method", "bootstrap")} | more
    times: list[float] = []
    while len(times) < 2 and sum(times) < 1:
        start = time.process_time()
        result = shapdist.analyze(work.frame, **keys)
        times.append(time.process_time() - start)
    return min(times), result.to_dict()["method"]


def main(names: list[str]) -> None:
    print(f"{'workload':14}{'rows':>10} players {'kind':10}{'method':8} default s    gap s  ratio")
    for name in names or CHOSEN:
        work = EVERY[name]()
        players, rng = work.players, np.random.default_rng(0)
        # The group goes with the first and the last player.
        ranks = [work.columns([player]).iloc[:, 0].rank(pct=True) for player in (players[0], players[-1])]
        group = ranks[0] + ranks[1] + rng.normal(0, 0.6, len(work.frame)) > 1.1
        work.frame, keys = work.frame.assign(group=group), {"predictors": players}
        for kind, controls in (("adjusted", ["group"]), ("predicted", [])):
            default, _ = cpu_seconds(work, controls=controls, **keys)
            gap, method = cpu_seconds(work, gap={"between": "group", "kind": kind}, **keys)
            sizes = f"{len(work.frame):10,}{len(players):8}"
            print(
                f"{name:14}{sizes} {kind:10}{method:8}{default:10.3f}{gap:9.3f}{gap / default:7.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
