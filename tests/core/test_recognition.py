"""Linking, searching and labelling on arrays, against slow and obvious twins."""

import pickle
from collections import Counter
from dataclasses import replace
from functools import reduce
from operator import add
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
from spkarchive.core.recognition import linking, search
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.calibration import name_scores, pair_scores
from spkarchive.core.recognition.confidence import confidences, crowd_penalty, log_odds, reliability
from spkarchive.core.recognition.hashing import hamming_similarity, sign_hashes, signs_of
from spkarchive.core.recognition.linking import Linker, link_all, score_shows
from spkarchive.core.recognition.normalisation import (
    SUPERVECTORS,
    Comparison,
    Part,
    normalise_pairs,
    normalise_tests,
)
from spkarchive.core.recognition.speakers import Speakers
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


def linked(shows, model, repeated=()):
    speakers = Speakers.of(shows, model)
    speakers.repeated[list(repeated)] = True
    link_all(speakers, Backend(model, decision=DECISION))
    return speakers


@pytest.fixture(scope="module")
def phone_in(model, simulate):
    """A host and five new callers in each show, on a line that makes strangers pass."""
    people = [[0, *range(5 * show + 1, 5 * show + 6)] for show in range(20)]
    shows = [[simulate(person, 0.39) for person in show] for show in people]
    backend = Backend(model, decision=DECISION)
    assert np.median(backend.scores(*map(backend.prepare, shows[:2]))) > DECISION.threshold
    return shows, linked(shows, model)


def test_callers_on_one_line_do_not_pile_up(phone_in):
    voices = phone_in[1].voices.reshape(20, 6)
    assert len(set(voices[:, 0])) == 1
    assert max(Counter(voices[:, 1:].ravel()).values()) == 1


def test_a_name_enrolled_on_that_line_finds_only_its_caller(model, simulate, phone_in):
    people, backend = [simulate(0, 0.39), simulate(13, 0.39)], Backend(model, decision=DECISION)
    hits = search.search(people, phone_in[1], np.arange(120), backend)
    assert hits.speakers[hits.people == 0].tolist() == list(range(0, 120, 6))
    assert hits.speakers[hits.people == 1].tolist() == [15]


def test_later_shows_change_no_right_link(model, phone_in):
    shows, whole = phone_in
    first = linked(shows[:7], model)
    np.testing.assert_array_equal(first.voices, whole.voices[:42])
    np.testing.assert_allclose(first.confidences, whole.confidences[:42], atol=1e-3)


def test_scores_do_not_depend_on_where_or_when_a_show_is_scored(model, phone_in):
    def elsewhere_backwards(function, tasks):
        function = pickle.loads(pickle.dumps(function))
        return [function(task) for task in tasks[::-1]][::-1]

    speakers, backend = Speakers.of(phone_in[0][:4], model), Backend(model, decision=DECISION)
    here, there = (
        list(score_shows(speakers, np.arange(24), backend, map_=map_))
        for map_ in (map, elsewhere_backwards)
    )
    for ours, theirs in zip(here, there, strict=True):
        np.testing.assert_array_equal(ours.comparison.raw, theirs.comparison.raw)


def test_two_hosts_are_not_normalised_away(model, simulate):
    speakers = linked([[simulate(0), simulate(1)] for _ in range(30)], model)
    assert speakers.voices.tolist() == [1, 2] * 30
    assert speakers.confidences[2:].min() > 0.9


def test_two_voices_become_one_when_a_speaker_joins_them(model, simulate):
    apart = [simulate(7), simulate(7)]  # The diarizer kept them apart.
    assert linked([apart], model).voices.tolist() == [1, 2]
    assert linked([apart, [simulate(7)]], model).voices.tolist() == [1, 1, 1]


def test_people_who_keep_meeting_stay_two_voices(model, simulate):
    twins = [[simulate(7), simulate(7)] for _ in range(2)]
    speakers = Speakers.of([*twins, [simulate(7)]], model)
    speakers.voices[:4] = 1, 2, 1, 2
    backend = Backend(model, decision=DECISION)
    [scored] = score_shows(speakers, np.array([4]), backend)
    [(_, rival)] = (linker := Linker(speakers, backend, next_voice=3)).link(scored)
    assert not linker.merged
    assert {rival.voice, speakers.voices[4]} == {1, 2}


