"""What a worker does with a new or changed file: recognises its sound, or else indexes it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.fingerprint import (
    SETTLING_FRAMES,
    TAIL_FRAMES,
    Identity,
    SoundIndex,
    SoundPrint,
    has_grown,
    identify,
    identify_with_probe,
    still_holds,
)
from spkarchive.archive.reader import features_name
from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure, isolated, watched
from spkarchive.core.features.frames import ENERGY
from spkarchive.core.features.frontend import extract
from spkarchive.core.turns import Turns
from spkarchive.errors import PassingError, UserError
from spkarchive.formats.audio import AudioReader, origination_time
from spkarchive.formats.audio.source import downloaded_once
from spkarchive.formats.discovery import AudioFile, find_audio
from spkarchive.indexing.changes import is_gone
from spkarchive.indexing.diarizing import Decoded, decode, decoding
from spkarchive.indexing.options import SEGMENTS, Asked, Choices, diarizer_options, revised, without
from spkarchive.indexing.show_task import Indexed, Indexer, given_turns
from spkarchive.locations import is_url
from spkarchive.storage.files import DamagedStore

MAX_DEPARTED = 200
_DEPARTED_BY_BYTES = 2
"""Comparing bytes reads the file again, so it is tried for only the latest few."""
_FEATURE_TOLERANCE = 0.05


class Recognised(NamedTuple):
    """A show whose sound a file holds."""

    fingerprint: str
    only_start: bool = False
    """Whether the file ends early, like one that is being copied."""


@dataclass(frozen=True)
class KnownShows:
    """Removed shows are known too, which keeps them out."""

    by_hash: dict[str, Recognised] = field(default_factory=dict)
    sounds: SoundIndex = field(default_factory=SoundIndex)
    """By fingerprint."""
    departed: list[Show] = field(default_factory=list)
    """Shows whose file the last run saw and this one did not, the latest first. A recorder may
    have finished such a file and renamed it."""

    def same_sound(self, decoded: Decoded) -> Recognised | None:
        return next(map(Recognised, self.sounds.keys_of(decoded.sound, decoded.features)), None)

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
    """A longer file elsewhere is another show, as long as the show's own file is still there,
    unless that has grown into the very same bytes."""
    try:
        return (
            show.location == location
            or not still_holds(show.location, show.identity)
            or identify(show.location) == identify(location)
        )
    except UserError as error:
        if is_gone(show.location):
            return True
        raise PassingError(f"it may continue a file that cannot be read: {error}") from None


class Arrival(NamedTuple):
    """A file that is new or has changed."""

    file: AudioFile
    before: Show | None
    """The show that the file held when it was last read."""
    asked: Asked
    restore: bool = False
    """Whether to index it as `before`, a show that was removed."""


class Contents(NamedTuple):
    """What a file turned out to hold."""

    identity: Identity
    probe: str
    recorded: str
    found: Indexed | Recognised
    losses: str | None = None
    """What could not be read of it, if it was decoded and is a known show."""
    outgrown: str = ""
    """The fingerprint of a show that was only the start of this known one, read mid-copy."""


class Unreachable(Failure):
    """The file's bytes could not be had, which says nothing of the next try."""


class _Rewritten(PassingError):
    """The file has the same bytes as before it was decoded, but may not have had them meanwhile."""


