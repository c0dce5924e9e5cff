"""What a worker does with one show. It writes the show's stores, and never the catalog."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import Frames
from spkarchive.archive.fingerprint import Identity, has_grown, identify, still_holds
from spkarchive.archive.manifest import Recipe
from spkarchive.archive.reader import features_name, summary_name
from spkarchive.archive.shows import (
    SUMMARY,
    commit_show,
    read_excerpts,
    read_features,
    read_summary,
    write_features,
)
from spkarchive.compute.isolation import Failure, isolated
from spkarchive.core.diarization import erasure
from spkarchive.core.diarization.excerpts import ExcerptEmbeddings
from spkarchive.core.diarization.given import GivenTurns
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.models.model import Model
from spkarchive.core.turns import Turns
from spkarchive.errors import UserError
from spkarchive.formats.audio import origination_time
from spkarchive.formats.discovery import AudioFile, find_audio
from spkarchive.identities.erasure import erased_key
from spkarchive.indexing.diarizing import Decoded, diarize_audio, needs_audio
from spkarchive.indexing.options import SEGMENTS, Asked, Choices, revised, without
from spkarchive.indexing.recipe import diarizer_options, features_key, summary_key
from spkarchive.storage.files import DamagedStore, size_of
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store


class Arrival(NamedTuple):
    """A file that is new or has changed."""

    file: AudioFile
    before: Show | None
    """The show that was at this location."""
    asked: Asked


class Redo(NamedTuple):
    show: Show
    """With the choices to redo it by."""
    turns: Turns | None = None
    """Those that this run gives."""


class Indexed(NamedTuple):
    show: Show
    grown_from: str


class Unreachable(Failure):
    """The file's bytes could not be had, which says nothing of the next try."""


def stored_show(location: str) -> Indexed:
    """What a summary says of its show, once all of it has proved readable."""
    with Store(location, SUMMARY) as store:
        store.verify()
        show = Show(**store.attrs["show"])._replace(summary_bytes=size_of(location) or 0)
        return Indexed(show, store.attrs["grown_from"])


