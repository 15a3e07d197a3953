"""What each bucket of rows does to the subsets' deviances, to first order. Replicates are sums of these."""

from functools import partial

import numpy as np

from shapdist.families.model import Model
from shapdist.inference import crowding, design_effects, shuffling
from shapdist.inference.buckets import Buckets, ResamplingUnits, Sampling
from shapdist.inference.cells import Grid
from shapdist.inference.credibility import Levels
from shapdist.inference.directions import directions_of
from shapdist.inference.dispersion import Dispersion, Dispersions
from shapdist.inference.level_correction import LevelFigures
from shapdist.inference.level_sums import ModelNoise, SampledRows
from shapdist.inference.observations import Observations, rows_of_units
from shapdist.inference.replicate_weights import ReplicatedBuckets
from shapdist.inference.residuals import Residuals, bucket_scores, has_free_scale
from shapdist.model.heldout import Fold
from shapdist.model.interface import SubsetFits, SubsetModel
from shapdist.partitions.pieces import Pieces, both

_CELL_STREAM = 8


def _saturated(model: Model, units: ResamplingUnits, count: int, observed: bool) -> np.ndarray:
    return units.totals(model.weights * model.saturated_losses(observed), count)


def _saturated_of(piece: Observations) -> tuple[np.ndarray, int, int]:
    """The least loss by bucket, and the numbers of units and of rows."""
    fitted = piece.fitted
    return (
        _saturated(fitted.model, piece.units, piece.count, fitted.observed),
        len(piece.units.buckets),
        len(fitted.rows),
    )


def _scores_of(piece: Observations) -> np.ndarray:
    return bucket_scores(piece.fitted, piece.unit_rows, piece.units.buckets, piece.count)


def _replicated_scores_of(piece: Observations) -> np.ndarray:
    return piece.units.scores(piece.fitted, piece.unit_rows, piece.count)


def _sampled(piece: Observations) -> SampledRows:
    return SampledRows(piece.fitted, piece.sampling)


class InSample:
    """Deviances on the rows that were fitted. The coefficients are at a minimum, so they move nothing.

    Attributes
    ----------
    unit_count : the number of resampling units, over which each subset's sums pass.
    shrunk_terms : the names of the credibility terms whose gains are corrected, by their players.
    """

    def __init__(
        self,
        fitted: SubsetModel,
        sampling: Sampling,
        residuals: Residuals,
        grid: Grid | None,
        buckets: Buckets,
        observations: Pieces[Observations],
        copier: shuffling.Copier | None,
        corrects_controls: bool = True,
    ) -> None:
        """``sampling`` is that of ``fitted.rows``. Without a ``copier``, no term is shuffled."""
        self._copier, self._frequency = copier, sampling.weights.frequency
        self.null = fitted.null
        self.shrunk_terms: dict[tuple[int, ...], list[str]] = {}
        for term in fitted.terms:
            if term.is_shrunk and (term.players or corrects_controls):
                self.shrunk_terms.setdefault(term.players, []).append(term.name)
        self.fitted, self._sampling, self._residuals, self._grid = fitted, sampling, residuals, grid
        self._buckets, self._observations = buckets, observations
        self._has_clusters = sampling.clusters is not None
        sums, self._dispersions = both(
            observations,
            partial(observations.total, _saturated_of),
            partial(Dispersions, fitted, observations, self._has_clusters, residuals, grid, buckets),
        )
        self._saturated, self.unit_count, self._rows = sums
        self._cell_scores = observations.total(partial(self._model_scores, grid)) if grid else None

    def _model_scores(self, grid: Grid, cells: Observations) -> np.ndarray:
        """Scores with the model's own variance, as (coefficients, buckets). A grid is one piece."""
        fitted, rows = self.fitted, cells.unit_rows
        signs = np.random.default_rng([self._buckets.seed, _CELL_STREAM]).choice([-1.0, 1.0], len(rows))
        errors = signs * np.sqrt(grid.dispersion * rows.derivatives(fitted.coefficients)[1].clip(0))
        sums = rows.column_sums(errors[None], cells.units.buckets, cells.count)
        return sums * fitted.parameters.is_estimated[:, None]

    def of(self, fits: SubsetFits) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each bucket's half deviance, (subsets, buckets), and the subsets' dispersions by name."""
        sums = self._dispersions.sums_of(fits)
        dispersion = self._dispersions.of(fits, sums)
        if self._cell_scores is None:
            return sums.losses - self._saturated, vars(dispersion)
        # A cell stays where it is, and only its response varies about the full model.
        moved = (fits.coefficients - self.fitted.coefficients) @ self._cell_scores
        return self._dispersions.full.losses[0] - self._saturated + moved, vars(dispersion)

    def level_figures(self) -> list[LevelFigures]:
        """For each player that has credibility terms, and for any among the controls."""
        fitted, grid, pieces = self.fitted, self._grid, self._observations.each(_sampled)
        noise = ModelNoise(grid.dispersion, max(grid.degrees, 1), is_binding=True) if grid else None

        def of_terms(players: tuple[int, ...], names: list[str]) -> LevelFigures:
            return LevelFigures.of(
                fitted, players, Levels(fitted, names, pieces, self._residuals.count, noise)
            )

        return pieces.together([partial(of_terms, *each) for each in self.shrunk_terms.items()])

    def design_effects(self) -> dict[str, np.ndarray]:
        """The fields of `DesignEffects`, and for all players alike the controls' `shuffled_gain`."""
        fitted, residuals = self.fitted, self._residuals
        dispersions, buckets = self._dispersions, self._buckets
        full = dispersions.of(fitted.full, dispersions.full)
        scores, directions = both(
            self._observations,
            partial(self._observations.total, _scores_of),
            partial(directions_of, fitted, self._observations, self._has_clusters),
        )
        if isinstance(buckets, ReplicatedBuckets):
            contrasts = self._observations.total(_replicated_scores_of)
        else:
            contrasts = buckets.contrasts(scores.T).T
        found = design_effects.estimate(
            fitted,
            scores,
            contrasts,
            directions,
            residuals,
            Dispersion(**{name: values[0] for name, values in vars(full).items()}),
            dispersions.clusters,
            buckets.seed,
            buckets.lost_degrees,
        )
        if self._grid:
            is_axis = np.isin(np.arange(fitted.players), list(self._grid.axes))
            found.effect[is_axis], found.variance_effect[is_axis], found.absorbed[:] = 1, 0, 0
            found.omitted[~is_axis], found.doubt[:] = 1 / max(residuals.count - fitted.rank, 1), ~is_axis
        controls = np.nan, 0.0
        for players in shuffling.sparse_player_sets(fitted, residuals, self._rows) if self._copier else ():
            assert self._copier
            crowd = crowding.crowd_of(fitted, residuals, players) if self._rows == len(fitted.rows) else []
            if crowd:
                multiples = crowding.chance_multiples(
                    fitted, self._frequency, residuals, players, crowd, buckets.seed
                )
                if np.isfinite(multiples).all():
                    found.first_multiple[players], found.last_multiple[players] = multiples
                    continue
            gain = shuffling.shuffled_gain(fitted, self._copier, players, buckets.seed)
            if players:
                found.shuffled[players], found.shuffled_slope[players] = gain
            else:
                controls = gain
        names = "controls_shuffled", "controls_slope"
        return vars(found) | {
            name: np.full(fitted.players, value) for name, value in zip(names, controls, strict=True)
        }


