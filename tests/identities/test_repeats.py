"""Repeats, from the command line, on shows that are cut together from the sample."""

import shutil

import numpy as np
import pytest
import soundfile

import spkarchive
from spkarchive.archive.edits import Edit, Span, add_edit
from spkarchive.archive.first_airings import aired_before, repeated_speakers
from spkarchive.archive.labels import Labels
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_features
from spkarchive.formats.audio import AudioReader
from spkarchive.identities.samples import samples_of

RATE = 16000
ADVERT_SECONDS = 12
# Each show: its file, the second of the presenter's recording at which it begins, the seconds
# before the advert, and its level. The names' order is not that of the broadcasts.
SHOWS = {
    "a": ("a-2026-03-02_0700.wav", 0, 6.0, 1.0),
    "b": ("b-2026-03-01_0700.mp3", 10, 5.013, 0.3),
    "c": ("c-2026-03-03_0700.ogg", 20, 4.507, 0.6),
}


def samples(path):
    return np.concatenate(list(AudioReader(str(path)).blocks()))


def write_show(sample, folder, key):
    name, first, before, level = SHOWS[key]
    presenter = samples(sample / "enrol/john.opus")[first * RATE : (first + 10) * RATE]
    advert = samples(sample / "enrol/cori.opus")[RATE : (1 + ADVERT_SECONDS) * RATE]
    cut = round(before * RATE)
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / name, level * np.r_[presenter[:cut], advert, presenter[cut:]], RATE)


