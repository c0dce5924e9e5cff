"""From one show's audio to its `Diarization`, by any method, for every command."""

from contextlib import nullcontext

from spkarchive.diarization.ear import Ear
from spkarchive.diarization.given import cluster_segments
from spkarchive.diarization.pipeline import diarize, summarize, with_embeddings
from spkarchive.diarization.result import Diarization
from spkarchive.interviews.pipeline import cluster_interview, diarize_interview
from spkarchive.models.bundle import Model
from spkarchive.settings.diarizer import DiarizerOptions
from spkarchive.workflows.decoding import Decoded, decode
from spkarchive.workflows.hearing import Spool
from spkarchive.workflows.segments import Given


def needs_audio(options: DiarizerOptions, model: Model, stored: Decoded) -> bool:
    """Whether what is stored is not enough."""
    return options.for_interviews or (model.network is not None and stored.heard is None)


def diarize_audio(
    location: str,
    model: Model,
    options: DiarizerOptions,
    channel: int | None = None,
    track: int | None = None,
    given: Given | None = None,
    stored: Decoded | None = None,
) -> tuple[Decoded, Diarization]:
    """`stored` spares the decoding, unless the show `needs_audio`."""
    if stored and not needs_audio(options, model, stored):
        ear = stored.heard and Ear(stored.heard, None)
        return stored, _diarize(stored, model, options, given, ear)
    with Spool() if model.network else nullcontext() as spool:
        decoded = decode(location, channel, track, options.for_interviews, spool)
        ear = spool.ear(model.network) if spool and model.network else None
        return decoded, _diarize(decoded, model, options, given, ear)


def _diarize(
    decoded: Decoded, model: Model, options: DiarizerOptions, given: Given | None, ear: Ear | None
) -> Diarization:
    features, lines = decoded.features, decoded.mlsf
    if given is None:
        if lines is None:
            return diarize(features, model, options, ear)
        return with_embeddings(diarize_interview(features, lines, model, options, ear), ear)
    turns = given.fitted(decoded)
    if given.keep_speakers or not len(turns):
        found = summarize(features, model, turns)
    elif lines is None:
        found = cluster_segments(features, model, options, turns[:, :2], ear)
    else:
        found = cluster_interview(features, lines, model, options, turns[:, :2], ear)
    return with_embeddings(found, ear)