class FoldUnits:
    """Some rows of a fold, with the resampling units of its test rows and of its training rows."""

    def __init__(self, fold: Fold, units: ResamplingUnits, count: int) -> None:
        self._fold, self._count = fold, count
        self._tested, self._trained = (
            units.of_rows(rows, len(fold.trained.rows)) for rows in (fold.test_rows, fold.training_rows)
        )
        self._test = rows_of_units(fold.test, self._tested)

    def constant_sums(self) -> tuple[np.ndarray, np.ndarray, int]:
        """By bucket, the test rows' least loss and the training rows' scores; and how many test units."""
        fold, fitted = self._fold, self._fold.trained
        training = rows_of_units(fitted.rows.take(fold.training_rows), self._trained)
        return (
            _saturated(fold.test_model, self._tested, self._count, fitted.observed),
            self._trained.scores(fitted, training, self._count).T,
            len(self._test),
        )

    def sums(self, fits: SubsetFits) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's test loss by bucket, and the Newton step that its test rows ask for."""
        if not len(self._test):
            return np.zeros((len(fits.members), self._count)), np.zeros(fits.coefficients.shape)
        losses = self._tested.sums(self._test, fits, self._count).losses
        return losses, self._fold.trained.newton_steps(self._fold.test, fits)


class HeldOutRows:
    """Deviances on test rows. A bucket moves them by its test rows, and through the fit by its other rows."""

    def __init__(self, fitted: SubsetModel, null: SubsetFits, pieces: Pieces[FoldUnits]) -> None:
        self.fitted, self.null, self._pieces = fitted, null, pieces
        self._saturated, self._scores, self.unit_count = pieces.total(FoldUnits.constant_sums)
        self._has_free_scale = has_free_scale(fitted)

    def of(self, fits: SubsetFits) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        fitted = self.fitted
        losses, steps = self._pieces.total(partial(FoldUnits.sums, fits=fits))
        if self._has_free_scale and fitted.deviance > 0:
            # The scores are the full model's, and a subset's own are larger by the signal that it omits.
            steps = steps * np.sqrt(fits.deviance / fitted.deviance)[:, None]
        return losses - self._saturated - steps @ self._scores, {}
