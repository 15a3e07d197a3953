"""A Cox model's predictions: each row's relative hazard, expected events and residual."""

import numpy as np
from scipy import special

from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut
from shapdist.model.survival import hazards_of


def risks_of(full: FittedModel, fold: HeldOut | None = None) -> dict[str, np.ndarray]:
    """The columns of the predictions. With a ``fold``, ``full`` is the model of its training rows.

    A test row's expected events are then those in the risk sets of the test rows, as its deviance is.
    """
    model, eta, hazards = full.part.model, full.predictors()[0], hazards_of(full)
    expected = np.zeros(len(eta))
    expected[hazards.sets.rows] = hazards.expected / hazards.weights
    if fold:
        tested = hazards_of(full, fold)
        expected[fold.test_rows] = 0
        expected[fold.test_rows[tested.sets.rows]] = tested.expected / tested.weights
    # A level without events has a hazard of 0, whose log has no place in a mean.
    centre = np.average(eta[hazards.sets.rows], weights=hazards.weights * (hazards.expected > 0))
    martingale = model.response - expected
    squares = -2 * (martingale + special.xlogy(model.response, expected))
    residual = np.sign(martingale) * np.sqrt(squares.clip(0))
    return {"fitted": np.exp(eta - centre), "residual": residual, "expected": expected}
