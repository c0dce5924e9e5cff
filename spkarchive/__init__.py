"""Who spoke when, across whole radio archives.

Each command is a function that takes its settings as keywords and returns its report:

    spkarchive.index(audio=["shows"], archive="archive")
    spkarchive.score_der(reference="shows", hypothesis="turns").der
    spkarchive.run("nightly.toml", workers=8)

`open_archive` reads an archive as pandas tables and xarray datasets.
A mistake in the settings or the files raises `UserError`.
"""

import logging
import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from spkarchive import progress as progress
from spkarchive.errors import UserError as UserError

__version__ = "0.2.0"

logging.getLogger(__name__).addHandler(logging.NullHandler())


def _functions() -> list[str]:
    commands = pkgutil.iter_modules(import_module("spkarchive.commands").__path__)
    return ["run", "open_archive", *(module.name for module in commands)]


def __getattr__(name: str) -> Callable[..., Any]:
    """Import a command when it is first used. `__init__.pyi` has the signatures."""
    if name not in _functions():
        raise AttributeError(f"module 'spkarchive' has no attribute {name!r}")
    if name == "open_archive":
        return import_module("spkarchive.exports.dataframes").open_archive
    jobs = import_module("spkarchive.jobs")
    return jobs.run_file if name == "run" else jobs.function(name)


def __dir__() -> list[str]:
    return [*globals(), *_functions()]
