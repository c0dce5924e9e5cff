"""Paths and URLs as users give them."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

_FILE_NAME = re.compile(r"(?i)\.(rttm|mdtm|etf|csv|vtt|srt|txt|textgrid|json|html?|wav)$")


def is_url(location: str) -> bool:
    return "://" in location


def absolute(value: Any, info: ValidationInfo) -> Any:
    """Make a path absolute, since workers have another working folder."""
    if not isinstance(value, str | Path) or is_url(str(value)):
        return value
    if not value:
        raise ValueError("the path is empty")
    base = (info.context or {}).get("folder", ".")
    typed = os.path.expanduser(value)  # noqa: PTH111 (Path raises for `~intro.mp3`)
    # Archives keep paths, so `..` goes; the links that follow it stay as the user named them.
    located = Path()
    for part in Path(base, typed).absolute().parts:
        located = located.resolve().parent if part == ".." else located / part
    return str(located)


Location = Annotated[
    str, BeforeValidator(absolute), WithJsonSchema({"type": "string", "format": "path"})
]
"""A path or URL. A relative path starts at the validation context's `folder`, if there is one."""


def _not_a_file(location: str) -> str:
    """Else `-o turns.rttm` would make a folder of that name."""
    if _FILE_NAME.search(location) and not os.path.isdir(location):  # noqa: PTH112
        raise ValueError("give a folder, not a file: the files go into it, and are named for you")
    return location


Folder = Annotated[
    Location, AfterValidator(_not_a_file), WithJsonSchema({"type": "string", "format": "folder"})
]
"""One that files are written to."""
