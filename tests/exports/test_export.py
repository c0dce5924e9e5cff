"""The main job on the sample: what is stored, what is exported, and `diarize` beside it."""

import json
import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import archive_helpers
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archive_helpers import describe, record
from file_faults import Fault, Killed, faulty
from scoring_helpers import validate
from threadpoolctl import threadpool_limits

import spkarchive
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_features, read_summary
from spkarchive.archive.tables import Table, write_part
from spkarchive.exports.output_folder import RECORD, OutputFolder
from spkarchive.exports.turn_files import OutputOptions, write_turns
from spkarchive.formats.annotations import read_annotations
from spkarchive.indexing.diarizing import decode


def contents(folder):
    return {name: data for name, data in archive_helpers.contents(folder).items() if name != RECORD}


@pytest.fixture(scope="module")
def rttms(cli, sample_archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rttms")
    assert cli("export", "--archive", sample_archive, "-o", folder).exit_code == 0
    return folder


def test_the_sample_is_diarized_well(cli, sample, rttms):
    assert json.loads(cli("score", "der", sample / "shows", rttms, "--json").stdout)["der"] < 0.15


def test_diarize_gives_the_turns_that_index_gives(cli, cluster, sample, rttms, tmp_path):
    (tmp_path / "empty.mp3").touch()
    audio = (sample / "shows", tmp_path / "empty.mp3")
    result = cli("diarize", *audio, "-o", tmp_path / "all", "--cluster", cluster, "--json")
    assert result.exit_code == 3
    validate(json.loads(result.stdout), "reports/diarize")
    assert contents(tmp_path / "all") == contents(rttms)
    assert cli("diarize", sample / "shows/morning.opus", "-o", tmp_path / "one").exit_code == 0
    assert contents(tmp_path / "one") == {"morning.rttm": contents(rttms)["morning.rttm"]}


def test_diarize_keeps_files_of_one_stem_apart(cli, cluster, tmp_path):
    audio = record(tmp_path / "x/a.wav", 6), record(tmp_path / "y/a.wav", 20)
    assert cli("diarize", *audio, "-o", tmp_path / "out", "--cluster", cluster).exit_code == 0
    assert set(contents(tmp_path / "out")) == {"a.rttm", "a~2.rttm"}


def test_stores_follow_their_schemas_and_hold_the_fresh_features(sample_archive):
    for folder, kind in (("features", "features"), ("summaries", "summary"), ("tables", "table")):
        validate(describe(str(next((sample_archive / folder).rglob("*.zip")))), f"datasets/{kind}")
    archive = Archive(str(sample_archive))
    show = archive.shows["interview"]
    stored = read_features(archive.features_location(show))
    with threadpool_limits(1):
        fresh = decode(show.location, None, None).features
    np.testing.assert_array_equal(stored, fresh, strict=True)


def test_the_zarr_export_agrees_with_the_rttms_and_summaries(cli, archive, rttms, tmp_path):
    # One show from its summary and two from a part that holds a superseded show between them.
    opened = Archive(str(archive))
    shows = list(opened.shows.values())
    tables = [Table.of_summary(opened.root, show) for show in shows]
    tables[1].shows[0] = shows[1]._replace(summary_key="superseded")
    manifest = json.loads((archive / "archive.json").read_text())
    manifest["tables"] = [write_part(opened.root, Table.joined(tables)).model_dump()]
    (archive / "archive.json").write_text(json.dumps(manifest))

    for _ in range(2):
        result = cli("export", "--archive", archive, "-o", tmp_path / "z", "--format", "zarr")
        assert result.exit_code == 0
    validate(describe(str(tmp_path / "z")), "datasets/dataset")
    with warnings.catch_warnings(action="error"):
        dataset = xr.open_zarr(tmp_path / "z").load()
    annotations = read_annotations(rttms)
    assert sorted(dataset["show"].values) == sorted(annotations)
    for place, show_id in enumerate(dataset["show"].values):
        turns = dataset.isel(turn=dataset["turn_show"].values == place)
        numbers = dataset["speaker_number"].values[turns["turn_speaker"].values]
        starts, ends, labels = zip(*annotations[show_id].turns, strict=True)
        assert [f"S{number:02d}" for number in numbers] == list(labels)
        np.testing.assert_allclose(
            [turns["turn_start"], turns["turn_end"]], [starts, ends], 0, 1e-3
        )
        assert set(dataset["speaker_show"].values[turns["turn_speaker"].values]) == {place}
        summary = read_summary(opened.summary_location(opened.shows[show_id]))
        rows = dataset["common_supervector"].values[dataset["speaker_show"].values == place]
        np.testing.assert_allclose(rows, summary.common.supervectors(), atol=1e-3)


def test_a_zarr_export_says_whose_each_supervector_is(sample, cluster, tmp_path):
    audio, archive = tmp_path / "audio", tmp_path / "archive"
    audio.mkdir()
    shutil.copy(sample / "shows/interview.opus", audio / "2024-03-01_0700.opus")
    shutil.copy(sample / "enrol/john.opus", audio / "undated.opus")
    spkarchive.index(audio=[audio], archive=archive, cluster=cluster)
    spkarchive.enroll(archive=archive, name="Zoë", voice="v0001")
    spkarchive.export(archive=archive, output=tmp_path / "z", format="zarr")
    found = xr.open_zarr(tmp_path / "z")["common_supervector"]
    assert set(found["name"].values[found["voice"].values == "v0001"]) == {"Zoë"}
    times = set(np.datetime_as_string(found["broadcast"].values, "m").tolist())
    assert times == {"2024-03-01T07:00", "NaT"}
    opened = spkarchive.open_archive(archive).supervectors
    assert sorted(found["voice"].values) == sorted(opened["voice"].values)


def test_a_zarr_export_replaces_nothing_but_its_like(cli, sample_archive, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = cli("export", "--archive", sample_archive, "-o", tmp_path, "--format", "zarr")
    assert result.exit_code == 1 and "holds other files" in result.stderr
    assert contents(tmp_path) == {"notes.txt": b"mine"}


@pytest.mark.slow
def test_a_zarr_export_to_s3_is_the_local_one(cli, sample_archive, s3, tmp_path):
    export, fs = (
        ("export", "--archive", sample_archive, "--format", "zarr"),
        fsspec.filesystem("s3"),
    )
    cli(*export, "-o", tmp_path)
    assert cli(*export, "-o", f"{s3}/z/", "--gender").exit_code == 0
    fs.rm(f"{s3}/z/zarr.json")  # As a stopped upload leaves it.
    for _ in range(2):
        assert cli(*export, "-o", f"{s3}/z").exit_code == 0
    fs.invalidate_cache()
    stored = {path.partition("/z/")[2]: fs.cat(path) for path in fs.find(s3)}
    assert stored == contents(tmp_path)
    assert "holds other files" in cli(*export, "-o", s3).stderr


def test_an_archive_at_a_url_reads_the_same(cli, sample_archive, rttms, tmp_path):
    fsspec.filesystem("memory").pipe({f"/far/{k}": v for k, v in contents(sample_archive).items()})
    assert cli("export", "--archive", "memory://far", "-o", tmp_path).exit_code == 0
    assert contents(tmp_path) == contents(rttms)


@pytest.mark.parametrize("format", ["mdtm", "etf", "audacity"])
def test_other_formats_hold_the_same_turns(cli, sample_archive, rttms, tmp_path, format):
    for _ in range(2):
        result = cli("export", "--archive", sample_archive, "-o", tmp_path, "--format", format)
        assert result.exit_code == 0
    assert read_annotations(tmp_path) == read_annotations(rttms)


def test_diarize_and_export_write_the_same_table(cli, sample, sample_archive, rttms, tmp_path):
    audio, flags = sample / "shows/morning.opus", ("--format", "csv", "--gender", "--uem")
    cli("export", "--archive", sample_archive, "-o", tmp_path / "all", *flags)
    cli("diarize", audio, "-o", tmp_path / "one", *flags)
    one = contents(tmp_path / "one")
    assert one.keys() == {"morning.csv", "morning.uem"}
    assert one["morning.uem"] == (tmp_path / "all/morning.uem").read_bytes()
    table, exported = (pd.read_csv(tmp_path / name / "morning.csv") for name in ("one", "all"))
    assert table.pop("voice").isna().all() and exported.pop("voice").notna().all()
    pd.testing.assert_frame_equal(table, exported)
    turns = table[["start", "end", "speaker"]].itertuples(index=False)
    assert list(turns) == read_annotations(rttms)["morning"].turns
    assert (set(table["path"]), set(table["gender"])) == ({str(audio)}, {"female", "male"})
    seconds = read_annotations(sample / "shows")["morning"].uem[0][1]
    assert float(one["morning.uem"].split()[3]) == pytest.approx(seconds, abs=0.05)


def test_a_uem_that_no_longer_fits_its_turns_is_removed(tmp_path):
    def write(show, seconds=9, format="rttm", uem=False):
        write_turns(
            OutputOptions(format=format, uem=uem), OutputFolder(str(tmp_path)), show, seconds, []
        )

    for show in ("2026/news", "grown", "same", "read.v2", "edited.v2"):
        write(show, uem=True)
    (tmp_path / "edited.v2.uem").write_text("edited_v2 1 0 5\n")
    for show in ("2026/news", "same", "edited.v2"):
        write(show)
    write("grown", seconds=20)
    write("read.v2", format="srt")
    assert {file.stem for file in tmp_path.rglob("*.uem")} == {"same", "read.v2", "edited.v2"}


def test_shows_that_a_uem_could_not_tell_apart_are_refused(cli, tmp_path):
    for name in ("news.v2.wav", "news_v2.wav"):
        (tmp_path / name).touch()
    refused = cli("diarize", tmp_path, "-o", tmp_path / "turns", "--uem")
    assert refused.exit_code == 1 and "both have the id news_v2" in refused.stderr


def test_gender_is_exported_only_when_asked_for(cli, sample_archive, tmp_path):
    export = ("export", "--archive", sample_archive, "-o", tmp_path / "z", "--format")
    for flags in (["--gender"], []):
        cli(*export, "zarr", *flags)
        assert ("gender" in xr.open_zarr(tmp_path / "z")) == bool(flags)
    assert cli(*export, "srt", "--gender").exit_code == 2


def test_labels_do_not_replace_a_transcript(cli, sample_archive, tmp_path):
    (tmp_path / "morning.txt").write_text("Good morning.")
    result = cli("export", "--archive", sample_archive, "-o", tmp_path, "--format", "audacity")
    assert result.exit_code == 1 and "morning.txt is kept" in result.stderr
    assert (tmp_path / "morning.txt").read_text() == "Good morning."
    assert (tmp_path / "evening.txt").exists()


def test_an_export_to_s3_replaces_only_its_own_files(cli, sample_archive, s3):
    export, fs = ("export", "--archive", sample_archive, "-o", s3), fsspec.filesystem("s3")
    for labels in ("speaker", "voice"):
        assert cli(*export, "--labels", labels).exit_code == 0
    fs.pipe(f"{s3}/morning.rttm", b"mine")
    assert "morning.rttm is kept" in cli(*export).stderr
    assert fs.cat(f"{s3}/morning.rttm") == b"mine" and b"S01" in fs.cat(f"{s3}/evening.rttm")


@pytest.mark.parametrize("command", [("export", "-o"), ("voices", "--limit", 1, "--clips")])
def test_what_a_kill_leaves_is_in_plain_sight_and_goes_with_the_next_run(
    cli, sample_archive, tmp_path, command
):
    with suppress(Killed), faulty(Fault("kill"), tmp_path, tmp_path):
        cli(*command, tmp_path, "--archive", sample_archive)
    [left] = tmp_path.glob("*.part")
    assert left.name.startswith("unfinished-")
    os.utime(left, (0, 0))
    assert cli(*command, tmp_path, "--archive", sample_archive).exit_code == 0
    assert not left.exists()


def test_music_is_exported_where_the_jingle_is(cli, sample_archive, tmp_path):
    """It plays from 0.5 s to 4.5 s, and fades."""
    result = cli("export", "--archive", sample_archive, "-o", tmp_path, "--labels", "music")
    assert result.exit_code == 0
    music = read_annotations(tmp_path)
    start, end, label = music["morning"].turns[0]
    assert (start, end, label) == (
        pytest.approx(0.5, abs=0.5),
        pytest.approx(4.5, abs=1),
        "music",
    )
    assert music["interview"].turns == []


def test_diarize_keeps_a_reference_even_if_its_labels_look_like_results(cli, sample, tmp_path):
    reference = "SPEAKER cori 1 0 1 <NA> <NA> S07 <NA> <NA>\n"
    (tmp_path / "cori.rttm").write_text(reference)
    result = cli("diarize", sample / "enrol/cori.opus", "-o", tmp_path)
    assert result.exit_code and "cori.rttm is kept" in result.output
    assert (tmp_path / "cori.rttm").read_text() == reference


def test_samples_replace_earlier_ones_but_no_file_that_was_changed(cli, archive, tmp_path):
    def first_sample():
        [voice] = spkarchive.voices(archive=archive, limit=1, clips=tmp_path / "clips").voices
        return Path(voice.clip), Path(voice.clip).read_bytes()

    [voice] = spkarchive.voices(archive=archive, limit=1).voices
    file, content = first_sample()
    stretch = "--show", voice.sample_show, "--start", 0, "--end", voice.sample_start + 4
    assert cli("fix", "ignore", *stretch, "--archive", archive).exit_code == 0
    again, other_content = first_sample()
    assert again == file and other_content != content
    file.write_bytes(b"trimmed")
    assert first_sample() == (file.with_stem(f"{file.stem}~2"), other_content)
    assert file.read_bytes() == b"trimmed"
