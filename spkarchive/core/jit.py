"""The one policy for compiling loops with numba."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops use vector instructions; infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code where there is room for it."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the home folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def is_cached(function: Any) -> bool:
    """Whether an earlier run kept machine code for this kernel."""
    folder = function.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))
