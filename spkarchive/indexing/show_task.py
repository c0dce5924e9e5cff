"""What a worker does with one show. It writes the show's stores, and never the catalog."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.audio_fingerprints import write_fingerprint
from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import Frames
from spkarchive.archive.fingerprint import SoundPrint, identify
from spkarchive.archive.manifest import Recipe
from spkarchive.archive.reader import features_name, summary_name
from spkarchive.archive.shows import (
    SUMMARY,
    commit_show,
    network_keys,
    read_features,
    read_network_outputs,
    read_summary,
    write_features,
)
from spkarchive.archive.stores import FINGERPRINT_FILES, erased_key
from spkarchive.compute.isolation import Failure, isolated, watched
from spkarchive.core.diarization import erasure
from spkarchive.core.diarization.excerpts import ExcerptEmbeddings
from spkarchive.core.diarization.given import GivenTurns
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.windows import LocalActivity
from spkarchive.core.features.frames import regions
from spkarchive.core.models.model import Model
from spkarchive.core.repeats.copies import MIN_REPEAT_FRAMES
from spkarchive.core.repeats.fingerprint import AudioFingerprint
from spkarchive.core.turns import Turns
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.audio.source import downloaded_once
from spkarchive.indexing.changes import is_gone
from spkarchive.indexing.diarizing import Decoded, decode, diarize_audio, needs_audio
from spkarchive.indexing.options import (
    SEGMENTS,
    Choices,
    diarizer_options,
    features_key,
    summary_key,
)
from spkarchive.storage.files import DamagedStore, checking_commits, remove, size_of
from spkarchive.storage.lease import Claim
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store

_SAME_TIMES_SECONDS = 0.5
_NO_AUDIO = "the audio is no longer there, and "


class Redo(NamedTuple):
    show: Show
    """With the choices to redo it by."""
    turns: Turns | None = None
    """Those that this run gives."""


class Indexed(NamedTuple):
    show: Show
    grown_from: str
    """The fingerprint of the show that this one continues, or nothing."""


def stored_show(location: str) -> Indexed:
    """What a summary says of its show, once all of it has proved readable."""
    with Store(location, SUMMARY) as store:
        store.verify()
        show = Show(**store.attrs["show"])._replace(summary_bytes=size_of(location) or 0)
        return Indexed(show, store.attrs["grown_from"])


def given_turns(turns: Turns | None) -> GivenTurns | None:
    return None if turns is None else GivenTurns(turns, keep_speakers=True)


@dataclass(frozen=True)
class Indexer:
    claim: Claim
    """Checked before each write, since a run that was suspended may have been taken over."""
    recipe: Recipe
    keep_features: bool
    forgotten: Mapping[str, Frames]
    """What must not be stored of a show, by its fingerprint."""

    def locate(self, name: str) -> str:
        return f"{self.claim.root}/{name}"

    def model(self) -> Model:
        return load_model(self.locate(self.recipe.model))

    def key_for(self, fingerprint: str, choices: Choices) -> str:
        """The key that a show's summary would get."""
        key = summary_key(self.recipe.key, choices)
        return erased_key(key, self.forgotten.get(fingerprint, []))

    def erased_frames(self, show: Show, frames: int) -> np.ndarray:
        """bool (frames,): where the show's stored features are blanked."""
        erased = np.zeros(frames, bool)
        for start, end, *_ in self.forgotten.get(show.fingerprint, ()):
            erased[max(start - erasure.MARGIN_FRAMES, 0) : end + erasure.MARGIN_FRAMES] = True
        return erased

    def draft(self, show: Show, grown_from: str = "") -> Show:
        """A show's record with the keys that name its stores under the archive's recipe."""
        return show._replace(
            recipe_key=self.recipe.key,
            statistics_key=self.recipe.statistics_key,
            features_key=features_key(self.recipe, show.choices),
            features_bytes=0,
            summary_key=self.key_for(grown_from or show.fingerprint, show.choices),
            problem="",
            log="",
        )

    def finished(self, draft: Show) -> Show | None:
        """The show, if a run that was stopped or another worker has committed it already."""
        try:
            stored = stored_show(self.locate(summary_name(draft))).show
        except DamagedStore:
            return None
        return draft._replace(**{name: getattr(stored, name) for name in _RESULTS})

    def commit(
        self,
        draft: Show,
        decoded: Decoded,
        found: Diarization,
        grown_from: str = "",
        features_kept: bool = False,
    ) -> Show:
        """Write a show's stores, without what is forgotten. The summary comes last."""
        model, features = self.model(), decoded.features
        show = draft._replace(seconds=decoded.seconds, losses=decoded.losses)
        show = self._fingerprinted(show, features, found.fingerprint)
        if spans := self.forgotten.get(grown_from or show.fingerprint, []):
            features = erasure.blanked(features, spans, model)
            found = erasure.without(found, spans, features, model)
        if self.keep_features or features_kept:
            location = self.locate(features_name(show))
            if spans or not features_kept:
                with checking_commits(self.claim.check):
                    write_features(location, features, self.recipe.front_end, spans)
            show = show._replace(features_bytes=size_of(location) or 0)
        attrs = {"grown_from": grown_from, **network_keys(model)}
        with checking_commits(self.claim.check):
            return commit_show(self.locate(summary_name(show)), show, found, attrs)

    def redo(self, task: Redo) -> Show | Failure:
        with downloaded_once(task.show.location):
            return isolated(task.show.location, partial(self._redo, self.model(), *task))

    def _redo(self, model: Model, show: Show, turns: Turns | None) -> Show:
        draft = self.draft(show)
        is_repair = draft.summary_key == show.summary_key
        if not is_repair and (finished := self.finished(draft)):
            return finished
        if turns is None and SEGMENTS in show.choices:
            turns = self._stored_turns(show)
        options = diarizer_options(self.recipe, show.choices)
        stored = self._stored(show, model) if draft.features_key == show.features_key else None
        if (stored is None or needs_audio(options, model, stored)) and not has_audio(show):
            if stored is None:
                raise UserError(f"{_NO_AUDIO}the archive has no features to use")
            stored = _without_networks(stored, model)
            if needs_audio(options, model, stored):
                raise UserError(f"{_NO_AUDIO}its method cannot work from the stored features")
        diarize = partial(
            diarize_audio,
            show.location,
            model,
            options,
            *reading_in(show.choices),
            given_turns(turns),
        )
        decoded, found = diarize(stored)
        if stored and abs(decoded.seconds - stored.seconds) > _SAME_TIMES_SECONDS:
            # Format 1 read some files at other times, and the show's edits and erasures hold those.
            decoded, found = diarize(_without_networks(stored, model))
        if stored is None:
            draft = draft._replace(sound=decoded.sound)
        if draft.features_key != show.features_key:
            draft = draft._replace(store_bytes={})
        return self.commit(draft, decoded, found, features_kept=stored is not None)

    def _stored_turns(self, show: Show) -> Turns:
        try:
            return read_summary(self.locate(summary_name(show))).turns
        except DamagedStore:
            raise UserError("its given turns are lost; give --segments again") from None

    def _stored(self, show: Show, model: Model) -> Decoded | None:
        """A show's features, with whatever the model's networks have made of its audio."""
        try:
            features = read_features(self.locate(features_name(show)))
        except DamagedStore:
            return None
        excerpts = windows = None
        with suppress(DamagedStore):
            excerpts, windows = read_network_outputs(self.locate(summary_name(show)), model)
        return Decoded(features, show.seconds, show.losses, excerpts=excerpts, windows=windows)

    def with_prints(self, show: Show) -> Show | Failure:
        """With its sound print and audio fingerprint, from its features or else from its audio."""
        with downloaded_once(show.location):
            return isolated(show.location, partial(self._with_prints, show))

    def _with_prints(self, show: Show) -> Show:
        try:
            features = read_features(self.locate(features_name(show)))
            erased = regions(self.erased_frames(show, len(features))).tolist()
            sound = SoundPrint.of(features, erased)._replace(with_tones=True)
            if not show.sound:
                sound = sound._replace(packet_hash=_packet_hash(show))
            if erased and not FINGERPRINT_FILES.size(show):
                features = _unblanked(show, features)
        except DamagedStore:
            if not has_audio(show):
                if not FINGERPRINT_FILES.size(show):
                    remove(self.locate(FINGERPRINT_FILES.name(show)))
                return show._replace(sound=show.sound or SoundPrint())
            decoded = decode(show.location, *reading_in(show.choices))
            features, sound = decoded.features, decoded.sound
        return self._fingerprinted(show, features)._replace(sound=show.sound or sound)

    def _fingerprinted(
        self, show: Show, features: np.ndarray, known: AudioFingerprint | None = None
    ) -> Show:
        if len(features) < MIN_REPEAT_FRAMES or FINGERPRINT_FILES.size(show):
            return show
        self.claim.check()
        size = write_fingerprint(self.locate(FINGERPRINT_FILES.name(show)), features, known)
        return FINGERPRINT_FILES.with_size(show, size)


