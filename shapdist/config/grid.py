"""An experiment's grid: its names and values, and how a point of it changes a config's keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from shapdist.config.base import Keys
from shapdist.config.dates import DATE_PLACEHOLDER
from shapdist.config.layers import EXTENDS, Layers
from shapdist.config.load import EXPERIMENT_KEYS
from shapdist.config.schema import Config
from shapdist.config.wording import quoted, suggestion, without_credentials

GRID = "grid"
# These are the same for all analyses of an experiment.
SHARED_KEYS = ("dask", "schedule", "output")
_NAME = r"[^\W\d]\w*"
# Doubled braces stand for single ones.
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
_RESERVED = ("date", EXTENDS, *EXPERIMENT_KEYS, *SHARED_KEYS)
_CONFIG_KEYS = (*Config.model_fields, "sensitivity")


@dataclass(frozen=True)
class Choice:
    """One value of one of the grid's names.

    Attributes
    ----------
    label : what the value is called in the name of a folder.
    at : the keys that lead to the value in its file.
    """

    name: str
    label: str
    value: object
    at: Keys


Point = Sequence[Choice]


def axes_of(layers: Layers) -> list[list[Choice]]:
    """The choices of each of the grid's names; none where there is no grid."""
    grid = layers.keys.get(GRID)
    if grid is None:
        return []
    if not isinstance(grid, Mapping) or not grid:
        raise layers.refusal((GRID,), "must map names to their values, as in grid: {peril: [fire, theft]}.")
    return [_axis(layers, name, values) for name, values in grid.items()]


def _axis(layers: Layers, name: str, values: object) -> list[Choice]:
    at = (GRID, name)
    if name in SHARED_KEYS:
        raise layers.refusal(at, "is the same for all analyses of an experiment. Give it outside the grid.")
    if name in _RESERVED or not re.fullmatch(_NAME, name):
        raise layers.refusal(at, "cannot be a name of the grid. Choose another word, such as peril.")
    if values is None or values in ([], {}):
        raise layers.refusal(at, "has no values. List them, as in [fire, theft].")
    if isinstance(values, Mapping):
        return [Choice(name, label, value, (*at, label)) for label, value in values.items()]
    listed = values if isinstance(values, list) else [values]
    choices = [Choice(name, _label(value, index), value, (*at, index)) for index, value in enumerate(listed)]
    seen = set()
    for choice in choices:
        if choice.label in seen:
            raise layers.refusal(
                choice.at,
                f"has two values called {quoted(choice.label)}. Keep one, or name them: {{a: …, b: …}}.",
            )
        seen.add(choice.label)
    return choices


def _label(value: object, index: int) -> str:
    """The value as text, without any password. A list or a mapping goes by its position."""
    if isinstance(value, list | Mapping):
        return str(index + 1)
    return "none" if value is None else without_credentials(_as_text(value))


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def names_used(value: object) -> set[str]:
    """The names of all placeholders in a value of a config."""
    return {found[2] for text in _texts(value) for found in _PLACEHOLDER.finditer(text) if found[2]}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | Mapping):
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _texts(item)


def refuse_unused(experiment: Layers, axes: Sequence[Sequence[Choice]], analyses: Sequence[Layers]) -> None:
    """Refuse a name that changes nothing, as its analyses would only repeat each other."""
    used = names_used([*(each.keys for each in analyses), *(each.value for axis in axes for each in axis)])
    for name in (axis[0].name for axis in axes):
        if name not in used and name not in _CONFIG_KEYS:
            raise experiment.refusal(
                (GRID, name),
                f"is no key of a config, and no text holds {{{name}}}. Remove it, or use it in quotes, "
                f'as in response: "{{{name}}}".',
            )


