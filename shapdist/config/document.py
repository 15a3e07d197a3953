"""A YAML file as plain values, with the line of each key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from shapdist.config.base import Keys
from shapdist.config.wording import quoted, without_credentials
from shapdist.errors import InputError

MAX_BYTES = 250_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

# Text pasted from a page has no-break spaces, which YAML takes for letters. Those in quotes are meant.
_BREAKABLE = re.compile(r"""("[^"\n]*"|'[^'\n]*')|^[ \xa0-]+|[:,][ \xa0]+|[ \xa0]+#""", re.MULTILINE)
_TAG = "tag:yaml.org,2002:"


@dataclass
class Document:
    """A YAML file's keys, not yet checked, and the line of each by its path of keys."""

    path: Path
    keys: dict[str, Any] = field(default_factory=dict)
    lines: dict[Keys, int] = field(default_factory=dict)

    def line_of(self, keys: Keys) -> int | None:
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys)


class _Typed(float):
    """A number that may be a name, such as question 1.10 or item 01, and as text is what was typed."""

    text: str

    def __str__(self) -> str:
        return self.text


def _as_typed(value: Any, text: str) -> Any:
    if type(value) not in (int, float) or str(value) == text:
        return value
    number = _Typed(value)
    number.text = text
    return number


def read_document(path: Path) -> Document:
    """Read a YAML file into plain values. Refuse tags, duplicate keys and files past the limits."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    too_deep = f"{path}: is nested more than {MAX_DEPTH} deep, which no config needs. Check its brackets."
    document = Document(path)
    values = 0

    # Built from the nodes, so that no tag makes an object and aliases cannot multiply past the limit.
    def plain(node: Node, keys: Keys) -> Any:
        nonlocal values
        values += 1
        place = f"{path}, line {node.start_mark.line + 1}"
        if len(keys) > MAX_DEPTH:
            raise InputError(too_deep)
        if values > MAX_VALUES:
            raise InputError(f"{path}: its aliases expand to more than {MAX_VALUES:,} values. Use fewer.")
        tag = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and tag == "map":
            return mapping(node, keys)
        if isinstance(node, SequenceNode) and tag == "seq":
            for index, item in enumerate(node.value):
                document.lines[(*keys, index)] = item.start_mark.line + 1
            return [plain(item, (*keys, index)) for index, item in enumerate(node.value)]
        if tag not in ("str", "timestamp", "value", "null", "bool", "int", "float") or not isinstance(
            node, ScalarNode
        ):
            raise InputError(f"{place}: a config holds plain values only. Remove the tag {quoted(tag)}.")
        if tag in ("str", "timestamp", "value"):
            return node.value
        try:
            return _as_typed(yaml.constructor.construct_object(node), node.value)
        except (ValueError, KeyError, OverflowError):
            raise InputError(f"{place}: {quoted(node.value)} is no {tag}. Put it in quotes.") from None

    def mapping(node: MappingNode, keys: Keys) -> dict[str, Any]:
        merges = []
        own = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise InputError(f"{path}, line {line}: a key must be a name. Put it in quotes.")
            if key.tag == _TAG + "merge" and isinstance(value, MappingNode):
                merges.append(plain(value, (*keys, key.value)))
                continue
            name = key.value.strip()
            if name in own:
                first = document.lines[(*keys, name)]
                raise InputError(f"{path}, line {line}: {name}: is also on line {first}. Keep one.")
            document.lines[(*keys, name)] = line
            own[name] = plain(value, (*keys, name))
        return {name: value for each in (*merges, own) for name, value in each.items()}

    try:
        root = yaml.compose(_text_of(path))
    except MaxDepthExceededError:
        raise InputError(too_deep) from None
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(path, error)) from None
    except YAMLError:
        raise InputError(f"{path}: holds characters that are not text. Save it as plain UTF-8.") from None
    if not isinstance(root, MappingNode):
        raise InputError(f"{path}: a config is lines of `key: value`. `shapdist init` writes one.")
    document.keys = plain(root, ())
    return document


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(
                f"{path}: is over {MAX_BYTES:,} bytes. Give a config, which names the data file."
            )
        text = content.decode("utf-8-sig")
        return _BREAKABLE.sub(lambda found: found[1] or found[0].replace("\xa0", " "), text)
    except OSError as error:
        raise InputError(f"{path}: the config cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the config's encoding is not UTF-8. Save it as UTF-8.") from None


def _syntax_message(path: Path, error: MarkedYAMLError) -> str:
    problem = without_credentials(str(error.problem))
    line = (error.problem_mark or error.context_mark).line + 1
    if "'\\t'" in problem:
        fix = "Indent with spaces, not tabs."
    elif "escape" in problem + str(error.context) or "hexdecimal" in problem:
        fix = "Write a path with / or in single quotes."
    else:
        fix = "Check the indentation, and put text with characters such as : , { or ` in quotes."
    began = error.context_mark.line + 1 if error.context_mark else line
    since = f" in what begins on line {began}" if began != line else ""
    return f"{path}, line {line}: not valid YAML{since}: {problem}. {fix}"
