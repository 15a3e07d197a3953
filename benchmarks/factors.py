"""Time and memory of the default analysis of a book with several large factors.

python -m benchmarks.factors [--rows 1000000] [--levels 50000] [--family poisson] [--shape even]
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd

import shapdist

SHAPES = {
    "even": "three crossed factors, whose levels are equally common",
    "skewed": "the same, with many rare levels",
    "nested": "the second lies within the third, and most rows of the first share a level of the second",
    "cells": "two factors and the interaction of two smaller ones, which has as many cells",
}


def book(rows: int, levels: int, family: str, shape: str, seed: int = 0) -> tuple[pd.DataFrame, dict]:
    """A frame of eight players, and the keys of its analysis."""
    rng = np.random.default_rng(seed)
    chances = 1 / (np.arange(levels) + 10.0) if shape == "skewed" else np.ones(levels)
    a, b, c = rng.choice(levels, (3, rows), p=chances / chances.sum())
    codes = {"a": a, "b": b, "c": c, "f": rng.integers(4, size=rows), "g": rng.integers(12, size=rows)}
    keys: dict = {"response": "y", "family": family}
    if shape == "nested":
        codes["b"] = np.where(rng.random(rows) < 0.8, rng.integers(levels, size=levels)[a], b)
        codes["c"] = codes["b"] // 10
    elif shape == "cells":
        codes["c"], codes["g"] = divmod(c, int(levels**0.5))
        keys["interactions"] = [["c", "g"]]
    numbers = {name: rng.normal(size=rows) for name in ("x", "z", "w")}
    numbers["w"] += rng.normal(size=levels)[a]
    eta = sum(0.3 * rng.normal(size=own.max() + 1)[own] for own in codes.values())
    eta = eta + 0.3 * numbers["x"] - 0.1 * numbers["z"] + 0.05 * numbers["w"]
    responses = {
        "poisson": lambda: rng.poisson(np.exp(eta - 1)),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(0.5 - eta))),
        "gamma": lambda: rng.gamma(2, np.exp(eta) / 2),
        "gaussian": lambda: eta + rng.normal(size=rows),
    }
    factors = {name: pd.Categorical(own) for name, own in codes.items()}
    return pd.DataFrame(factors | numbers | {"y": responses[family]()}), keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--levels", type=int, default=50_000)
    parser.add_argument("--family", default="poisson", choices=["poisson", "binomial", "gamma", "gaussian"])
    parser.add_argument(
        "--shape", default="even", choices=SHAPES, help="; ".join(map(": ".join, SHAPES.items()))
    )
    options = parser.parse_args()
    # A small book first, so that no time goes into compiling.
    frame, keys = book(20_000, 1_000, options.family, options.shape)
    shapdist.analyze(frame, **keys)
    frame, keys = book(options.rows, options.levels, options.family, options.shape)
    wall, processor = time.perf_counter(), time.process_time()
    result = shapdist.analyze(frame, **keys)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(result)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{wall:.1f} s, {processor:.1f} s of processor time, and at most {peak:.2f} GB")


if __name__ == "__main__":
    main()
