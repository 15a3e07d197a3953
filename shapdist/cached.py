"""A cached property without a lock.

Before Python 3.12, that of functools has one lock for all instances of a class. A thread that waits for a
pass within it would hold up every other model, and they would hold up the pass.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        def __init__(self, function: Callable[[Any], Any]) -> None:
            self._function, self.__doc__ = function, function.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Where two threads have both computed it, both get the first value.
            return vars(instance).setdefault(self._function.__name__, self._function(instance))
