"""The full model, as far as predictions for new rows need it. It holds no row."""

from shapdist.data.terms.stored import StoredEncoder
from shapdist.families.base import ExposureUse
from shapdist.plan.game import Stored


class Slopes(Stored):
    """The coefficients of a factor, or of one of a term's columns of numbers.

    Attributes
    ----------
    term : its position among the encoder's terms, or -1 for the log of the exposure.
    column : the column's position in the term, or -1 for a factor's own levels.
    values : by linear predictor and level. With levels, the last is that of an unseen one.
    centre, scale : the values multiply ``(x - centre) * scale``.
    """

    term: int
    column: int
    values: list[list[float]]
    centre: float
    scale: float


class PartPredictor(Stored):
    """One part's coefficients. ``classes`` are the labels of an ordered or a multinomial response."""

    family: str
    link: str
    nuisance: float
    classes: list[str]
    exposure_use: ExposureUse | None
    intercepts: list[float]
    thresholds: list[float]
    slopes: list[Slopes]


class ImputationPredictor(Stored):
    encoder: StoredEncoder
    parts: list[PartPredictor]


class Predictor(Stored):
    """The model of each imputation, with the terms of its exposure and its offset."""

    exposure: str | None
    offset: str | None
    imputations: list[ImputationPredictor]
