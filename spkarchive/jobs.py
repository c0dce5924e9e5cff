"""Finds a command by its name, builds its job from keywords or a TOML job file, and runs it."""

import pkgutil
import re
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from importlib import import_module
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from pydantic import TypeAdapter

from spkarchive import commands as command_modules
from spkarchive.core.plugs import allowing, named_in
from spkarchive.errors import UserError
from spkarchive.formats.toml import plain_key, read_toml, suggestion, validated
from spkarchive.locations import Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Report
from spkarchive.settings import Job

_OWN_KEYS = {"command", "parameters"}
_PARAMETER = re.compile(r"\$\{([^}]*)\}")


def commands() -> list[str]:
    return [
        module.name.replace("_", "-") for module in pkgutil.iter_modules(command_modules.__path__)
    ]


def job_type(command: str) -> type[Job]:
    return get_type_hints(_runner(command))["job"]


def report_type(command: str) -> type[Report]:
    return get_type_hints(_runner(command))["return"]


def run(job: Job, progress: Progress = SILENT) -> Report:
    with allowing(named_in(job.model_dump())):
        return _runner(job.command)(job, progress)


def _runner(command: str) -> Callable[[Job, Progress], Report]:
    return import_module(f"{command_modules.__name__}.{command.replace('-', '_')}").run


def run_file(job: str | Path, /, *, progress: Progress = SILENT, **overrides: Any) -> Report:
    """Run a job file. Keywords replace its parameters or settings."""
    return run(load_job(job, overrides), progress)


def function(name: str) -> Callable[..., Report]:
    """The Python function of a command, with its job's settings as its signature."""
    command = name.replace("_", "-")
    kind = job_type(command)

    def call(*, progress: Progress = SILENT, **settings: Any) -> Report:
        return run(build_job(kind, settings, name), progress)

    fields = [p for p in signature(kind).parameters.values() if p.name != "command"]
    fields.append(Parameter("progress", Parameter.KEYWORD_ONLY, default=SILENT))
    call.__signature__ = Signature(fields, return_annotation=report_type(command))  # type: ignore[attr-defined]
    call.__name__ = call.__qualname__ = name
    call.__doc__ = kind.__doc__
    return call


def load_job(path: str | Path, overrides: Mapping[str, Any]) -> Job:
    """`overrides` replace parameters or settings. Their paths start at the working folder."""
    table, folder = read_toml(path), Path(path).absolute().parent
    for key in table.keys() - _OWN_KEYS:
        if meant := get_close_matches(key, _OWN_KEYS - table.keys(), n=1, cutoff=0.8):
            raise UserError(f"{path}: unknown key {key!r}; {suggestion(key, meant)}")
    kind = _kind(table.pop("command", None), path)
    parameters = table.pop("parameters", {})
    if not isinstance(parameters, dict):
        raise UserError(f'{path}: parameters must be a table: [parameters], then name = "path"')
    locations = {
        name: _location(name, overrides[name], Path(), path)
        if name in overrides
        else _location(name, default, folder, path)
        for name, default in parameters.items()
    }
    changes = {plain_key(key): value for key, value in overrides.items() if key not in parameters}
    for key in changes.keys() - kind.model_fields.keys():
        known = [*parameters, *kind.model_fields]
        raise UserError(f"{path}: the job has no {key!r} to set; {suggestion(key, known)}")
    table = _expand(table, locations, path)
    if changes:
        typed = build_job(kind, table | changes, str(path))
        table |= {key: getattr(typed, key) for key in changes}
    return build_job(kind, table, str(path), folder)


def build_job(
    kind: type[Job], values: Mapping[str, Any], source: str, folder: Path = Path()
) -> Job:
    """Where a list is due, one path will do."""
    lists = {
        key: [value]
        for key, field in kind.model_fields.items()
        if get_origin(field.annotation) in (list, tuple)
        and isinstance(value := values.get(key), str | Path)
    }
    return validated(kind, {**values, **lists}, source, folder)


def typed_value(text: str) -> Any:
    """What follows `--set name=`: a TOML list or table, or else text for the setting to convert."""
    try:
        return tomllib.loads(f"value = {text}")["value"] if text.startswith(("[", "{")) else text
    except tomllib.TOMLDecodeError:
        return text


def _kind(command: Any, path: str | Path) -> type[Job]:
    if command is None:
        raise UserError(f"{path}: 'command' is missing; choose from {', '.join(commands())}")
    name = "-".join(str(command).lower().replace("_", " ").split())
    if name not in commands():
        raise UserError(f"{path}: unknown command {command!r}; {suggestion(name, commands())}")
    return job_type(name)


def _location(name: str, value: Any, folder: Path, path: str | Path) -> str:
    if not isinstance(value, str | Path) or not value:
        raise UserError(f"{path}: the parameter {name!r} needs a path: add --set {name}=PATH")
    return TypeAdapter(Location).validate_python(value, context={"folder": folder})


def _expand(value: Any, locations: dict[str, str], path: str | Path) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, locations, path) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, locations, path) for item in value]
    if not isinstance(value, str):
        return value
    for use in _PARAMETER.finditer(value):
        if use[1] not in locations:
            advice = suggestion(use[1], locations) if locations else "declare it under [parameters]"
            raise UserError(f"{path}: unknown parameter {use[0]!r}; {advice}")
        if use.start():
            raise UserError(
                f"{path}: {value!r}: a parameter is a whole path, so it must come first"
            )
    return _PARAMETER.sub(lambda use: locations[use[1]], value)