@pytest.mark.parametrize(
    ("newcomer", "edited", "latest", "voices"),
    [
        pytest.param(7, (), 160, [3, 1, 1, 2, 3], id="the side with less speech leaves"),
        pytest.param(7, (), 3, [1, 3, 3, 2, 1], id="an old speaker stays"),
        pytest.param(7, {1}, 160, [1, 1, 1, 2, 3], id="an edited voice stays"),
        pytest.param(6, (), 160, [1, 1, 1, 2, 3], id="a stranger changes nothing"),
    ],
)
def test_a_wrong_link_is_undone_when_the_person_is_heard_again(
    model, simulate, monkeypatch, newcomer, edited, latest, voices
):
    monkeypatch.setattr(linking, "LATEST", latest)
    monkeypatch.setattr(linking, "NEIGHBOURS", 4)
    speakers = Speakers.of([[simulate(person)] for person in (7, 8, 8, 9, newcomer)], model)
    speakers.voices[:4], speakers.confidences[:4] = (1, 1, 1, 2), 0.6
    backend = Backend(model, decision=DECISION)
    [scored] = score_shows(speakers, np.array([4]), backend)
    (linker := Linker(speakers, backend, 3, edited)).link(scored)
    assert speakers.voices.tolist() == voices
    assert not linker.merged
    assert (speakers.confidences[:4] > 0.6).tolist() == [voice == 3 for voice in voices[:4]]


def test_a_host_who_was_split_is_not_their_own_cohort(model, simulate):
    pieces = [simulate(7) + simulate(7) for _ in range(9)]
    speakers = linked([pieces[:5], *([piece] for piece in pieces[5:])], model)
    assert speakers.voices.tolist() == [1] * 9


def test_a_speaker_who_holds_two_people_is_impure(model, simulate):
    def at_length(person):
        return reduce(add, (simulate(person) for _ in range(4)))

    shows = [[at_length(person) for person in (7, 8, 9)], [at_length(7) + at_length(8)]]
    speakers = Speakers.of(shows, model)
    speakers.voices[:] = 1, 2, 3, 1
    hits = search.search([simulate(7)], speakers, np.arange(4), Backend(model, decision=DECISION))
    assert hits.speakers.tolist() == [0, 3]
    assert hits.purities == pytest.approx([1, 0.5], abs=0.05)


def test_repeats_are_no_evidence(model, simulate):
    advert, others = simulate(3), [[simulate(n)] for n in (4, 5, 3)]
    once, often = (
        linked([[advert], *others], model),
        linked([[advert]] * 9 + others, model, range(1, 9)),
    )
    assert often.voices.tolist() == [1] * 9 + [2, 3, 1]
    assert often.confidences[-1] == pytest.approx(once.confidences[-1])
    name, backend = [simulate(3)], Backend(model, decision=DECISION)
    last = [
        search.search(name, s, np.arange(len(s.voices)), backend).scores[-1] for s in (once, often)
    ]
    assert last[0] == pytest.approx(last[1], abs=1e-5)


def test_a_shortlist_finds_what_a_scan_finds(model, simulate, monkeypatch):
    shows = [[simulate(0 if n % 7 == 0 else n, space=n % 4)] for n in range(1, 301)]
    speakers, backend = Speakers.of(shows, model), Backend(model, decision=DECISION)
    speakers.voices[:] = [1 if n % 7 == 0 else 1 + n for n in range(1, 301)]
    monkeypatch.setattr(search, "ROUND", 16)
    monkeypatch.setattr(search, "ARCHIVE_COHORT", 20)
    name, read, source = [simulate(0)], [], speakers.source
    counting = SimpleNamespace(
        hashes=source.hashes, voiceprints=lambda rows: read.extend(rows) or source.voiceprints(rows)
    )
    for exact, most in ((False, 100), (True, 300)):
        hits = search.search(
            name, replace(speakers, source=counting), np.arange(300), backend, exact
        )
        assert sorted(hits.speakers) == list(range(6, 300, 7))
        assert most - 40 < len(set(read)) <= most


def unit_vectors(count):
    vectors = np.random.default_rng(0).standard_normal((count, 30)) + 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ridge_weights(vector, cohort):
    from sklearn.linear_model import Ridge

    return Ridge(0.2, fit_intercept=False).fit(cohort.T, vector).coef_


