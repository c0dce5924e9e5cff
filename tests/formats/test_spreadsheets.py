"""Speaker lists, as spreadsheets and people save them."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from spkarchive.errors import UserError
from spkarchive.formats import text
from spkarchive.formats.spreadsheets import SpeakerRow, read_names, read_speakers

CLEAN = "speaker,audio,gender,band,start,end\nZoé Roy,a/b.wav,female,telephone,70.5,80\nAl,c.wav\n"


def read(folder, content, encoding="utf-8"):
    (folder / "list.csv").write_bytes(content.encode(encoding))
    return [replace(row, where="") for row in read_speakers(folder / "list.csv")]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ", "), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("70.5", "70,5"), "utf-8"),
        ("Presenters, spring,,\n,,,\n" + CLEAN.replace("\n", "\n\n") + ",,,,,\n", "utf-8"),
        (CLEAN.replace("Al,", "speaker,audio,gender,band,start,end\nAl,"), "utf-8"),
        (CLEAN.replace("é", "e\u0301").replace("a/b", "a\\b"), "utf-8"),
        (
            "Notes,End,Start,Channel,SEX,File,Name\n"
            'hello,0:01:20,"1:10,5",Phone,F,a/b.wav,Zoé  Roy\n,,,,?,c.wav,Al',
            "utf-8",
        ),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content, encoding):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/b.wav").touch()
    assert read(tmp_path, content, encoding) == [
        SpeakerRow(tmp_path / "a/b.wav", "Zoé Roy", "female", "telephone", 70.5, 80, ""),
        SpeakerRow(tmp_path / "c.wav", "Al", None, None, None, None, ""),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("audio", "sound", "no header row with the columns speaker and audio"),
        ("female", "x", "line 2: 'x' is not a gender"),
        ("telephone", "2", "line 2: '2' is not a band"),
        ("70.5", "1:70", "line 2: '1:70' is not a time"),
        ("70.5", "nan", "line 2: the time 'nan'"),
        ("70.5", "70,5", "line 2: more cells than the header"),
        ("80", '"1,200"', "line 2: the comma in '1,200' is ambiguous"),
        ("70.5", "90", "line 2: the end, 80, is not after the start"),
        ("Al,", ",", "line 3: the speaker is missing"),
        ("a/b.wav", '"a/b.wav', "a quote is not closed"),
        ("gender", "Speaker", "line 1: two columns are called 'speaker'"),
    ],
)
def test_mistakes_name_the_line_and_the_cause(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=f"list.csv.*{cause}"):
        read(tmp_path, CLEAN.replace(old, new))


def test_text_that_cannot_be_read_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="line 2: not UTF-8"):
        read(tmp_path, CLEAN, "cp1252")
    with pytest.raises(UserError, match="No such file"):
        read_speakers(tmp_path / "absent.csv")
    monkeypatch.setattr(text, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="larger than"):
        read(tmp_path, CLEAN)


def test_random_names_survive_any_delimiter(tmp_path):
    rng = np.random.default_rng(0)
    for delimiter in ",;\t|" * 10:
        names = ["".join(rng.choice(list("ab,;|\"'é李=#"), 6)) for _ in range(5)]
        with (tmp_path / "list.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [("audio", "speaker"), *(("a.wav", name) for name in names * 2)]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        assert read_names(tmp_path / "list.csv") == names
