"""Every writer, read back by our parsers and by other people's."""

import shutil
import subprocess
import unicodedata
from typing import get_args

import av
import numpy as np
import pandas as pd
import pytest
from praatio import textgrid

from spkarchive.errors import UserError
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.exports.turn_files import OutputOptions, write_turns
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.nist import format_uem
from spkarchive.formats.writers import FOR_READING, Row, TurnFormat, format_show, suffix_of

NAMES = [
    *("=SUM(A1)", "<b>", "A --> B", "@cmd", "-1+1", 'say "hi"', "a,b;c", ";; note", "12"),
    *("Zoé Roy", "李 明", "two\n\nlines", "tab\there", "R&amp;B", "{\\an8}", "back\\Nslash"),
]
SECONDS = 40_000.0


def random_rows(seed):
    """Each name twice, in turns of which many touch."""
    rng = np.random.default_rng(seed)
    edges = (np.sort(rng.choice(40_000_000, 2 * len(NAMES) + 1, replace=False)) / 1000).tolist()
    return [
        Row(
            *("2024/show", "/radio/2024/show.mp3", edges[n], edges[n + 1] - (n % 2) / 1000),
            *(f"S{n % 3}", f"v{n % 3}", str(name), round(rng.random(), 4), n % 5 == 0, "female"),
        )
        for n, name in enumerate(rng.permutation(NAMES * 2))
    ]


def written(folder, rows, format, labels="name", gender=False):
    path = folder / f"show{suffix_of(format)}"
    path.write_bytes(format_show("2024/show", SECONDS, rows, format, labels, gender).encode())
    return path


def assert_same(found, rows, space=" ", doubt="?"):
    """`found` has the start, end and label of each row."""
    starts, ends, labels = zip(*sorted(found), strict=True)
    np.testing.assert_allclose([starts, ends], np.transpose([r[2:4] for r in rows]), 0, 1e-6)
    expected = [space.join(row.name.split()) + doubt * (not row.confirmed) for row in rows]
    assert [label.lstrip("_") for label in labels] == expected


@pytest.mark.parametrize("format", ["rttm", "mdtm", "etf", "audacity"])
def test_our_parsers_read_what_is_written(tmp_path, format):
    for seed in range(10):
        rows = random_rows(seed)
        [show] = read_annotations(written(tmp_path, rows, format, gender=True)).values()
        assert_same(show.turns, rows, "_", "?" * (format == "audacity"))
        if format != "audacity":
            assert list(show.scores.values()) == [row.confidence for row in rows]
            assert list(show.genders.values()) == ["female"] * len(NAMES)


@pytest.mark.parametrize(
    ("format", "separator", "columns"),
    [
        ("rttm", " ", [3, 4, 7]),
        ("mdtm", " ", [2, 3, 7]),
        ("etf", " ", [2, 3, 6]),
        ("audacity", "\t", [0, 1, 2]),
    ],
)
def test_pandas_finds_each_field_in_its_column(tmp_path, format, separator, columns):
    rows = random_rows(0)
    table = pd.read_csv(written(tmp_path, rows, format), sep=separator, header=None)
    start, end, label = (table[column] for column in columns)
    end, space = (end, " ") if format == "audacity" else (start + end, "_")
    assert_same(zip(start, end, label, strict=True), rows, space, "?" * (format == "audacity"))


def test_pyannote_reads_rttm_mdtm_and_uem(tmp_path):
    util = pytest.importorskip("pyannote.database.util", reason="needs the benchmark extra")
    rows = random_rows(1)
    for format, load in (("rttm", util.load_rttm), ("mdtm", util.load_mdtm)):
        tracks = load(written(tmp_path, rows, format, gender=True))["2024/show"].itertracks(True)
        assert_same([(*segment, label) for segment, _, label in tracks], rows, "_", "")
    (tmp_path / "show.uem").write_text(format_uem("show", 12.5))
    assert util.load_uem(tmp_path / "show.uem")["show"].duration() == 12.5


@pytest.mark.skipif(not shutil.which("sctk"), reason="NIST's sctk is not installed")
def test_md_eval_reads_rttm_and_uem(tmp_path):
    rows = [row._replace(show="show") for row in random_rows(2)]
    rttm, uem = tmp_path / "show.rttm", tmp_path / "show.uem"
    rttm.write_bytes(format_show("show", SECONDS, rows, "rttm", "name", True).encode())
    uem.write_text(format_uem("show", SECONDS))
    output = subprocess.check_output(["sctk", "md-eval", "-r", rttm, "-s", rttm, "-u", uem])
    output = " ".join(output.decode().split())
    assert f"EVAL TIME = {SECONDS:.2f}" in output
    assert f"SCORED SPEAKER TIME = {sum(row.end - row.start for row in rows):.2f}" in output


