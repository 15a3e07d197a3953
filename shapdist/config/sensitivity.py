"""The config of a sensitivity analysis. `shapley_effects` and `surrogate` take the same keys."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shapdist.config.base import Section, beside_config
from shapdist.config.forms import Name, Names, as_list, as_source
from shapdist.config.running import Runnable
from shapdist.config.source import Source

MAX_BASE_ROWS = 2**24

# JSON has no infinity, and the text "inf" is read back as one.
Bound = Annotated[float, PlainSerializer(lambda x: x if math.isfinite(x) else str(x), when_used="json")]
Degree = Annotated[int, Field(gt=0, le=50)]


class Marginal(Section):
    """One input's distribution. Its other keys are that distribution's keywords, such as loc and scale."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Bound] = Field(init=False)

    distribution: str
    """A name in scipy.stats, such as norm, lognorm or uniform."""


class Normal(Section):
    """A multivariate normal distribution, cut to a box where it has bounds."""

    names: list[str] | None = None
    """The inputs' names: x1, x2, … by default."""
    mean: list[float]
    """The mean before the cut."""
    cov: list[list[float]]
    """The covariance matrix before the cut."""
    lower: list[Bound | None] | None = None
    """Each input's lower bound, or null for none."""
    upper: list[Bound | None] | None = None
    """Each input's upper bound, or null for none."""


class NormalInputs(Section):
    normal: Normal


class Intervals(Section):
    seed: NonNegativeInt = 0
    """The seed of all that is random."""
    level: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The intervals' level."""


class Sampling(Intervals):
    """Where, and how often, the model is evaluated."""

    method: Literal["exhaustive", "permutation", "max_order"] | None = None
    """By default `exhaustive` up to 12 inputs, then `permutation`."""
    max_order: PositiveInt | None = None
    """The most inputs that interact. Giving it chooses the method `max_order`."""
    n: Annotated[int, Field(gt=0, le=MAX_BASE_ROWS)] = 8192
    """The base rows, rounded up to a power of two."""
    evaluation_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """For a slow model, roughly the seconds that one input row takes. Shards are then cut to 20 seconds."""
    thread_safe: bool = False
    """Whether several threads may call the model at once."""

    @model_validator(mode="after")
    def _order_goes_with_its_method(self) -> Self:
        if self.method == "max_order" and self.max_order is None:
            raise ValueError("This method needs `max_order`, the most inputs that interact, such as 2.")
        if self.max_order is not None and self.method not in (None, "max_order"):
            raise ValueError(f"`max_order` is a method of its own, and {self.method} another. Keep one.")
        return self


class Surrogate(Section):
    """A sparse polynomial, fitted to runs of the model."""

    data: Annotated[Source, BeforeValidator(as_source, json_schema_input_type=Source | str)] | None = None
    """The runs, one a row."""
    response: Name
    """The column of the output."""
    exclude: Names = Field([])
    """Columns that are neither an input nor the response."""
    degrees: Annotated[list[Degree], BeforeValidator(as_list)] = Field([10, 5], min_length=1)
    """The highest degree of an input alone, in a product of two, of three, and so on."""
    bounds: dict[str, tuple[float, float]] = Field({})
    """The range over which an input is uniform. By default, a little more than the data's."""

    @field_validator("data")
    @classmethod
    def _data_beside_config(cls, data: Source | None, info: ValidationInfo) -> Source | None:
        if data is None or "://" in data.place:
            return data
        return data.at(_resolved(data.place, info, "surrogate", "data"))


class Sensitivity(Sampling):
    """A model, and the distribution of its inputs."""

    model: str | None = None
    """file.py:function, relative to the config, or package.module:function. It needs --allow-code."""
    import_path: str = Field(".", validate_default=True)
    """A folder in which `package.module` is looked for first: by default, the config's."""
    files: Names = Field([])
    """Other files that the model reads or runs. Where one has changed, a run starts afresh."""
    surrogate: Surrogate | None = None
    """Runs of the model, in place of `model`."""
    inputs: dict[str, Marginal] | NormalInputs | None = None
    """Each input's distribution, in the order of the model's columns; or {normal: {names, mean, cov}}."""
    correlation: list[list[float]] | None = None
    """The correlation matrix of the inputs' Gaussian copula."""

    @field_validator("model")
    @classmethod
    def _model_beside_config(cls, model: str | None, info: ValidationInfo) -> str | None:
        if model is None:
            return None
        place, _, function = model.rpartition(":")
        if _is_dotted(function) and place.endswith(".py"):
            return f"{_resolved(place, info, 'model')}:{function}"
        if _is_dotted(function) and _is_dotted(place):
            return model
        raise ValueError(f'"{model}" names no function. Write file.py:function or package.module:function.')

    @field_validator("import_path")
    @classmethod
    def _folder_beside_config(cls, path: str, info: ValidationInfo) -> str:
        return _resolved(path, info, "import_path")

    @field_validator("files")
    @classmethod
    def _files_beside_config(cls, paths: list[str], info: ValidationInfo) -> list[str]:
        return [_resolved(path, info, "files") for path in paths]

    @field_validator("inputs", mode="before")
    @classmethod
    def _one_form_of_inputs(cls, inputs: Any) -> Any:
        """Choose the form first, so that a mistake is not reported once for each."""
        if inputs is None or isinstance(inputs, NormalInputs):
            return inputs
        normal = inputs.get("normal") if isinstance(inputs, dict) else None
        if isinstance(normal, dict) and "distribution" not in normal:
            return NormalInputs.model_validate(inputs)
        return TypeAdapter(dict[str, Marginal]).validate_python(inputs)

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.model is None) == (self.surrogate is None):
            raise ValueError("Give either `model`, such as beam.py:deflection, or `surrogate`.")
        if self.surrogate and self.surrogate.data is None:
            raise ValueError("`surrogate` needs `data`, the file of the model's runs.")
        for key in ("model", "correlation", "method", "max_order"):
            if self.inputs is None and getattr(self, key) is not None:
                raise ValueError(f"`{key}` needs `inputs`, such as load: {{distribution: norm, scale: 2}}.")
        return self


class SensitivityConfig(Runnable):
    """Shapley effects of a model's inputs."""

    sensitivity: Sensitivity

    @property
    def names_code(self) -> bool:
        """Whether running this config runs code that it names."""
        return self.sensitivity.model is not None


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _resolved(path: str, info: ValidationInfo, *keys: str) -> str:
    return str(beside_config(path, info, "sensitivity", *keys).resolve())
