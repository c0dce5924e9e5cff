"""The one set of filters for turns, shared by `find`, `voices`, `export` and the pages."""

from contextlib import suppress
from typing import Self

from pydantic import Field, model_validator

from spkarchive.core.people import Name
from spkarchive.formats.dates import TypedMoment, within
from spkarchive.settings import Settings


class AiringFilter(Settings):
    """Chooses by when and where speech went out."""

    since: TypedMoment | None = None
    """Only what was broadcast from this day or time on, such as 2024-03-31 or 2024-03-31T07:00."""
    until: TypedMoment | None = None
    """Only what was broadcast up to this time, or to the end of this day."""
    path: str | None = None
    """Only shows whose id or path holds this text, in which `*` and `?` are wildcards."""
    programme: str | None = None
    """Only the programme with this title, or else those whose title holds these words."""
    first_airings: bool = False
    """Leave out what had been aired before."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        with suppress(OverflowError):  # The year 1 or 9999, with an offset.
            if self.since and self.until and not within(self.since, None, self.until):
                raise ValueError("since is later than until")
        return self


class TurnFilter(AiringFilter):
    """Also chooses by who speaks and what is said."""

    name: Name | None = None
    """Only this person: a name, an alias or a voice id."""
    text: str | None = None
    """Only the sentences with this word or phrase, whatever its case and accents."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """Leave out what is less sure. At 1, only what a person confirmed is left."""
    min_seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Leave out shorter turns."""
    limit: int = Field(default=0, ge=0)
    """Keep only this many rows, the first ones; 0 for all."""

    @staticmethod
    def of(settings: AiringFilter, **changes: object) -> "TurnFilter":
        """The filters among a job's settings. Only a `TurnFilter`'s `limit` counts turns."""
        kind = TurnFilter if isinstance(settings, TurnFilter) else AiringFilter
        given = {key: getattr(settings, key) for key in kind.model_fields}
        return TurnFilter.model_validate(given | changes)