@dataclass(frozen=True)
class Indexer:
    root: str
    recipe: Recipe
    keep_features: bool
    forgotten: Mapping[str, Frames]
    """What must not be stored of a show, by its fingerprint."""
    known: frozenset[str] = frozenset()
    """The fingerprints of the archive's shows."""

    def take(self, arrival: Arrival) -> Indexed | Identity | Failure:
        """Index a file, or give just its identity if the archive has its content."""
        location, _, size, modified = arrival.file
        identity = isolated(location, partial(identify, location))
        if isinstance(identity, Failure):
            return Unreachable(*identity)
        if identity.fingerprint in self.known:
            return identity
        result = isolated(location, partial(self._index, self._model(), arrival, identity))
        if isinstance(result, Failure) and _as_it_is_now(location) != (size, modified):
            return Unreachable(*result)
        return result

    def redo(self, task: Redo) -> Show | Failure:
        return isolated(task.show.location, partial(self._redo, self._model(), *task))

    def key_for(self, fingerprint: str, choices: Choices) -> str:
        """The key that a show's summary would get."""
        key = summary_key(self.recipe.key, choices)
        return erased_key(key, self.forgotten.get(fingerprint, []))

    def _model(self) -> Model:
        return load_model(f"{self.root}/{self.recipe.model}")

    def _index(self, model: Model, arrival: Arrival, identity: Identity) -> Indexed:
        file, before, (given, turns) = arrival
        grown_from, choices = "", revised({}, given)
        if before and has_grown(file.location, identity, before.identity):
            grown_from = before.fingerprint
            choices = revised(without(before.choices, {SEGMENTS}), given)
        elif before and before.choices.get(SEGMENTS) == choices.get(SEGMENTS):
            choices, turns = without(choices, {SEGMENTS}), None  # They are the last content's.
        draft = self._draft(file.suggested_id, file.location, identity, choices, grown_from)
        show = self._finished(draft)
        if show is None:
            draft = draft._replace(recorded=_recorded(file.location))
            decoded, found = self._diarize(model, draft, turns)
            _require_unreplaced(file, identity)
            show = self._commit(model, draft, decoded, found, grown_from)
        return Indexed(show, grown_from)

    def _redo(self, model: Model, show: Show, turns: Turns | None) -> Show:
        draft = self._draft(show.id, show.location, show.identity, show.choices)
        draft = draft._replace(recorded=show.recorded)
        is_repair = draft.summary_key == show.summary_key
        if not is_repair and (finished := self._finished(draft)):
            return finished
        if turns is None and SEGMENTS in show.choices:
            turns = self._stored_turns(show)
        stored = self._stored_features(show, model)
        if stored and model.network and stored.excerpts is None and not _has_audio(show):
            stored = stored._replace(excerpts=ExcerptEmbeddings.nothing(model.network.size))
        if stored is None:
            _require_audio(show, "the archive has no features to use")
        elif needs_audio(diarizer_options(self.recipe, show.choices), model, stored):
            _require_audio(show, "its method cannot work from the stored features")
        decoded, found = self._diarize(model, draft, turns, stored)
        return self._commit(model, draft, decoded, found, features_kept=stored is not None)

    def _draft(
        self,
        show_id: str,
        location: str,
        identity: Identity,
        choices: Choices,
        grown_from: str = "",
    ) -> Show:
        """A show's record as far as it is known before diarizing, which names its stores."""
        return Show(
            show_id,
            location,
            *identity,
            seconds=0,
            losses="",
            choices=choices,
            speech_seconds=0,
            speakers=0,
            recipe_key=self.recipe.key,
            statistics_key=self.recipe.statistics_key,
            features_key=features_key(choices),
            features_bytes=0,
            summary_key=self.key_for(grown_from or identity.fingerprint, choices),
            summary_bytes=0,
        )

    def _diarize(
        self, model: Model, show: Show, turns: Turns | None, stored: Decoded | None = None
    ) -> tuple[Decoded, Diarization]:
        options = diarizer_options(self.recipe, show.choices)
        given = None if turns is None else GivenTurns(turns, keep_speakers=True)
        return diarize_audio(
            show.location, model, options, *reading_in(show.choices), given, stored
        )

    def _stored_turns(self, show: Show) -> Turns:
        try:
            return read_summary(f"{self.root}/{summary_name(show)}").turns
        except DamagedStore:
            raise UserError("its given turns are lost; give --segments again") from None

    def _stored_features(self, show: Show, model: Model) -> Decoded | None:
        if show.features_key == features_key(show.choices):
            with suppress(DamagedStore):
                features = read_features(f"{self.root}/{features_name(show)}")
                return Decoded(
                    features, show.seconds, show.losses, excerpts=self._excerpts(show, model)
                )
        return None

    def _excerpts(self, show: Show, model: Model) -> ExcerptEmbeddings | None:
        with suppress(DamagedStore):
            if model.network:
                return read_excerpts(f"{self.root}/{summary_name(show)}", model.network.key)
        return None

    def _finished(self, draft: Show) -> Show | None:
        """The show, if a run that was stopped or another worker has committed it already."""
        try:
            show = stored_show(f"{self.root}/{summary_name(draft)}").show
        except DamagedStore:
            return None
        return show._replace(id=draft.id, location=draft.location)

    def _commit(
        self,
        model: Model,
        draft: Show,
        decoded: Decoded,
        found: Diarization,
        grown_from: str = "",
        features_kept: bool = False,
    ) -> Show:
        show = draft._replace(seconds=decoded.seconds, losses=decoded.losses)
        features = decoded.features
        if spans := self.forgotten.get(grown_from or show.fingerprint):
            features = erasure.blanked(features, spans, model)
            found = erasure.without(found, spans, features, model)
        if self.keep_features or features_kept:
            location = f"{self.root}/{features_name(show)}"
            if spans or not features_kept:
                write_features(location, features)
            show = show._replace(features_bytes=size_of(location) or 0)
        attrs = {"grown_from": grown_from, "network": model.network.key if model.network else ""}
        return commit_show(f"{self.root}/{summary_name(show)}", show, found, attrs)


def _recorded(location: str) -> str:
    time = origination_time(location)
    return time.isoformat() if time else ""


def _as_it_is_now(location: str) -> tuple[int, float] | None:
    """A file's size and time of change."""
    with suppress(UserError):
        for file in find_audio([location]):
            return file.size, file.modified
    return None


def _require_unreplaced(file: AudioFile, identity: Identity) -> None:
    """What was decoded must be what was identified, though it may have grown or gone since."""
    touched = _as_it_is_now(file.location) not in (None, (file.size, file.modified))
    if touched and not still_holds(file.location, identity):
        raise UserError("it was replaced while it was being read")


def _has_audio(show: Show) -> bool:
    return size_of(show.location) == show.size and identify(show.location) == show.identity


def _require_audio(show: Show, why: str) -> None:
    if not _has_audio(show):
        raise UserError(f"the audio is no longer there, and {why}")
