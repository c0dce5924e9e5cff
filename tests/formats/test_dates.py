"""Which date a file gets, and how dates without a time of day compare."""

from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter

from spkarchive.archive.airings import Dating, airings, compile_pattern, time_in
from spkarchive.archive.catalog import ShowFile
from spkarchive.archive.edits import Edit
from spkarchive.formats.dates import TypedMoment, in_order, later, parse_moment, shown


def dated(given, below, header=""):
    moment = Dating([]).of(f"{given}/{below}", below.rpartition(".")[0], header)
    return moment and shown(moment)


@pytest.mark.parametrize(
    ("below", "expected"),
    [
        ("2026/03/31/06.mp3", "2026-03-31 06:00:00"),
        ("2026/03/31/06/30.mp3", "2026-03-31 06:30:00"),
        ("2026/03/31/06/news.mp3", "2026-03-31 06:00:00"),
        ("2026-03-31/0630.mp3", "2026-03-31 06:30:00"),
        ("2026-03-31_07.mp3", "2026-03-31 07:00:00"),
        ("2026033107.mp3", "2026-03-31 07:00:00"),
        ("2026-03-31_07_news.mp3", "2026-03-31 07:00:00"),
        ("2026-03-31 07h.mp3", "2026-03-31 07:00:00"),
        ("2026-03-31_07h15m30s.mp3", "2026-03-31 07:15:30"),
        ("2026-03-31_00.mp3", "2026-03-31 00:00:00"),
        ("20260331_0600-0700.mp3", "2026-03-31 06:00:00"),
        ("20260331_0600Zagreb.mp3", "2026-03-31 06:00:00"),
        ("20260331T060000Z.mp3", "2026-03-31 06:00:00+00:00"),
        ("2026-03-31T06:00:00.250Z.mp3", "2026-03-31 06:00:00+00:00"),
        ("2026-03-31_06Z.mp3", "2026-03-31 06:00:00+00:00"),
        ("2026-03-31_0600_UTC.mp3", "2026-03-31 06:00:00+00:00"),
        ("20260331T060000-0500.mp3", "2026-03-31 06:00:00-05:00"),
        ("2026-03-31T06:00+05:30.mp3", "2026-03-31 06:00:00+05:30"),
        ("2026-03-31 - 07.30 PM.mp3", "2026-03-31 19:30:00"),
        ("2026-03-31_12am.mp3", "2026-03-31 00:00:00"),
        ("2026-03-31_1200_AM.mp3", "2026-03-31 12:00:00"),
        ("2026-03-31 10 amigos.mp3", "2026-03-31"),
        ("news_2026-03-31.mp3", "2026-03-31"),
        ("2026-03-31 10 years on.mp3", "2026-03-31"),
        ("2026-03-31/01_intro.mp3", "2026-03-31"),
        ("2026-03-31_45.mp3", "2026-03-31"),
        ("2025-01-01/2026-03-31.mp3", "2026-03-31"),
        ("2026-13-31.mp3", None),
        ("2026/3/1/06.mp3", "2026-03-01 06:00:00"),
        ("2026-03/31/06.mp3", "2026-03-31 06:00:00"),
        ("2026/0331/06.mp3", "2026-03-31 06:00:00"),
        ("2026-03/01_intro.mp3", None),
        ("2026-11-125.mp3", None),
        ("2026.03.31.06.00.00.mp3", "2026-03-31 06:00:00"),
        ("2026-03-31 at 18.30.00.m4a", "2026-03-31 18:30:00"),
        ("2026-03-31 6.30pm.mp3", "2026-03-31 18:30:00"),
        ("2026-03-31 (10).mp3", "2026-03-31"),
        ("2026-03-31.01.mp3", "2026-03-31"),
        ("2026-03-31T06-00-00+02.mp3", "2026-03-31 06:00:00+02:00"),
        ("1970-01-01_0600.mp3", None),
        ("20260331_2300-20260401_0000.mp3", "2026-03-31 23:00:00"),
        ("20260331060000-20260331070000.mp3", "2026-03-31 06:00:00"),
        ("2026-03-31_rerun_of_2025-01-01.mp3", "2026-03-31"),
        ("2026-03-31_06.00-07.00.mp3", "2026-03-31 06:00:00"),
        ("2026-03-31_06-07.mp3", "2026-03-31 06:07:00"),
        ("20260331060001123.mp3", "2026-03-31 06:00:01"),
        ("2026-03-31T06-00-00-000Z.mp3", "2026-03-31 06:00:00+00:00"),
        ("2026-03-31T06:00:00.250-05:00.mp3", "2026-03-31 06:00:00-05:00"),
        ("2026-03-31 06:00:00 -0330.mp3", "2026-03-31 06:00:00-03:30"),
        ("2026-03-31_0600_GMT-5.mp3", "2026-03-31 06:00:00-05:00"),
        ("2026-03-31_0600_UTC+1030.mp3", "2026-03-31 06:00:00+10:30"),
        ("2026-03-31 06:30 p.m..mp3", "2026-03-31 18:30:00"),
        ("2026-03-31 at 6.30.00\u202fPM.m4a", "2026-03-31 18:30:00"),
        ("2026-03-31_6h30.mp3", "2026-03-31 06:30:00"),
    ],
)
def test_dates_in_paths(below, expected):
    assert dated("/radio", below) == expected


