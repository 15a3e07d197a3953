"""Held-out fit of rows in partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.model_spec import FoldSpec, ModelSpec
from shapdist.data.sample import Sample
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.tables import ModelRows
from shapdist.model.fitted import FittedModel
from shapdist.model.folds import fold_shares
from shapdist.model.heldout import Fold, HeldOut, check_fold, training_count, training_model
from shapdist.model.partitioned.fitted import PartitionedModel, PartitionedPart
from shapdist.model.parts import Part, with_nuisance
from shapdist.model.predicted import Predicted
from shapdist.model.recoding import Recoding
from shapdist.model.variances import with_variances
from shapdist.partitions.pieces import Pieces, Whole


@dataclass(frozen=True)
class FoldRule:
    """One fold of a part's rows, in any piece. ``clusters`` are the codes of all that have rows."""

    spec: FoldSpec
    index: int
    clusters: np.ndarray | None
    recoding: Recoding
    nuisance: float

    def shares(self, sample: Sample) -> list[np.ndarray]:
        """Those of every fold."""
        return fold_shares(sample, self.spec, self.clusters)

    def share(self, part: Part) -> np.ndarray:
        return self.shares(part.sample)[self.index]

    def training(self, part: Part) -> ModelRows:
        return self._training(part, self.share(part))

    def training_count(self, part: Part) -> float:
        return training_count(part, self.share(part))

    def _training(self, part: Part, share: np.ndarray) -> ModelRows:
        return ModelRows(self.recoding.of(part.sample.terms), *training_model(part.model, share))

    def fold(self, mover: Callable[[ModelRows], CompiledGlm], part: Part) -> Fold:
        share = self.share(part)
        return Fold(mover(self._training(part, share)), part.model, share)

    def full_model(self, mover: Callable[[ModelRows], CompiledGlm], part: Part) -> FittedModel:
        part = with_nuisance(part, self.nuisance)
        return FittedModel(part, mover(self.training(part)))


class PartitionedHeldOut(HeldOut):
    """A `HeldOut` of all rows of a part. Its own test rows are those of the simple sample.

    Attributes
    ----------
    fold_of : what gives this fold in any piece of the part.
    """

    def __init__(self, source: PartitionedPart, spec: ModelSpec, rule: FoldRule) -> None:
        check_fold(source.drawn.model, rule.share(source.drawn), spec)
        trained, self._simple = source.fit(rule.training, spec), source.drawn.take(source.simple)
        if any(term.is_shrunk for term in trained.terms):
            trained = with_variances(trained, source.pieces.total(rule.training_count))
            if not trained.model.is_convex:
                trained = source.under(trained.model.penalty).fit(rule.training, spec)
        self.rule, self.fold_of = rule, partial(rule.fold, trained.mover)
        super().__init__(
            trained, self._simple.model, rule.share(self._simple), source.pieces.each(self.fold_of)
        )

    @cached_property
    def scored_mover(self) -> Callable[[ModelRows], CompiledGlm]:
        """The `mover` of the training rows' full model, as it is scored."""
        return self.full_model(self._simple).backend.mover

    @property
    def predictor(self) -> Callable[[Part], FittedModel]:
        """What gives that model on any piece of the part."""
        return partial(self.rule.full_model, self.scored_mover)


def hold_out(full: PartitionedModel, spec: ModelSpec, folds: FoldSpec) -> list[PartitionedHeldOut]:
    """Fit a part to each fold's training rows."""
    source, sample = full.source, full.part.sample
    rule = partial(
        FoldRule, folds, recoding=Recoding.learned(source.pieces), nuisance=full.part.model.nuisance
    )
    rules = [rule(index, source.clusters) for index in range(folds.folds if sample.test is None else 1)]
    return source.pieces.together([partial(PartitionedHeldOut, source, spec, each) for each in rules])


def _predicted(folds_of: Sequence[Callable[[Part], Fold]], piece: FittedModel) -> Predicted | None:
    folds = [fold for fold_of in folds_of if len((fold := fold_of(piece.part)).test_rows)]
    return Predicted.of(piece, folds) if folds or not folds_of else None


def all_predicted(full: FittedModel, folds: Sequence[HeldOut]) -> Pieces[Predicted]:
    """All rows of a model on either route, or its folds' test rows, with their predictions."""
    if full.has_all_rows:
        return Whole(Predicted.of(full, folds))
    own = [
        partial(fold.rule.fold, fold.scored_mover) for fold in folds if isinstance(fold, PartitionedHeldOut)
    ]
    return full.pieces.each(partial(_predicted, own))
