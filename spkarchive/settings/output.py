"""How turns are written to files."""

from typing import Literal, Self

from pydantic import model_validator

from spkarchive.settings.base import Folder, Settings

TurnFormat = Literal["rttm", "mdtm", "etf", "csv", "vtt", "srt", "audacity", "textgrid"]
Labels = Literal["speaker", "voice", "name"]


class OutputOptions(Settings):
    output: Folder
    """The folder to write to."""
    format: str
    """Each job says which formats it can write."""
    gender: bool = False
    """Add each speaker's guessed gender."""
    uem: bool = False
    """Write each show's length beside it, as a UEM file."""

    @model_validator(mode="after")
    def _format_has_room(self) -> Self:
        if self.gender and self.format in ("vtt", "srt", "audacity", "textgrid"):
            raise ValueError(f"{self.format} has no place for gender: choose csv, rttm or mdtm")
        if self.uem and self.format == "zarr":
            raise ValueError("a Zarr export holds each show's length, and takes no uem")
        return self
