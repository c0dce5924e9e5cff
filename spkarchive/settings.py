"""The base classes of all settings: flags, job files and Python calls build the same ones."""

from typing import ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

Time = float | str
"""Seconds, or as a player shows them: `1:10.5`."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Action(NamedTuple):
    """A subcommand, such as `fix merge`. Settings go by their keys."""

    help: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """Optional too, but given by a flag; the others are positional."""


class Job(Settings):
    """One command with its settings. Each is a key of job files, a Python keyword and a flag.

    The docstrings are the help. After changing a job, run `make schemas`.
    """

    ARGUMENTS: ClassVar[tuple[str, ...] | None] = ()
    """The settings that are positional on the command line; None if only job files run it."""
    ACTIONS: ClassVar[dict[str, Action]] = {}
    """Subcommands, by the value of the setting `action`."""

    command: str


class AudioOptions(Settings):
    channel: int | None = Field(default=None, ge=1)
    """The one channel to read, counted from 1; by default, a mix that loses none of them."""
    audio_track: int | None = Field(default=None, ge=1)
    """The audio track to read in a file that has several, counted from 1."""
