import re
from datetime import time
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from spkarchive.settings.base import AudioOptions, ClusterOptions, Job, Location
from spkarchive.settings.diarizer import DiarizerOptions


class IndexJob(Job, AudioOptions, DiarizerOptions, ClusterOptions):
    """Diarize the shows that an archive does not hold yet, and add them to it."""

    command: Literal["index"] = "index"
    audio: list[Location] = []
    """Audio files, folders (searched recursively) or lists of files."""
    archive: Location
    """The archive, which is made if there is none."""
    model: Location | None = None
    """By default the archive's own, and for a new archive the bundled one."""
    embedding: Location | None = None
    """A speaker embedding network in ONNX, which adds the neural scorer. The archive keeps it."""
    no_embedding: bool = False
    """Take the network out of the model. An archive that has one needs `redo` too."""
    segments: Location | None = None
    """Another diarizer's annotations, a file or a folder, whose turns and speakers are kept."""
    features: bool | None = None
    """Whether to keep the features of new shows. The archive remembers it; at first it does."""
    retry_failed: bool = False
    """Try the files that failed before, although they have not changed."""
    redo: bool = False
    """Move the archive to the given model and settings, and redo its shows from their features."""
    verify: bool = False
    """Read every store in full, and redo what is damaged."""
    stop_at: time | None = None
    """Stop diarizing when the local clock next shows this time, such as 06:30."""
    newest_first: bool = False
    """Begin with the files that changed last."""
    dry_run: bool = False
    """Write nothing, and report the files with estimates of hours, core time and disk."""

    @property
    def chooses_a_model(self) -> bool:
        return bool(self.model or self.embedding or self.no_embedding)

    @field_validator("stop_at", mode="before")
    @classmethod
    def _is_on_the_clock(cls, value: Any) -> Any:
        if value is None or isinstance(value, time):
            return value
        found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", str(value).strip())
        if not found:
            raise ValueError("give a time on the 24-hour clock, such as 06:30")
        hour, minute, second = map(int, found.groups("0"))
        return time(hour, minute, second)

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.audio or self.segments or self.redo or self.verify):
            raise ValueError("name the audio to index, or add --redo to redo the archive's shows")
        return self

    @model_validator(mode="after")
    def _embeds_or_not(self) -> Self:
        if self.embedding and self.no_embedding:
            raise ValueError("give a network or no_embedding, but not both")
        return self