@dataclass(frozen=True)
class FileReader:
    indexer: Indexer
    known: KnownShows

    def take(self, arrival: Arrival) -> Contents | Failure:
        file = arrival.file
        self.indexer.model()  # A model that cannot be read stops the run, and fails no file.
        with downloaded_once(file.location):
            facts = isolated(file.location, partial(_facts, file.location))
            if isinstance(facts, Failure):
                return Unreachable(*facts)
            result = isolated(file.location, partial(self._contents, arrival, *facts))
        if isinstance(result, Failure) and _as_it_is_now(file) != file:
            return Unreachable(*result)
        return result

    def _contents(
        self, arrival: Arrival, identity: Identity, probe: str, recorded: str
    ) -> Contents:
        try:
            found, losses = self._read(arrival, identity, recorded)
        except _Rewritten:
            arrival = arrival._replace(file=_as_it_is_now(arrival.file) or arrival.file)
            found, losses = self._read(arrival, identity, recorded)
        before, location = arrival.before, arrival.file.location
        if isinstance(found, Recognised) and before and before.fingerprint != found.fingerprint:  # noqa: SIM102
            if before.location == location and has_grown(location, identity, before.identity):
                return Contents(identity, probe, recorded, found, losses, before.fingerprint)
        return Contents(identity, probe, recorded, found, losses)

    def _read(
        self, arrival: Arrival, identity: Identity, recorded: str
    ) -> tuple[Indexed | Recognised, str | None]:
        """Tries the cheap ways to recognise a file first: its bytes, then its decoded sound."""
        file, before, _, restore = arrival
        if not restore and (match := self.known.by_hash.get(identity.fingerprint)):
            return match, None
        earlier = before if restore else self.known.grown_by_bytes(file.location, identity, before)
        last, reading = earlier or before, reading_in(_choices(arrival, earlier)[0])
        if last and not restore and reading_in(last.choices) != reading:
            # The show's print is of the channel that it was read from, which the file may lack.
            try:
                decoded = decode(file.location, *reading_in(last.choices))
            except PassingError:
                raise
            except UserError:
                pass
            else:
                found = self._recognise(arrival, decoded, last.choices, earlier)
                if isinstance(found, Recognised):
                    return found, decoded.losses
                earlier = found
        return self._index(arrival, identity, recorded, earlier)

    def _index(
        self, arrival: Arrival, identity: Identity, recorded: str, earlier: Show | None
    ) -> tuple[Indexed | Recognised, str | None]:
        """`earlier` is the show that the file is known to continue."""
        indexer, file = self.indexer, arrival.file
        grown_from = earlier.fingerprint if earlier else ""
        choices, turns = _choices(arrival, earlier)
        draft = indexer.draft(_new_show(file, identity, recorded, choices), grown_from)
        if show := indexer.finished(draft):
            return Indexed(show, grown_from), None
        options = diarizer_options(indexer.recipe, choices)
        audio = decoding(file.location, indexer.model(), options, *reading_in(choices))
        with audio as (decoded, diarize):
            _require_unreplaced(file, identity)
            found: Recognised | Show | None = earlier
            if not arrival.restore:
                found = self._recognise(arrival, decoded, choices, earlier)
            if isinstance(found, Recognised):
                return found, decoded.losses
            if found is earlier:
                draft = draft._replace(sound=decoded.sound)
                show = indexer.commit(draft, decoded, diarize(given_turns(turns)), grown_from)
                return Indexed(show, grown_from), None
        return self._index(arrival, identity, recorded, found)  # With the choices of that show.

    def _recognise(
        self, arrival: Arrival, decoded: Decoded, choices: Choices, earlier: Show | None
    ) -> Recognised | Show | None:
        """A known show that the file holds, or the start of; or else one that it continues."""
        found = self._by_sound(arrival, decoded, earlier)
        if found is not None or not self.known.sounds.with_tones:
            return found
        # Format 1 removed no tones, and kept no packet hash to outlast a header that trims.
        sound = SoundPrint(*arrival.before.sound) if arrival.before else SoundPrint()
        is_trimmed = sound.with_tones and 0 < sound.frames - len(decoded.features) <= TAIL_FRAMES
        for trim in [True] * decoded.had_tones + [False] * is_trimmed:
            reader = AudioReader(arrival.file.location, *reading_in(choices), trim=trim)
            as_before = decoded._replace(features=extract(watched(reader.blocks())))
            if found := self._by_sound(arrival, as_before, None):
                return found
        return None

    def _by_sound(
        self, arrival: Arrival, decoded: Decoded, earlier: Show | None
    ) -> Recognised | Show | None:
        before, features = arrival.before, decoded.features
        if match := self.known.same_sound(decoded):
            return match
        if before and self._is_start_of(before, features):
            return Recognised(before.fingerprint, only_start=True)
        return earlier or self.known.grown_by_sound(arrival.file.location, features, before)

    def _is_start_of(self, show: Show, features: np.ndarray) -> bool:
        """Frame by frame where the show has features, since two shows may open alike."""
        frames = max(len(features) - SETTLING_FRAMES, min(len(features), SETTLING_FRAMES))
        sound, frames = SoundPrint(*show.sound), frames - TAIL_FRAMES
        if len(features) >= sound.frames or not sound.may_begin_with(features):
            return False
        try:
            stored = read_features(self.indexer.locate(features_name(show)))
        except DamagedStore:
            return sound.agrees_with(features)
        erased = self.indexer.erased_frames(show, max(frames, 0))
        if erased.all():
            return sound.agrees_with(features)
        known, found = (rows[:frames, :, ENERGY][~erased] for rows in (stored, features))
        return np.allclose(known, found, rtol=0, atol=_FEATURE_TOLERANCE)


def _facts(location: str) -> tuple[Identity, str, str]:
    time = origination_time(location)
    return *identify_with_probe(location), time.isoformat() if time else ""


def _choices(arrival: Arrival, earlier: Show | None) -> tuple[Choices, Turns | None]:
    """A show that grows keeps its choices. Given turns do not pass to a file's next content."""
    given, turns = arrival.asked
    if earlier:
        return revised(without(earlier.choices, {SEGMENTS}), given), turns
    choices, before = revised({}, given), arrival.before
    is_own = before and before.location == arrival.file.location
    if before and is_own and before.choices.get(SEGMENTS) == choices.get(SEGMENTS):
        return without(choices, {SEGMENTS}), None
    return choices, turns


def _new_show(file: AudioFile, identity: Identity, recorded: str, choices: Choices) -> Show:
    results = dict.fromkeys(("seconds", "speech_seconds", "speakers"), 0)
    sizes = dict.fromkeys(("features_bytes", "summary_bytes"), 0)
    keys = dict.fromkeys(("recipe_key", "statistics_key", "features_key", "summary_key"), "")
    return Show(
        file.suggested_id,
        file.location,
        *identity,
        losses="",
        choices=choices,
        recorded=recorded,
        suggested_id=file.suggested_id,
        **results | sizes | keys,  # type: ignore[arg-type]
    )


def _as_it_is_now(file: AudioFile) -> AudioFile | None:
    with suppress(UserError):
        for found in find_audio([file.location]):
            return file._replace(size=found.size, modified=found.modified)
    return None


def _require_unreplaced(file: AudioFile, identity: Identity) -> None:
    """What was decoded must be what was identified, though it may have grown or gone since.

    An object is replaced whole, and was downloaded once for both.
    """
    if is_url(file.location):
        return
    with suppress(OSError):  # Reading it will say why.
        status = Path(file.location).stat()
        if (status.st_size, status.st_mtime) == (file.size, file.modified):
            return
    if is_gone(file.location):
        return
    now = identify(file.location)
    if now == identity:
        raise _Rewritten("it was being rewritten while it was read")
    if not has_grown(file.location, now, identity):
        raise PassingError("it was replaced while it was being read")
