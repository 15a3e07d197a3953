"""Holding equal columns once, where tasks have each made their own copy of them."""

import io
import pickle
from typing import Any, TypeVar

import numpy as np
import xxhash

Value = TypeVar("Value")
# A shorter array is not worth its digest.
_LEAST_BYTES = 2**16


def _is_received(array: np.ndarray) -> bool:
    """Whether it lies in another object's memory, such as a message, all of which it would keep alive."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner is not None


class ArrayPool:
    """One array for each content that it has met. None of them may change afterwards.

    Threads can share a pool. Another process gets an empty one.
    """

    def __init__(self) -> None:
        self._by_content: dict[tuple[object, ...], np.ndarray] = {}
        self._held: set[int] = set()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def _pooled(self, array: np.ndarray, are_own: bool) -> np.ndarray:
        if id(array) in self._held or array.nbytes < _LEAST_BYTES or not array.flags.c_contiguous:
            return array
        content = array.dtype.str, array.shape, xxhash.xxh3_128_digest(array.data)
        if content not in self._by_content and not are_own and _is_received(array):
            array = array.copy()
        pooled = self._by_content.setdefault(content, array)
        self._held.add(id(pooled))
        return pooled

    def shared(self, value: Value, are_own: bool = False) -> Value:
        """A copy of the value whose arrays are the pool's. Arrays that ``are_own`` have not been received."""
        import cloudpickle

        arrays: list[np.ndarray] = []

        def set_aside(each: object) -> int | None:
            if type(each) is not np.ndarray or each.dtype.hasobject:
                return None
            arrays.append(self._pooled(each, are_own))
            return len(arrays) - 1

        # Pickle finds the arrays at any depth. Only what is around them is written and read.
        class Pickler(cloudpickle.Pickler):
            persistent_id = staticmethod(set_aside)

        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(arrays.__getitem__)

        Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        shared = Unpickler(io.BytesIO(file.getvalue())).load()
        arrays.clear()
        return shared
