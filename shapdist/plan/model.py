"""What the reduce needs to know of a game's model, beside its shards."""

from pydantic import Field

from shapdist.inference.correction import Preparation
from shapdist.inference.withholding import ReasonsToWithhold
from shapdist.plan.game import Stored
from shapdist.plan.gap import GapPlan
from shapdist.plan.searches import SearchPlan
from shapdist.plan.validation import ValidationPlan
from shapdist.schema.model import ModelSummary


class ModelPlan(Stored):
    """The model of one segment, or one part of that model.

    Attributes
    ----------
    summary : its keys of the result that are known once the full model is fitted.
    own_players : the positions of the players that it has. With ``zero_predictors``, a part lacks some.
    degrees_of_freedom : each player's own columns.
    reasons : why any of its intervals or tests are withheld.
    preparation : what imputing or trimming its rows adds to chance.
    is_paired : whether its replicates go by `id`, and so pair with those of other runs.
    searches : what was found of it while the rows were at hand.
    validation : under held-out fit, what was seen of its predictions.
    gap : where a gap is split, what is known of it.
    parts : a hurdle's parts, by name.
    """

    summary: ModelSummary
    own_players: list[int]
    degrees_of_freedom: list[int]
    reasons: ReasonsToWithhold = ReasonsToWithhold()
    preparation: Preparation = Preparation()
    is_paired: bool = False
    searches: SearchPlan = SearchPlan()
    validation: ValidationPlan | None = None
    gap: GapPlan | None = None
    parts: dict[str, "ModelPlan"] = Field(default_factory=dict)
