"""Typer's arguments and options, made from the jobs' JSON Schemas.

Each option is declared once, in its `Job`. `make schemas` copies it to `cli/schemas/`, because
importing a command would make `--help` wait for NumPy and Zarr.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Schema = dict[str, Any]

SCHEMAS = Path(__file__).parent / "schemas"

_FLAGS = {
    "output": ("--output", "-o"),
    "voices": ("--voice",),
    "model_parameters": ("--parameter",),
}
"""The flags that are not just their setting's key."""
_PANELS = {
    "Method": "model model_parameters method segmenter scoring",
    "Networks": "networks segmentation no_segmentation embedding no_embedding",
    "Speakers in each show": "speakers min_speakers max_speakers",
    "What to read": "channel audio_track start end",
    "Where to run": "workers cluster",
}
_METAVARS = {  # by format, or else by type
    "path": "PATH",
    "folder": "DIR",
    "span": "TIME",
    "date": "YYYY-MM-DD",
    "time": "HH:MM",
    "integer": "N",
    "number": "X",
}
_TYPES = {"integer": int, "number": float, "boolean": bool}


@cache
def job_schemas() -> dict[str, Schema]:
    """By command."""
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(SCHEMAS.glob("*.json"))}


def flag(key: object) -> str:
    return _FLAGS.get(str(key), (f"--{key}".replace("_", "-"),))[0]


def in_flags(text: str, keys: Sequence[str]) -> str:
    """The text with flags for the keys that it has in backquotes, or with an underscore."""
    return re.sub(
        r"`(\w+)`|\b([a-z]+_[a-z_]+)\b",
        lambda word: flag(key) if (key := word[1] or word[2]) in keys else word[0],
        text,
    )


def settings_of(schema: Schema) -> list[str]:
    """The keys that a flag can give: all but the command and the nested tables."""
    return [
        key
        for key, setting in schema["properties"].items()
        if key != "command" and _value(setting).get("type", "object") != "object"
    ]


def parameters(
    schema: Schema, arguments: Sequence[str], options: Sequence[str], required: Sequence[str]
) -> Iterator[Parameter]:
    """The signature of a Typer command. What is not given is None, so the job's default holds."""
    flags = [key for key in settings_of(schema) if key not in schema["x-arguments"]]
    for key in (*arguments, *sorted(options, key=lambda key: key not in required)):
        setting = schema["properties"][key]
        value, text = _value(setting), in_flags(_help(setting), flags)
        kind: Any = list[str] if value["type"] == "array" else _TYPES.get(value["type"], str)
        info = Argument(help=text) if key in arguments else _option(key, setting, text)
        default = Parameter.empty if key in required else None
        annotation = Annotated[kind if key in required else kind | None, info]  # type: ignore[valid-type]
        yield Parameter(key, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(setting: Schema) -> Schema:
    """The schema of what is typed. A setting that may be text is taken as text."""
    choices = [one for one in setting.get("anyOf", [setting]) if one.get("type") != "null"]
    value = next((one for one in choices if one.get("type") == "string"), choices[0])
    return value | {"format": "span"} if choices[1:] and "format" not in value else value


def _help(setting: Schema) -> str:
    text, value = " ".join(setting.get("description", "").split()), _value(setting)
    if "enum" in value:
        text += f" One of {', '.join(value['enum'])}."
    if (default := setting.get("default")) and value["type"] != "boolean":
        text += f" By default {default}."
    return text


def _option(key: str, setting: Schema, text: str) -> Any:
    value, names = _value(setting), _FLAGS.get(key, (flag(key),))
    if value["type"] == "boolean" and setting.get("default") is not False:
        names = (f"{flag(key)}/{flag(f'no_{key}')}",)
    item = value.get("items", value)
    metavar = "NAME" if "enum" in item else _METAVARS.get(item.get("format", item["type"]))
    panel = next((title for title, keys in _PANELS.items() if key in keys.split()), None)
    return Option(
        *names,
        help=text,
        metavar=metavar or value.get("items", {}).get("title") or key.upper(),
        rich_help_panel=panel,
    )
