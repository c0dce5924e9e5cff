"""`find --like`: the turns of whoever passes for the speaker of a recording."""

from collections.abc import Collection

import numpy as np
from threadpoolctl import threadpool_limits

from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.speakers import StoredSpeakers
from spkarchive.core.diarization.enrolment import Enrolment, enrolled_voiceprint, own_speech
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.confidence import confidences
from spkarchive.core.recognition.search import search
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError
from spkarchive.formats.audio import AudioReader
from spkarchive.identities.recordings import Range, speakers_in_ranges, why_not
from spkarchive.progress import Progress
from spkarchive.storage.models import load_model

MIN_SECONDS = 3.0
"""Of speech. A name needs more, but a search that misses costs nothing."""


def turns_like(
    reader: AudioReader, span: Range, labels: Labels, shows: Collection[int], progress: Progress
) -> tuple[LabelledTurns, np.ndarray]:
    """The turns, and the confidence that each is that speaker's. Nothing is stored."""
    ledger, model = labels.ledger, load_model(labels.archive.model_location)
    [found] = speakers_in_ranges(reader, [span], model)
    if (seconds := found[0].seconds if found else 0) < MIN_SECONDS:
        raise UserError(
            f"{reader.location}: only {seconds:.1f} s of speech found, "
            f"and a search needs {MIN_SECONDS:g} s"
        )
    [person] = own_speech([found], Voiceprint({}), model)
    if not isinstance(person, Enrolment):
        raise UserError(f"{reader.location}: {why_not(person, found, 'sought')}")
    progress.stage("Searching")
    speakers, backend = StoredSpeakers(labels, progress.note), Backend(model)
    rows = np.flatnonzero(speakers.stored & np.isin(ledger.speaker_show, list(shows)))
    with threadpool_limits(1):  # The matrices are too small for more threads to pay.
        hits = search([enrolled_voiceprint(person, model)], speakers.speakers, rows, backend)
    turns = labels.turns_in(set(ledger.speaker_show[hits.speakers].tolist()))
    turns = turns[np.isin(turns.speaker, hits.speakers)]
    sure = np.zeros(len(ledger.voice), np.float32)
    sure[hits.speakers] = confidences(hits.log_odds) * hits.purities
    return turns, sure[turns.speaker]
