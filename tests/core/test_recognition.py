"""Linking, searching and labelling on arrays, against slow and obvious twins."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from spkarchive.archive.edits import Edit, Span
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.matches import Matches
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Calibrated
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.recognition import search
from spkarchive.core.recognition.backend import Backend, confidence
from spkarchive.core.recognition.hashing import hamming_similarity, sign_hashes, signs_of
from spkarchive.core.recognition.linking import link_shows
from spkarchive.core.recognition.search import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.core.turns import Turns, shared_frames
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import RowReader, write_store
from spkarchive.tuning.selection import calibrated

DECISION = Calibrated(svm_weight=0, threshold=0.35, even=0.3, slope=33)


@pytest.fixture(scope="module")
def model():
    return load_model(None)


@pytest.fixture(scope="module")
def simulate(model):
    """A voiceprint of a person, on a line that everybody shares to the given degree."""
    impostors = [found.statistics().supervectors() for found in model.impostors]
    centres, spreads = [v.mean(axis=0) for v in impostors], [v.std(axis=0) for v in impostors]
    sessions = np.random.default_rng(0)

    def voiceprint(person, line=0.0, space=1):
        statistics = {}
        for index in (space, COMMON):
            sources = (
                np.random.default_rng([1, person, index]),
                sessions,
                np.random.default_rng(index),
            )
            own, session, shared = (r.standard_normal(centres[index].shape, "f4") for r in sources)
            vector = centres[index] + spreads[index] * (0.5 * own + 0.85 * session + line * shared)
            statistics[index] = Statistics.from_supervectors(
                6000 * model.ubms[index].weights, vector
            )
        return Voiceprint(statistics)

    return voiceprint


@pytest.mark.parametrize("line", [0, 0.39])
def test_callers_on_one_line_do_not_pile_up(model, simulate, line):
    people = [[0, *range(5 * show + 1, 5 * show + 6)] for show in range(25)]
    shows = [[simulate(person, line) for person in show] for show in people]
    backend = Backend(model, decision=DECISION)
    if line:  # Which lifts strangers above the threshold.
        assert (
            np.median(backend.scores(backend.prepare(shows[0]), backend.prepare(shows[1]))) > 0.35
        )
    voices = np.array(link_shows(shows, model, backend))
    assert len(set(voices[:, 0])) == 1
    assert max(Counter(voices[:, 1:].ravel()).values()) <= 2


def test_two_voices_become_one_when_a_speaker_joins_them(model, simulate):
    first, second = simulate(7), simulate(7)
    backend = Backend(model, decision=DECISION)
    apart = [first, second]  # The diarizer kept them apart, and the first show has nothing to link.
    assert link_shows([apart], model, backend)[0].tolist() == [1, 2]
    assert np.concatenate(link_shows([apart, [simulate(7)]], model, backend)).tolist() == [1, 1, 1]


def test_a_shortlist_finds_what_a_scan_finds(model, simulate, monkeypatch):
    shows = [[simulate(0 if n % 7 == 0 else n, space=n % 4)] for n in range(1, 301)]
    speakers, backend = Speakers.of(shows, model), Backend(model, decision=DECISION)
    arguments = [simulate(0)], speakers, np.arange(300), model, backend
    scanned = search.search(*arguments)
    monkeypatch.setattr(search, "ROUND", 16)
    read = []
    counting = Speakers(
        **vars(speakers) | {"voiceprints": lambda r: read.extend(r) or speakers.voiceprints(r)}
    )
    shortlisted = search.search(arguments[0], counting, *arguments[2:])
    assert sorted(shortlisted.speakers) == sorted(scanned.speakers) == list(range(6, 300, 7))
    assert len(set(read)) <= 80


def test_likeness_counts_the_signs_that_agree(model, simulate):
    sought, others = [simulate(0), simulate(1, space=2)], [simulate(n, space=n) for n in range(4)]
    ours, theirs = (
        np.unpackbits(signs_of(v, model).view("u1"), axis=2) * 2.0 - 1 for v in (sought, others)
    )
    found = hamming_similarity(sought, sign_hashes(others, model), np.arange(4), model)
    for one, row in np.ndindex(found.shape):
        both = list(sought[one].statistics.keys() & others[row].statistics.keys())
        products = ours[one, both] * theirs[row, both]
        assert found[one, row] == pytest.approx(products.sum() / np.sqrt(products.size), abs=1e-4)


def test_confidence_is_calibrated_and_follows_a_rescaling():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 1, 4000)
    fitted = calibrated(DECISION, scores, rng.random(4000) < 1 / (1 + np.exp(-12 * (scores - 0.6))))
    assert (fitted.slope, fitted.even) == pytest.approx((12, 0.6), rel=0.08)
    np.testing.assert_allclose(
        confidence(2 * scores + 1, fitted.rescaled(2, 1)), confidence(scores, fitted)
    )


def test_rows_are_read_as_zarr_wrote_them(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {
        "a": rng.normal(size=(23, 3, 2)).astype("f2"),
        "b": rng.integers(9, size=23, dtype="i1"),
    }
    variables = Variable("a", ("r", "x", "y"), "float16", "", 5), Variable("b", ("r",), "int8", "")
    layout, location = Layout("rows", 1, "", variables), str(tmp_path / "rows.zip")
    write_store(location, layout, arrays, {})
    for count in (1, 8, 23):
        rows = np.sort(rng.choice(23, count, replace=False))
        for name, values in RowReader(location, layout, ["a", "b"]).read(rows).items():
            np.testing.assert_array_equal(values, arrays[name][rows])


def random_turns(rng, speakers=3):
    edges = np.sort(rng.choice(100, 13, replace=False))
    turns = np.c_[edges[:-1], edges[1:], np.arange(12) % speakers]
    return turns[(rng.random(12) < 0.7) | (np.arange(12) < speakers)]


def test_shared_frames_are_counted():
    rng = np.random.default_rng(0)
    for _ in range(20):
        new, old, expected = random_turns(rng), random_turns(rng), np.zeros((3, 3))
        for a, b in ((a, b) for a in new for b in old):
            expected[a[2], b[2]] += max(0, min(a[1], b[1]) - max(a[0], b[0]))
        found = shared_frames(Turns.from_rows(new), Turns.from_rows(old), (3, 3))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("seed", range(30))
def test_labels_are_what_going_frame_by_frame_gives(seed):
    rng = np.random.default_rng(seed)
    shows, names = ["a", "b"], ["Anne", "Bob", "Carl"]
    turns = [random_turns(rng) for _ in shows]
    ledger = Ledger.of(
        show=shows,
        speaker_show=np.repeat([0, 1], 3),
        voice=np.zeros(6),
        confidence=np.zeros(6),
        turn_speaker=np.r_[turns[0][:, 2], 3 + turns[1][:, 2]],
        turn_frames=np.vstack(turns)[:, :2],
        next_voice=[1],
    )

    def span():
        return int(rng.integers(2)), *sorted(rng.choice(110, 2, replace=False).tolist())

    found = np.array([(*span(), rng.integers(3)) for _ in range(8)])
    sure = rng.random(8).astype("f4")
    matches = Matches(show=np.array(shows), name=np.array(names), found=found, confidence=sure)
    edits = [Edit(action="enroll", name=name) for name in names]
    for action in rng.choice(["assign", "not", "not", "forget"], 6).tolist():
        show, start, end = span()
        name = "" if action == "forget" else str(rng.choice(names))
        edits.append(Edit(action=action, name=name, spans=[Span(shows[show], start, end)]))

    expected = {}
    for show, frame in np.ndindex(2, 110):
        here = [
            e for e in edits if any(s[0] == shows[show] and s[1] <= frame < s[2] for s in e.spans)
        ]
        confirmed = None
        for edit in here:
            if edit.action == "assign" or edit.name == confirmed:
                confirmed = edit.name if edit.action == "assign" else None
        denied = {edit.name for edit in here if edit.action == "not"}
        offers = [
            (confidence, names[name])
            for (where, start, end, name), confidence in zip(found, sure, strict=True)
            if where == show and start <= frame < end and names[name] not in denied
        ]
        spoken = any(start <= frame < end for start, end, _ in turns[show])
        if (spoken or confirmed) and not any(edit.action == "forget" for edit in here):
            expected[show, frame] = (1, confirmed) if confirmed else max(offers, default=(0, None))

    got = Labels(
        SimpleNamespace(root="memory://none", shows=dict.fromkeys(shows)), ledger, matches, edits
    ).turns
    assert expected == {
        (got.show[row], frame): (got.confidence[row], [*names, None][got.name[row]])
        for row in range(len(got))
        for frame in range(got.start[row], got.end[row])
    }
