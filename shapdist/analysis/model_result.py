"""From a finished game to the result of its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from shapdist.analysis.last import last_gains
from shapdist.analysis.pairing import pairing_of
from shapdist.analysis.reducing import FinishedGame
from shapdist.analysis.replicates import Attributor, Values, read_values
from shapdist.analysis.summary import own_groups, summarise, with_columns
from shapdist.analysis.uncertainty import Uncertainty
from shapdist.analysis.values import Attribution, full_deviance, scoring_of
from shapdist.analysis.verdicts import Verdicts
from shapdist.attribution.steps import Steps
from shapdist.config.schema import Bootstrap
from shapdist.families.measures import MEASURES
from shapdist.games.resampling import LAST
from shapdist.inference.withholding import ReasonsToWithhold
from shapdist.plan.model import ModelPlan
from shapdist.schema.bootstrap import BootstrapSummary
from shapdist.schema.model import Deviances, MeasureProperties, ModelResult

_LOST_RESPONSE = "Some replicates lose a kind of response, so the measure has no value in them."


@dataclass(frozen=True)
class _Model:
    """A game's model, or one ``part`` of it, under a measure."""

    game: FinishedGame
    plan: ModelPlan
    part: str | None
    measure: str

    @property
    def groups(self) -> dict[str, list[int]]:
        return own_groups(self.game.game_plan.groups, self.plan.own_players)


def model_result(
    game: FinishedGame,
    plan: ModelPlan,
    measure: str,
    bootstrap: Bootstrap | None,
    part: str | None = None,
    find: Sequence[str] = (),
) -> ModelResult:
    """The result of a game's model, with its parts' results in it; or the result of one ``part``."""
    model, own = _Model(game, plan, part, measure), plan.own_players
    found, evaluation = game.attribute(measure, part, own), game.evaluation()
    players = [game.game_plan.players[player] for player in own]
    evaluation = evaluation.replace(warnings=plan.summary.warnings + evaluation.warnings)
    result = ModelResult(
        **plan.summary.given() | evaluation.given(),
        **_deviances(model).given(),
        **summarise(players, model.groups, found).given(),
        measure=measure,
        measure_properties=_properties(measure, per_event=plan.summary.events is not None),
        degrees_of_freedom={
            game.game_plan.players[player]: plan.degrees_of_freedom[player] for player in own
        },
        parts={
            name: model_result(game, each, measure, bootstrap, name, find)
            for name, each in plan.parts.items()
        }
        or None,
    )
    if plan.validation:
        result = result.replace(validation=plan.validation.summary)
        if lost := plan.validation.gini_lost:
            result = result.replace(importance=with_columns(result.importance, {"gini_lost": np.array(lost)}))
    if find or plan.searches.named:
        from shapdist.analysis.search_result import with_exact_searches, with_planned_searches

        result = with_planned_searches(result, game.game_plan, plan, part)
        result = result if found.values is None else with_exact_searches(result, find, found.values)
    # The table of all subsets may be most of the memory.
    found = replace(found, values=None)
    return _with_uncertainty(result, model, found, bootstrap) if bootstrap else result


def _properties(measure: str, per_event: bool) -> MeasureProperties:
    found = MeasureProperties(
        **{name: getattr(MEASURES[measure], name) for name in MeasureProperties.model_fields}
    )
    is_held_out = per_event and measure == "heldout_kl"
    return found.replace(title=f"held-out {MEASURES['oquigley'].title}") if is_held_out else found


def _deviances(model: _Model) -> Deviances:
    """Those of the full and the null model, averaged over the imputations. One part's are not scaled."""
    game_plan, found = model.game.game_plan, []
    for fits in game_plan.fits_of(model.part):
        scoring = scoring_of(fits)
        unit = fits[0].dispersion if len({fit.key.part for fit in fits}) == 1 else 1.0
        deviance = sum(full_deviance(game_plan, fit, model.game.read) / fit.dispersion for fit in fits)
        keys = {"deviance": deviance * unit, "null_deviance": scoring.null_deviance * unit}
        if scoring.saturated_loglik is not None:
            keys |= {"loglik": scoring.loglik(deviance), "null_loglik": scoring.null_loglik}
        if model.measure == "mcfadden":
            keys["zeta"] = 1 - scoring.saturated_loglik / scoring.null_loglik
        found.append(keys)
    means = {key: float(sum(keys[key] for keys in found) / len(found)) for key in found[0]}
    return Deviances(**{key: value for key, value in means.items() if np.isfinite(value)})


