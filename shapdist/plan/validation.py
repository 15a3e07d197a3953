"""What was seen of a model's predictions on its test rows."""

from shapdist.plan.game import Stored
from shapdist.schema.validation import Validation


class ValidationPlan(Stored):
    """The keys of the result, and by own player the Gini that its removal loses, with its standard error."""

    summary: Validation
    gini_lost: list[float] | None = None
    errors: list[float] | None = None
