"""Edits and matches on overlapping turns, against sets of (speaker, frame)."""

from types import SimpleNamespace

import numpy as np
import pytest

from spkarchive.archive.edits import Edit, Span, forgotten_spans
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.matches import Matches
from spkarchive.core.diarization.erasure import remaining_turns
from spkarchive.core.turns import Turns
from spkarchive.identities.names import enrolment_sources

SPEAKERS = 4
NAMES = ["Anne", "Bob", "Carl", "Dora"]


def crowded_turns(seed):
    """Many overlap, and speakers 0 and 1 share one turn exactly, as Transcriber writes overlap."""
    rng = np.random.default_rng(seed)
    rows = [(300, 320, 0), (300, 320, 1)]
    for speaker in range(SPEAKERS):
        edges = np.sort(rng.choice(200, 6, replace=False)).reshape(-1, 2).tolist()
        rows += [(start, end, speaker) for start, end in edges]
        rows.append((400 + 300 * speaker, 650 + 300 * speaker, speaker))
    return Turns.from_rows(sorted(rows))


def labels_of(turns, edits=(), matches=None):
    ledger = Ledger.of(
        show=["talk"],
        summary=["talk"],
        speaker_show=np.zeros(SPEAKERS),
        voice=np.zeros(SPEAKERS),
        confidence=np.zeros(SPEAKERS),
        turn_speaker=turns.speaker,
        turn_frames=turns.spans,
        next_voice=[1],
    )
    show = SimpleNamespace(id="talk", features_bytes=1)
    archive = SimpleNamespace(root="memory://none", shows={"talk": show})
    enrolled = [Edit(action="enroll", name=name) for name in NAMES]
    return Labels(archive, ledger, matches or Matches(), [*enrolled, *edits])


def frames(turns):
    rows = np.c_[turns.start, turns.end, turns.speaker].tolist()
    found = [(speaker, frame) for start, end, speaker in rows for frame in range(start, end)]
    assert len(set(found)) == len(found)
    return set(found)


def matches_of(turns):
    """Speaker n passes for name n."""
    found = np.c_[np.zeros(len(turns), int), turns.rows()]
    sure = np.full(len(turns), 0.9, np.float32)
    return Matches(show=np.array(["talk"]), name=np.array(NAMES), found=found, confidence=sure)


@pytest.mark.parametrize("seed", range(10))
def test_every_speaker_keeps_their_turns_and_their_own_name(seed):
    turns = crowded_turns(seed)
    got = labels_of(turns, matches=matches_of(turns)).turns
    assert sorted(np.c_[got.start, got.end, got.speaker].tolist()) == turns.rows().tolist()
    assert got.name.tolist() == got.speaker.tolist()
    assert (np.diff(got.start) >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_an_edit_about_a_speaker_reaches_nobody_else_even_after_a_redo(seed):
    turns, meant = crowded_turns(seed), seed % SPEAKERS
    plain = labels_of(turns)
    spans = plain.spans_of(plain.turns[plain.turns.speaker == meant])
    numbers = np.random.default_rng(seed).permutation(SPEAKERS)
    redone = turns.with_speakers(numbers[turns.speaker])
    own = frames(redone.of(numbers[meant]))

    got = labels_of(redone, [Edit(action="assign", name="Anne", spans=spans)]).turns
    assert frames(got[got.confirmed]) == own and frames(got) == frames(redone)
    got = labels_of(redone, [Edit(action="ignore", spans=spans)]).turns
    assert frames(got) == frames(redone) - own
    denials = [Edit(action="not", name=name, spans=spans) for name in NAMES]
    got = labels_of(redone, denials, matches_of(redone)).turns
    assert frames(got[got.name < 0]) == own


@pytest.mark.parametrize("seed", range(10))
def test_forgetting_two_people_in_turn_keeps_the_turns_of_the_others(seed):
    whole = turns = crowded_turns(seed)
    edits, left = [], frames(whole)
    for gone in np.random.default_rng(seed).permutation(SPEAKERS)[:2].tolist():
        labels = labels_of(turns, edits)
        own = labels.turns[labels.turns.speaker == gone]
        spans = [Span(*span[:3]) for span in labels.spans_of(own)]
        edits.append(Edit(action="forget", spans=spans, kept=labels.talked_over(own)))
        left -= frames(whole.of(gone))
        erased = forgotten_spans(edits)["talk"]
        assert frames(labels_of(turns, edits).turns) == left  # Before the stores are rewritten.
        turns = remaining_turns(turns, erased)
        assert frames(turns) == frames(labels_of(turns, edits).turns) == left
        assert frames(remaining_turns(whole, erased)) == left  # Decoded again.
        blank = remaining_turns(whole, [span[:2] for span in erased])
        assert frames(remaining_turns(blank, erased)) == left  # Redone from blanked features.


def test_a_stretch_without_a_speaker_is_the_turn_that_fits_it_best():
    turns = Turns.from_rows([(0, 2000, 0), (800, 1000, 1)])
    for start, end, speaker in ((0, 2000, 0), (790, 1000, 1)):
        edit = Edit(action="assign", name="Anne", spans=[Span("talk", start, end)])
        got = labels_of(turns, [edit]).turns
        assert {(speaker, 900)} == {one for one in frames(got[got.confirmed]) if one[1] == 900}
        assert got.seconds[got.confirmed].sum() == pytest.approx((end - start) / 100)


@pytest.mark.parametrize(("start", "end"), [(120, 610), (130, 600)])
def test_times_that_were_rounded_for_display_mean_the_whole_turn(start, end):
    turns = Turns.from_rows([(125, 605, 0), (700, 900, 1)])
    edit = Edit(action="assign", name="Anne", spans=[Span("talk", start, end)])
    got = labels_of(turns, [edit]).turns
    assert np.c_[got.start, got.end].tolist() == turns.spans.tolist()
    assert got.confirmed.tolist() == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_overlapped_speech_trains_no_name(seed):
    turns = crowded_turns(seed)
    before = labels_of(turns)
    spans = before.spans_of(before.turns[before.turns.speaker == 0])
    labels = labels_of(turns, [Edit(action="assign", name="Anne", spans=spans)])
    [(_, learnt)] = enrolment_sources(labels)[0].confirmed
    own, others = ({at for who, at in frames(turns) if (who == 0) == mine} for mine in (1, 0))
    assert {at for start, end in learnt for at in range(start, end)} == own - others