def _bootstrap_summary(settings: Bootstrap, reasons: ReasonsToWithhold) -> BootstrapSummary:
    """The settings, and what is withheld. A user who asks for percentiles or refits gets them regardless."""
    is_default = settings.interval == "corrected" and not settings.refit
    withheld = reasons.nothing or (reasons.no_test + reasons.no_intervals if is_default else [])
    return BootstrapSummary(
        **settings.model_dump(),
        withheld=" ".join(withheld) or None,
        note=" ".join(reasons.notes) or None,
        values_withheld=" ".join(reasons.no_values if is_default and not withheld else []) or None,
    )


def _with_uncertainty(
    result: ModelResult, model: _Model, found: Attribution, settings: Bootstrap
) -> ModelResult:
    """The result with its corrected values, tests and intervals, as far as they are sound."""
    game, plan, reasons = model.game, model.plan, model.plan.reasons
    summary = _bootstrap_summary(settings, reasons)
    if reasons.nothing:
        return result.replace(bootstrap=summary)
    attributor = Attributor(game.game_plan, plan.own_players)
    preparations = {model.part: plan.preparation} | {
        name: each.preparation for name, each in plan.parts.items()
    }
    fits = game.game_plan.fits_of(model.part)
    values = read_values(fits, model.measure, game.read, attributor.steps, preparations)
    if not np.isfinite(values.deviations).all():
        return result.replace(bootstrap=summary.replace(withheld=_LOST_RESPONSE))

    level = None if reasons.no_test else settings.level
    verdicts = Verdicts(values, attributor, found, model.measure, reasons.degrees, level)
    of_players, of_groups = verdicts.of_players(), verdicts.of_groups(model.groups)
    dominance, differences = verdicts.dominance(result.players, result.dominance), None
    if not summary.withheld:
        uncertainty = Uncertainty(verdicts, model.measure, settings)
        intervals = uncertainty.intervals(result.players, model.groups, not summary.values_withheld)
        of_players, of_groups = of_players | intervals.of_players, of_groups | intervals.of_groups
        summary = summary.replace(total=intervals.total, shares_withheld=intervals.shares_withheld)
        dominance = dominance.replace(reproducibility=verdicts.reproducibility(result.players))
        differences = intervals.differences
        if plan.is_paired and not summary.values_withheld:
            pairing = pairing_of(verdicts, result.players, model.groups, game.game_plan.seed)
            result = result.replace(pairing=pairing)
    if not (summary.withheld or summary.values_withheld) and fits[0][0].has_last:

        def values_of(steps: Steps) -> Values:
            chosen = steps.members @ (1 << np.arange(len(steps.before))) if attributor.has_all else LAST
            return read_values(fits, model.measure, game.read, steps, preparations, chosen)

        last = partial(
            last_gains, game.game_plan, verdicts, values_of, model.measure, reasons.degrees, settings
        )
        of_players, of_groups = of_players | last(), of_groups | (last(model.groups) if model.groups else {})
        if plan.validation and plan.validation.errors:
            lost = np.array(plan.validation.gini_lost)
            reach = np.array(plan.validation.errors) * special.stdtrit(
                reasons.degrees, (1 + settings.level) / 2
            )
            of_players |= {"gini_lost_lower": lost - reach, "gini_lost_upper": lost + reach}
        if result.best_models or result.overlaps:
            from shapdist.analysis.search_result import with_replicated_searches

            result = with_replicated_searches(result, verdicts, settings.level)
    return result.replace(
        bootstrap=summary,
        importance=with_columns(result.importance, of_players),
        groups=result.groups and with_columns(result.groups, of_groups),
        dominance=dominance,
        differences=differences,
    )
