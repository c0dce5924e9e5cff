"""Finding audio, and naming it."""

import os
import random
import unicodedata

import fsspec
import pytest
from audio_forms import form

from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.discovery import find_audio
from spkarchive.formats.nist import format_rttm
from spkarchive.formats.paths import TakenIds, clean_id, id_from_path, output_path, unique_id

NFD = unicodedata.normalize("NFD", "été")


def make(folder, *names, content=b"x"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def ids(*inputs):
    return [file.suggested_id for file in find_audio(list(map(str, inputs)))]


def test_a_folder_gives_its_audio_in_order_and_nothing_else(tmp_path):
    make(tmp_path, "b.WAV", "a.mp3", "...and.mp3", "z/archive.mp3", "y/x/archive.mp3", "y/c.flac")
    make(tmp_path, "a.rttm", "notes", "x.bin", "._a.mp3", ".Trash/old.mp3", "@eaDir/a.mp3")
    make(tmp_path, "rec.001", "untitled", "m.dat", "a.mp3.part", content=form("plain.wav")[:99])
    expected = ["_..and", "a", "b", "m", "rec.001", "untitled", "y/c", "y/x/archive", "z/archive"]
    assert ids(tmp_path) == ids(f"{tmp_path}/", tmp_path / "a.mp3") == expected
    (found,) = find_audio([str(tmp_path / "a.mp3")])
    assert found == (str(tmp_path / "a.mp3"), "a", 1, (tmp_path / "a.mp3").stat().st_mtime)


def test_links_are_followed_once_and_loops_end(tmp_path):
    make(tmp_path, "in/real/a.mp3", "elsewhere/b.mp3")
    links = {"alias": "real", "real/up": "..", "out": "../elsewhere", "self": "self", "c.mp3": "no"}
    for link, target in links.items():
        (tmp_path / "in" / link).symlink_to(target)
    found = {file.suggested_id: file.size for file in find_audio([str(tmp_path / "in")])}
    assert found == {"c": 0, "real/a": 1, "out/b": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_as_people_save_it(encoding, tmp_path):
    make(tmp_path, "mon/a b.mp3", f"tue/{NFD}.mp3", "#1.mp3", "wed/c.mp3")
    lines = ["# this week", '"mon/a b.mp3"', "", f"{tmp_path}/tue/été.mp3 ", "#1.mp3", "wed"]
    lines += ["~no-such-user/gone.mp3", 300 * "x"]
    (tmp_path / "week.TXT").write_bytes("\r\n".join(lines).encode(encoding))
    found = [(file.suggested_id, file.size) for file in find_audio([str(tmp_path / "week.TXT")])]
    assert found[:4] == [("mon/a_b", 1), ("tue/été", 1), ("_1", 1), ("c", 1)]
    assert [size for _, size in found[4:]] == [0, 0]


def test_urls(tmp_path):
    store = fsspec.filesystem("memory")
    store.pipe({f"/found/{name}": b"abc" for name in ("b/x.mp3", "a.wav", "._a.wav", "a.uem")})
    assert ids("memory://found") == ["a", "b/x"]
    (tmp_path / "list.txt").write_text("memory://found/b/x.mp3\nmemory://found/gone.mp3\n")
    there, gone = find_audio([str(tmp_path / "list.txt")])
    assert there[:3] == ("memory://found/b/x.mp3", "b/x", 3)
    assert there.modified > 0
    assert gone.size == 0


@pytest.mark.parametrize("given", ["no/such/folder", "memory://nowhere"])
def test_an_input_that_does_not_exist_is_an_error(given):
    with pytest.raises(UserError, match="no such file or folder"):
        ids(given)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("2024/03/news.mp3", "2024/03/news"),
        ("Morning show 12:30.MP3", "Morning_show_12:30"),
        ("news 12.30", "news_12.30"),
        ("a.b.wav.mp3", "a.b.wav"),
        (f"{NFD}.wav", "été"),
        ("ニュース\u3000朝.wav", "ニュース_朝"),
        (os.fsdecode(b"caf\xe9.wav"), "caf_"),
        ("../../x.wav", "_./_./x"),
        (";; x.wav", "_;_x"),
    ],
)
def test_ids(path, expected):
    assert id_from_path(path) == expected


def test_any_name_survives_rttm_and_stays_in_the_output_folder(tmp_path):
    rng, taken, given = random.Random(0), TakenIds(), []
    pieces = [
        *"aA./\\ \t\n\0;#:~*\u0301\u2028\ufeff\udce9é語",
        "..",
        "<NA>",
        ".rttm",
        "~2",
        150 * "é",
    ]
    for _ in range(400):
        show = unique_id(clean_id("".join(rng.choices(pieces, k=rng.randrange(7)))), taken)
        taken.add(show)
        given.append(show)
        assert clean_id(show) == show
        path = output_path(tmp_path / "out", show, ".rttm")
        assert tmp_path / "out" in path.resolve().parents
        path.write_text(format_rttm(show, [Turn(0, 1, "a")]), "utf-8")
    assert len({show.casefold() for show in given}) == len(given)
    assert sorted(read_annotations(tmp_path / "out")) == sorted(given)


def test_one_name_for_every_file():
    taken, given = TakenIds(["Archive"]), []
    for _ in range(5000):
        given.append(unique_id("archive", taken))
        taken.add(given[-1])
    assert given == [f"archive~{number}" for number in range(2, 5002)]


def test_no_write_leaves_the_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    for show in ("../x", "link/x", "a/../../x"):
        with pytest.raises(UserError, match="leads outside"):
            output_path(tmp_path / "out", show, ".rttm")


def test_folders_that_share_an_inode_number_are_all_entered(tmp_path, monkeypatch):
    def stat(path, **options):
        mode, _, *others = real_stat(path, **options)
        return os.stat_result((mode, 256, *others))

    for year in ("2024", "2025"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "news.mp3").touch()
    real_stat = os.stat
    monkeypatch.setattr(os, "stat", stat)
    assert [f.suggested_id for f in find_audio([str(tmp_path)])] == ["2024/news", "2025/news"]
