"""Audio fingerprints, their matching, and what follows from the matches."""

import numpy as np
import pytest
from speech_helpers import voices

from spkarchive.core.features.frontend import extract
from spkarchive.core.repeats.copies import Copies, Stretch
from spkarchive.core.repeats.fingerprint import audio_fingerprint
from spkarchive.core.repeats.matching import find_repeats, landmarks_of

RATE = 16000


def speech(number, start, end):
    return voices()[number][2][round(start * RATE) : round(end * RATE)]


def fingerprint(*pieces):
    return audio_fingerprint(extract([np.concatenate(pieces).astype(np.float32)]))


def matches_of(*shows):
    return find_repeats(dict(enumerate(shows)), [], None)[0]


def test_a_repeat_is_found_at_any_level_start_and_tone():
    rng = np.random.default_rng(0)
    first = fingerprint(speech(0, 0, 20))
    for _ in range(8):
        start, before = rng.uniform(0, 12), rng.uniform(2, 4)
        copy = np.convolve(speech(0, start, start + 8), [1, rng.uniform(-0.5, 0.5)], "same")
        copy = rng.uniform(0.1, 1) * (copy + copy.std() / 100 * rng.standard_normal(len(copy)))
        (match,) = matches_of(first, fingerprint(speech(1, 0, before), copy, speech(1, 5, 9)))
        assert (match.show, match.source) == (1, 0)
        assert (match.start, match.end) == pytest.approx(
            (100 * before, 100 * before + 800), abs=100
        )
        assert match.start - match.source_start == pytest.approx(100 * (before - start), abs=3)


def test_every_airing_within_a_show_points_to_the_first():
    found = matches_of(fingerprint(*[speech(0, 0, 10)] * 7))  # longer than one chunk
    assert [(round(m.start / 1000), round(m.end / 1000)) for m in found] == [
        (n, n + 1) for n in range(1, 7)
    ]
    assert all(match.source_start < 100 for match in found)


def test_batches_give_the_same_matches_as_one_search():
    advert = speech(0, 0, 9)
    shows = [fingerprint(speech(1, 3 * n, 3 * n + 3), advert) for n in range(3)]
    first, novel = find_repeats({0: shows[0], 1: shows[1]}, [], None)
    second, _ = find_repeats({2: shows[2]}, [landmarks_of(novel)], lambda n: novel[n].track)
    assert first + second == matches_of(*shows)
    assert [match.source for match in first + second] == [0, 0]


@pytest.mark.parametrize("kind", ["silence", "tone", "noise", "nothing"])
def test_audio_without_content_is_no_repeat(kind):
    rng = np.random.default_rng(0)
    make = {
        "silence": lambda: np.zeros(30 * RATE),
        "tone": lambda: np.sin(np.arange(30 * RATE) * 2 * np.pi * 997 / RATE) / 8,
        "noise": lambda: rng.standard_normal(30 * RATE) / 100,
        "nothing": lambda: np.zeros(0),
    }[kind]
    assert matches_of(fingerprint(make()), fingerprint(make())) == []


def test_a_fingerprint_ignores_the_spectrum_that_a_voiceprint_is_made_of():
    features = extract([speech(0, 0, 10)]).astype(np.float32)
    other = features + np.random.default_rng(0).normal(0, 0.5, features.shape[1:]).astype("f4")
    one, two = audio_fingerprint(features), audio_fingerprint(other)
    assert np.mean(one.track == two.track) > 0.98


def random_copies(rng):
    """Shows made of whole seconds of show 0, and for each second which one it is; or -1."""
    audio, rows = [np.arange(60)], []
    for show in range(1, 5):
        own, done = np.full(60, -1), rng.integers(5)
        while done < 45:
            length, first = rng.integers(5, 15), rng.integers(45)
            own[done : done + length] = np.arange(first, first + length)
            rows.append((show, 100 * done, 100 * (done + length), 0, 100 * first))
            done += length + rng.integers(8)
        audio.append(own)
    return Copies(np.array(rows, np.int32)), np.array(audio)


@pytest.mark.parametrize("seed", range(10))
def test_copies_agree_with_comparing_every_second(seed):
    rng = np.random.default_rng(seed)
    copies, audio = random_copies(rng)
    show, second = rng.integers(5), rng.integers(60)
    found = copies.elsewhere(Stretch(show, 100 * second, 100 * second + 100))
    same = set(map(tuple, np.argwhere((audio == audio[show, second]) & (audio >= 0))))
    assert {(one.show, one.start // 100) for one, _ in found} == same - {(show, second)}

    rank = rng.permutation(5).astype(float)
    seen, expected, marked = set(), np.zeros(audio.shape, bool), np.zeros(audio.shape, bool)
    for show in np.argsort(rank):
        for second, content in enumerate(audio[show]):
            expected[show, second] = content >= 0 and content in seen
            seen.add(content)
    for show, start, end in copies.aired_before(rank):
        marked[show, start // 100 : end // 100] = True
    # Edges within a second are one edge, so only single seconds may differ.
    wrong = marked != expected
    assert wrong.mean() < 0.04 and not (wrong[:, 2:] & wrong[:, 1:-1] & wrong[:, :-2]).any()


def test_items_are_cut_where_most_airings_end():
    advert = [(n, 0, 2000 + 10 * n, 0, 1000) for n in range(1, 4)]
    break_of_two, quote = [(4, 0, 3500, 0, 1000)], [(5, 0, 600, 0, 1500)]
    items = dict(Copies(np.array(advert + break_of_two + quote, np.int32)).items())
    assert {item: [one.show for one in airings] for item, airings in items.items()} == {
        Stretch(0, 1000, 3020): [0, 1, 2, 3, 4, 5],
        Stretch(0, 3020, 4500): [0, 4],
    }
