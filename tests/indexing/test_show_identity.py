"""A show is its sound: whatever happens to its file, it stays one show, or stays removed."""

import os
import shutil
from contextlib import contextmanager

import av
import numpy as np
import pytest
import soundfile
from archive_helpers import RATE, contents, drop_sound_print, record, speech
from audio_forms import encode, mp3, remux

import spkarchive
from spkarchive.archive.edits import read_edits
from spkarchive.archive.fingerprint import SoundIndex, SoundPrint
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.archive.shows import read_features
from spkarchive.archive.stores import SHOW_STORES
from spkarchive.indexing import file_task


def test_two_nights_with_the_same_names_keep_both(indexed):
    first = indexed.export()
    record(indexed.audio / "a.wav", 47)
    record(indexed.audio / "b.wav", 67, seconds=9)
    assert indexed.counts() == {"new": 2}
    both = indexed.export()
    assert set(both) == {"a.rttm", "b.rttm", "a~2.rttm", "b~2.rttm"}
    assert first.items() <= both.items()


def test_a_grown_file_is_redone_under_its_id(indexed):
    record(indexed.audio / "b.wav", 20, seconds=14)
    assert indexed.counts() == {"redone": 1}
    assert {s.id: s.seconds for s in Archive(str(indexed.archive)).shows.values()} == {
        "a": 8,
        "b": 14,
    }
    assert len(indexed.stores("summaries")) == len(indexed.stores("features")) == 2
    assert indexed.counts() == {}


def test_moved_copied_and_deleted_audio_stays_one_show(indexed):
    before = indexed.export()
    (indexed.audio / "a.wav").rename(indexed.audio / "0.wav")
    record(indexed.audio / "a.wav", 47)
    shutil.copy(indexed.audio / "b.wav", indexed.audio / "c.wav")
    assert indexed.counts() == {"new": 1, "moved": 1, "copies": 1}
    assert Archive(str(indexed.archive)).shows["a"].location == str(indexed.audio / "0.wav")
    for path in indexed.audio.iterdir():
        path.unlink()
    assert indexed.index()["shows"] == 3
    assert before.items() < indexed.export().items()


