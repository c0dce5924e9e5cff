"""Schedules, lists of people and transcripts, in the forms in which they are saved and typed."""

import json
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from station_helpers import write

from spkarchive.errors import UserError
from spkarchive.formats.schedules import read_schedule
from spkarchive.formats.spreadsheets import read_people
from spkarchive.formats.transcripts import read_transcripts
from spkarchive.identities.attributes import Attributes

LATE = [
    ("Late Café", datetime(2024, 3, 29, 23, 30), datetime(2024, 3, 30, 0, 15)),
    ("News", datetime(2024, 3, 30, 0, 15), datetime(2024, 3, 30, 1, 45)),
]


def programmes(path, order=None, refuse=pytest.fail):
    found = []
    for _, row in read_schedule(path, order, lambda *fault: refuse(": ".join(fault))):
        start = datetime.fromisoformat(row.start)
        has_end = isinstance(row.end, str)
        end = datetime.fromisoformat(row.end) if has_end else start + timedelta(seconds=row.end)
        found.append((row.title, start, end))
    return found


@pytest.mark.parametrize(
    "text",
    [
        "title,start,end\nLate Café,2024-03-29T23:30,2024-03-30T00:15\nNews,2024-03-30 0:15,1:45",
        "\ufeffsep=;\r\nTitre;Date;Début;Durée\r\nLate Café;29/03/2024;23h30;45\r\nNews;;0h15;1h30",
        "Week 13\n\nProgram\tStart Time\tDuration\nLate Café\t3/29/24 11:30 PM\t0:45\n"
        "News\t3/30/24 12:15 AM\t1:30:00\n\t\t\n",
        "Sendung;Datum;Beginn;Ende\nLate Café;29.03.2024;23.30;24.15\nNews;29.03.2024;24.15;25.45",
        "Time,Show\nFriday 29th March 2024,\n23:30-00:15,Late Café\n00:15 \u2013 01:45,News",
        "title,date,start,length (s)\nLate Café,20240329,2330,2.7E+03\nNews,20240330,0015,5400",
        "title,time\nLate Café,2024-03-29 23:30-00:15\nNews,2024-03-30 00:15-01:45",
        "title,date,time,length\nLate Café,2024-03-29,23:30-00:15,45\nNews,,0015-0145,89",
        "title,date,time\nLate Café,2024-03-29,11:30-12:15 AM\nNews,,12:15-1:45 a.m.",
        "title,start,length\nLate Café,2024-03-29 23:30,45:00\nNews,0:15,90:00",
        "title,start,length\nLate Café,45380.979166667,0.03125\nNews,45381.010416667,0.0625",
        'title,date,from,minutes\n Late  Café ,29-Mar-24,23:30,45 min\nNews,"Mar 30, 2024",0:15,90',
        "Friday 29 March 2024\nShow,Start,End\nLate Café,11:30p,12:15a\nNews,12:15a,1:45a",
        "Week 13\n29/03/2024\nShow,Time\nLate Café,11:30-12:15a\nNews,12:15-1:45a",
        "title,day,start,length\nLate Café,2024-03-29,23:30,45\nNews,Sat,0:15,90",
        "Titre;Jour;Horaire\nLate Café;ven. 29 mars 2024;23h30-0h15\nNews;samedi;0h15-1h45",
        "Sendung;Datum;Von;Bis\nLate Café;29. März 2024;23.30;0.15\nNews;Sa, 30.3.24;0.15;1.45",
        "Programa,Fecha,Hora,Duración\nLate Café,29 de marzo de 2024,23:30,45\nNews,,0:15,90",
    ],
)
def test_a_schedule_means_the_same_in_every_form(tmp_path, text):
    assert programmes(write(tmp_path / "s.csv", text)) == LATE


def test_a_workbook_with_real_dates_merged_days_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    sheet.append(["Date", "Start", "Length", "Programme"])
    sheet.append([date(2024, 3, 29), time(23, 30), timedelta(minutes=45), "Late Café"])
    sheet.append([None, time(0, 14, 59, 999000), time(1, 30), "News"])
    sheet.merge_cells("A2:A3")
    book.save(tmp_path / "s.xlsx")
    assert programmes(tmp_path / "s.xlsx") == LATE