@pytest.fixture(scope="module")
def two_airings(sample, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repeats")
    for key in "ab":
        write_show(sample, folder / "audio", key)
    spkarchive.index(audio=[folder / "audio"], archive=folder / "archive", cluster=cluster)
    return folder / "archive"


@pytest.fixture
def archive(two_airings, tmp_path):
    return shutil.copytree(two_airings, tmp_path / "archive")


@pytest.fixture
def air_again(sample, cluster, archive, tmp_path):
    def index(**options):
        write_show(sample, tmp_path / "later", "c")
        spkarchive.index(audio=[tmp_path / "later"], archive=archive, cluster=cluster, **options)

    return index


def show_id(key):
    return SHOWS[key][0].partition(".")[0]


def advert_turns(archive, key):
    """The turns of a show, cut to its advert."""
    labels, start = Labels.open(str(archive)), SHOWS[key][2] * 100
    turns = labels.turns_in([labels.ledger.show_indices[show_id(key)]])
    shared = np.minimum(turns.end, start + ADVERT_SECONDS * 100) - np.maximum(turns.start, start)
    return turns[shared > 50]


def test_an_item_has_its_airings_in_broadcast_order(archive, air_again, cli):
    air_again()
    (item,) = spkarchive.repeats(archive=archive).items
    assert [airing.show for airing in item.airings] == [show_id(key) for key in "bac"]
    for key, airing in zip("bac", item.airings, strict=True):
        assert airing.start == pytest.approx(SHOWS[key][2], abs=0.5)
        assert airing.end == pytest.approx(SHOWS[key][2] + ADVERT_SECONDS, abs=0.5)
    assert f"{item.airings[0].broadcast:%d %H:%M}" == "01 07:00"
    assert show_id("c") in cli("repeats", item.item, "--archive", archive).stdout

    labels = Labels.open(str(archive))
    assert {labels.shows[row].id for row in aired_before(labels)[:, 0]} == set(map(show_id, "ac"))
    copied = labels.ledger.speaker_show[repeated_speakers(labels)]
    assert {labels.shows[row].id for row in copied} == set(map(show_id, "bc"))


def test_the_samples_of_a_voice_are_not_airings_of_one_stretch(archive):
    labels = Labels.open(str(archive))
    first, second = (advert_turns(archive, key).speaker for key in "ab")
    turns = labels.turns[np.isin(labels.turns.speaker, [*first, *second])]
    starts = {key: 100 * SHOWS[key][2] for key in "ab"}
    samples = [(s, starts[labels.shows[s.show].id[0]]) for s in samples_of(labels, turns)]
    middles = [(sample.start + sample.end) / 2 - start for sample, start in samples]
    assert sum(0 < middle < 100 * ADVERT_SECONDS for middle in middles) == 1


def test_the_sample_has_no_repeated_speech(sample_archive):
    labels = Labels.open(str(sample_archive))
    assert len(labels.repeats.key) == 3
    assert not repeated_speakers(labels).any()


def test_a_label_and_an_ignore_outlast_the_first_airing(archive, air_again, cli):
    (item,) = spkarchive.repeats(archive=archive).items
    assert len(advert_turns(archive, "b"))
    cli("repeats", item.item, "--label", "advert", "--ignore", "--archive", archive)
    spkarchive.remove(archive=archive, shows=[show_id("a")], yes=True)
    air_again()
    (after,) = spkarchive.repeats(archive=archive).items
    assert (after.item, after.label, after.ignored) == (item.item, "advert", True)
    assert [airing.show for airing in after.airings] == [show_id("b"), show_id("c")]
    assert not len(advert_turns(archive, "b")) and not len(advert_turns(archive, "c"))
    assert Labels.open(str(archive)).turns.seconds.sum() > 12  # The presenter stays.
    cli("fix", "undo", "--archive", archive)
    assert len(advert_turns(archive, "c"))


def test_a_repeat_inherits_corrections(archive, air_again, cli):
    cli("fix", "assign", "Cori", show_id("a"), 6, 18, "--archive", archive)
    air_again()
    for key in "bc":
        turns = advert_turns(archive, key)
        assert turns.seconds[turns.confirmed].sum() > ADVERT_SECONDS - 2


@pytest.mark.parametrize("removed", ["", "ab"])
def test_erased_speech_is_erased_when_it_airs_again(archive, air_again, cli, removed):
    cli("fix", "assign", "Cori", show_id("a"), 6, 18, "--archive", archive)
    spkarchive.forget(archive=archive, name="Cori", yes=True)
    for key in removed:
        spkarchive.remove(archive=archive, shows=[show_id(key)], yes=True)
    air_again()
    assert not len(advert_turns(archive, "c"))
    opened = Archive(str(archive))
    features = read_features(opened.features_location(opened.shows[show_id("c")]))
    assert len(np.unique(features[550:1550], axis=0)) == 1
    assert len(np.unique(features[:350], axis=0)) > 100


def test_no_scrap_is_left_of_a_turn_that_has_other_edges_than_the_erased_span(archive, cli):
    turn = advert_turns(archive, "b")
    span = Span(show_id("b"), int(turn.start.min()) + 10, int(turn.end.max()) - 10)
    add_edit(str(archive), Edit(action="forget", spans=[span]))
    cli("track", "--archive", archive)
    assert Labels.open(str(archive)).turns.seconds.min() > 0.2


def test_removed_shows_leave_no_fingerprint_that_nothing_needs(archive):
    spkarchive.remove(archive=archive, shows=[show_id("a"), show_id("b")], yes=True)
    assert [file.name for file in (archive / "repeats").iterdir()] == ["table.zarr.zip"]
    assert not list((archive / "fingerprints").rglob("*.zip"))


def test_a_damaged_part_and_a_lost_table_are_made_good(archive, air_again):
    (item,) = spkarchive.repeats(archive=archive).items
    for file in (archive / "repeats").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    air_again()
    (after,) = spkarchive.repeats(archive=archive).items
    assert (after.item, len(after.airings)) == (item.item, 3)


def test_a_wrong_id_is_named(archive, cli):
    result = cli("repeats", "r1-2", "--ignore", "--archive", archive)
    assert result.exit_code == 1
    assert "no item 'r1-2'" in result.stderr
