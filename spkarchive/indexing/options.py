"""The settings of a run of `index`, and those that describe one show."""

import re
from collections.abc import Collection, Mapping
from datetime import time
from typing import Any, NamedTuple, Self

from pydantic import field_validator, model_validator

from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.options import INTERVIEW_METHODS, DiarizerOptions
from spkarchive.core.turns import Turns
from spkarchive.formats.pairing import match_segments
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.reports import UnmatchedSegments
from spkarchive.settings import AudioOptions
from spkarchive.storage.files import key_of
from spkarchive.storage.model_choice import (
    NetworkOptions,
)

Choices = dict[str, Any]

READING = {"channel", "audio_track"}
COUNTS = {"speakers", "min_speakers", "max_speakers"}
INTERVIEW = {"method", "segmenter"}
"""An interview method says how many people talk, so it is a show's choice; the others are not."""
SEGMENTS = "segments"
"""The choice that a show's turns were given. It holds their key, and the summary holds them."""


class IndexOptions(AudioOptions, DiarizerOptions, NetworkOptions, ClusterOptions):
    audio: list[Location] = []
    """Audio files, folders (searched recursively) or lists of files."""
    archive: Location
    """The archive, which is made if there is none."""
    model: Location | None = None
    """The model; by default the archive's own, and for a new archive the bundled one."""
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
        return bool(self.model) or self.chooses_networks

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


class Asked(NamedTuple):
    """What a run gives for one show."""

    choices: Choices
    turns: Turns | None = None


def ask(
    job: IndexOptions,
    shows: Mapping[str, tuple[str, ...]],
    others: Collection[str],
    progress: Progress,
) -> tuple[dict[str, Asked], UnmatchedSegments | None]:
    """What `job` gives for each of `shows`, which are as `match_segments` takes them."""
    given = job.model_dump(include=READING | COUNTS | INTERVIEW, exclude_none=True)
    if not job.audio and not job.for_interviews:  # Then the method is only the archive's.
        given.pop("method", None)
    asked = dict.fromkeys(shows, Asked(given))
    if job.segments is None:
        return asked, None
    found, unmatched = match_segments(job.segments, shows, progress, others)
    reading = job.model_dump(include=READING, exclude_none=True)
    for show, turns in found.items():
        asked[show] = Asked(reading | {SEGMENTS: key_of(list(turns))}, turns)
    return asked, unmatched


def revised(old: Choices, given: Choices) -> Choices:
    """What was not given stays as it was, unless it is of a kind with what was given."""
    replaced = set()
    for kind in (COUNTS, INTERVIEW):
        if given.keys() & {*kind, SEGMENTS}:
            replaced |= {*kind, SEGMENTS}
    new = without(old, replaced) | given
    return new if new.get("method") in INTERVIEW_METHODS else without(new, INTERVIEW)


def without(choices: Choices, names: Collection[str]) -> Choices:
    return {name: value for name, value in choices.items() if name not in names}