_RESULTS = (
    *("seconds", "losses", "speech_seconds", "speakers", "sound"),
    *("features_bytes", "summary_bytes", "store_bytes"),
)
"""The fields of a show that diarizing it decides."""


def _without_networks(stored: Decoded, model: Model) -> Decoded:
    """With empty output for each network that has not been run on the audio, which is gone."""
    if model.network and stored.excerpts is None:
        stored = stored._replace(excerpts=ExcerptEmbeddings.nothing(model.network.size))
    if model.segmentation and stored.windows is None:
        stored = stored._replace(windows=LocalActivity.nothing())
    return stored


def _packet_hash(show: Show) -> str:
    """Format 1 kept none. Its features miss a copy in a container that shifts the samples, and
    even the same file if it read that at other times."""
    reader = AudioReader(show.location, *reading_in(show.choices))
    with suppress(UserError):
        if reader.is_compressed() and has_audio(show):
            deque(watched(reader.blocks()), maxlen=0)
    return reader.packet_hash


def _unblanked(show: Show, stored: np.ndarray) -> np.ndarray:
    """The features from the audio if it is there, so that erased speech gets its fingerprint."""
    with suppress(UserError):
        if has_audio(show):
            decoded = decode(show.location, *reading_in(show.choices))
            if abs(decoded.seconds - show.seconds) <= _SAME_TIMES_SECONDS:
                return decoded.features
    return stored


def has_audio(show: Show) -> bool:
    """Audio that is out of reach is an error, so that no result is made worse for want of it."""
    return not is_gone(show.location) and identify(show.location) == show.identity
