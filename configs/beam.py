"""The model of beam.yaml."""

import numpy as np


def deflection(x: np.ndarray) -> np.ndarray:
    """The mid-span deflection, in mm, of a simply supported rectangular beam under a uniform load."""
    load, span, width, depth, modulus = x.T  # kN/m, m, m, m, GPa
    inertia = width * depth**3 / 12
    return 5 * load * span**4 / (384 * modulus * inertia) / 1000
