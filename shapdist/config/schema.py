"""The config of a model's analysis. `analyze` takes the same keys, but for those of a run."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shapdist.config import forms
from shapdist.config.base import Section
from shapdist.config.conflicts import Conflicts, conflicts_of
from shapdist.config.driver_spec import Correction, ScoreName
from shapdist.config.forms import Labels, Name, Names, Players
from shapdist.config.gap import GAP, Gap, as_gap
from shapdist.config.running import Runnable
from shapdist.config.source import Source, Stack
from shapdist.config.survey import ReplicateColumns
from shapdist.families.catalog import ALL_NAMES, family_of
from shapdist.families.links import LINKS
from shapdist.families.measures import MEASURES
from shapdist.families.survival.follow_up import Ties

if TYPE_CHECKING:
    FamilyName = str
    LinkName = str
    MeasureName = str
else:
    FamilyName, LinkName = forms.one_of(ALL_NAMES), forms.one_of(LINKS)
    MeasureName = forms.one_of([*MEASURES, GAP])

RobustSe = Literal["hc0", "hc1", "hc2", "hc3"]
Search = Literal["best_models", "overlaps", "missing_interactions"]


class Holdout(Section):
    """The test rows of `heldout_kl`."""

    column: Name | None = None
    """A column or condition that is true in the test rows."""
    folds: int = Field(default=5, ge=2, le=100)
    """The number of folds, where there is no column."""
    rebase: bool = False
    """Fit each subset's intercept again on the test rows, so that a shift in level costs nothing."""


class Bootstrap(Section):
    """Intervals from resampled rows."""

    replicates: int = Field(default=1000, ge=2, le=100_000)
    """The number of resamples."""
    level: float = Field(default=0.95, gt=0, lt=1)
    """The intervals' coverage."""
    refit: bool = False
    """Fit every subset again in each replicate, in place of the second-order approximation."""
    interval: Literal["corrected", "percentile"] = "corrected"
    """`corrected` takes out what a player's degrees of freedom gain by chance."""


