"""Settings from TOML files, with mistakes explained."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from spkarchive.errors import UserError
from spkarchive.formats.text import read_text
from spkarchive.settings import Settings

S = TypeVar("S", bound=Settings)


def read_toml(path: str | Path) -> dict[str, Any]:
    """The file's table. Its own keys may be in any letter case, and have `-` for `_`."""
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = "; write a Windows path with / or in single quotes" if "scape" in str(error) else ""
        raise UserError(f"{path}: not TOML: {error}{hint}") from None
    keys = [plain_key(key) for key in table]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"{path}: {twice[0]!r} is given twice")
    return dict(zip(keys, table.values(), strict=True))


def plain_key(key: str) -> str:
    return key.lower().replace("-", "_")


def validated(kind: type[S], values: Mapping[str, Any], source: str, folder: Path = Path()) -> S:
    """Paths start at `folder`. A mistake is a `UserError` that begins with `source`."""
    try:
        return kind.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key comes first: it may be why another is missing.
        mistakes = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
        raise UserError("\n".join(f"{source}: {_explain(m, kind)}" for m in mistakes)) from None


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    if close := get_close_matches(plain_key(word), choices, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices) or 'nothing'}"


def _explain(mistake: ErrorDetails, kind: type[Settings]) -> str:
    keys = mistake["loc"]
    key = ".".join(map(str, keys))
    if mistake["type"] == "extra_forbidden":
        schema = kind.model_json_schema()
        tables = [schema] if len(keys) == 1 else schema["$defs"].values()
        known = {name for table in tables for name in table.get("properties", ())}
        return f"unknown key {key!r}; {suggestion(str(keys[-1]), known)}"
    if mistake["type"] == "missing":
        return f"{key!r} is missing"
    message = mistake["msg"].removeprefix("Value error, ")
    return f"{key} = {mistake['input']!r}: {message}" if key else message
