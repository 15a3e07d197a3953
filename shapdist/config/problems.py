"""What is wrong with a config, in the user's words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from shapdist.config.base import FolderOf, Keys
from shapdist.config.conflicts import Conflicts
from shapdist.config.wording import nearest, quoted, suggestion, without_credentials
from shapdist.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_NEEDS = {
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of keys to values",
    "list_type": "a list, as in [a, b]",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number, with a point as its decimal mark",
}


@dataclass(frozen=True)
class Problem:
    """One mistake in a config: the path of keys that leads to it, and what is wrong there."""

    keys: Keys
    message: str

    def __str__(self) -> str:
        path = ".".join(key for key in self.keys if isinstance(key, str))
        return without_credentials(f"{path}: {self.message}" if path else self.message)


def validate(
    model: type[Model], keys: Mapping[str, Any], folder_of: FolderOf | None
) -> Model | list[Problem]:
    """The config, or all that is wrong with it. A path starts at the ``folder_of`` its key, if any."""
    context = {"folder_of": folder_of}
    try:
        return model.model_validate(keys, context=context)
    except ValidationError as error:
        problems = _problems(model, keys, error)
    # pydantic compares keys only when each is valid. Compare the valid ones, so that one message has it all.
    wrong = {str(problem.keys[0]) for problem in problems if problem.keys}
    meant = wrong | {nearest(key, model.model_fields) or key for key in wrong}
    try:
        model.model_validate({key: value for key, value in keys.items() if key not in wrong}, context=context)
    except ValidationError as error:
        further = _problems(model, keys, error)
        problems += [problem for problem in further if not any(key in str(problem) for key in meant)]
    return list(dict.fromkeys(problems))


def checked(model: type[Model], /, **keys: Any) -> Model:
    """Validate a call's keywords against the model, or raise one InputError that lists every mistake."""
    config = validate(model, keys, None)
    if isinstance(config, list):
        raise InputError("\n".join(map(str, config)))
    return config


def _problems(model: type[BaseModel], given: object, error: ValidationError) -> list[Problem]:
    problems: dict[Keys, list[Problem]] = {}
    misspelt = set()
    for detail in error.errors(include_url=False):
        kind, cause = detail["type"], detail.get("ctx", {}).get("error")
        path = _path_in(given, detail["loc"], keep_last=kind == "missing")
        if isinstance(cause, Conflicts):
            problems[path] = [Problem((*path, key), message) for key, message in cause.found]
        elif kind == "extra_forbidden":
            known = _keys_at(model, path[:-1])
            misspelt.add((*path[:-1], nearest(path[-1], known)))
            homes = [
                key
                for key, field in model.model_fields.items()
                if any(path[-1] in section.model_fields for section in _sections(field.annotation))
            ]
            if homes and len(path) == 1:
                fix = f"It goes under {homes[0]}, as in {homes[0]}: {{{path[-1]}: …}}."
            else:
                fix = suggestion(path[-1], known, most=50)
            problems[path] = [Problem(path, f"unknown key. {fix}")]
        else:
            # Each member of a union reports its own failure; the first is the usual form.
            problems.setdefault(path, [Problem(path, _message(detail))])
    return [
        problem
        for path, found in problems.items()
        for problem in found
        if not (path in misspelt and problem.message == "is required.")
    ]


def _path_in(value: Any, location: Keys, keep_last: bool) -> Keys:
    """The parts of pydantic's location that the user wrote, without the names of types."""
    path: list[str | int] = []
    for part in location[:-1] if keep_last else location:
        is_key = isinstance(value, Mapping) and part in value
        if is_key or (isinstance(value, list) and isinstance(part, int) and part < len(value)):
            path.append(part)
            value = value[part]
    return (*path, location[-1]) if keep_last else tuple(path)


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)


def _keys_at(model: type[BaseModel], path: Keys) -> list[str]:
    models = [model]
    for key in path:
        fields = [section.model_fields[str(key)] for section in models if key in section.model_fields]
        models = [section for field in fields for section in _sections(field.annotation)] or models
    return [field.alias or key for section in models for key, field in section.model_fields.items()]


def _message(detail: ErrorDetails) -> str:
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return "is required."
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if value is None or kind == "string_too_short":
        return "has no value. Give it one, or remove it."
    if isinstance(value, str | int | float):
        given = quoted(value)
    else:
        given = "a mapping" if isinstance(value, Mapping) else f"a {type(value).__name__}"
    if kind == "literal_error":
        choices = [word.strip("'") for word in detail["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        return f"{given} is unknown. {suggestion(value, choices)}"
    if kind in _NEEDS:
        return f"must be {_NEEDS[kind]}, not {given}."
    if kind in ("too_short", "too_long"):
        bound = detail["ctx"].get("min_length") or detail["ctx"]["max_length"]
        return f"must have at {'least' if kind == 'too_short' else 'most'} {bound:,} entries."
    return f"{detail['msg'].replace('Input should', 'must')}, not {given}."
