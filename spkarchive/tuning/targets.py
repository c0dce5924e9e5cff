"""The names that annotated shows are searched for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure
from spkarchive.core.diarization.enrolment import (
    Enrolment,
    own_speech,
    speech_within,
)
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.features.frames import BLOCK, FRAME_RATE
from spkarchive.core.models.model import Model
from spkarchive.core.recognition.voiceprint import Voiceprint, min_seconds
from spkarchive.errors import UserError
from spkarchive.formats.nist import as_field
from spkarchive.formats.pairing import speller
from spkarchive.formats.spreadsheets import SpeakerRow, read_speakers
from spkarchive.identities.recordings import RecordingReader, listed_requests
from spkarchive.settings import AudioOptions
from spkarchive.storage.files import ZIPPED, remove
from spkarchive.storage.models import save_model
from spkarchive.tuning.shows import AnnotatedShow, RunContext, labels_in
from spkarchive.wording import some

Names = dict[str, list[Enrolment]]
"""The enrolled speech of each name, by its label in annotation files."""

MAX_REFERENCE_NAMES = 100
"""Without targets, at most so many people are enrolled from the shows' own references."""
MIN_REFERENCE_SECONDS = 20


def read_targets(path: str, shows: list[AnnotatedShow]) -> list[SpeakerRow]:
    """A list of speakers, whose names are spelled as the shows' references spell them."""
    rows = read_speakers(path)
    spell = speller([*sorted(labels_in(shows)), *(row.speaker for row in rows)])
    return [replace(row, speaker=spell(row.speaker)) for row in rows]


def listed_names(rows: Sequence[SpeakerRow], model: Model, context: RunContext) -> Names:
    """The listed names that have enough speech. The others, which `enroll` refuses, are named."""
    names = enrollable(rows, model, context)
    if not names:
        raise UserError(
            f"{rows[0].where}: no name in this list has {min_seconds(model).to_enrol:g} s of "
            "speech that is clearly theirs; give a start and an end for clips with several speakers"
        )
    if short := {as_field(row.speaker) for row in rows} - names.keys():
        context.progress.warn(
            f"too little speech that is clearly theirs, so left out: {some(short)}"
        )
    return names


def enrollable(rows: Sequence[SpeakerRow], model: Model, context: RunContext) -> Names:
    """The names that `enroll --list` would accept. Clips with no clear speaker are left out."""
    if not rows:
        return {}
    save_model(model, location := f"{context.scratch}/enrolling{ZIPPED}")
    tasks = list(listed_requests(rows).items())
    clips = defaultdict(list)
    reader = RecordingReader(location, AudioOptions(), frozenset())
    for (path, _), found in zip(tasks, context.each("Enrolling", reader, tasks), strict=True):
        if isinstance(found, Failure):
            raise UserError(f"{path}: {found.cause}")
        for clip in found:
            if clip.speakers:
                clips[as_field(clip.name)].append(clip.speakers)
    remove(location)
    return _with_enough_speech(
        model,
        (
            (label, choice)
            for label, speakers in clips.items()
            for choice in own_speech(speakers, Voiceprint({}), model)
            if isinstance(choice, Enrolment)
        ),
    )


def names_from_references(
    shows: list[AnnotatedShow], model: Model, context: RunContext
) -> list[tuple[Names, list[AnnotatedShow]]]:
    """The people of each half of the shows, with the other half to seek them in."""
    searches = []
    for half, others in ((shows[::2], shows[1::2]), (shows[1::2], shows[::2])):
        sought = labels_in(others)
        source: dict[str, str] = {}
        for show in half:
            for label, spans in _spans(show).items():
                enough = np.diff(spans).sum() > MIN_REFERENCE_SECONDS * FRAME_RATE
                if enough and label in sought and len(source) < MAX_REFERENCE_NAMES:
                    source.setdefault(label, show.id)
        found = context.each("Enrolling", partial(_enrolments_in, model, source), half)
        if names := _with_enough_speech(model, (pair for pairs in found for pair in pairs)):
            searches.append((names, others))
    return searches


def _with_enough_speech(model: Model, pairs: Iterable[tuple[str, Enrolment]]) -> Names:
    names = defaultdict(list)
    for label, enrolment in pairs:
        names[label].append(enrolment)
    return {
        label: names[label]
        for label in sorted(names)
        if sum(enrolment.seconds for enrolment in names[label]) >= min_seconds(model).to_enrol
    }


def _spans(show: AnnotatedShow) -> dict[str, np.ndarray]:
    spans = defaultdict(list)
    for turn in show.reference.turns:
        spans[turn.speaker].append(turn[:2])
    return {label: np.rint(np.array(s) * FRAME_RATE).astype(int) for label, s in spans.items()}


def _enrolments_in(
    model: Model, source: dict[str, str], show: AnnotatedShow
) -> list[tuple[str, Enrolment]]:
    features, found = read_features(show.features), []
    for label, spans in _spans(show).items():
        if source.get(label) == show.id and (speech := speech_within(features, spans, model)):
            if model.network and show.excerpts:
                blocks = np.concatenate([np.arange(*span) for span in spans // BLOCK])
                embedding = ExcerptEmbedder(show.excerpts, None).embedding(np.unique(blocks))
                speech = replace(speech, embedding=embedding, network=model.network.key)
            found.append((label, speech))
    return found