@pytest.mark.parametrize("twicing", [False, True])
def test_normalisation_is_a_ridge_regression_on_the_cohort(twicing):
    models, people = np.split(unit_vectors(14), [2])
    weights = np.array(
        [np.insert(ridge_weights(y, np.delete(people, n, 0)), n, 0) for n, y in enumerate(people)]
    )
    explained = weights @ people
    left = people - weights @ (people + twicing * (people - explained))
    expected = models @ left.T / (1 - (explained * people).sum(axis=1))
    scores = models @ people.T
    found = normalise_tests(scores, people @ people.T, 0.2, twicing, scores)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_a_pair_is_normalised_by_everybody_else():
    people = unit_vectors(7)
    scores = people @ people.T + np.random.default_rng(1).normal(0, 0.1, (7, 7))
    left, variances = np.zeros((2, 7, 7))
    for x, y in np.ndindex(7, 7):
        cohort = np.setdiff1d(range(7), [x, y])
        weights = ridge_weights(people[y], people[cohort])
        left[x, y] = scores[x, y] - weights @ scores[x, cohort]
        variances[x, y] = 1 - weights @ people[cohort] @ people[y]
    expected = (left + left.T) / (variances + variances.T)
    np.testing.assert_allclose(normalise_pairs(scores, people @ people.T, 0.2), expected, atol=1e-7)


def test_the_shows_own_audio_in_a_name_does_not_hide_the_other_shows(model, simulate):
    enrolled = simulate(7)
    shows = [[enrolled], *([simulate(7), simulate(10 + n)] for n in range(4))]
    speakers, backend = linked(shows, model), Backend(model, decision=DECISION)
    speakers.voices[0] = 0  # As if too brief to join the voice.
    hits = search.search([enrolled], speakers, np.arange(9), backend)
    assert hits.speakers.tolist() == [0, 1, 3, 5, 7]


def test_the_threshold_follows_what_one_person_scores_in_the_archive():
    def between(own):
        """The score of 0.3 between two of 20 people, who each score `own` on themselves."""
        scores = np.eye(20) * own
        scores[0, 1] = scores[1, 0] = 0.3
        part = Part(scores, np.ones((20, 20)), np.eye(20), SUPERVECTORS)
        return pair_scores(Comparison([part], np.zeros((20, 20))), np.full(20, 4))[0, 1]

    assert between(0.3) > DECISION.threshold + 0.05 > DECISION.threshold > between(0.7)
    assert between(0.7) == pytest.approx(between(1.0))


def test_a_score_counts_less_where_strangers_spread_widely():
    def on_first(spread):
        scores = np.r_[0.35, np.resize([spread, -spread], 30)][None]
        part = Part(scores, np.ones((1, 31)), np.eye(31), SUPERVECTORS)
        return name_scores(Comparison([part], np.zeros((1, 31))))[0]

    assert on_first(0.01) == on_first(0.07) > DECISION.threshold > on_first(0.15)


def test_hamming_similarity_counts_the_signs_that_agree(model, simulate):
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
    scores, seconds = rng.uniform(0, 1, 8000), rng.uniform(2, 60, 8000)
    right = rng.random(8000) < 1 / (1 + np.exp(-12 * (scores - 0.6) * seconds / (seconds + 8)))
    fitted = calibrated(DECISION, scores, reliability(seconds), right)
    assert (fitted.slope, fitted.even) == pytest.approx((12, 0.6), rel=0.08)
    np.testing.assert_allclose(
        log_odds(2 * scores + 1, fitted.rescaled(2, 1), seconds, 60),
        log_odds(scores, fitted, seconds, 60),
    )


def test_confidence_follows_length_margin_and_crowd():
    def sure(seconds=60, rival=0.0, names=2, voices=10):
        scores = np.array([0.43, rival]) - crowd_penalty(voices, 1)
        return confidences(log_odds(scores, DECISION, seconds, 60), np.zeros(2, int), names)[0]

    assert sure() > 0.95
    assert max(sure(seconds=3), sure(rival=0.4), sure(names=2000), sure(voices=10_000)) < 0.8
    assert sure(rival=0.43) == pytest.approx(0.5, abs=0.02)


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


@pytest.mark.parametrize("seed", range(12))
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

    def frames_of(edit):
        """A time within 5 frames of a turn's edge means that edge, but not in an erasure."""
        show, start, end = edit.spans[0][:3]
        edges = turns[shows.index(show)][:, :2].ravel()
        first, last = (
            min(edges[abs(edges - t) <= 5], key=lambda e: abs(e - t), default=t)
            for t in (start, end)
        )
        snapped = first < last and edit.action != "forget"
        return [(show, frame) for frame in (range(first, last) if snapped else range(start, end))]

    expected, corrections = {}, [(edit, frames_of(edit)) for edit in edits if edit.spans]
    for show, frame in np.ndindex(2, 110):
        here = [edit for edit, frames in corrections if (shows[show], frame) in frames]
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