def test_stations_listed_one_after_another_start_on_the_same_date(tmp_path):
    rows = ["2024-03-29,One,22:00", ",One,1:00", ",Two,6:00", ",Two,0:30", ",Three,0:00"]
    text = "date,station,start,length,title\n" + "".join(f"{row},5,A\n" for row in rows)
    days = [start.day for _, start, _ in programmes(write(tmp_path / "s.csv", text))]
    assert days == [29, 30, 29, 30, 29]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("D,6:00 D,22:00 D,0:30 D,5:00 D,7:00", "1 06:00, 1 22:00, 2 00:30, 2 05:00, 1 07:00"),
        ("D,7:00 D,22:00 D,9:00 D,1:00", "1 07:00, 1 22:00, 1 09:00, 1 01:00"),
        ("D,22:00 D,1:00", "1 22:00, 1 01:00"),
        ("D,6:00 ,9:00 ,7:00 ,17:00 ,6:00", "1 06:00, 1 09:00, 1 07:00, 1 17:00, 2 06:00"),
        ("D,5 D,30 D,600", "1 00:05, 1 00:30, 1 06:00"),
        ("D,5 D,630", "1 05:00, 1 06:30"),
    ],
)
def test_a_row_is_on_the_day_that_the_rows_around_it_show(tmp_path, rows, expected):
    text = "".join(f"{row},5,A\n" for row in rows.replace("D", "2024-04-01").split())
    found = programmes(write(tmp_path / "s.csv", f"date,start,length,title\n{text}"))
    assert ", ".join(f"{start.day} {start:%H:%M}" for _, start, _ in found) == expected


@pytest.mark.parametrize(
    "days",
    [
        ("Mon thru Fri", "Tuesdays", "Sat/Sun"),
        ("Mo-Fr", "Di", "Sa und So"),
        ("du lundi au vendredi", "Ma", "Sa, Di"),
        ("lunes a viernes", "mar.", "sábados y domingos"),
        ("dal lunedì al venerdì", "martedì", "sab e dom"),
        ("ma t/m vr", "di", "weekend"),
    ],
)
def test_days_of_the_week_are_read_in_the_language_of_the_file(tmp_path, days):
    text = "day;start;title\n" + "".join(f"{day};6:00;A\n" for day in days)
    rows = read_schedule(write(tmp_path / "s.csv", text), None, pytest.fail)
    assert [row.weekdays for _, row in rows] == [[0, 1, 2, 3, 4], [1], [5, 6]]


def test_a_workbook_may_have_a_sheet_for_each_day(tmp_path):
    book = openpyxl.Workbook()
    for name in ("Monday", "2 Apr 2024"):
        sheet = book.create_sheet(name)
        sheet.append(["Time", "Programme"])
        sheet.append([time(6), "A"])
    book.save(path := tmp_path / "s.xlsx")
    weekly, dated = (row for _, row in read_schedule(path, None, pytest.fail))
    assert (weekly.weekdays, dated.start) == ([0], "2024-04-02T06:00:00")


def test_weekly_rows_below_a_date_do_not_take_that_date(tmp_path):
    text, faults = "day,start,length,title\n2024-04-01,6:00,5,A\nMon-Fri,7:00,5,B\n", []
    assert len(programmes(write(tmp_path / "s.csv", text), refuse=faults.append)) == 1
    assert "'Mon-Fri' stands among dates" in faults[0]


def test_m_beside_h_is_a_woman(tmp_path):
    people = read_people(write(tmp_path / "p.csv", "Nombre,Sexo\nAna,M\nJuan,H\n"), pytest.fail)
    assert [person.attributes["gender"] for _, person in people] == ["female", "male"]


def test_a_schedule_of_dates_alone_is_refused(tmp_path):
    with pytest.raises(UserError, match="no programme"):
        programmes(write(tmp_path / "s.csv", "title,start\n2024-03-31,\n"))


