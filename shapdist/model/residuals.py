"""Each row's part of a fitted model's deviance and of its Pearson χ²."""

import numpy as np

from shapdist.chunks import by_chunks
from shapdist.families.model import Model
from shapdist.model.interface import SubsetModel


def row_deviances(fitted: SubsetModel, coefficients: np.ndarray) -> np.ndarray:
    """Each row's weighted deviance at these coefficients."""

    def of_chunk(rows: slice) -> np.ndarray:
        model, predictors = fitted.model.take(rows), fitted.rows.take(rows).linear_predictors(coefficients)
        losses = model.row_loss(predictors)[0]
        return 2 * model.weights * (losses - model.saturated_losses())

    return by_chunks(of_chunk, len(fitted.rows))


def pearson_terms(fitted: SubsetModel) -> np.ndarray:
    """Each row's part of the full model's Pearson χ²."""
    model = fitted.model

    def of_chunk(rows: slice) -> np.ndarray:
        predictor = fitted.rows.take(rows).linear_predictors(fitted.coefficients)[0]
        return pearson_at(model.take(rows), predictor)

    return by_chunks(of_chunk, len(fitted.rows))


@np.errstate(all="ignore")
def pearson_at(model: Model, predictor: np.ndarray) -> np.ndarray:
    """Each row's part of Pearson's χ² at a linear predictor."""
    _, score, _, information = model.loss(predictor)
    return model.weights * np.nan_to_num(score * score / information, posinf=0.0)
