"""The config's keys of a survey's replicate weights."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from shapdist.config.base import Section
from shapdist.config.forms import Names

if TYPE_CHECKING:
    from shapdist.config.schema import Config

Scale = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ReplicateColumns(Section):
    """A survey's replicate weights, and what their squared deviations are multiplied by."""

    columns: Annotated[Names, Field(min_length=1)]
    """The columns, or a pattern such as "rep*"."""
    method: Literal["brr", "fay", "jackknife", "sdr", "bootstrap"] | None = None
    """How the replicates were made."""
    rho: float | None = Field(default=None, ge=0, lt=1)
    """Fay's coefficient: the factor on the weights of the half that a replicate leaves out."""
    scale: Scale | list[Scale] | None = None
    """The multiplier, in place of the method's; or a list with one for each replicate."""
    df: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    """The design's degrees of freedom. By default one less than the replicates, or fewer if they show so."""

    @model_validator(mode="after")
    def _has_one_multiplier(self) -> Self:
        if self.method is None and self.scale is None:
            raise ValueError("needs a method (brr, fay, jackknife, sdr or bootstrap) or a scale.")
        if self.method == "fay" and self.rho is None:
            raise ValueError("method: fay needs rho, which the survey's documentation gives.")
        if self.method != "fay" and self.rho is not None:
            raise ValueError("rho belongs to method: fay. Use that method, or remove rho.")
        return self

    @property
    def described(self) -> str:
        """The columns and the multiplier, as in "rep* (fay, rho 0.3)"."""
        columns = self.columns if len(self.columns) < 4 else [self.columns[0], "…", self.columns[-1]]
        settings: list[str] = [self.method] if self.method else []
        for name in ("rho", "scale", "df"):
            if (value := getattr(self, name)) is not None:
                settings.append("a scale each" if isinstance(value, list) else f"{name} {value:g}")
        return f"{', '.join(columns)} ({', '.join(settings)})"

    def scales(self, count: int) -> list[float]:
        """The multiplier of each of so many replicates."""
        if self.scale is not None:
            return self.scale if isinstance(self.scale, list) else [self.scale] * count
        by_method = {
            "brr": 1 / count,
            "fay": 1 / (count * (1 - (self.rho or 0)) ** 2),
            "jackknife": (count - 1) / count,
            "sdr": 4 / count,
            "bootstrap": 1 / (count - 1),
        }
        return [by_method[str(self.method)]] * count


def conflicts_of_design(config: "Config") -> Iterator[tuple[str, str]]:
    """Each key that cannot go with the survey's design, and the sentence that says why."""
    if config.sampling_strata and config.frequency and not config.cluster:
        yield "sampling_strata", "cannot count a stratum's units under frequency. Use sampling_weights."
    if not config.replicate_weights:
        return
    if not config.sampling_weights:
        yield "replicate_weights", "needs sampling_weights: the full sample's weights, which they replicate."
    for key in ("sampling_strata", "cluster"):
        if getattr(config, key):
            yield key, "cannot be used with replicate_weights, which already hold the design. Keep one."
    if config.bootstrap and config.bootstrap.refit:
        yield "bootstrap", "refit draws its own replicates, and replicate_weights are given. Leave out refit."