@pytest.mark.parametrize("start", ["T18:30-05:00", " 18:30:00-05:00", " 18:30 -0500"])
def test_an_offset_west_of_utc_is_no_range(tmp_path, start):
    path = write(tmp_path / "s.csv", f"title,start,length\nA,2024-03-01{start},5\n")
    assert programmes(path)[0][1].isoformat() == "2024-03-01T18:30:00-05:00"


def test_headings_give_the_zone_and_further_names(tmp_path):
    text = "Show,Start (UTC),Host,Co-host,Guest 1,Guest 2\n"
    text += 'A,2024-06-01 6:00,B and C,D,"E (Green, MP)",\n'
    [(_, row)] = read_schedule(write(tmp_path / "s.csv", text), None, pytest.fail)
    assert (row.start, row.names) == ("2024-06-01T06:00:00+00:00", list("BCDE"))


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    path = write(tmp_path / "s.csv", "title,start,length\nNews,01/02/2024 06:00,5\n")
    with pytest.raises(UserError, match=r"line 2: .*--date-order"):
        programmes(path)
    assert [programmes(path, order)[0][1].month for order in ("dmy", "mdy")] == [2, 1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",2024-03-01,6:00,5", "the title is missing"),
        ("A,2024-02-30,6:00,5", "'2024-02-30' is not a date"),
        ("A,01.01.0001,6:00,5", "'01.01.0001' is not a date"),
        ("A,2024-03-01,18:30-05:00,5", "the range of times does not fit the length"),
        ("A,2024-03-01,6:75,5", "'6:75' is not a time"),
        ("A,2024-03-01,6:00,#REF!", "'#REF!' is not a length"),
        ("A,2024-03-01,6:00,1.440", "the '.' in '1.440' may mark thousands"),
        ("News, Sport,2024-03-01,6:00,5", "more cells than the header"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_is_taken(tmp_path, row, cause):
    path = write(tmp_path / "s.csv", f"title,date,start,length\n{row}\nB,2024-03-02,7:00,5\n")
    faults = []
    assert [title for title, *_ in programmes(path, refuse=faults.append)] == ["B"]
    [fault] = faults
    assert f"line 2: {cause}" in fault


@pytest.mark.parametrize(
    "text",
    [
        "name,aliases,Authority ID,gender\nHélène Durand,Léna; HD,007,female",
        "Name,Surname,Aliases,Authority-ID,Sex\nHélène,Durand,Léna / HD,007,W",
        "Name,First name,Last name,AKA,Authority ID,Sex\nHélène Durand,Hélène,DURAND,Léna;HD,007,f",
        'Surname;First name;AKA;authority_id;Sex\nDurand;Hélène;"Léna\nHD";007;F.',
        "2024\n\nNom\tPrénom\tAlias\tAUTHORITY ID\tSexe\nDurand\tHélène\tLéna | HD\t007\tFéminin",
    ],
)
def test_a_list_of_people_means_the_same_in_every_form(tmp_path, text):
    [(_, person)] = read_people(write(tmp_path / "p.csv", text), pytest.fail)
    assert person == (["Hélène Durand", "Léna", "HD"], {"authority_id": "007", "gender": "female"})


def test_lists_add_up_and_an_alias_of_two_people_is_nobodys():
    def document(*rows):
        return {"rows": [{"names": names, "attributes": columns} for names, columns in rows]}

    first = document((["Aé B", "X"], {"party": "Green", "role": "guest"}), (["C", "X", "Y"], {}))
    second = document((["B, AE"], {"role": "host"}), (["C"], {"party": "GREEN"}))
    lists, names = Attributes([first, second]), ["ae_b", "y", "X"]
    assert lists.values(names, "party") == ["Green", "Green", None]
    assert lists.values(names, "role") == ["host", None, None]


SEGMENT = {"start": 1, "end": 3, "text": " Café open"}
TIMED = [{"word": " Café", "start": 1, "end": 2}, {"word": " open", "start": 2, "end": 3}]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("srt", "\ufeff1\r\n00:00:01,000 --> 00:00:03,000\r\n<i>Cafe\u0301</i>\r\nopen\r\n\r\n"),
        ("SRT", "0:00:01.0-->0:00:03.0 X1:0\n[SPEAKER_00]: {\\an8}Café open"),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\n<u>Café</u> open\n\n"
            "2\n00:00:02,000 --> 00:00:03,000\nCafé <u>open</u>\n",
        ),
        (
            "vtt",
            "WEBVTT\n\nNOTE x\n\nid\n0:01.0 --> 0:03.0 line:0\n<v A>Caf&eacute; open\n\nNOTE y",
        ),
        ("ctm", ";; c\nshow 1 2.0 1.0 open 0.9\nshow 1 1.0 1.0 Café\nshow 1 3 1 <eps>\n"),
        ("json", json.dumps({"segments": [SEGMENT]})),
        ("json", json.dumps({"segments": [SEGMENT | {"start": 0, "words": TIMED}]})),
        ("json", json.dumps({"segments": [SEGMENT | {"words": [TIMED[0], {"word": "open"}]}]})),
        (
            "json",
            '{"transcription": [{"offsets": {"from": 1000, "to": 3000}, "text": "Café open"}]}',
        ),
    ],
)
def test_a_transcript_means_the_same_in_every_form(tmp_path, suffix, text):
    words = read_transcripts(write(tmp_path / f"t.{suffix}", text), "show")["show"]
    assert words.text == ["Café", "open"]
    assert (words.start.tolist(), words.end.tolist()) == ([100, 200], [200, 300])


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        ("srt", "1\n00:00:01,000 -> 00:00:03,000\nA\n", "line 2: write a cue's times"),
        ("srt", "1\n00:00:04,000 --> 00:00:03,000\nA\n", "line 2: the end"),
        ("srt", "Only words.", "no cue has times"),
        ("ctm", "show 1 1.0 word\n", "line 1: a CTM line has"),
        ("json", '{"text": "Only words."}', "it needs segments"),
        ("json", '{"segments": [', "line 1: not JSON"),
        ("txt", "Only words.", "a transcript is one of"),
    ],
)
def test_a_bad_transcript_is_refused_with_its_cause(tmp_path, suffix, text, cause):
    with pytest.raises(UserError, match=rf"t\.{suffix}.*{cause}"):
        read_transcripts(write(tmp_path / f"t.{suffix}", text), "show")