@pytest.mark.parametrize("format", ["vtt", "srt"])
@pytest.mark.parametrize("seed", range(5))
def test_ffmpeg_shows_each_name_as_text(tmp_path, format, seed):
    rows, cues = random_rows(seed), []
    with av.open(str(written(tmp_path, rows, format))) as container:
        for packet in container.demux():
            for cue in packet.decode() if packet.size else []:
                # FFmpeg hands on ASS, in which it has escaped what was text.
                text = cue.ass.decode().split(",", 8)[8].replace("\\{{}", "{").replace("\\{", "{")
                shown = "".join(c for c in text if unicodedata.category(c) != "Cf")
                cues.append((packet.pts / 1000, (packet.pts + packet.duration) / 1000, shown))
    assert_same(cues, rows)


@pytest.mark.parametrize("seed", range(5))
def test_praatio_reads_the_textgrid(tmp_path, seed):
    rows = random_rows(seed)
    grid = textgrid.openTextgrid(str(written(tmp_path, rows, "textgrid")), True, "error")
    assert len(grid.tiers) == len(NAMES)
    for tier in grid.tiers:
        starts, ends, _ = zip(*tier.entries, strict=True)
        assert (0, *ends) == (*starts, SECONDS)
    assert_same([entry for tier in grid.tiers for entry in tier.entries if entry.label], rows)


@pytest.mark.parametrize("seed", range(5))
def test_the_table_has_every_column_and_no_formula(tmp_path, seed):
    rows = random_rows(seed)
    table = pd.read_csv(written(tmp_path, rows, "csv", gender=True))
    assert not table["name"].str[0].isin([*"=+-@"]).any()
    table["name"] = table["name"].str.removeprefix("'")
    pd.testing.assert_frame_equal(table, pd.DataFrame(rows), rtol=0, atol=1e-6)


@pytest.mark.parametrize("format", get_args(TurnFormat))
def test_gender_and_unnamed_turns_are_left_out(format):
    named = Row("a", "a.wav", 0, 1, "S01", name="Anne", gender="female")
    rows = [named, Row("a", "a.wav", 1, 2, "S02")]
    assert "male" not in format_show("a", 2, rows, format)
    assert "S02" in format_show("a", 2, rows, format)
    assert format_show("a", 2, rows, format, "name") == format_show("a", 2, [named], format, "name")


def test_a_silent_show_is_a_sound_file(tmp_path):
    for format in ("rttm", "mdtm", "etf", "audacity"):
        assert read_annotations(written(tmp_path, [], format))["show"].turns == []
    assert pd.read_csv(written(tmp_path, [], "csv")).empty
    grid = textgrid.openTextgrid(str(written(tmp_path, [], "textgrid")), False)
    assert grid.maxTimestamp == SECONDS


@pytest.mark.parametrize(
    ("format", "name", "work"),
    [
        ("srt", "a.srt", b"1\n00:00:00,000 --> 00:00:01,000\nGood evening\n"),
        ("vtt", "a.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\n晚上好\n".encode("gbk")),
        ("textgrid", "a.TextGrid", 'text = "Good evening"'.encode("utf-16")),
        ("csv", "a.csv", b"title,presenter\n"),
        ("csv", "a.csv", b"show,path,start,end,speaker,voice\na,a,0.000,1.000,Ann,\n"),
        ("rttm", "a.uem", b"a 1 12.0 50.0\n"),
        ("rttm", "a.uem", b"a 1 0.000 5.000\n"),
    ],
)
def test_someone_s_work_is_kept_and_a_result_is_not(tmp_path, format, name, work):
    options = OutputOptions(format=format, uem=True)

    def export(speakers, **flags):
        rows = [Row("a", "a.wav", 0, 1, label) for label in speakers]
        write_turns(options, OutputFolder(str(tmp_path), **flags), "a", 9, rows)

    for speakers in (["S01", "S02"], ["Anne"], [], ["S03"]):
        export(speakers)
    result = (tmp_path / name).read_bytes()
    for content in (work, result + b"\n"):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=f"{name} is kept"):
            export(["S01"])
        assert (tmp_path / name).read_bytes() == content
    export(["S03"], overwrite=True)
    assert (tmp_path / name).read_bytes() == result


@pytest.mark.parametrize("format", FOR_READING)
def test_a_suggestion_keeps_its_question_mark(format):
    sure = Row("a", "a.wav", 0, 1, "S01", name="Anne", confidence=1, confirmed=True)
    unsure = Row("a", "a.wav", 1, 2, "S02", name="Bob", confidence=0.99)
    text = format_show("a", 2, [sure, unsure], format, "name")
    assert "Bob?" in text and "Anne" in text and "Anne?" not in text
