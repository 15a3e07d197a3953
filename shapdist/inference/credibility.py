"""What a player's credibility terms gain on top of all else: the test of σ² = 0, and the population's gain.

Let U be the levels' scores in the model without those terms, M their information once all other columns are
fitted, and Λ the penalty. To first order the terms gain G = U'(M + Λ)⁻¹U. With K = Λ^-½ M Λ^-½ and
S = K(I + K)⁻¹, a dispersion φ, and effects whose variance is τ/Λ,

    E[G] = φ·tr S + τ·tr KS,   whereas the population's gain is τ·tr K.

The two are the same under the right penalty, where τ = φ. The estimate here needs no right penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from shapdist.cached import cached_property
from shapdist.inference.level_sums import LevelSums, ModelNoise, SampledRows
from shapdist.model.interface import SubsetModel
from shapdist.model.shrinkage import VANISHING, Shrinkage, probes, typical_size
from shapdist.model.variances import estimated_again
from shapdist.partitions.pieces import Pieces

# A trace's probes, and those of one column's part between the levels.
_PROBES, _COLUMN_PROBES = 32, 256
# Under the variance that the test finds half of the time, the squares of the levels' credibilities add up to
# about this. Among few levels, they are at most a half.
_DETECTED, _MOST_SQUARE = 8.0, 0.25
# Where the other terms leave less than this share of the levels' information, they span the levels.
_SPANNED = 1e-6


@dataclass(frozen=True)
class LevelTest:
    """Were σ² 0, the ``statistic`` would be ``scale`` times a χ² on ``degrees``.

    ``error`` is the variance with which its mean is known. A scale of 0 stands for no test.
    """

    statistic: float = 0.0
    scale: float = 0.0
    degrees: float = 1.0
    error: float = 0.0

    @property
    def probability(self) -> float:
        if not self.scale:
            return 1.0
        mean = self.scale * self.degrees
        error_degrees = min(2 * mean**2 / max(self.error, 1e-300), 1e9)
        return float(special.fdtrc(self.degrees, error_degrees, max(self.statistic, 0) / mean))


@dataclass(frozen=True)
class PopulationGain:
    """The deviance that the terms would gain with endless rows in each level, for as many rows as there are.

    Attributes
    ----------
    value, chance : its estimate, and what was taken off for chance. Their sum is about a scaled χ².
    chance_degrees, level_degrees : that χ²'s degrees of freedom were σ² 0, and as the levels' effects vary.
    noise_degrees : those with which ``chance`` is known.
    resampled : the part of the variance that replicates of the rows show.
    """

    value: float
    chance: float = 0.0
    chance_degrees: float = 1.0
    level_degrees: float = 1e9
    noise_degrees: float = 1e9
    resampled: float = 0.0


def _detecting_ridge(sizes: np.ndarray) -> float:
    """The penalty's curvature under the variance that levels of those sizes just suffice to show."""
    logs = np.log(typical_size(sizes)) + np.linspace(8, -12, 41)
    squares = [np.square(sizes / (sizes + np.exp(each))).sum() for each in logs]
    return float(np.exp(np.interp(min(_DETECTED, _MOST_SQUARE * len(sizes)), squares, logs)))


def _effective_count(parts: np.ndarray) -> float:
    """How many equal parts would spread their sum as evenly."""
    return float(parts.sum() ** 2 / max(parts @ parts, 1e-300))


