"""A show's features and speakers, less the speech of someone who is to be forgotten."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkarchive.core.diarization.excerpts import ExcerptEmbedder, ExcerptEmbeddings
from spkarchive.core.diarization.pipeline import summarize, with_embeddings
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.features.frames import BLOCK, FRAME_RATE, SAMPLE_RATE, regions
from spkarchive.core.features.frontend import extract
from spkarchive.core.models.model import Model
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.parameters import DEFAULTS
from spkarchive.core.people import overlap_ratio
from spkarchive.core.turns import Turns

MARGIN_FRAMES = FRAME_RATE // 5
"""Blanked on either side of a turn, whose edges are not exact."""

Spans = Sequence[Sequence[int]]
"""In order: `[start, end]` erases all speech in those frames, and `[start, end, anchor start,
anchor end]` gives the speaker whose turn fits the anchor best their turn there back."""


def blanked(features: np.ndarray, spans: Spans, model: Model | None = None) -> np.ndarray:
    """With digital silence in all spans, also where someone else overlaps."""
    features = features.copy()
    parameters = model.parameters if model else DEFAULTS
    silence = extract([np.zeros(SAMPLE_RATE, np.float32)], parameters)[0]
    for start, end, *_ in spans:
        features[max(start - MARGIN_FRAMES, 0) : end + MARGIN_FRAMES] = silence
    return features


def remaining_turns(turns: Turns, spans: Spans) -> Turns:
    """The turns less the erased frames, and with those that are given back.

    These are added if they are missing, as they are after a redo from blanked features.
    """
    keepers = [_speaker_of(turns, span[2:]) if len(span) > 2 else None for span in spans]
    rows, frames = [], max([turns.end.max(initial=0), *(span[1] for span in spans)])
    for speaker in np.unique(turns.speaker).tolist():
        own, speaks = turns.of(speaker), np.zeros(frames, bool)
        for start, end, _ in own:
            speaks[start:end] = True
        before = speaks.copy()
        for span, keeper in zip(spans, keepers, strict=True):
            if keeper in (None, speaker):
                speaks[span[0] : span[1]] = keeper is not None
        if (speaks == before).all():
            rows += list(own)
        else:
            rows += [[start, end, speaker] for start, end in regions(speaks).tolist()]
    return Turns.from_rows(sorted(rows))


def _without_scraps(turns: Turns, spans: Spans) -> Turns:
    """Less the turns within a span's margin: another airing's turn has slightly other edges."""
    first, last = np.array([span for span in spans if len(span) == 2]).reshape(-1, 2).T
    start, end = turns.start[:, None], turns.end[:, None]
    before = (first - MARGIN_FRAMES <= start) & (end <= first)
    after = (last <= start) & (end <= last + MARGIN_FRAMES)
    return turns[~(before | after).any(axis=1)]


def _speaker_of(turns: Turns, anchor: Sequence[int]) -> int:
    """The speaker of the turn that fits the anchor best; -1 if nobody speaks there."""
    fit = overlap_ratio(turns.spans, np.array(anchor))
    return int(turns.speaker[fit.argmax()]) if fit.max(initial=0) > 0 else -1


def without(
    found: Diarization, spans: Spans, features: np.ndarray | None, model: Model
) -> Diarization:
    """Statistics of a speaker with speech in the spans are recomputed from the blanked `features`.

    Without features, a speaker who was partly that person keeps their other turns but loses all
    statistics. One who only overlapped keeps them, since overlap trains no voiceprint.
    """
    erased = np.array([span[:2] for span in spans]).reshape(-1, 2)
    turns = _without_scraps(remaining_turns(found.turns, spans), spans)
    audible = _without_scraps(remaining_turns(found.turns, erased.tolist()), spans)
    left = turns if features is None else audible
    touched = [
        not np.array_equal(found.turns.of(speaker).spans, left.of(speaker).spans)
        for speaker in np.unique(turns.speaker).tolist()
    ]
    kept, turns = np.unique(turns.speaker), turns.renumbered()
    speakers = ("gender", "band", "matched", "common", "embeddings")
    rest = replace(found, turns=turns, **{name: getattr(found, name)[kept] for name in speakers})
    for speaker in np.flatnonzero(touched).tolist():
        own = audible.of(kept[speaker]).with_speakers(0)
        anew = summarize(features, model, own) if features is not None and len(own) else None
        _put(rest.matched, speaker, anew.matched if anew else None)
        _put(rest.common, speaker, anew.common if anew else None)
        if anew:
            rest.gender[speaker], rest.band[speaker] = anew.gender[0], anew.band[0]
    if found.windows is not None:
        rest = replace(rest, windows=found.windows.without(erased))
    if found.excerpts is None:
        return rest
    clean = (overlap_ratio(found.excerpts.spans[:, None] * BLOCK, erased) <= 0).all(axis=1)
    return with_embeddings(
        rest, ExcerptEmbedder(ExcerptEmbeddings(*(rows[clean] for rows in found.excerpts)), None)
    )


def _put(statistics: Statistics, row: int, one: Statistics | None) -> None:
    """Copy the only row of `one`; without it, clear the row."""
    statistics.counts[row], statistics.sums[row] = (one.counts[0], one.sums[0]) if one else (0, 0)