class Config(Runnable):
    """Shapley values of a generalised linear model's fit."""

    data: Annotated[Source | None, BeforeValidator(forms.as_source, json_schema_input_type=str | Source)] = (
        None
    )
    """A path or URL, relative to the config; or a mapping that also says how to read it."""
    response: Name
    """The column or term to explain. Under cox it is the time of the event or of censoring."""
    family: FamilyName
    """The response's distribution."""
    levels: Labels | None = None
    """The response's labels from low to high."""
    link: LinkName | None = None
    """By default identity for gaussian, logit for proportions and classes, else log."""
    power: float | None = Field(default=None, gt=1, le=10)
    """The Tweedie power. By default estimated on the full model, then held."""
    theta: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The negative binomial size. By default estimated on the full model, then held."""
    saturated: Literal["likelihood", "observed"] = "likelihood"
    """Truncated counts: the saturated model has the highest likelihood, or the observed count as its rate."""
    event: Name | None = None
    """Cox models: a column or condition that is true or 1 where the event happened."""
    entry: Name | None = None
    """Cox models: a column or term, the time after which a row is at risk."""
    strata: Name | None = None
    """Cox models: a column whose levels each have their own baseline hazard."""
    ties: Ties = "efron"
    """Cox models: the rule for events at the same time."""
    predictors: Players | None = None
    """Terms, each one player; or a mapping from players to their terms. By default all other columns."""
    exclude: Names = Field(default_factory=list)
    """Columns to leave out of the default predictors, or of a pattern."""
    zero_predictors: Players | None = None
    """Hurdle models: other predictors for the zero part."""
    controls: Names = Field(default_factory=list)
    """Terms that are in every model."""
    interactions: Annotated[list[Names], BeforeValidator(forms.as_list)] = Field(default_factory=list)
    """Lists of players. An interaction is in a model when all its players are."""
    groups: dict[Name, Names] = Field(default_factory=dict)
    """A mapping from a name to players, for Owen values."""
    exposure: Name | None = None
    """A column or term: the time or size at risk."""
    offset: Name | None = None
    """A column or term that is added to the linear predictor, such as log(tariff)."""
    weights: Name | None = None
    """A column or term: precision weights."""
    frequency: Name | None = None
    """A column or term: the number of rows that each row stands for."""
    sampling_weights: Name | None = None
    """A column or term: survey weights."""
    sampling_strata: Name | None = None
    """A column: the strata within which a survey's clusters or rows were drawn."""
    replicate_weights: ReplicateColumns | None = None
    """A survey's replicate weights, in place of its strata and clusters."""
    cluster: Name | None = None
    """A column whose rows belong together in the bootstrap, the folds and robust errors."""
    id: Name | None = None
    """A column that identifies a row across runs, so that runs which share rows can be compared."""
    trials: Name | None = None
    """A column: binomial responses count successes out of it."""
    measure: MeasureName = "kl"
    """The rule that scores a fit. A Cox model has oquigley in place of kl."""
    holdout: Holdout = Holdout()
    """The test rows of heldout_kl."""
    gap: Annotated[Gap | None, BeforeValidator(as_gap, json_schema_input_type=str | Gap)] = None
    """A term with two values, whose groups' gap is split in place of the fit; or a mapping with its kind."""
    filter: Name | None = None
    """A condition that the analysed rows meet."""
    missing: Literal["drop", "error", "category", "impute", "multiple_imputation"] = "drop"
    """What to do with missing values."""
    by: Name | None = None
    """A column: one analysis a segment, and their comparison."""
    bootstrap: Annotated[
        Bootstrap | None, BeforeValidator(forms.as_bootstrap, json_schema_input_type=bool | int | Bootstrap)
    ] = Bootstrap()
    """The intervals, or false for none."""
    method: Literal["exact", "sampled", "auto"] = "auto"
    """Fit every subset, sample orderings, or choose by the problem's size."""
    route: Literal["auto", "memory", "partitioned"] = "auto"
    """Hold all rows in memory, read them in partitions, or choose by the problem's size."""
    tolerance: float = Field(default=0.001, gt=0, lt=1)
    """When sampling: the largest standard error of a share."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The seed of all that is random."""
    find: Annotated[
        list[Search],
        BeforeValidator(forms.as_list, json_schema_input_type=list[Search] | Search),
        AfterValidator(forms.distinct),
    ] = Field(default_factory=list)
    """Searches: the best model of each size, players that stand in for each other, missing interactions."""

    scores: Annotated[
        list[ScoreName],
        BeforeValidator(forms.as_list, json_schema_input_type=list[ScoreName] | ScoreName),
        AfterValidator(forms.distinct),
    ] = Field(default_factory=list)
    """Scores of importance to show beside the Shapley values."""
    inference: bool = False
    """Add the full model's coefficients, tests and diagnostics."""
    robust_se: Annotated[
        RobustSe | None, BeforeValidator(forms.as_robust_se, json_schema_input_type=bool | RobustSe)
    ] = None
    """Robust standard errors; true is hc3."""
    correction: Correction = "none"
    """The correction of p-values for multiple comparisons."""
    absolute: bool = False
    """Show relative weights and Shapley scores without their signs."""
    outliers: float = Field(default=0.0, ge=0, lt=0.5)
    """The fraction of rows to remove, by the size of their residuals."""
    stack: Stack | None = None
    """Turn wide data long."""
    auxiliary: Names = Field(default_factory=list)
    """Columns that help to impute and are never players."""
    imputations: int = Field(default=10, ge=2, le=200)
    """The number of imputations under multiple_imputation."""
    labels: dict[Name, str] | Literal[False] | None = None
    """What tables and plots call the players, or false for their names. By default the file's labels."""
    predictions: bool = False
    """Write each row's fitted value, residual and influence."""

    @property
    def has_drivers(self) -> bool:
        """Whether anything is asked of the full model beside its Shapley values."""
        asked = self.scores or self.inference or self.outliers or self.predictions or self.by
        return bool(asked) and self.gap is None

    @property
    def link_name(self) -> str:
        return self.link or family_of(self.family).default_link

    @model_validator(mode="before")
    @classmethod
    def _with_default_measure(cls, keys: object) -> object:
        if isinstance(keys, dict) and keys.get("family") in ALL_NAMES:
            measure = GAP if keys.get("gap") else family_of(keys["family"]).default_measure
            return keys if measure == "kl" else {"measure": measure} | keys
        return keys

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if found := list(conflicts_of(self)):
            raise Conflicts(found)
        return self
