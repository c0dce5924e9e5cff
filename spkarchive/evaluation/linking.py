"""The voices and genders that an archive of some sets would hold, against the references."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from spkarchive.core.metrics.annotation import Pair, cut, depth, spans
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.models.model import Model
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.gender import gender_scores, guessed_genders, voice_scores
from spkarchive.evaluation.corpus import Sets
from spkarchive.evaluation.diarization import pooled
from spkarchive.evaluation.figures import DiarizationRow, FoundSpeech
from spkarchive.evaluation.options import CampaignOptions, SetArchive
from spkarchive.tuning.linking import diarized, linked_speakers, with_voices


def link_archive(
    archive: SetArchive, sets: Sets, model: Model, job: CampaignOptions
) -> DiarizationRow:
    """A row without a system's name, with the figures of each set that asks for `cross_show`."""
    shows, rows_of = sets.joined(archive.sets, model)
    found, backend = diarized(shows, model, sets.context), Backend(model, "linking")
    sets.context.progress.stage("Linking")
    speakers = linked_speakers(found, model, backend)
    voices = with_voices(found, speakers)
    backwards = with_voices(found[::-1], linked_speakers(found[::-1], model, backend))[::-1]
    scores = gender_scores([*chain.from_iterable(show.voiceprints for show in found)], model)
    of_voices = voice_scores(scores, speakers.seconds, speakers.voices)[speakers.voices]
    guessed = np.array([*GENDERS, ""])[guessed_genders(of_voices, scores)]
    genders = [show.labelled(guessed[speakers.in_show(n)]) for n, show in enumerate(found)]
    results, unannotated = {}, {}
    for name in filter(job.links, archive.sets):
        rows, label = rows_of[name], archive.label(name)
        if not job.is_annotated(name):
            turns = [turn for _, own in voices[rows] for turn in own]
            unannotated[label] = FoundSpeech.of(turns, [show.seconds for show in shows[rows]])
            continue
        errors = cross_show_errors(voices[rows], job.collar)
        der_reversed = sum(cross_show_errors(backwards[rows], job.collar), DiarizationErrors()).der
        results[label] = pooled(shows[rows], voices[rows], errors, job.seed).model_copy(
            update={"der_reversed": der_reversed, "wrong_gender": wrong_gender(genders[rows])}
        )
    return DiarizationRow(system="", model_key=model.key, results=results, unannotated=unannotated)


def wrong_gender(shows: Sequence[Pair]) -> dict[str, float]:
    """By reference gender: the share of its detected speech that is not labelled with it.

    The labels of the hypotheses are genders.
    """
    ticks = np.zeros((len(GENDERS), 2))  # wrong, detected
    for reference, turns in shows:
        truth, guess = spans(reference.turns), spans(turns)
        edges, lengths = cut(reference, truth, guess)
        detected = lengths * (depth(edges, guess) > 0)
        for row, gender in enumerate(GENDERS):
            theirs = [t for t in reference.turns if reference.genders.get(t.speaker) == gender]
            own = detected * (depth(edges, spans(theirs)) > 0)
            labelled = depth(edges, spans([t for t in turns if t.speaker == gender])) > 0
            ticks[row] += own @ ~labelled, own.sum()
    return {g: wrong / total for g, (wrong, total) in zip(GENDERS, ticks, strict=True) if total}
