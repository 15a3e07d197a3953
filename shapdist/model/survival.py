"""The hazards of a fitted Cox model, on the rows that it fitted or on a fold's test rows."""

from shapdist.families.survival.hazards import Hazards
from shapdist.model.compiled.cox_rows import CoxRows
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut


def hazards_of(full: FittedModel, tested_by: HeldOut | None = None) -> Hazards:
    """The risk sets' ``rows`` are positions in the part, or among the test rows of the fold ``tested_by``."""
    rows = tested_by.test if tested_by else full.backend.rows
    assert isinstance(rows, CoxRows)
    return rows.cohort.hazards(full.backend.coefficients)