def test_folders_above_the_given_one_date_nothing():
    assert dated("/backup-2027-01-02/tapes", "tape17.mp3") is None
    assert dated("/backup-2027-01-02/tapes", "box/tape17.mp3") is None
    assert dated("/radio/2026-03-31", "studio/news.mp3") == "2026-03-31"
    assert dated("/radio/2026/03", "31/news.mp3") == "2026-03-31"


def test_the_name_comes_before_the_header_and_the_header_before_folders():
    header = "2019-05-06T10:11:12"
    assert dated("/tapes", "1974-04-25.wav", header) == "1974-04-25"
    assert dated("/tapes", "2019-05-06.wav", header) == "2019-05-06 10:11:12"
    assert dated("/tapes", "2020-01-02/a.wav", header) == "2019-05-06 10:11:12"
    assert dated("/tapes", "a.wav", "2019-05-06") == "2019-05-06"
    for placeholder in ("1970-01-01T00:00:00", "1858-11-17", "2099-12-31T23:59:59"):
        assert dated("/tapes", "a.wav", placeholder) is None


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("%d.%m.%y", "a/31.03.26_07.mp3", date(2026, 3, 31)),
        ("%Y/*/%d%m_%H", "/a/2023/news/0512_07.mp3", datetime(2023, 12, 5, 7)),
        ("%Y/%Y%m%d", "/2023/20230102.mp3", date(2023, 1, 2)),
        ("%y%m%d", "/991231/000230.mp3", date(1999, 12, 31)),
        ("%Y.%m.%d", "/2023x01x02.mp3", None),
        ("%Y-%m-%d_%H", "/2026-03-31_06-07.mp3", datetime(2026, 3, 31, 6)),
        ("%d%m%y_%H%M", "/310326_0600Z.mp3", datetime(2026, 3, 31, 6, tzinfo=UTC)),
        ("%d%m%y_%H%MZ", "/310326_0600Z.mp3", datetime(2026, 3, 31, 6, tzinfo=UTC)),
    ],
)
def test_patterns(pattern, path, expected):
    assert time_in(path, compile_pattern(pattern)) == expected


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        ("2026-03-31T23:59", "2026-03-31", True),
        ("2026-03-31T06:00", "2026-03-31T00:00", False),
        ("2026-04-01", "2026-03-31 23:00", False),
        ("2026-03-31T07:30+02:00", "2026-03-31T06:00Z", True),
        ("0001-01-01T00:00+02:00", "9999-12-31", True),
    ],
)
def test_a_date_stands_for_its_whole_day(since, until, expected):
    typed = TypeAdapter(TypedMoment).validate_python
    assert in_order(typed(since), typed(until)) is expected


def test_a_time_into_a_show_of_unknown_start_is_unknown():
    assert shown(later(parse_moment("2026-03-31"), 90, None)) == "2026-03-31"
    assert shown(later(parse_moment("2026-03-31T06:00"), 90, None)) == "2026-03-31 06:01:30"


def test_airings_are_told_apart_and_shown_by_the_stations_clocks():
    names = ("20241027T013000Z", "20241027T003000Z", "2024-10-27", "2024-03-31_015930")
    show = SimpleNamespace(files=[ShowFile(f"/{name}.mp3", name, "") for name in names])
    edits = [Edit(action="attach", details={"zone": "Europe/Paris"})]
    (found,) = airings(SimpleNamespace(shows={0: show}, edits=edits)).values()
    assert [shown(airing.time_at(60)) for airing in found] == [
        "2024-03-31 03:00:30",
        "2024-10-27 02:31:00+02:00",
        "2024-10-27 02:31:00+01:00",
    ]
