"""The sums of the passes that prepared a run. They are kept until it finishes, so that resuming skips them.

Only numbers and arrays are kept, alone, in tuples or as `Least`, which `add` puts together. Rows travel
in lists and other objects, and never reach the file. Nothing in it is unpickled, as others may write there.
"""

import base64
import io
import json
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import xxhash

from shapdist.engine.directory import Directory
from shapdist.partitions.tallies import Least

Value = TypeVar("Value")
PASS_SUMS = "passes.txt"
_MOST_BYTES = 50_000_000


class PassSums:
    """Answers a pass from the ``directory`` if it can, and collects what there is to keep."""

    def __init__(self, directory: Directory, release: str) -> None:
        """``release`` changes whenever the same function may give other sums."""
        self._directory, self._release = directory, release
        self._lines: list[bytes] = []

    def total(self, question: object, make_pass: Callable[[], Value]) -> Value:
        """The sums of a pass. The ``question`` is what they depend on: the function and the partitions."""
        try:
            key = _digest((self._release, question))
        except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
            return make_pass()
        if text := self._stored.get(key):
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                return self._noted(key, _restored(json.loads(text)))
        return self._noted(key, make_pass())

    def content(self) -> bytes | None:
        """That of the file, which has a sealed line for each pass."""
        return b"".join(self._lines) or None

    def _noted(self, key: bytes, sums: Value) -> Value:
        with suppress(TypeError):
            rest = key + b" " + json.dumps(_plain(sums)).encode()
            if sum(map(len, self._lines)) + len(rest) < _MOST_BYTES:
                self._lines.append(b"%s %s\n" % (_seal(rest), rest))
        return sums

    @cached_property
    def _stored(self) -> dict[bytes, bytes]:
        lines = (line.partition(b" ") for line in (self._directory.read(PASS_SUMS) or b"").splitlines())
        return dict(rest.partition(b" ")[::2] for seal, _, rest in lines if seal == _seal(rest))


def _seal(content: bytes) -> bytes:
    return xxhash.xxh3_128_hexdigest(content).encode()


class _ByValue(pickle.Pickler):
    """Pickles equal values alike in any process, whichever of their parts are shared. They cannot be read."""

    def persistent_id(self, value: object) -> bytes | None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return b"%r %r %s" % (value.dtype.str, value.shape, _seal(value.tobytes()))
        return b"".join(sorted(map(_digest, value))) if isinstance(value, set | frozenset) else None


def _digest(value: object) -> bytes:
    pickler = _ByValue(file := io.BytesIO())
    pickler.fast = True
    pickler.dump(value)
    return _seal(file.getvalue())


def _plain(sums: object) -> object:
    """The sums as JSON values. Raises TypeError for anything that might hold rows."""
    if isinstance(sums, np.ndarray | np.generic) and sums.dtype.kind in "iuf":
        np.save(file := io.BytesIO(), sums)
        return base64.b64encode(file.getvalue()).decode()
    if isinstance(sums, Least):
        return {"least": _plain(sums.values)}
    if isinstance(sums, tuple):
        return [type(sums).__module__, type(sums).__name__, *map(_plain, sums)]
    if sums is None or isinstance(sums, int | float):
        return sums
    raise TypeError


def _restored(plain: Any) -> Any:
    if isinstance(plain, str):
        array = np.load(io.BytesIO(base64.b64decode(plain)), allow_pickle=False)
        return array if array.ndim else array[()]
    if isinstance(plain, dict):
        return Least(_restored(plain["least"]))
    if isinstance(plain, list):
        module, name, *fields = plain
        return tuple.__new__(vars(sys.modules[module])[name], map(_restored, fields))
    return plain
