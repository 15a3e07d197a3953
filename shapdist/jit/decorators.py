"""How functions are compiled and cached.

numba notices a change only in a function's own file. Code that calls into other files needs a ``version``
that changes with them.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from shapdist.jit.cache import cache_of

# Nothing allocates, so numba's reference counting is left out, which also shortens the compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_njit: Any = numba.njit


class _LinkedOnly(JITCodeLibrary):
    """Code that becomes machine code only as a part of its entry point.

    numba would optimise and assemble each function with all that it calls, and so the innermost many times.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # A copy, which keeps the functions' bodies.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _InnerCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "inner"), *others)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled functions call."""
    return _njit(**_OPTIONS, no_cpython_wrapper=True, pipeline_class=_InnerCompiler)(function)


def compiled(function: Callable[..., Any], version: str = "") -> Callable[..., Any]:
    """Compile a function on its first call from Python, and keep the code for later processes."""
    function.__qualname__ += version
    dispatcher = _njit(**_OPTIONS)(function)
    dispatcher._cache = cache_of(function)
    return dispatcher


def callback(function: Callable[..., Any], signature: Any, name: str, version: str = "") -> Any:
    """Compile a closure as a C function. ``name`` must tell it from every other closure of that source."""
    function.__qualname__ = name + version
    result: Any = CFunc(function, (signature.args, signature.return_type), {}, {"_nrt": False})
    result._cache = cache_of(function)
    result.compile()
    return result
