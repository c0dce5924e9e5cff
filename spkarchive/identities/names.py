"""A name's voiceprint: from its enrolled clips and the speech that a person confirmed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.archive.clips import origin_of, read_clip, write_clip
from spkarchive.archive.edits import Edit
from spkarchive.archive.first_airings import indexed_before
from spkarchive.archive.labels import Labels
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.archive.repeats import MARGIN_FRAMES
from spkarchive.archive.shows import FEATURES, read_excerpts, read_summary, speech_seconds
from spkarchive.core.diarization.enrolment import (
    enrolled_voiceprint,
    needs_embedding,
    speech_within,
)
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.features.frames import BLOCK, FRAME_RATE, regions
from spkarchive.core.models.model import Model
from spkarchive.core.people import UNNAMED
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turns, shared_frames
from spkarchive.identities.recordings import reader_of, with_embeddings
from spkarchive.storage.files import DamagedStore, key_of
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store

CONFIRMED_SHARE = 0.9
"""Of a speaker, for their stored statistics to train a name where a show has no features."""


@dataclass
class EnrolmentSources:
    """What one name is learnt from."""

    name: str
    clips: list[Edit] = field(default_factory=list)
    confirmed: list[tuple[Show, np.ndarray]] = field(default_factory=list)
    """A show, and (spans, 2) in frames."""

    def key(self, archive: Archive) -> str:
        spans = [(summary_name(show), spans.tolist()) for show, spans in self.confirmed]
        return key_of(archive.manifest.recipe.model_key, [clip.id for clip in self.clips], spans)

    def embed_again(self, archive: Archive, note: Callable[[str], None]) -> None:
        """Embed with the archive's network each clip that it has not, if the audio is left."""
        model = load_model(archive.model_location)
        for clip in self.clips if model.network else ():
            with suppress(DamagedStore):  # Which `voiceprint` reports.
                if not needs_embedding(enrolment := read_clip(archive.root, clip), model):
                    continue
                if reader := reader_of(origin := origin_of(archive.root, clip)):
                    write_clip(
                        archive.root, clip, with_embeddings([enrolment], reader, model)[0], origin
                    )
                else:
                    note(
                        f"{clip.source} is no longer there, so the network cannot embed that "
                        f"speech of {self.name}: enrol it again from a copy, or other speech"
                    )

    def voiceprint(
        self, archive: Archive, note: Callable[[str], None], keep_frames: bool = False
    ) -> Voiceprint:
        model = load_model(archive.model_location)
        total = Voiceprint({})
        for clip in self.clips:
            try:
                total += enrolled_voiceprint(read_clip(archive.root, clip), model, keep_frames)
            except DamagedStore as error:
                note(f"{error}: `spkarchive fix undo {clip.id}`, and enrol {clip.source} again")
        for show, spans in self.confirmed:
            try:
                total = sum(_confirmed(archive, show, spans, model, keep_frames), total)
            except DamagedStore as error:
                note(f"{error}: {self.name} is tracked without the speech confirmed in {show.id}")
        return total


def enrolment_sources(labels: Labels) -> list[EnrolmentSources]:
    """In the order of `labels.people.names`. Overlapped and repeated speech is left out."""
    found = [EnrolmentSources(name) for name in labels.people.names]
    for edit in labels.edits:
        if edit.action == "enroll":
            found[labels.people.index_of(edit.name)].clips.append(edit)
    turns = labels.turns_in(labels.edited_shows("assign"))
    repeated = indexed_before(labels) if turns.confirmed.any() else np.zeros((0, 3), int)
    for show_index, here in turns.grouped(turns.show):
        show, names = labels.shows[show_index], np.where(here.confirmed, here.name, UNNAMED)
        repeats = repeated[repeated[:, 0] == show_index, 1:] + [-MARGIN_FRAMES, MARGIN_FRAMES]
        spoken = labels.ledger.turns_of(show_index).spans
        if not show.features_bytes:
            # Stored statistics hold no overlap, and cannot be cut: a sample stands for its speaker.
            by_voice, spoken = labels.people.name_of[here.voice], spoken[:0]
            sampled = np.isin(here.speaker, here.speaker[here.confirmed & (names == by_voice)])
            names = np.where(sampled & ~here.confirmed, by_voice, names)
        for name, own in here[names != UNNAMED].grouped(names[names != UNNAMED]):
            if len(spans := _usable(np.c_[own.start, own.end], spoken, repeats)):
                found[name].confirmed.append((show, spans))
    return found


def _usable(spans: np.ndarray, turns: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The parts of `spans` in which no two `turns` overlap, outside the `repeats`. All (n, 2)."""
    edges = np.unique(np.r_[spans, turns, repeats])

    def depth(some: np.ndarray) -> np.ndarray:
        started, ended = (np.searchsorted(np.sort(side), edges, "right") for side in some.T)
        return started - ended

    return edges[regions((depth(spans) > 0) & (depth(turns) < 2) & (depth(repeats) == 0))]


def _confirmed(
    archive: Archive, show: Show, spans: np.ndarray, model: Model, keep_frames: bool
) -> Iterator[Voiceprint]:
    if location := archive.features_location(show):
        with Store(location, FEATURES) as store:
            speech = np.concatenate([store["features"][start:end] for start, end in spans.tolist()])
        if enrolment := speech_within(speech, np.array([[0, len(speech)]]), model):
            yield enrolled_voiceprint(enrolment, model, keep_frames)
        if excerpts := model.network and read_excerpts(
            archive.summary_location(show), model.network.key
        ):
            blocks = np.concatenate([np.arange(*span) for span in spans // BLOCK])
            yield Voiceprint({}, embedding=ExcerptEmbedder(excerpts, None).embedding(blocks))
    elif show.statistics_key == archive.manifest.recipe.statistics_key and not keep_frames:
        found = read_summary(archive.summary_location(show))
        inside = Turns.from_spans(spans)
        shared = shared_frames(found.turns, inside, (len(found.gender), 1))[:, 0] / FRAME_RATE
        voiceprints = voiceprints_of(found)
        yield from (
            voiceprints[i]
            for i in np.flatnonzero(shared >= CONFIRMED_SHARE * speech_seconds(found))
        )
