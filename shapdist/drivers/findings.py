"""From a full model, fitted once for each imputation, to its scores, tests, diagnostics and plots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.driver_spec import DriverSpec
from shapdist.config.wording import listed
from shapdist.drivers import scores
from shapdist.drivers.covariance import covariance_of, units_of
from shapdist.drivers.estimates import Estimates, pooled
from shapdist.drivers.model import Imputations, Parameter, coefficients_of, model_tables
from shapdist.drivers.regression import Regression
from shapdist.drivers.relativities import relativities_of
from shapdist.errors import InputError
from shapdist.model.fitted import FittedModel
from shapdist.model.heldout import HeldOut
from shapdist.model.partitioned.folds import all_predicted
from shapdist.model.predicted import Predicted
from shapdist.partitions.workers import Workers
from shapdist.plan.drivers import DiagnosticPlots, EffectPlots, ModelPlots, ModelTables
from shapdist.schema.diagnostics import Diagnostics, HeatMap
from shapdist.schema.drivers import FullModel, ScoreTable


class Findings:
    """The driver analysis of one full model. Its fits and covariances are computed when first needed.

    Attributes
    ----------
    players : the positions of the players that the model has.
    observations : the number of independent units, which are the clusters where errors are clustered.
    warnings : why a score, a test or an error is absent, among those that have been asked for so far.
    """

    def __init__(
        self, fulls: Sequence[FittedModel], spec: DriverSpec, workers: Workers, folds: Sequence[HeldOut] = ()
    ) -> None:
        """``fulls`` has the model of each imputation. Under held-out fit, ``folds`` are the first one's."""
        self._folds, self._workers = folds, workers
        self._fulls, self._spec, self.part = fulls, spec, fulls[0].outline
        every = list(range(len(self.part.sample.players)))
        self.players = self.part.own_players if spec.has_zero_predictors else every
        self.observations = units_of(fulls[0], spec.errors)
        self.warnings: list[str] = []

    @cached_property
    def fits(self) -> list[Regression]:
        return [Regression(full, workers=self._workers) for full in self._fulls]

    @cached_property
    def _with_errors(self) -> Imputations:
        found = [(fit, covariance_of(fit, self._spec.errors)) for fit in self.fits]
        if any(np.isnan(covariance.matrix).all() for _, covariance in found):
            self.warnings.append(
                "There are no standard errors: the model fits every row exactly, puts means on the edge of "
                "their range, or has a single cluster."
            )
        return found

    def _score(self, name: str) -> list[Estimates[str]]:
        if name == "relative_weights":
            return [scores.relative_weights(*pair, self.players) for pair in self._with_errors]
        score = scores.correlations if name == "correlation" else scores.jaccard_indices
        return [score(full.part, self.players, self._spec) for full in self._fulls]

    def scores(self, strict: bool) -> dict[str, ScoreTable]:
        """Each score's table. Under ``shapley`` stand the relative weights, whose tests it borrows.

        A score that has no meaning for these rows is refused if ``strict``, and otherwise left out with a
        warning.
        """
        tables: dict[str, ScoreTable] = {}
        for name in self._spec.scores:
            source = "relative_weights" if name in scores.SHARES else name
            try:
                tables[name] = scores.score_table(source, pooled(self._score(source)), self._spec)
            except scores.NoScore as error:
                if strict and not isinstance(error, scores.Separated):
                    where = f"in the {self.part.name} part, " if self.part.name else ""
                    raise InputError(f"scores: {where}{name} {error}") from error
                self.warnings.append(f"The score {name} is left out: it {error}")
        return tables

    def inference(self, most_points: int) -> tuple[ModelTables, ModelPlots]:
        """The model's tables, and apart from them its plots, which show about ``most_points`` single rows."""
        from shapdist.drivers.effects import effects_of

        diagnostics, drawn = self._diagnostics(most_points)
        model = model_tables(self._with_errors, self.players, self._spec)
        model = model.replace(relativities=relativities_of(self._with_errors) or None)
        self._warn_of_clusters(model)
        if absorbed := [self.part.sample.terms[index].name for index in self.fits[0].layout.absorbed]:
            self.warnings.append(
                f"The levels of {listed(absorbed)} are too many to list, and are absorbed: the other "
                "coefficients and their errors allow for them, and the intercept is at their mean effect."
            )
        effects = EffectPlots(effects=effects_of(self._with_errors, self.players))
        return ModelTables(model=model, diagnostics=diagnostics), ModelPlots(model=effects, diagnostics=drawn)

    def _diagnostics(self, most_points: int) -> tuple[Diagnostics, DiagnosticPlots]:
        """The checks of the first imputation's model, and what their plots draw."""
        # These need scipy.stats, which is slow to import.
        from shapdist.drivers import diagnostics, points, proportional
        from shapdist.drivers.residuals import influence_of

        fit, seed, classes = self.fits[0], self._spec.seed, self.part.sample.classes
        if fit.model.follow_up:
            tests, withheld = proportional.proportional_hazards(self._with_errors, self.players, self._spec)
            self.warnings += withheld
            inflation = diagnostics.variance_inflation(fit, self.players)
            return Diagnostics(vif=inflation, proportional_hazards=tests), DiagnosticPlots()
        rows = Predicted.of(fit.full, self._folds)
        checks, residuals = Diagnostics(), None
        if fit.is_ordered:
            residuals = points.surrogate_points(rows, most_points, seed)
        elif not fit.model.classes:
            influence = influence_of(fit)
            checks = diagnostics.residual_checks(fit, influence, seed)
            if self._folds:
                residuals = points.held_out_points(rows, fit.dispersion, most_points, seed)
            else:
                residuals = points.residual_points(rows, influence, most_points, seed)
        if fit.model.family.has_order:
            checks = checks.replace(vif=diagnostics.variance_inflation(fit, self.players))
        if classes:
            confusion = all_predicted(fit.full, self._folds).total(diagnostics.confusion_of)
            checks = checks.replace(**diagnostics.accuracy_checks(confusion, classes).given())
            heat_map = HeatMap(observed=list(classes), predicted=list(classes), counts=confusion.tolist())
        else:
            heat_map = points.heat_map(rows, fit.full.size.rows / fit.full.part.sample.rows)
        return checks, DiagnosticPlots(points=residuals, heat_map=heat_map)

    def _warn_of_clusters(self, model: FullModel) -> None:
        sample = self.part.sample
        absorbed = {
            sample.players[p] for index in self.fits[0].layout.absorbed for p in sample.terms[index].players
        }
        untested = [
            player
            for player, test in model.anova.items()
            if test.df and test.p is None and player not in absorbed
        ]
        if untested and self._with_errors[0][1].is_clustered:
            self.warnings.append(
                f"There is no clustered test of {listed(untested)}: it needs several clusters behind each "
                "coefficient, and finite estimates."
            )

    def coefficients_like(self, whole: "Findings") -> Estimates[Parameter]:
        """The coefficients in the columns of ``whole``, a model of more rows, so that they can be compared.

        Those that this model's rows do not identify are NaN. Thresholds are left out.
        """
        found = []
        for (fit, covariance), other in zip(self._with_errors, whole.fits, strict=True):
            if [c.name for c in fit.columns.each] != [c.name for c in other.columns.each]:
                fit = Regression(fit.full, other.layout, self._workers)
                covariance = covariance_of(fit, self._spec.errors)
            found.append(coefficients_of(fit, covariance))
        estimates = pooled(found)
        names = [name for name in estimates.names if not name.is_threshold]
        if (
            not self.part.model.family.has_order
            and self.part.sample.classes[0] != whole.part.sample.classes[0]
        ):
            names = []
        return estimates.reindex(names)

    def against_the_rest(self, own: Estimates[Parameter]) -> Estimates[Parameter]:
        """Its coefficients, with the degrees of freedom that a segment and its complement are compared on."""
        # Under clustered errors each coefficient has its own.
        return own if self._with_errors[0][1].is_clustered else replace(own, df=self.observations - 1)

    def among_the_segments(self, own: Estimates[Parameter]) -> Estimates[Parameter]:
        """Its coefficients, with errors that allow for more dispersion than a family of counts has."""
        fit, dispersion = self.fits[0], 1.0
        has_fixed_errors = not (self._spec.errors.is_sandwich or fit.model.family.free_dispersion)
        if has_fixed_errors and not (fit.part.sample.classes or fit.model.follow_up):
            dispersion = max(fit.full.pearson / max(fit.residual_df, 1), 1.0)
        return replace(own, variance=dispersion * own.variance, df=np.minimum(own.df, self.observations - 1))
