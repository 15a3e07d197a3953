"""From a sample and a spec to the models that are fitted: one for each component of the likelihood."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shapdist.config.model_spec import ModelSpec
from shapdist.config.wording import quoted
from shapdist.data.sample import Sample, Term, positions_in
from shapdist.errors import InputError
from shapdist.families.base import Component, ExposureUse, PartName
from shapdist.families.catalog import family_of
from shapdist.families.model import Model
from shapdist.families.penalty import Penalty
from shapdist.families.survival.follow_up import FollowUp
from shapdist.families.weights import Weights

# An offset such as log(years) or log_exposure scales the mean just as an exposure does.
_LOG_OF = re.compile(r"\(?(?:log(?!it)|ln)[ _.(]*([^()]+)\)?", re.IGNORECASE)


def _weights(sample: Sample, exposure_use: ExposureUse | None) -> Weights:
    """The sample's weights. Trials, and an exposure that divides the response, add to the precision."""
    weights = sample.weights.times(sample.trials)
    return weights.times(sample.exposure) if exposure_use == "divisor" else weights


@dataclass(frozen=True)
class Part:
    """One model of some rows.

    Attributes
    ----------
    name : which component of the likelihood it is, where that has several.
    sample : its own rows, terms and classes; the response is as the user gave it, and sampling weights
        have mean 1 over the whole sample.
    rows : their positions in the whole sample; None for all.
    size_name, size_as : what the size at risk is called, and how it enters: its log in the ``offset``, its
        log as a ``control`` that is the first term, or as the response's ``divisor``. None without one.
    """

    name: PartName | None
    sample: Sample
    model: Model
    rows: np.ndarray | None
    size_name: str | None = None
    size_as: ExposureUse | None = None

    @property
    def weights(self) -> Weights:
        """``model.weights`` by kind."""
        return _weights(self.sample, self.size_as)

    def evidence(self) -> np.ndarray:
        """What each row adds to the n of a measure: its count, or in a Cox model its scored events."""
        sample, counts = self.sample, self.weights.counts
        if sample.event is None:
            return counts
        return counts * (sample.event if sample.test is None else sample.event & sample.test)

    @property
    def own_players(self) -> list[int]:
        """With ``zero_predictors``, a part has only some of the players."""
        return sorted({player for term in self.sample.terms for player in term.players})

    def take(self, rows: np.ndarray | slice) -> Self:
        """The part of some of its own rows, given by position."""
        positions = positions_in(rows, self.sample.rows) if self.rows is None else self.rows[rows]
        return replace(self, sample=self.sample.take(rows), model=self.model.take(rows), rows=positions)


def with_penalty(part: Part, penalty: Penalty | None) -> Part:
    return replace(part, model=replace(part.model, penalty=penalty))


def with_nuisance(part: Part, value: float) -> Part:
    return replace(part, model=replace(part.model, nuisance=value))


class Size(NamedTuple):
    """How many rows a part has, how many of them are test rows, and two sums of its `Weights`."""

    rows: int
    test_rows: int
    total_count: float
    observations: float

    @classmethod
    def of(cls, part: Part) -> "Size":
        sample, weights = part.sample, part.sample.weights
        tested = 0 if sample.test is None else int(sample.test.sum())
        return cls(sample.rows, tested, weights.total_count, weights.observations)


class NothingToExplain(InputError):
    """The response is the same in all rows of a model."""


def _with_own_classes(sample: Sample, own: tuple[str, ...] | None) -> Sample:
    """Without the classes that a segment's rows lack, or with its ``own`` where these are only some rows."""
    codes = sample.response.astype(np.intp)
    has_rows = np.bincount(codes, minlength=len(sample.classes)) > 0
    if own is not None:
        has_rows = np.isin(sample.classes, own)
    if has_rows.all():
        return sample
    classes = tuple(label for label, kept in zip(sample.classes, has_rows, strict=True) if kept)
    return replace(sample, response=(np.cumsum(has_rows) - 1.0)[codes], classes=classes)


def _own_sample(
    sample: Sample, component: Component, exposure_name: str | None, classes: tuple[str, ...] | None
) -> Sample:
    """The rows, terms, response and classes that a component models."""
    if component.rows is not None:
        sample = sample.take(component.rows)
    if component.response is not None:
        sample = replace(sample, response=component.response, classes=component.classes)
    if component.name:
        sample = replace(sample, terms=tuple(t for t in sample.terms if t.part in (None, component.name)))
    if component.exposure == "control" and sample.exposure is not None:
        name = f"log({exposure_name})"
        control = Term(name, (), (np.log(sample.exposure),), (name,))
        sample = replace(sample, terms=(control, *sample.terms), exposure=None)
    return _with_own_classes(sample, classes) if component.family.has_classes else sample


