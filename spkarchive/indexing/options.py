"""The settings of a run of `index`, those that describe one show, and the keys that follow."""

import re
from collections.abc import Collection, Mapping
from datetime import time
from typing import Any, NamedTuple, Self

from pydantic import ValidationError, field_validator, model_validator

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.manifest import Recipe
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.core.diarization.pipeline import DIARIZER
from spkarchive.core.features.frames import FRONT_END
from spkarchive.core.options import INTERVIEW_METHODS, DiarizerOptions
from spkarchive.core.parameters import ParameterOptions
from spkarchive.core.turns import Turns
from spkarchive.errors import UserError
from spkarchive.formats.pairing import match_segments
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.reports import UnmatchedSegments
from spkarchive.settings import AudioOptions
from spkarchive.storage.files import key_of
from spkarchive.storage.model_choice import NetworkOptions

Choices = dict[str, Any]

READING = {"channel", "audio_track"}
COUNTS = {"speakers", "min_speakers", "max_speakers"}
INTERVIEW = {"method", "segmenter"}
"""An interview method says how many people talk, so it is a show's choice; the others are not."""
SEGMENTS = "segments"
"""The choice that a show's turns were given. It holds their key, and the summary holds them."""


class IndexOptions(AudioOptions, DiarizerOptions, NetworkOptions, ParameterOptions, ClusterOptions):
    audio: list[Location] = []
    """Audio files, folders (searched recursively) or lists of files."""
    archive: Location
    """The archive, which is made if there is none."""
    exclude: list[str] = []
    """Leave out the files and folders that match this pattern, such as 'rushes' or '*.tmp.mp3'."""
    include_removed: bool = False
    """Take the shows in these files back, although `remove` took them out."""
    mix_channels: bool = False
    """Take back an earlier choice of a channel for these shows."""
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
    accept_loss: bool = False
    """Go on although voice ids, repeats or the embeddings of shows without audio are lost."""
    stop_at: time | None = None
    """Stop diarizing when the local clock next shows this time, such as 06:30."""
    newest_first: bool = False
    """Begin with the files that changed last."""
    dry_run: bool = False
    """Write nothing, and report the files with estimates of hours, core time and disk."""

    @property
    def chooses_a_model(self) -> bool:
        return bool(self.model or self.model_parameters) or self.chooses_networks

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
        if not (self.audio or self.segments or self.redo or self.verify or self.accept_loss):
            raise ValueError("name the audio to index, or add --redo to redo the archive's shows")
        if self.mix_channels and self.channel:
            raise ValueError("give a `channel` or mix_channels, but not both")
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
    if job.mix_channels:
        given["channel"] = None
    asked = dict.fromkeys(shows, Asked(given))
    if job.segments is None:
        return asked, None
    found, unmatched = match_segments(job.segments, shows, progress, others)
    reading = {name: value for name, value in given.items() if name in READING}
    for show, turns in found.items():
        asked[show] = Asked(reading | {SEGMENTS: key_of(list(turns))}, turns)
    return asked, unmatched


def revised(old: Choices, given: Choices) -> Choices:
    """What was not given stays as it was, unless it is of a kind with what was given.

    A choice that is given as None is taken back.
    """
    replaced = set()
    for kind in (COUNTS, INTERVIEW):
        if given.keys() & {*kind, SEGMENTS}:
            replaced |= {*kind, SEGMENTS}
    new = {k: v for k, v in (without(old, replaced) | given).items() if v is not None}
    return new if new.get("method") in INTERVIEW_METHODS else without(new, INTERVIEW)


def without(choices: Choices, names: Collection[str]) -> Choices:
    return {name: value for name, value in choices.items() if name not in names}


def diarizer_options(recipe: Recipe, choices: Choices) -> DiarizerOptions:
    own = {name: value for name, value in choices.items() if name in COUNTS | INTERVIEW}
    try:
        return DiarizerOptions(**recipe.options | own)
    except ValidationError as error:  # Runs may have given choices that do not go together.
        raise UserError(str(error.errors()[0]["ctx"]["error"])) from None


def features_key(recipe: Recipe, choices: Choices) -> str:
    return key_of(recipe.front_end, *reading_in(choices))


def summary_key(recipe_key: str, choices: Choices) -> str:
    return key_of(FRONT_END, DIARIZER, recipe_key, choices)
