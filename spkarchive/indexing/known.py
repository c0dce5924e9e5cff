"""What a worker knows of the archive's shows, to tell whether a file holds one of them."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.fingerprint import Identity, has_grown, still_holds
from spkarchive.archive.sound import SoundIndex, SoundPrint
from spkarchive.errors import UserError
from spkarchive.indexing.changes import is_gone

MAX_DEPARTED = 200
_DEPARTED_BY_BYTES = 2
"""Comparing bytes reads the file again, so it is tried for only the latest few."""


class Match(NamedTuple):
    """A show whose sound a file holds."""

    fingerprint: str
    only_start: bool = False
    """Whether the file ends early, like one that is being copied."""


@dataclass(frozen=True)
class KnownShows:
    """Removed shows are known too, which keeps them out."""

    by_hash: dict[str, Match] = field(default_factory=dict)
    sounds: SoundIndex = field(default_factory=SoundIndex)
    """By fingerprint."""
    departed: list[Show] = field(default_factory=list)
    """Shows whose file the last run saw and this one did not, the latest first. A recorder may
    have finished such a file and renamed it."""

    def same_sound(self, features: np.ndarray) -> Match | None:
        return next(map(Match, self.sounds.keys_of(SoundPrint.of(features), features)), None)

    def grown_by_bytes(self, location: str, now: Identity, before: Show | None) -> Show | None:
        """The show of which the file is a longer state, though its header may have changed."""
        for show in [*filter(None, [before]), *self.departed[:_DEPARTED_BY_BYTES]]:
            if has_grown(location, now, show.identity) and _may_continue(show, location):
                return show
        return None

    def grown_by_sound(
        self, location: str, features: np.ndarray, before: Show | None
    ) -> Show | None:
        """The same, for a file whose bytes have shifted, as behind a new tag."""
        for show in [*filter(None, [before]), *self.departed]:
            sound = SoundPrint(*show.sound)
            begins_with_it = sound.frames < len(features) and sound.agrees_with(features)
            if begins_with_it and _may_continue(show, location):
                return show
        return None


def _may_continue(show: Show, location: str) -> bool:
    """A longer file elsewhere is another show, as long as the show's own file is still there."""
    if show.location == location or is_gone(show.location):
        return True
    with suppress(UserError):
        return not still_holds(show.location, show.identity)
    return False