class Levels:
    """The levels of some credibility terms of a full model. Arrays have an entry for each that has rows."""

    def __init__(
        self,
        fitted: SubsetModel,
        names: Sequence[str],
        pieces: Pieces[SampledRows],
        observations: float,
        noise: ModelNoise | None = None,
    ) -> None:
        assert fitted.model.penalty
        self._fitted, self._penalty, self._pieces = fitted, fitted.model.penalty, pieces
        self._noise, self._observations = noise or ModelNoise(self._penalty.dispersion), observations
        self._shrinkage = shrinkage = fitted.shrinkage()
        self._has_rows = {name: shrinkage.is_fitted[shrinkage.spans[name]] for name in names}
        self._own = np.concatenate([shrinkage.levels[name] for name in names])
        self._ends = np.cumsum([len(shrinkage.levels[name]) for name in names])[:-1]
        self._names, self._size = names, len(shrinkage.ridge)
        self._tests: dict[tuple[str, ...], LevelTest] = {}
        self._probes = probes(self._own, self._size, _PROBES)[self._own].toarray()

    def _under(self, ridges: Sequence[float]) -> SubsetModel:
        """The model in which these terms have those penalties' curvatures."""
        penalty = self._penalty
        own = {name: penalty.dispersion / ridge for name, ridge in zip(self._names, ridges, strict=True)}
        if all(np.isclose(variance, penalty.variances[name], 1e-9, 0) for name, variance in own.items()):
            return self._fitted
        return self._fitted.under(replace(penalty, variances={**penalty.variances, **own}))

    @cached_property
    def _without(self) -> SubsetModel:
        """The model in which the terms have next to no variance."""
        shrinkage, penalty = self._shrinkage, self._penalty
        return self._under(
            [
                penalty.ridges[name]
                if name in penalty.vanishing
                else max(
                    typical_size(shrinkage.sizes[shrinkage.levels[name]]) / VANISHING, penalty.ridges[name]
                )
                for name in self._names
            ]
        )

    def _sums_at(self, fit: SubsetModel) -> LevelSums:
        """The squares get back what the other terms have fitted of them."""
        sums = LevelSums.at(fit.coefficients, self._pieces, self._has_rows, self._noise)
        if self._noise.is_binding:
            return sums
        factor = self._observations / max(self._observations - self._without.effective_rank, 1)
        return replace(
            sums, squares=sums.squares * factor, pairs=sums.pairs * factor**2, centred=sums.centred * factor
        )

    @cached_property
    def _unfitted(self) -> LevelSums:
        return self._sums_at(self._without)

    @cached_property
    def _detecting_ridges(self) -> list[float]:
        return [_detecting_ridge(sizes) for sizes in np.split(self._unfitted.sizes, self._ends)]

    def _by_level(self, by_term: Sequence[float]) -> np.ndarray:
        return np.repeat(by_term, np.diff([0, *self._ends, len(self._own)]))

    def _in_all_columns(self, vectors: np.ndarray) -> np.ndarray:
        result = np.zeros((self._size, vectors.shape[1]))
        result[self._own] = vectors
        return result

    def _partialled(self, shrinkage: Shrinkage, roots: np.ndarray) -> np.ndarray:
        """RMR times the probes, for a diagonal matrix R of those ``roots``."""
        others = np.ones(self._size, bool)
        others[self._own] = False
        products = shrinkage.information @ self._in_all_columns(self._probes * roots[:, None])
        products -= shrinkage.information @ shrinkage.system(others).solve(products)
        return products[self._own] * roots[:, None]

    @property
    def gain(self) -> float:
        """What the terms take off the full model's penalised deviance."""
        return self._without.deviance - self._fitted.deviance

    def test(self, is_last: bool) -> LevelTest:
        """The test on top of the controls, or else that of dropping the terms from the full model.

        Two terms with much the same levels share one variance between them, so that neither can do without
        the other while it is held. So the terms that stay have theirs estimated again.
        """
        staying = tuple(
            term.name
            for term in self._fitted.terms
            if term.variance == 0 and term.name not in self._names and (is_last or not term.players)
        )
        staying = () if set(self._names) <= set(self._penalty.vanishing) else staying
        if staying not in self._tests:
            null = estimated_again(self._without, self._observations, staying) if staying else self._without
            self._tests[staying] = self._score_test(null)
        return self._tests[staying]

    def _score_test(self, null: SubsetModel) -> LevelTest:
        """Its weights do not depend on the fitted variance.

        Less the units' own squares, a level's squared score is a sum over pairs of units. That has the mean 0
        and a known variance under any distribution of theirs. Its χ² has the same first three moments.
        """
        sums = self._unfitted if null is self._without else self._sums_at(null)
        weights = 1 / (sums.sizes + self._by_level(self._detecting_ridges))
        images, shares = self._partialled(null.shrinkage(), np.sqrt(weights)), weights * sums.sizes
        # What fitting the other terms leaves of the statistic's mean, and of its variance.
        of_mean = (self._probes * images).sum() / shares.sum()
        of_variance = np.square(images).sum() / (shares @ shares)
        spreads = weights * np.sqrt(sums.pairs)
        if not (of_mean > _SPANNED and spreads.any()):
            return LevelTest()
        relative = spreads / spreads.max()
        degrees = (relative @ relative) ** 3 / (relative**3).sum() ** 2 * min(of_mean**2 / of_variance, 1)
        degrees = max(degrees, 1.0)
        scale, mean = np.sqrt(of_variance * (spreads @ spreads) / degrees), of_mean * (weights @ sums.squares)
        statistic = scale * degrees + weights @ np.square(sums.scores) - mean
        return LevelTest(
            float(statistic), float(scale), float(degrees), float(2 * mean**2 / self._noise.degrees)
        )

    @cached_property
    def _estimate(self) -> tuple[PopulationGain, np.ndarray]:
        """The population's gain, and each term's variance that goes with it."""
        # Under too strong a penalty the gain would be lost in rounding, and rest on the largest levels alone.
        ridges = np.minimum([self._penalty.ridges[name] for name in self._names], self._detecting_ridges)
        fit = self._under(ridges.tolist())
        shrinkage, sums = self._shrinkage if fit is self._fitted else fit.shrinkage(), self._sums_at(fit)
        ridge = shrinkage.ridge[self._own]
        roots, alone = np.sqrt(ridge)[:, None], sums.sizes / (sums.sizes + ridge)
        by_k = self._partialled(shrinkage, 1 / roots[:, 0])
        by_s = (
            self._probes
            - shrinkage.system().solve(self._in_all_columns(self._probes * roots))[self._own] * roots
        )
        trace_k, trace_s, trace_ks = (
            (self._probes * by_k).sum(),
            (self._probes * by_s).sum(),
            (by_k * by_s).sum(),
        )
        if not (trace_k > _SPANNED * (sums.sizes / ridge).sum() and trace_ks > 0 and sums.left.any()):
            return PopulationGain(self.gain), np.zeros(len(ridges))
        kept, gain, told = trace_ks / trace_k, self._without.deviance - fit.deviance, alone * sums.left
        dispersion = alone @ (sums.centred / sums.sizes) / told.sum()
        value, chance = (gain - dispersion * trace_s) / kept, dispersion * trace_s / kept
        chance_degrees, multiple = trace_s**2 / np.square(by_s).sum(), max(value, 0) / trace_k

        # Each level's part of the gain, beside what normal effects would make it on average.
        credibility = (
            shrinkage.system(shrinkage.ridge > 0).degrees()[self._own].clip(0, alone.clip(max=1 - 1e-12))
        )
        parts = ridge * np.square(fit.coefficients[self._own]) / (1 - credibility)
        usual = credibility * (dispersion + multiple * credibility / (1 - credibility))
        usual *= parts.sum() / max(usual.sum(), 1e-300)
        heaviness = max(np.square(parts - usual).sum() / max(2 * usual @ usual, 1e-300), 1)
        level_degrees = (
            _effective_count(usual) * min(chance_degrees / _effective_count(credibility), 1) / heaviness
        )
        found = PopulationGain(
            value,
            chance,
            chance_degrees,
            max(level_degrees, 1.0),
            told.sum() ** 2 / (told @ (told / sums.degrees)),
            np.inf if sums.in_clusters.all() else 4 * dispersion * kept * max(self.gain, 0),
        )
        return PopulationGain(*map(float, vars(found).values())), multiple / ridges

    @property
    def population(self) -> PopulationGain:
        return self._estimate[0]

    def effects_on_players(self) -> tuple[np.ndarray, np.ndarray]:
        """What the levels, being a sample, do to each player whose columns vary between them.

        The first is what it gains by chance from their effects, and the second the squared relative error
        that drawing other levels gives its real gain. Clusters that hold the levels show both already.
        """
        fitted, shrinkage, players = self._fitted, self._shrinkage, self._fitted.players
        members, found = np.eye(players + 1, players, dtype=bool), np.zeros((2, players))
        arrays = (
            np.split(each, self._ends)
            for each in (self._own, self._unfitted.left, self._unfitted.in_clusters)
        )
        for variance, levels, left, in_clusters in zip(self._estimate[1], *arrays, strict=True):
            if in_clusters.any() or not (sizes := shrinkage.sizes[levels].clip(0)).any():
                continue
            vectors = (shrinkage.information @ probes(levels, self._size, _COLUMN_PROBES)).T.toarray()
            forms, ranks = fitted.information.quadratic_forms(members, vectors)
            columns = ranks[:-1] - ranks[-1]
            # Any column meets the effects in its own rows, and each subset's dispersion holds that part.
            of_rows = columns * (sizes**2 @ (1 - left)) / sizes.sum()
            between = (forms[:-1].sum(axis=1) - forms[-1].sum() - of_rows).clip(0) * (columns > 0)
            share = (between / np.maximum(columns, 1) / typical_size(sizes)).clip(max=1)
            found += variance * between, 2 * share**2 / _effective_count(sizes)
        return found[0], found[1]
