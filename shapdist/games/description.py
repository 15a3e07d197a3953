"""What the user is told of a full model: its keys of the result, and warnings."""

import statistics
from collections.abc import Sequence

import numpy as np

from shapdist.config.model_spec import ModelSpec
from shapdist.config.wording import counted, listed
from shapdist.families.model import Model
from shapdist.games.calibration import MOST_ROWS, calibration_of, hazard_calibration, rootogram_of
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut
from shapdist.model.interface import Convergence
from shapdist.model.predicted import Predicted
from shapdist.schema.model import ModelSummary


def _variances(models: Sequence[Model]) -> dict[str, float]:
    """Each credibility term's mean variance in those models."""
    stated = [model.penalty.stated for model in models if model.penalty]
    return {name: statistics.mean(each[name] for each in stated) for name in (stated[0] if stated else ())}


def summary_of(fulls: Sequence[FittedModel], folds: Sequence[HeldOut], spec: ModelSpec) -> ModelSummary:
    """A model's keys of the result, from its full fit in each imputation and the first one's folds."""
    full, part, model = fulls[0], fulls[0].part, fulls[0].part.model
    warnings = fit_warnings(full, estimated=spec.nuisance is None)
    if unseen := sum(fold.unseen_rows for fold in folds):
        warnings.append(
            f"In {counted(unseen, 'test row')} a level is one that the training rows lack or separate. "
            "It is predicted at its factor's mean effect."
        )
    variances = _variances([fold.trained.model for fold in folds] or [each.part.model for each in fulls])
    if vanishing := [name for name, variance in variances.items() if not variance]:
        warnings.append(
            f"The estimated variance of {listed(vanishing)} is 0: beside the other terms, the levels differ "
            "no more than chance would make them."
        )
    predicted = Predicted.of(full, folds, MOST_ROWS)
    is_sample = full.size.rows > min(part.sample.rows, MOST_ROWS)
    summary = ModelSummary(
        rows=full.size.rows,
        rows_test=None if part.sample.test is None else full.size.test_rows,
        family=model.family_name,
        link=model.link,
        event=model.family.event_label(part.sample.classes),
        classes=list(part.sample.classes) if model.classes else None,
        events=float(model.weights @ model.response) if model.follow_up else None,
        variances=variances or None,
        warnings=warnings,
        calibration=hazard_calibration(full, folds)
        if model.follow_up
        else calibration_of(predicted, is_sample),
        rootogram=rootogram_of(predicted, is_sample),
    )
    if nuisance := model.family.nuisance:
        return summary.replace(
            **{nuisance.name: float(np.mean([other.part.model.nuisance for other in fulls]))}
        )
    return summary


def fit_warnings(full: FittedModel, estimated: bool) -> list[str]:
    model = full.part.model
    warnings = []
    if aliased := list(dict.fromkeys(term.name for term in full.aliased_terms)):
        holders = "other predictors, the strata or the time" if model.follow_up else "other predictors"
        warnings.append(
            f"Columns of {listed(aliased)} are aliased: {holders} already hold them. Each subset is "
            "fitted on what it spans, so predictors that hold the same share the credit."
        )
    causes = []
    if pure := list(dict.fromkeys(term.name for term in full.separated_terms)):
        how = "in which the response never leaves one end of its range, such as a level without claims"
        how = "without events" if model.follow_up else how
        causes.append(f"{counted(full.separated_levels, 'level')} of {listed(pure)} {how}")
    if full.status == Convergence.DIVERGED:
        causes.append("predictors that foretell some responses exactly")
    if causes:
        thin = " Thin levels can be joined by lump(…), or shrunk by credibility(…)." if pure else ""
        warnings.append(
            f"There is separation: {', and '.join(causes)}. Coefficients are infinite there, and each "
            f"subset's deviance is taken at that limit.{thin}"
        )
    if full.status == Convergence.AT_EDGE:
        warnings.append(
            f"Under the {model.link} link the best fit puts some means on the edge of their range."
        )
    nuisance = model.family.nuisance
    if estimated and nuisance and nuisance.is_at_end(model.nuisance):
        warnings.append(
            f"The estimate of {nuisance.name} is at the end of its range, {model.nuisance:.3g}: "
            "another family may suit better."
        )
    return warnings
