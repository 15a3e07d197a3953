"""Keys that are laid over each other, as by `extends`, and the file and line that each came from."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from shapdist.config.base import Keys
from shapdist.config.document import read_document
from shapdist.config.wording import quoted
from shapdist.errors import InputError

EXTENDS = "extends"
# How many files one `extends` may lead to, counting each as often as it is named.
MAX_EXTENDED = 50


class Place(NamedTuple):
    path: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)


@dataclass(frozen=True)
class Layers:
    """A config's keys, not yet checked.

    Attributes
    ----------
    path : the file that the user has named.
    locate : the place of a path of keys, or of the nearest key above it; None where no file has any of it.
    """

    path: Path
    keys: Mapping[str, object]
    locate: Callable[[Keys], Place | None]

    @property
    def has_other_files(self) -> bool:
        return any(self.place_of((key,)).path != self.path for key in self.keys)

    def place_of(self, keys: Keys) -> Place:
        return self.locate(keys) or Place(self.path)

    def folder_of(self, keys: Keys) -> Path:
        """The folder from which a path under these keys starts."""
        return self.place_of(keys).path.absolute().parent.resolve()

    def refusal(self, keys: Keys, cause: str) -> InputError:
        name = ".".join(key for key in keys if isinstance(key, str))
        return InputError(f"{self.place_of(keys)}: {name}: {cause}")

    def placed(self, message: str) -> str:
        """The message, with the place of the key after each line that names one, as in "response: …"."""
        lines = []
        for line in message.splitlines():
            key = next((key for key in re.findall(r"(?:^|(?<=: ))(\w+): ", line) if key in self.keys), None)
            if key is not None:
                # The entries of a mapping may come from several files.
                named = (at for at, text in _texts_under(self.keys[key], (key,)) if quoted(text) in line)
                line += f" The key is in {self.place_of(next(named, (key,)))}."
            lines.append(line)
        return "\n".join(lines)

    def without(self, names: Iterable[str]) -> "Layers":
        left_out = set(names)
        return replace(self, keys={key: value for key, value in self.keys.items() if key not in left_out})

    def part(self, at: Keys, keys: Mapping[str, object], depth: int = 0) -> "Layers":
        """Other keys that are written ``at`` this path. The first ``depth`` names of theirs are not."""
        return Layers(self.path, keys, lambda inner: self.locate((*at, *inner[depth:])))

    def under(self, top: "Layers") -> "Layers":
        """These keys with others laid over them. Mappings merge, and anything else is replaced."""

        def locate(keys: Keys) -> Place | None:
            is_on_top = _reach(top.keys, keys) >= max(_reach(self.keys, keys), 1)
            return (top if is_on_top else self).locate(keys)

        return Layers(top.path, _merged(self.keys, top.keys), locate)


def read_layers(path: Path) -> Layers:
    """The keys of a file, laid over those of the files that it extends."""
    return with_extended(_layers_of(path), Layers(path, {}, lambda keys: None))


def with_extended(layers: Layers, bottom: Layers) -> Layers:
    """The keys, laid over those of the files that their `extends` names, which lie over the ``bottom``."""
    count = 0

    def extended(own: Layers, below: Layers, chain: tuple[Path, ...]) -> Layers:
        nonlocal count
        named = own.keys.get(EXTENDS)
        for index, name in enumerate([] if named is None else named if isinstance(named, list) else [named]):
            at = (EXTENDS, index)
            path = _extended_path(own, at, name)
            if (count := count + 1) > MAX_EXTENDED:
                raise own.refusal(at, f"leads to over {MAX_EXTENDED} files. Join some of them.")
            for start, earlier in enumerate(chain):
                if path.samefile(earlier):
                    circle = " extends ".join(each.name for each in (*chain[start:], path))
                    raise own.refusal(at, f"runs in a circle: {circle}. Remove one of these.")
            below = extended(_layers_of(path), below, (*chain, path))
        return below.under(own.without([EXTENDS]))

    return extended(layers, bottom, (layers.path,))


def _extended_path(layers: Layers, at: Keys, name: object) -> Path:
    if not isinstance(name, str) or not name.strip() or "://" in name:
        raise layers.refusal(at, "must be the path of a config on this machine, or a list of them.")
    path = layers.place_of(at).path.parent / os.path.expanduser(name.strip())
    if not os.path.isfile(path):
        raise layers.refusal(at, f"there is no file {path}. The path starts at the file that holds it.")
    return path


def _layers_of(path: Path) -> Layers:
    document = read_document(path)

    def locate(keys: Keys) -> Place | None:
        return Place(path, document.line_of(keys)) if _reach(document.keys, keys) else None

    return Layers(path, document.keys, locate)


def _merged(below: Mapping[str, object], top: Mapping[str, object]) -> dict[str, object]:
    merged = dict(below)
    for key, value in top.items():
        earlier = merged.get(key)
        if isinstance(value, Mapping) and isinstance(earlier, Mapping):
            merged[key] = _merged(earlier, value)
        elif value is None and key in merged:
            # A key without a value takes away the one below, such as one of the predictors.
            del merged[key]
        else:
            merged[key] = value
    return merged


def _reach(value: object, keys: Keys) -> int:
    """How many of the keys lead on from this value."""
    for depth, key in enumerate(keys):
        if not (isinstance(value, Mapping) and key in value):
            return depth
        value = value[key]
    return len(keys)


def _texts_under(value: object, at: Keys) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, list | Mapping):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _texts_under(item, (*at, key))