def refuse_overruled(axes: Sequence[Sequence[Choice]], analyses: Sequence[Layers]) -> None:
    """Refuse a name that replaces a key in which analyses differ, as they would then belie their names."""
    for axis in axes:
        name = axis[0].name
        if all(isinstance(choice.value, Mapping) for choice in axis):
            continue
        replaced = [each for each in analyses if _is_set(name, each)]
        for analysis in replaced:
            if (own := analysis.keys.get(name)) and any(own != other.keys.get(name) for other in replaced):
                raise analysis.refusal(
                    (name,),
                    f"differs between the analyses, and grid.{name} would replace it in all. Remove one, or "
                    f"put {{{name}}} into this key's text where the grid's value belongs.",
                )


def _is_set(name: str, analysis: Layers) -> bool:
    """Whether the grid's name sets that key. One that uses its name, as in log({response}), is filled."""
    return name in _CONFIG_KEYS and name not in names_used(analysis.keys.get(name))


def at_point(analysis: Layers, experiment: Layers, point: Point) -> Layers:
    """The analysis's keys at one point of the experiment's grid."""
    if not point:
        return analysis
    for choice in point:
        if _is_set(choice.name, analysis):
            analysis = analysis.under(experiment.part(choice.at, {choice.name: choice.value}, depth=1))
    filler = _Filler(analysis, {choice.name: choice.value for choice in point})
    return replace(analysis, keys=filler.mapping(analysis.keys, ()))


@dataclass(frozen=True)
class _Filler:
    """Puts the grid's ``values`` in the place of their names. What is put in is not searched again."""

    layers: Layers
    values: Mapping[str, object]

    def mapping(self, keys: Mapping[str, object], at: Keys) -> dict[str, object]:
        filled: dict[str, object] = {}
        for key, value in keys.items():
            is_query = at[-1:] == ("data",) and key == "query"
            if (name := self._text(key, (*at, key))) in filled:
                raise self.layers.refusal((*at, key), f"makes the name {quoted(name)} twice. Change one.")
            filled[name] = value if is_query else self._value(value, (*at, key))
        if at in ((), ("sensitivity", "surrogate")) and isinstance(data := filled.get("data"), Mapping):
            filled["data"] = self._with_parameters(data, (*at, "data"))
        return filled

    def _with_parameters(self, data: Mapping[str, object], at: Keys) -> Mapping[str, object]:
        """No text is ever put into a query. The values that it names go beside it, to be bound."""
        names = sorted(names_used(data.get("query")) & self.values.keys())
        given = data.get("parameters") or {}
        if not names or not isinstance(given, Mapping):
            return data
        bound = {name: self._single(name, (*at, "query")) for name in names}
        return {**data, "parameters": {**given, **bound}}

    def _value(self, value: object, at: Keys) -> object:
        if isinstance(value, Mapping):
            return self.mapping(value, at)
        if isinstance(value, list):
            filled: list[object] = []
            for index, item in enumerate(value):
                new = self._value(item, (*at, index))
                # In [age, "{more}"], a list under the name `more` joins the others.
                filled += new if isinstance(new, list) and isinstance(item, str) else [new]
            return filled
        if not isinstance(value, str) or "{" not in value:
            return value
        whole = _PLACEHOLDER.fullmatch(value)
        return self.values[whole[2]] if whole and whole[2] in self.values else self._text(value, at)

    def _text(self, text: str, at: Keys) -> str:
        def filled(found: re.Match[str]) -> str:
            if found[1] or DATE_PLACEHOLDER.fullmatch(found[0]):
                return found[1] or found[0]
            if found[2] not in self.values:
                cause = f"the grid has no name {quoted(found[2])}. {suggestion(found[2], self.values)}"
                raise self.layers.refusal(at, cause)
            value = self._single(found[2], at)
            return "" if value is None else _as_text(value)

        return _PLACEHOLDER.sub(filled, text)

    def _single(self, name: str, at: Keys) -> object:
        if isinstance(value := self.values[name], list | Mapping):
            raise self.layers.refusal(
                at,
                f"{{{name}}} stands for several values, so it cannot be part of a text. Let it stand alone.",
            )
        return value
