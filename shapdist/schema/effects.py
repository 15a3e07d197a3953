"""What the full model predicts as one term varies, with the other columns at their means."""

from shapdist.schema.base import Maybe, Number, Record


class Band(Record):
    """A class's predicted probability at each point of an effect, with its 95% band."""

    mean: list[Number]
    """The probability."""
    lower: list[Number]
    """The lower end of the band."""
    upper: list[Number]
    """The upper end of the band."""


class Effect(Record):
    """The predictions along one term. It has `levels` or `x`, and `classes` or a band of its own."""

    term: str
    """The term that varies."""
    levels: Maybe[list[str]] = None
    """Of a factor: its commonest levels, up to 60."""
    x: Maybe[list[Number]] = None
    """Of a number: the values at which the mean is predicted."""
    per: Maybe[str] = None
    """Where the means are rates: the exposure, which stands at 1."""
    mean: Maybe[list[Number]] = None
    """The predicted mean at each level or value. Of a Cox model: the hazard over that at the means."""
    lower: Maybe[list[Number]] = None
    """The lower end of the mean's 95% band."""
    upper: Maybe[list[Number]] = None
    """The upper end of the mean's 95% band."""
    classes: Maybe[dict[str, Band]] = None
    """Of an ordered or multinomial model: each class's probability."""
