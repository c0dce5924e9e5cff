"""The one policy for compiling loops with numba."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops use vector instructions; infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


class _CheckedCacheFile(IndexDataCacheFile):
    """numba's cache with a checksum. What is damaged counts as absent, and is compiled again.

    numba neither syncs nor validates its files, and damaged machine code crashes the process.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        with suppress(OSError):  # The disk is full.
            super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            checksum, payload = super().load(key)
            if hashlib.sha256(payload).digest() == checksum:
                saved_key, data = pickle.loads(payload)
                # Two processes that compile different signatures may choose one file name.
                return data if saved_key == key else None
        return None

    def _load_index(self) -> dict:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


class _LightCache(FunctionCache):
    """Loads machine code with numba's runtime alone. numba's own first imports its whole compiler,
    which takes longer than loading all kernels."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code where there is room for it."""
    try:
        compiled: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the home folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        compiled._cache.__class__ = _LightCache
        compiled._cache._cache_file.__class__ = _CheckedCacheFile
    return cast(Function, compiled)


def is_cached(function: Any) -> bool:
    """Whether an earlier run kept machine code for this kernel."""
    folder = function.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))
