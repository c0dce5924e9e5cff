"""Plugs: a user's own embedding, scorer or segmenter, named as `module:object`.

Importing a module runs it, and models and archives come from other people. So a name that a file
holds is imported only if the running job, or the environment, names it too.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeVar

from spkarchive.errors import PassingError, UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

PLUG_NAME = r"^[^\W\d][\w.]*:[^\W\d][\w.]*$"
VARIABLE = "SPKARCHIVE_PLUGS"
"""Names with commas between them, for the commands that have no setting for plugs."""
SETTINGS = {
    "embedding": "--embedding ",
    "scorer_plug": "--parameter scorer_plug=",
    "segmenter_plug": "--parameter segmenter_plug=",
}
"""The settings that name plugs, and how each is typed."""

_named: ContextVar[frozenset[str]] = ContextVar("plugs", default=frozenset())


def is_plug(text: object) -> bool:
    return isinstance(text, str) and bool(re.match(PLUG_NAME, text)) and not text.endswith(".onnx")


def named_in(settings: Any, key: str = "") -> Iterator[str]:
    """The plugs anywhere in a job's settings."""
    if isinstance(settings, Mapping):
        for name, value in settings.items():
            yield from named_in(value, name)
    elif isinstance(settings, list):
        for value in settings:
            yield from named_in(value, key)
    elif key in SETTINGS and is_plug(settings):
        yield settings


def allowed() -> frozenset[str]:
    return _named.get() | set(os.environ.get(VARIABLE, "").replace(",", " ").split())


@contextmanager
def allowing(names: Iterable[str]) -> Iterator[None]:
    token = _named.set(_named.get() | set(names))
    try:
        yield
    finally:
        _named.reset(token)


def with_allowed_plugs(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """The function for a worker, which may then import the plugs that this process may."""
    return partial(_call_allowing, names, function) if (names := allowed()) else function


def _call_allowing(names: frozenset[str], function: Callable[[Item], Result], item: Item) -> Result:
    with allowing(names):
        return function(item)


def load_plug(name: str, setting: str) -> Callable[..., Any]:
    """The function or class that one of `SETTINGS` names."""
    if name not in allowed():
        raise UserError(
            f"the model uses the code {name}, and a model or archive never imports code by itself. "
            f"If you trust it, add {SETTINGS[setting]}{name}, or set {VARIABLE}={name}"
        )
    try:
        plug = resolve_name(name)
    except Exception as error:  # The user's module may raise anything.
        raise PassingError(
            f"cannot import {name}: {error!r}. Its module must be installed, or on PYTHONPATH, "
            "here and on every worker"
        ) from error
    if not callable(plug):
        raise UserError(f"{name} is not a function or a class")
    return plug


@contextmanager
def running(name: str) -> Iterator[None]:
    """Report an exception in the block as the plug's, and not as a fault of spkarchive."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(f"{name} failed: {error!r}") from error