def without_sizes(file):
    """As a recorder leaves a WAV file until it closes it."""
    content = bytearray(file.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    file.write_bytes(content)


CHANGES = {
    "a tag": lambda file: record(file, 6, 12, title="The news"),
    "the sizes": without_sizes,
    "the container": lambda file: (file.unlink(), record(file.with_suffix(".flac"), 6, 12)),
    "finished and renamed": lambda file: (file.unlink(), record(file.with_stem("done"), 6, 14)),
    "finished, tagged and renamed": lambda file: (
        file.unlink(),
        record(file.with_stem("done"), 6, 14, title="The news"),
    ),
    "half copied over itself": lambda file: os.truncate(file, file.stat().st_size // 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_show_keeps_its_id_corrections_and_erasures(station, change):
    file = record(station.audio / "current.wav", 6, 12)
    station.index()
    station.report("fix", "assign", "Ann", "current", 1, 4)
    station.report("fix", "assign", "Bob", "current", 6, 9)
    station.report("forget", "Bob", "--yes")
    CHANGES[change](file)
    assert "new" not in station.counts()
    assert station.counts() == {}
    (show,) = station.shows().values()
    assert (show.id, show.seconds) == ("current", 14 if "finished" in change else 12)
    rows = [row.split() for row in station.export("--labels", "name")["current.rttm"].splitlines()]
    assert [b"1.000", b"3.000", b"Ann"] in [[*row[3:5], row[7]] for row in rows]
    rows = [row.split() for row in station.export()["current.rttm"].splitlines()]
    assert all(float(row[3]) >= 9 or float(row[3]) + float(row[4]) < 6.01 for row in rows)


def whistling(path, seconds, title=None):
    """The tone starts late in a block, so that only a longer file shows it to be steady."""
    samples = np.resize(speech(5, 73), seconds * RATE) / 2
    samples[96 * RATE :] += 0.05 * np.sin(np.arange(len(samples) - 96 * RATE))
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        if title:
            file.title = title
        file.write(samples)


def test_removing_a_tone_does_not_hide_that_a_file_has_grown(station):
    whistling(file := station.audio / "a.wav", 105)
    station.index("--speakers", 1)
    whistling(file, 120, title="Finished")
    assert station.counts() == {"redone": 1}


@pytest.mark.parametrize(("seconds", "name"), [(105, "a"), (105, "b"), (120, "b")])
def test_a_show_of_format_1_is_known_by_its_sound_with_the_tone(
    station, monkeypatch, seconds, name
):
    whistling(file := station.audio / "a.wav", 105)
    with monkeypatch.context() as patch:
        patch.setattr("spkarchive.indexing.diarizing.without_tones", lambda blocks, _: blocks)
        station.index("--speakers", 1)
    drop_sound_print(station, "a")
    station.report("fix", "assign", "Brief", "a", 10, 20)
    station.report("track", "--threshold", 50)
    station.report("forget", "Brief", "--yes")
    file.unlink()
    whistling(file := station.audio / f"{name}.wav", seconds, title="Another title")
    assert "new" not in station.counts()
    assert [(s.id, s.location, s.seconds) for s in station.shows().values()] == [
        ("a", str(file), seconds)
    ]
    turns = spkarchive.open_archive(station.archive).turns
    assert len(turns) and not ((turns["start"] < 19) & (turns["end"] > 11)).any()


def test_a_tag_of_an_mp3_is_no_new_show(station):
    file = station.audio / "a.mp3"
    soundfile.write(file, speech(6), RATE)
    station.index()
    tagged = station.folder / "tagged.mp3"
    title = b"\0" + b"x" * 99
    frame = b"TIT2" + len(title).to_bytes(4) + b"\0\0" + title
    tagged.write_bytes(b"ID3\3\0\0" + len(frame).to_bytes(4) + frame + file.read_bytes())
    with av.open(tagged) as container:
        assert container.metadata["title"] == "x" * 99
    tagged.replace(file)
    assert station.counts() == {"retagged": 1}


@pytest.mark.parametrize(("container", "format_1"), [("mp3", 0), ("matroska", 0), ("mp3", 1)])
def test_a_loggers_mp3_is_no_new_show_once_ffmpeg_has_copied_it(station, container, format_1):
    """FFmpeg adds a header by which the decoder drops the first samples."""
    (file := station.audio / "a.mp3").write_bytes(logged := mp3(speech(6), write_xing="0"))
    station.index()
    if format_1:
        drop_sound_print(station, "a")
    file.write_bytes(remux(logged, container))
    assert station.counts() == {"retagged": 1}
    file.write_bytes(remux(mp3(speech(20), write_xing="0"), container))
    assert station.counts() == {"new": 1}


@pytest.mark.parametrize(("container", "format_1"), [("adts", True), ("mpegts", False)])
def test_aac_is_the_same_with_and_without_frame_headers(station, container, format_1):
    (station.audio / "a.m4a").write_bytes(original := encode(speech(6), "mp4", "aac"))
    station.index()
    if format_1:
        drop_sound_print(station, "a")
    (station.audio / "b.aac").write_bytes(remux(original, container))
    assert station.counts() == {"copies": 1}


def test_a_file_copied_over_itself_while_it_is_read_is_one_show(station, monkeypatch):
    file = record(station.audio / "a.wav", 6, 12)
    whole, decoding, cuts = file.read_bytes(), file_task.decoding, [200_000]

    @contextmanager
    def copied_meanwhile(*arguments):
        if cuts:
            os.truncate(file, cuts.pop())
        with decoding(*arguments) as decoded:
            if file.stat().st_size < len(whole):
                file.write_bytes(whole)
            yield decoded

    monkeypatch.setattr(file_task, "decoding", copied_meanwhile)
    station.index()
    station.index()
    assert [(show.id, show.seconds) for show in station.shows().values()] == [("a", 12)]


def test_a_file_that_grows_and_is_copied_in_one_night_is_one_show(station):
    record(station.audio / "current.wav", 6, 8)
    station.index()
    station.report("fix", "assign", "Brief", "current", 2, 4)
    station.report("track", "--threshold", 50)
    station.report("forget", "Brief", "--yes")
    erased = read_features(str(*station.stores("features")))[220:380]
    record(station.audio / "2026-01-01.wav", 6, 12, title="Tagged")
    for name in ("2026-01-02", "current"):
        record(station.audio / f"{name}.wav", 6, 12)
    assert station.counts() == {"redone": 1, "copies": 2}
    assert [(s.id, s.seconds, len(s.files)) for s in station.shows().values()] == [
        ("current", 12, 3)
    ]
    assert (read_features(str(*station.stores("features")))[220:380] == erased).all()


def test_a_show_of_format_1_that_is_removed_first_stays_out_when_retagged(indexed):
    drop_sound_print(indexed, "b")
    indexed.report("remove", "b", "--yes")
    record(indexed.audio / "b.wav", 20, title="Retagged")
    assert indexed.counts() == {"removed": 1}


def test_a_bleeped_word_makes_another_show(station):
    samples = speech(6).copy()
    soundfile.write(station.audio / "raw.wav", samples, RATE)
    samples[5 * RATE : 5 * RATE + RATE // 5] = 0
    soundfile.write(station.audio / "clean.wav", samples, RATE)
    assert station.counts() == {"new": 2}


def test_files_that_are_alike_on_one_channel_part_on_another(station):
    for name, start, kind in (("a", 6, "wav"), ("b", 20, "wav"), ("c", 6, "flac")):
        samples = np.round(speech(start, 4) * 30000).astype(np.int16)
        soundfile.write(station.audio / f"{name}.{kind}", np.c_[samples, 0 * samples], RATE)
    assert station.counts("--channel", 2) == {"new": 1, "copies": 2}
    assert station.counts("--channel", 1) == {"new": 1, "redone": 1, "copies": 1}
    assert station.counts() == {"copies": 1}
    files = {i: [file.suggested_id for file in show.files] for i, show in station.shows().items()}
    assert files == {"a": ["a", "c"], "b": ["b"]}


def test_deleted_silence_is_not_the_start_of_the_next_show(station):
    soundfile.write(old := station.audio / "old.wav", np.zeros(3 * RATE), RATE)
    station.index()
    old.unlink()
    soundfile.write(station.audio / "new.wav", np.r_[np.zeros(4 * RATE), speech(6, 3)], RATE)
    assert station.counts() == {"new": 1}


def test_prints_match_through_rounding_and_only_then():
    rng, index = np.random.default_rng(0), SoundIndex()
    shows = rng.normal(size=(40, 3000, 2, 16)).astype(np.float16)
    for number, features in enumerate(shows):
        index.add(str(number), SoundPrint.of(features))
    for number, features in enumerate(shows):
        rounded = np.where(rng.random(features.shape) < 0.002, np.nextafter(features, 9), features)
        assert list(index.keys_of(SoundPrint.of(rounded))) == [str(number)]
        assert SoundPrint.of(features[: rng.integers(100, 2900)]).agrees_with(features)
        start = rng.integers(2980)
        features[start : start + 20] += 1
        assert not list(index.keys_of(SoundPrint.of(features)))


def test_one_recording_under_two_dates_has_two_airings(station):
    first = record(station.audio / "2026-03-01_0600.wav", 6, 12)
    station.index()
    station.report("fix", "assign", "Ann", first.stem, 1, 5)
    shutil.copy(first, station.audio / "2026-03-01_0600 copy.wav")
    record(station.audio / "2026-04-01_0600.wav", 6, 12, title="Repeat")
    assert station.counts() == {"copies": 2}
    first.unlink()
    station.index()

    def turns(*flags):
        return len(station.report("find", "Ann", *flags)["turns"])

    assert turns("--until", "2026-03-15") == turns("--since", "2026-03-15") == turns() / 2 > 0


def test_a_show_goes_by_the_name_of_any_of_its_files(indexed):
    copy = shutil.copy(indexed.audio / "a.wav", indexed.audio / "again.wav")
    indexed.index()
    (labels := indexed.folder / "again.txt").write_text("5\t6\tCarl\n")
    indexed.report("fix", "assign", "Ann", copy, 1, 2)
    indexed.report("fix", "assign", "Bob", "again", 3, 4)
    indexed.report("fix", "import", labels)
    assert [edit.spans[0].show for edit in read_edits(str(indexed.archive))] == ["a"] * 3


def test_the_transcript_of_a_reused_name_does_not_go_to_the_earlier_show(indexed):
    (file := indexed.folder / "a.srt").write_text("1\n00:00:01,000 --> 00:00:04,000\nMonday\n")
    indexed.report("attach", "transcripts", file)
    record(indexed.audio / "a.wav", 47)
    indexed.index()
    file.write_text(file.read_text().replace("Monday", "Tuesday"))
    assert "a~2" in indexed.run("attach", "transcripts", file).stderr
    indexed.report("attach", "transcripts", file.rename(file.with_stem("a~2")))
    found = (indexed.report("find", "--text", day)["turns"] for day in ("monday", "tuesday"))
    assert [turn["show"] for (turn,) in found] == ["a", "a~2"]


def test_only_folders_from_the_given_one_downwards_date_a_show(station):
    station.audio /= "backup-2027-01-02/tapes"
    for start, name in ((6, "tape17"), (20, "2026-03-31/news")):
        record(station.audio / f"{name}.wav", start)
    station.index()
    for show in station.shows():
        station.report("fix", "assign", "Ann", show, 1, 5)
    dates = {turn["show"]: turn["broadcast"] for turn in station.report("find", "Ann")["turns"]}
    assert dates == {"tape17": None, "2026-03-31/news": "2026-03-31"}


def test_audio_on_another_disk_is_recognised_without_reading_it(indexed, monkeypatch):
    before = indexed.export()
    indexed.audio = indexed.audio.rename(indexed.folder / "disk2")
    os.utime(indexed.audio / "a.wav")
    plan = indexed.index("--dry-run")["plan"]
    assert (plan["files"], plan["moved"], plan["hours"]) == ([], 2, 0)
    monkeypatch.delattr(file_task.FileReader, "take")
    assert indexed.counts() == {"moved": 2}
    assert indexed.shows()["a"].location == str(indexed.audio / "a.wav")
    assert indexed.export() == before


def test_excluded_files_are_not_indexed(station):
    for start, name in enumerate(["news", "news.tmp", "rushes/a", "2026/rushes/b", "brushes/c"]):
        record(station.audio / f"{name}.wav", 6 + start, 2)
    flags = ("--exclude", "rushes", "--exclude", "*.tmp.wav", "--exclude", station.audio.name)
    assert station.counts(*flags) == {"new": 2, "excluded": 3}
    assert set(station.shows()) == {"news", "brushes/c"}
    assert "No file matches" in station.run("index", station.audio, "--exclude", "rush").stderr


def test_a_removed_show_stays_out_until_it_is_taken_back(indexed):
    indexed.report("fix", "assign", "Ann", "b", 1, 5)
    before, show = contents(indexed.archive), indexed.shows()["b"]
    results, backup = indexed.results(), shutil.copytree(indexed.archive, indexed.folder / "backup")
    preview = spkarchive.remove(archive=indexed.archive, shows=["b"])
    assert (preview.removed, preview.shows, preview.corrections) == (False, ["b"], 1)
    assert contents(indexed.archive) == before
    assert indexed.report("remove", indexed.audio / "b.wav", "--yes")["removed"]

    def assert_gone():
        assert set(indexed.export()) == {"a.rttm"}
        assert not any((indexed.archive / store.name(show)).exists() for store in SHOW_STORES)
        stores = (c for name, c in contents(indexed.archive).items() if name.endswith("zarr.zip"))
        assert not any(summary_name(show).encode() in content for content in stores)

    assert_gone()
    shutil.copytree(indexed.archive, backup, dirs_exist_ok=True)
    shutil.copytree(backup, indexed.archive, dirs_exist_ok=True)
    assert indexed.counts() == {"removed": 1}
    (indexed.audio / "b.wav").unlink()
    record(indexed.audio / "c.wav", 20, title="Retagged and renamed")
    assert indexed.counts() == {"removed": 1}
    assert_gone()
    assert indexed.report("remove", "b", "--yes")["already_removed"] == ["b"]
    plan = indexed.index("--include-removed", "--speakers", 2, "--dry-run")["plan"]
    assert (plan["files"], plan["redo"]) == ([str(indexed.audio / "c.wav")], 1)
    assert indexed.counts("--include-removed") == {"new": 1}
    assert indexed.export() == results[0]
    assert b"Ann" in indexed.export("--labels", "name")["b.rttm"]


def test_remove_takes_patterns_and_folders_and_refuses_what_it_does_not_know(station):
    for start, name in enumerate(["2019/a", "2019/b", "2020/a"]):
        record(station.audio / f"{name}.wav", 6 + start, 4)
    record(station.audio / "2019/again.wav", 60, 4)
    record(station.audio / "2020/again.wav", 60, 4)
    station.index()
    for typed in ("2019/*", "2019", "2019/", f"{station.audio}/2019/"):
        preview = spkarchive.remove(archive=station.archive, shows=[typed])
        assert (preview.shows, preview.spared) == (["2019/a", "2019/b"], ["2019/again"])
    for typed in (["2019/*", "2020/*"], [f"{station.audio}/2019", "2020"], ["*/again"]):
        preview = spkarchive.remove(archive=station.archive, shows=typed)
        assert "2019/again" in preview.shows and "2020/again.wav" in preview.render()
    assert spkarchive.remove(archive=station.archive, shows=["2020/*"]).spared == ["2019/again"]
    (station.audio / "2019/b.wav").rename(station.audio / "2020/renamed.wav")
    station.index()
    preview = spkarchive.remove(archive=station.archive, shows=["2020/*"])
    assert preview.shows == ["2019/b", "2020/a"]
    for typed in ("201", ""):
        refused = station.run("remove", "2020/a", typed, "--yes")
        assert refused.exit_code == 1 and f"no show {typed!r}" in refused.stderr
    refused = station.run("remove", "20*", "--yes", "--plan", preview.plan)
    assert refused.exit_code == 1 and "since the preview" in refused.stderr
    assert len(station.report("remove", "*", "--yes")["shows"]) == 4
    assert (station.report("status")["removed"], station.shows()) == (4, {})
    record(station.audio / "2019/a.wav", 47)
    assert station.counts() == {"new": 1, "removed": 4}
