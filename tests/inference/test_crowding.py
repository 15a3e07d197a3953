"""The chance gain of a sparse factor beside others that are fitted anew."""

import numpy as np
import pandas as pd

import shapdist


def test_a_factor_of_noise_beside_two_real_ones_keeps_nothing():
    """With the other two as an offset, it would keep a tenth of its gain, and be above noise."""
    rng, rows, levels = np.random.default_rng(1), 24_000, 1_500
    a, b, noise = rng.integers(levels, size=(3, rows))
    mean = np.exp(0.4 * (rng.normal(size=levels)[a] + rng.normal(size=levels)[b]))
    y = rng.gamma(1.5, mean)
    frame = pd.DataFrame({"a": a, "b": b, "noise": noise}).astype("category").assign(y=y)
    found = shapdist.analyze(frame, response="y", family="gamma").importance
    assert found.above_noise.to_dict() == {"a": True, "b": True, "noise": False}
    assert abs(found.corrected["noise"]) < 0.06 * found.shapley["noise"]
