"""How often the report's verdicts raise an alarm: python -m benchmarks.verdicts [SAMPLES]

One verdict says that a predictor's effect differs between segments, and the other that the model misses its
rows. Each design is drawn with the model right, and then with one slope changed or with a curve left out.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

import shapdist
from shapdist.report.driver_segments import differing
from shapdist.report.fit_section import calibration_verdict
from shapdist.report.reading import ModelReading

Draw = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]
# The keys, the rows, and how the response is drawn from the linear predictor and each row's cluster.
DESIGNS: dict[str, tuple[dict[str, str], int, Draw]] = {
    "normal, 60 rows": ({"family": "gaussian"}, 60, lambda rng, eta, _: rng.normal(eta, 0.5)),
    "rare events": (
        {"family": "binomial"},
        3000,
        lambda rng, eta, _: rng.random(len(eta)) < special.expit(eta - 4),
    ),
    "overdispersed counts": (
        {"family": "poisson"},
        600,
        lambda rng, eta, _: rng.poisson(np.exp(eta) * rng.gamma(1, 1, len(eta))),
    ),
    "skewed costs": ({"family": "gamma"}, 600, lambda rng, eta, _: rng.gamma(0.5, np.exp(eta))),
    "40 clusters": (
        {"family": "gaussian", "cluster": "home"},
        600,
        lambda rng, eta, home: rng.normal(eta + rng.normal(size=40)[home]),
    ),
    "survey weights": (
        {"family": "gaussian", "sampling_weights": "weight"},
        600,
        lambda rng, eta, _: rng.normal(eta),
    ),
    "Cox": ({"family": "cox", "event": "dead"}, 600, lambda rng, eta, _: rng.exponential(np.exp(-eta))),
}


def alarms(design: str, seed: int, fault: float) -> tuple[bool, bool]:
    """Whether an effect is said to differ, and whether the model is said to miss."""
    (keys, rows, draw), rng = DESIGNS[design], np.random.default_rng([seed, 25])
    home, segment = np.arange(rows) % 40, np.arange(rows) % 4
    # The segments differ in their averages and in their predictors, which misleads a pooled comparison.
    x = 0.7 * rng.normal(size=rows) + 0.7 * rng.normal(size=40)[home] + 0.5 * (segment - 1.5)
    frame = pd.DataFrame({"x": x, "kind": rng.choice(list("abc"), rows), "segment": segment, "home": home})
    frame = frame.assign(weight=rng.lognormal(0, 0.7, rows), dead=rng.random(rows) < 0.7)
    eta = 0.4 * x + 0.3 * (frame.kind == "a").to_numpy()

    def reading(eta: np.ndarray, **more: object) -> ModelReading:
        data = frame.assign(y=draw(rng, eta, home))
        result = shapdist.analyze(
            data, response="y", predictors=["x", "kind"], bootstrap=False, **keys, **more
        )
        return ModelReading(result.record)

    segments = reading(eta + 0.5 * segment + fault * x * (segment == 3), by="segment", inference=True)
    curved = reading(eta + fault * (x * x - 1) / 2)
    return bool(differing(segments)), "than chance" in calibration_verdict(curved)


def main(samples: int = 200) -> None:
    print(f"{'':22}{'effects differ':>20}{'the model misses':>20}")
    print(f"{'':22}" + f"{'false':>10}{'true':>10}" * 2)
    for design in DESIGNS:
        false = np.mean([alarms(design, seed, 0.0) for seed in range(samples)], axis=0)
        true = np.mean([alarms(design, seed, 0.6) for seed in range(samples // 4)], axis=0)
        print(f"{design:22}{false[0]:10.1%}{true[0]:10.0%}{false[1]:10.1%}{true[1]:10.0%}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
