"""The version under which the kernel's compiled code is cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shapdist.jit.decorators import compiled

_PACKAGE = Path(__file__).parent.parent
_TRACED = [*sorted(f"families/{path.stem}" for path in (_PACKAGE / "families").glob("*.py")), "kernel/losses"]
_COMPILED = ["lanes", "tracing", "layout", "cursors", "sweep", "linalg", "merging", "newton", "walk"]
# numba notices a change only in a function's own file, and not in what the function calls.
DIGEST = hashlib.sha256(
    b"".join(
        (_PACKAGE / f"{name}.py").read_bytes() for name in _TRACED + [f"kernel/{name}" for name in _COMPILED]
    )
).hexdigest()[:10]


def digest_with(*names: str) -> str:
    """The version of code that is compiled apart from the walk, from those further files of the kernel."""
    sources = b"".join((_PACKAGE / f"kernel/{name}.py").read_bytes() for name in names)
    return hashlib.sha256(DIGEST.encode() + sources).hexdigest()[:10]


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and that may call any of those files."""
    return compiled(function, DIGEST)
