"""The settings of `report`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spkarchive.settings.base import Folder, Job, Location


class ReportJob(Job):
    """Write an archive as static pages: an overview, and a page for each person and show."""

    command: Literal["report"] = "report"
    archive: Location
    """The archive."""
    output: Folder
    """A new or empty folder, or that of an earlier report."""
    title: str | None = None
    """By default, the name of the archive's folder."""
    audio_root: Location | None = None
    """A folder of the audio that is also served at `audio_url`."""
    audio_url: str | None = Field(default=None, pattern="^https?://")
    """Where browsers find the files of `audio_root`."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.audio_root) != bool(self.audio_url):
            raise ValueError("give both audio_root and audio_url, or neither")
        return self
