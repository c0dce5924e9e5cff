"""What all settings have in common."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

_FILE_NAME = re.compile(r"(?i)\.(rttm|mdtm|etf|csv|vtt|srt|txt|textgrid|json|html?|wav)$")


def _locate(value: Any, info: ValidationInfo) -> Any:
    """Make a path absolute, since workers have another working folder."""
    if not isinstance(value, str | Path) or "://" in str(value):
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


Location = Annotated[str, BeforeValidator(_locate)]
"""A path or URL. A relative path starts at the validation context's `folder`, if there is one."""


def _not_a_file(location: str) -> str:
    """Else `-o turns.rttm` would make a folder of that name."""
    if _FILE_NAME.search(location) and not os.path.isdir(location):  # noqa: PTH112
        raise ValueError("give a folder, not a file: the files go into it, and are named for you")
    return location


Folder = Annotated[Location, AfterValidator(_not_a_file)]
"""One that files are written to."""


def names_a_profile(cluster: str) -> bool:
    return cluster.lower().endswith(".toml")


def _locate_profile(value: Any, info: ValidationInfo) -> Any:
    return _locate(value, info) if names_a_profile(str(value)) else value


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Job(Settings):
    """One command with its settings."""

    command: str


class ClusterOptions(Settings):
    workers: int | None = Field(default=None, ge=1)
    """Workers of the local cluster; by default, one per core."""
    cluster: Annotated[str, BeforeValidator(_locate_profile)] | None = None
    """A cluster profile (a .toml file), or a scheduler's address."""


class AudioOptions(Settings):
    channel: int | None = Field(default=None, ge=1)
    """The one channel to read, counted from 1; by default, a mix that loses none of them."""
    audio_track: int | None = Field(default=None, ge=1)
    """The audio track to read in a file that has several, counted from 1."""