def test_captions_that_roll_up_say_each_line_once(tmp_path):
    cues = [
        (0, 2, "no"),
        (2, 2.01, "no"),
        (2.01, 4, "no\nwell"),
        (4, 5, "well\nyes"),
        (5, 6, "yes"),
    ]
    text = "".join(f"\n00:{start:06.3f} --> 00:{end:06.3f}\n{said}\n" for start, end, said in cues)
    words = read_transcripts(write(tmp_path / "t.vtt", f"WEBVTT\n{text}"), "a")["a"]
    assert words.text == ["no", "well", "yes", "yes"]


@pytest.mark.parametrize(("channel", "said"), [(None, ["left", "right"]), (2, ["right"])])
def test_a_ctm_file_gives_the_words_of_the_indexed_channel(tmp_path, channel, said):
    path = write(tmp_path / "t.ctm", "a A 0 1 left\na B 1 1 right\nb 1 0 1 only\n")
    read = read_transcripts(path, "a", dict.fromkeys("ab", channel))
    assert (read["a"].text, read["b"].text) == (said, ["only"])


def test_sentences_without_spaces_have_their_own_times(tmp_path):
    pieces = [
        {"word": "選挙です。", "start": 0, "end": 1},
        {"word": "晴れ。", "start": 3, "end": 4},
    ]
    segment = {"start": 0, "end": 4, "text": "選挙です。晴れ。", "words": pieces}
    words = read_transcripts(write(tmp_path / "t.json", json.dumps([segment])), "a")["a"]
    assert (words.start.tolist(), words.end.tolist()) == ([0, 300], [100, 400])


def test_an_ordinal_or_an_abbreviation_ends_no_sentence(tmp_path):
    text = "1\n00:00:01,000 --> 00:00:09,000\nAm 3. Mai kam z. B. Mme. Roy. Dann nicht.\n"
    words = read_transcripts(write(tmp_path / "t.srt", text), "a")["a"]
    assert [words.text[sentence][0] for sentence in words.sentences()] == ["Am", "Dann"]
