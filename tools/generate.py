"""Writes the JSON Schemas and the Python API's type stub from the code: `make schemas`."""

import json
import pkgutil
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import spkarchive
from spkarchive.archive.edits import Edit
from spkarchive.archive.manifest import Manifest
from spkarchive.cli.flags import SCHEMAS as JOB_SCHEMAS
from spkarchive.compute.profiles import PROFILES
from spkarchive.exports.tables import ShowDocument
from spkarchive.jobs import commands, job_type, report_type
from spkarchive.storage.layout import Layout

FOLDER = Path(__file__).parents[1] / "schemas"
"""Its `jobs` is a link to `JOB_SCHEMAS`, which the command line reads."""
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
PARAMETERS = {
    "description": "Paths that settings use as ${name}, and that `--set name=PATH` replaces.",
    "type": "object",
    "additionalProperties": {"type": "string"},
}


STUB_HEAD = '''"""The Python API's signatures, written from the jobs by `make schemas`."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

{imports}
from spkarchive.errors import UserError as UserError
from spkarchive.exports.dataframes import open_archive as open_archive
from spkarchive.progress import Progress
from spkarchive.reports import Report

__version__: str

def run(job: str | Path, /, *, progress: Progress = ..., **overrides: Any) -> Report:
    """Run a job file. Keywords replace its parameters or settings."""
'''
PYTHON_TYPES = {  # by format, or else by type
    "path": "str | Path",
    "folder": "str | Path",
    "date": "datetime.date | str",
    "date-time": "datetime.datetime | str",
    "time": "datetime.time | str",
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "None",
    "object": "Mapping[str, Any]",
}


def job_schema(command: str) -> dict[str, Any]:
    kind = job_type(command)
    schema = kind.model_json_schema()
    schema["properties"]["parameters"] = PARAMETERS
    schema["required"] = ["command", *schema.get("required", [])]
    actions = {name: action._asdict() for name, action in kind.ACTIONS.items()}
    return schema | {"x-arguments": kind.ARGUMENTS, "x-actions": actions}


def layouts() -> dict[str, Layout]:
    modules = pkgutil.walk_packages(spkarchive.__path__, "spkarchive.")
    return {
        found.kind: found
        for module in modules
        if not module.name.startswith(
            ("spkarchive.cli", "spkarchive.__main__")
        )  # It reads what is written here.
        for found in vars(import_module(module.name)).values()
        if isinstance(found, Layout)
    }


def schemas() -> Iterator[tuple[Path, dict[str, Any]]]:
    for command in commands():
        yield JOB_SCHEMAS / command, job_schema(command)
        report = report_type(command).model_json_schema(mode="serialization")
        yield FOLDER / "reports" / command, report
    for kind, profile in PROFILES.items():
        schema = profile.model_json_schema()
        required = ["kind", *schema.get("required", [])]
        yield FOLDER / "profiles" / kind, schema | {"required": required}
    yield FOLDER / "show", ShowDocument.model_json_schema(mode="serialization")
    yield FOLDER / "edit", Edit.model_json_schema()
    yield FOLDER / "archive", Manifest.model_json_schema()
    for kind, layout in layouts().items():
        yield FOLDER / "datasets" / kind, layout.json_schema()


def python_type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " | ".join(map(python_type, schema["anyOf"]))
    if "enum" in schema:
        return f"Literal{json.dumps(schema['enum'])}"
    if schema.get("type") == "array":  # Where a list is due, one item will do.
        item = python_type(schema.get("items", {}))
        return f"Sequence[{item}] | {item}"
    return PYTHON_TYPES[schema.get("format", schema.get("type", "object"))]


def signature(command: str) -> str:
    schema = job_type(command).model_json_schema()
    settings = {key: one for key, one in schema["properties"].items() if key != "command"}
    lines = [f"def {command.replace('-', '_')}(", "    *,"]
    for key, setting in settings.items():
        default = "" if key in schema.get("required", ()) else f" = {setting.get('default')!r}"
        lines.append(f"    {key}: {python_type(setting)}{default},")
    lines += ["    progress: Progress = ...,", f") -> {report_type(command).__name__}:"]
    lines += [f'    """{schema["description"]}', "", "    Args:"]
    for key, setting in settings.items():
        text = " ".join(f"{key}: {setting.get('description', '')}".split())
        lines += textwrap.wrap(text, 100, initial_indent=" " * 8, subsequent_indent=" " * 12)
    return "\n".join([*lines, '    """', ""])


def stub() -> str:
    reports = map(report_type, commands())
    imports = sorted({f"from {report.__module__} import {report.__name__}" for report in reports})
    return "\n".join([STUB_HEAD.format(imports="\n".join(imports)), *map(signature, commands())])


def files() -> dict[Path, str]:
    return {Path(spkarchive.__file__).with_suffix(".pyi"): stub()} | {
        path.with_suffix(".json"): json.dumps(DIALECT | schema, indent=2) + "\n"
        for path, schema in schemas()
    }


def stored() -> set[Path]:
    return {path.resolve() for folder in (FOLDER, JOB_SCHEMAS) for path in folder.rglob("*.json")}


if __name__ == "__main__":
    fresh = files()
    for path in stored() - fresh.keys():
        path.unlink()
    for path, text in fresh.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