def _part(
    whole: Sample, component: Component, spec: ModelSpec, own_classes: tuple[str, ...] | None = None
) -> Part:
    family, sample = component.family, _own_sample(whole, component, spec.exposure, own_classes)
    y, offset = sample.response, sample.offset
    weights = _weights(sample, component.exposure)
    if sample.trials is not None:
        y = y / sample.trials
    if sample.exposure is not None and component.exposure == "divisor":
        y = y / sample.exposure
    elif sample.exposure is not None:
        offset = np.log(sample.exposure) if offset is None else np.log(sample.exposure) + offset
    nuisance = (spec.nuisance or 0.0) if family.nuisance else family.fixed_nuisance
    classes = len(sample.classes) if family.has_classes else 0
    model = Model(family.name, component.link, y, weights.total, offset, nuisance, classes)
    if sample.event is not None:
        if not sample.event.any():
            raise NothingToExplain("No row has an event, so there is nothing to explain.")
        follow_up = FollowUp(y, sample.entry, sample.strata, spec.ties, weights.frequency is not None)
        model = replace(model, response=sample.event.astype(float), follow_up=follow_up)
    part = Part(component.name, sample, model, component.rows)
    if spec.exposure:
        return replace(part, size_name=spec.exposure, size_as=component.exposure)
    if model.link == "log" and not model.follow_up and (logged := _LOG_OF.fullmatch(spec.offset or "")):
        return replace(part, size_name=logged[1], size_as="offset")
    return part


def _check_shrunk(terms: list[Term], part: Part) -> None:
    """Refuse what a model's credibility terms cannot go with."""
    names, sample = [term.name for term in terms], part.sample
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"predictors: {quoted(twice[0])} is in the model twice. Keep one.")
    if not part.model.family.has_order:
        raise InputError(
            f"{quoted(names[0])} needs one linear predictor, and under family {part.model.family_name} each "
            "class has its own. Use lump(…), or analyse one class against the others."
        )
    if sample.has_design:
        raise InputError(
            f"{quoted(names[0])} cannot go with sampling_strata or replicate_weights: its levels are a "
            "sample of their own, which a survey's replicates do not vary. Use lump(…) or C(…)."
        )
    if sample.weights.sampling is not None and (open_ := [term for term in terms if not term.variance]):
        raise InputError(
            f"sampling_weights: unequal weights add noise that would pass for the variance of "
            f"{quoted(open_[0].name)}. Give that variance, as in variance=0.09, or use lump(…)."
        )


def _checked(part: Part, component: Component, spec: ModelSpec) -> Part:
    if shrunk := [term for term in part.sample.terms if term.is_shrunk]:
        _check_shrunk(shrunk, part)
    if not part.model.follow_up and part.model.is_constant:
        raise NothingToExplain(
            f'The response "{spec.response}" is the same in every row{component.scope}, so there is nothing '
            "to explain." + (" Use a family without a hurdle." if component.name else "")
        )
    return part


def parts_of(sample: Sample, spec: ModelSpec, sampling_mean: float | None = None) -> list[Part]:
    """A model for each component of the likelihood. A nuisance parameter to be estimated is still 0.

    Where the sample has only some of the rows, ``sampling_mean`` is the mean sampling weight of all.
    """
    likelihood = family_of(spec.family)
    if spec.offset and (refusal := likelihood.offset_refusal()):
        raise InputError(f"offset: {refusal}")
    # Once for all rows: a row weighs the same in every part, since their deviances are added.
    sample = replace(sample, weights=sample.weights.normalised(sampling_mean))
    components = likelihood.components(sample.response, spec.link)
    return [_checked(_part(sample, component, spec), component, spec) for component in components]


def last_part_of_all_rows(sample: Sample, spec: ModelSpec) -> Part:
    """A hurdle's positive part with the rows of zeros too. It is not to be fitted, but to predict them."""
    component = family_of(spec.family).components(sample.response, spec.link)[-1]
    return _part(sample, replace(component, rows=None), spec)


@dataclass(frozen=True)
class PartReader:
    """Calling it gives a piece's rows of the part at that ``index`` of `parts_of`, or None if it has none."""

    spec: ModelSpec
    index: int
    classes: tuple[str, ...]
    sampling_mean: float

    def __call__(self, piece: Sample) -> Part | None:
        piece = replace(piece, weights=piece.weights.normalised(self.sampling_mean))
        component = family_of(self.spec.family).components(piece.response, self.spec.link)[self.index]
        has_rows = component.rows is None or len(component.rows)
        return _part(piece, component, self.spec, self.classes) if has_rows else None
