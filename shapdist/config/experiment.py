"""A file with `analyses` or a `grid`, as the checked configs of all its analyses."""

import datetime
import itertools
import math
import os
from collections.abc import Mapping
from pathlib import Path

from shapdist.config.folder_names import folder_names
from shapdist.config.grid import (
    GRID,
    SHARED_KEYS,
    at_point,
    axes_of,
    names_used,
    refuse_overruled,
    refuse_unused,
)
from shapdist.config.layers import Layers, read_layers, with_extended
from shapdist.config.load import EXPERIMENT_KEYS, Loaded, load_layers
from shapdist.config.member import Member
from shapdist.config.wording import once_each
from shapdist.errors import InputError

ANALYSES = "analyses"
MAX_ANALYSES = 1000
_MOST_LINES = 100

Analyses = list[tuple[Member, Loaded]]


def load_file(path: str | os.PathLike[str], day: datetime.date) -> Loaded | Analyses:
    """The config in a YAML file; or if that is an experiment, those of its analyses in their order."""
    layers = read_layers(Path(path))
    if all(layers.keys.get(key) is None for key in EXPERIMENT_KEYS):
        return load_layers(layers, day)
    named, axes = _named(layers), axes_of(layers)
    if (count := len(named) * math.prod(map(len, axes))) > MAX_ANALYSES:
        raise layers.refusal(
            (GRID if axes else ANALYSES,),
            f"makes {count:,} analyses, and the limit is {MAX_ANALYSES:,}. List fewer values.",
        )
    analyses = {name: _analysis(layers, name, keys) for name, keys in named.items()}
    _refuse_grid_in_shared_keys(layers, {axis[0].name for axis in axes})
    refuse_unused(layers, axes, list(analyses.values()))
    refuse_overruled(axes, list(analyses.values()))
    cases = [(name, point) for point in itertools.product(*axes) for name in analyses]
    words = [
        [*([] if name is None else [name]), *(choice.label for choice in point)] for name, point in cases
    ]
    loaded: Analyses = []
    mistakes: dict[str, InputError] = {}
    for folder, (name, point) in zip(folder_names(words), cases, strict=True):
        member = Member(folder, name, {choice.name: choice.label for choice in point})
        try:
            loaded.append((member, load_layers(at_point(analyses[name], layers, point), day)))
        except InputError as error:
            mistakes[folder] = error
    if mistakes:
        raise InputError(message_of(mistakes, count))
    return loaded


def message_of(errors: Mapping[str, Exception], count: int) -> str:
    """One message for the errors of some of ``count`` analyses, by their names."""
    lines = once_each({name: str(error).splitlines() for name, error in errors.items()}, count)
    more = [f"There are {len(lines) - _MOST_LINES:,} more such lines."] if len(lines) > _MOST_LINES else []
    return "\n".join([*lines[:_MOST_LINES], *more])


def _named(layers: Layers) -> Mapping[str | None, object]:
    """The keys of each analysis, by its name. A grid alone has one analysis, without a name or keys."""
    named = layers.keys.get(ANALYSES)
    if named is None:
        return {None: None}
    if not isinstance(named, Mapping) or not named:
        raise layers.refusal(
            (ANALYSES,), "must map names to their keys, as in analyses: {frequency: {family: poisson}}."
        )
    return named


def _analysis(layers: Layers, name: str | None, keys: object) -> Layers:
    """The analysis's own keys, laid over those that all have."""
    shared = layers.without(EXPERIMENT_KEYS)
    if name is None or keys is None:
        return shared
    at = (ANALYSES, name)
    if not isinstance(keys, Mapping):
        raise layers.refusal(at, "must be keys of a config, as in {response: claims, family: poisson}.")
    analysis = with_extended(layers.part(at, keys), shared)
    for key in (*SHARED_KEYS, *EXPERIMENT_KEYS):
        if analysis.keys.get(key) != shared.keys.get(key):
            raise analysis.refusal(
                (key,), "belongs to the whole experiment. Give it once, at the top of the experiment's file."
            )
    return analysis


def _refuse_grid_in_shared_keys(layers: Layers, names: set[str]) -> None:
    for key in SHARED_KEYS:
        for name in sorted(names & names_used(layers.keys.get(key))):
            raise layers.refusal(
                (key,),
                f"is the same for all analyses, each of which gets a folder of its own. Remove {{{name}}}.",
            )
