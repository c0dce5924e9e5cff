"""Programmes on the airings of hour-long files, across stations and changes of the clocks."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from station_helpers import write

from spkarchive.archive.catalog import ShowFile
from spkarchive.formats.schedules import Programme, read_schedule
from spkarchive.station.programmes import Programmes, Schedule
from spkarchive.station.timeline import NONE, Timeline, cut

ZONE = "Europe/Paris"


def timeline_of(*names):
    shows = [
        SimpleNamespace(id=name, seconds=3600.0, files=[ShowFile(f"/{name}.mp3", name, "")])
        for name in names
    ]
    return Timeline(SimpleNamespace(shows=dict(enumerate(shows)), edits=[]), ZONE)


def row(title, start, end=None, station=""):
    return Programme(title, start, end, "", station, [])


def by_minute(timeline, *schedules):
    """For each airing, a letter for each minute: the title, or a dot."""
    programmes = Programmes([Schedule(rows, None) for rows in schedules], timeline)
    rows = programmes.stretches.at(timeline.offset[:-1, None] + 6000 * np.arange(60) + 3000)
    return ["".join("." if n == NONE else programmes.rows[n].title for n in own) for own in rows]


def test_programmes_lie_where_painting_minute_by_minute_puts_them():
    rng, first = np.random.default_rng(0), datetime(2024, 6, 1, 21)
    hours = [0, 1, 2, 3, 5]
    timeline = timeline_of(*(f"{first + timedelta(hours=h):%Y-%m-%d_%H%M}" for h in hours))
    for _ in range(20):
        minutes, schedules = np.full(600, "."), []
        for titles in ("abcdef", "XY"):
            lengths = rng.choice(np.arange(1, 150), len(titles), replace=False).tolist()
            spans = list(
                zip(titles, rng.integers(0, 360, len(titles)).tolist(), lengths, strict=True)
            )
            for title, start, length in sorted(spans, key=lambda span: -span[2]):
                minutes[start : start + length] = title
            schedules.append(
                [row(t, (first + timedelta(minutes=s)).isoformat(), 60.0 * n) for t, s, n in spans]
            )
        expected = ["".join(minutes[60 * h : 60 * h + 60]) for h in hours]
        assert by_minute(timeline, *schedules) == expected


def test_the_hour_that_is_skipped():
    timeline = timeline_of("2024-03-31_0130", "2024-03-31_0330")
    rows = [row("a", "2024-03-31T01:00", "2024-03-31T03:15"), row("b", "2024-03-31T03:15", 1800.0)]
    assert by_minute(timeline, rows) == ["a" * 45 + "b" * 15, "b" * 15 + "." * 45]
    times = timeline.clock_times(np.array([0, 0]), np.array([1799, 1800]))
    assert times.astype(str).tolist() == ["2024-03-31T01:59:59", "2024-03-31T03:00:00"]
    assert timeline.following.tolist() == [1, NONE]


@pytest.mark.parametrize(
    "names",
    [
        ("2024-10-27_0200", "2024-10-27_0200_1"),
        ("2024-10-27T020000+0200", "2024-10-27T020000+0100"),
        ("20241027T000000Z", "20241027T010000Z"),
    ],
)
def test_the_hour_that_occurs_twice(names):
    timeline = timeline_of(*reversed(names), "2024-10-27_0300")
    assert timeline.ids[:2] == list(names)
    starts = ("01:00", "02:30", "02:15", "03:10")
    in_order = [row(t, f"2024-10-27T{start}") for t, start in zip("abcd", starts, strict=True)]
    expected = ["a" * 30 + "b" * 30, "b" * 15 + "c" * 45, "c" * 10 + "d" * 50]
    assert by_minute(timeline, in_order) == expected
    both = [row("a", "2024-10-27T01:00", "2024-10-27T03:00")]
    assert by_minute(timeline, both) == ["a" * 60, "a" * 60, "." * 60]
    second = [row("a", "2024-10-27T02:00+01:00", 600.0)]
    assert by_minute(timeline, second)[:2] == ["." * 60, "a" * 10 + "." * 50]


def test_a_stations_rows_go_to_the_paths_that_name_it():
    names = [
        f"{station}/2024-06-01_0{hour}00" for hour in "67" for station in ("radio4", "radio40")
    ]
    timeline = timeline_of(*names)
    rows = [row(t, "2024-06-01T06:00", 3600.0, s) for t, s in (("a", "Radio 4"), ("b", "Radio 40"))]
    assert by_minute(timeline, rows) == ["a" * 60, "b" * 60, "." * 60, "." * 60]
    assert timeline.following.tolist() == [2, 3, NONE, NONE]


def test_cutting_keeps_every_frame_once():
    rng = np.random.default_rng(1)
    spans = rng.integers(0, 200, (50, 1)) + rng.integers(1, 60, (50, 1)) * [0, 1]
    edges = np.unique(rng.integers(0, 260, 20))
    pieces, owners = cut(spans, edges)
    for number, (start, end) in enumerate(spans.tolist()):
        points = [start, *(edge for edge in edges.tolist() if start < edge < end), end]
        assert pieces[owners == number].tolist() == np.c_[points[:-1], points[1:]].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "days,start,end,title\nMon-Fri,23:00,0:30,a\n,0:30,0:45,b\nSat & Sun,0:45,1:00,c\n",
        "time,title,length\nWeekdays,,\n23:00,a,90\n00:30,b,15\nSat to Sundays,,\n0:45,c,15\n",
    ],
)
def test_a_weekly_schedule_holds_on_its_days_in_winter_and_summer(tmp_path, text):
    rows = [row for _, row in read_schedule(write(tmp_path / "s.csv", text), None, pytest.fail)]
    timeline = timeline_of(*(f"2024-{day}_0000" for day in ("01-06", "07-01", "07-02", "07-07")))
    night, rest = "a" * 30 + "b" * 15, "." * 45
    assert by_minute(timeline, rows) == [
        night + "c" * 15,
        "." * 60,
        night + "." * 15,
        rest + "c" * 15,
    ]
    summer, _ = Schedule(rows, None, since="2024-07-01", until="2024-07-06").dated(timeline)
    assert by_minute(timeline, summer.rows) == ["." * 60, "." * 60, night + "." * 15, "." * 60]


def test_a_row_with_a_date_covers_a_weekly_one_that_is_attached_later():
    special = [row("s", "2024-07-01T00:00", 2400.0)]
    weekly = [row("w", "2001-01-01T00:30", 1800.0)._replace(weekdays=[0])]
    assert by_minute(timeline_of("2024-07-01_0000"), special, weekly) == ["s" * 40 + "w" * 20]
