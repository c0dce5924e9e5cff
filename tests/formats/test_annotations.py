"""Every annotation parser, on files written here by hand and at random."""

from contextlib import suppress

import numpy as np
import pytest
from scoring_helpers import CASES, needs_cases, random_turns, score

from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.formats.annotations import holds_annotations, read_annotations

TALK = [Turn(0, 10, "Zoé"), Turn(10, 20.5, "Bob")]
LINES = {
    ".rttm": "SPEAKER {show} 1 {start} {length:.3f} <NA> <NA> {name} <NA>\n",
    ".mdtm": "{show} 1 {start} {length:.3f} speaker NA unknown {name}\n",
    ".etf": "{show} 1 {start} {length:.3f} spk - {name}\n",
    ".txt": "{start}\t{end}\t{name}\n",
    ".trs": '<Turn speaker="{name}" startTime="{start}" endTime="{end}"><Sync time="0"/>x</Turn>\n',
}


def text_of(suffix, turns, show="a"):
    text = "".join(
        LINES[suffix].format(show=show, start=start, end=end, length=end - start, name=name)
        for start, end, name in turns
    )
    if suffix != ".trs":
        return text
    speakers = "".join(f'<Speaker id="{n}" name="{n}"/>' for n in sorted({t[2] for t in turns}))
    section = f'<Section type="report" startTime="0" endTime="70">\n{text}</Section>'
    return f"<Trans><Speakers>{speakers}</Speakers><Episode>{section}</Episode></Trans>"


def write(path, text, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, **{"encoding": "utf-8", **options})
    return path


@pytest.mark.parametrize("suffix", LINES)
def test_random_turns_are_read_however_they_are_saved(tmp_path, suffix):
    rng = np.random.default_rng(0)
    for number in range(30):
        turns = random_turns(rng, ["Zoé", "李", "a.b", "7"], rng.integers(1, 10))
        text = text_of(suffix, turns)
        for old, new in [("\n", " \n\n"), (" 1 ", "\t1  "), ("é", "e\u0301"), (".5", ",5")]:
            text = text.replace(old, new) if rng.random() < 0.5 else text
        path = write(
            tmp_path / str(number) / f"a{rng.choice([suffix, suffix.upper()])}",
            text,
            encoding=str(rng.choice(["utf-8", "utf-8-sig", "utf-16"])),
            newline=str(rng.choice(["\n", "\r\n", "\r"])),
        )
        assert read_annotations(path)["a"].turns == turns
        assert read_annotations(path.parent)["a"].turns == turns


@pytest.mark.parametrize("suffix", [*LINES, ".uem"])
def test_damage_gives_sound_times_or_a_message(tmp_path, suffix):
    rng = np.random.default_rng(1)
    clean = (text_of(suffix, TALK) if suffix != ".uem" else "a 1 0 9.5\na 1 12 20\n").encode()
    write(tmp_path / "a.rttm", text_of(".rttm", TALK))
    for _ in range(80):
        place, junk = rng.integers(len(clean)), rng.choice([*'-\n"<;\0 ', "nan", "e99", "\xff", ""])
        damaged = clean[:place] + junk.encode("latin-1") + clean[place + rng.integers(4) :]
        (tmp_path / f"a{suffix}").write_bytes(damaged)
        with suppress(UserError):
            for show in read_annotations(tmp_path / f"a{suffix.replace('uem', 'rttm')}").values():
                assert all(0 <= span[0] <= span[1] < 1e9 for span in show.turns + (show.uem or []))


def test_random_uems_are_read(tmp_path):
    turns = random_turns(np.random.default_rng(2), "ab", 40)
    write(tmp_path / "all.rttm", text_of(".rttm", TALK, "a") + text_of(".rttm", TALK, "b"))
    write(tmp_path / "all.uem", ";; note\n" + "".join(f"{s} A {a} {b} ;;\n" for a, b, s in turns))
    for show, annotation in read_annotations(tmp_path / "all.rttm").items():
        assert annotation.uem == [turn[:2] for turn in turns if turn.speaker == show]


def test_a_folder_of_mixed_formats_scores_like_rttm(tmp_path):
    for suffix in LINES:
        show = f"2024/in_{suffix[1:]}"
        write(tmp_path / f"ref/{show}{suffix}", text_of(suffix, TALK, show))
        write(tmp_path / f"hyp/{show}.rttm", text_of(".rttm", TALK[:1], show))
    write(tmp_path / "ref/2024/in_rttm.mdtm", "the same show again, and not read")
    write(tmp_path / "ref/._in_rttm.rttm", "\0\5")
    write(tmp_path / "notes/schedule.txt", "12:00 12:30 Météo", encoding="cp1252")
    (tmp_path / "ref/notes").symlink_to(tmp_path / "notes")
    (tmp_path / "ref/loop").symlink_to(tmp_path / "ref")
    report = score("der", tmp_path / "ref", tmp_path / "hyp", "--collar", 0)
    assert [show["der"] for show in report["shows"].values()] == [10.5 / 20.5] * len(LINES)
    assert holds_annotations(tmp_path / "ref")
    assert not holds_annotations(tmp_path / "notes")


def test_the_other_fields_and_records(tmp_path):
    etf = "# note\na 1 0 5 sc - music\na 1 0 5 spk female A 1,5 TRUE\na 1 5 5 spk - A -2 false\n"
    show = read_annotations(write(tmp_path / "a.etf", etf))["a"]
    assert (show.turns, show.denials) == ([Turn(0, 5, "A")], [Turn(5, 10, "A")])
    assert (list(show.scores.values()), show.genders) == ([1.5, -2], {"A": "female"})
    labels = "1\t2\tZoé Roy\n\\\t100.0\t2000.0\n3\t3\ta marker\n"
    assert read_annotations(write(tmp_path / "a.txt", labels))["a"].turns == [(1, 2, "Zoé_Roy")]


TRS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE Trans SYSTEM "trans-14.dtd">
<Trans audio_filename="C:\\radio\\le matin.wav"><Speakers>
<Speaker id="a" name="Zoé Roy" type="female"/><Speaker id="b" name="caller" scope="local"/>
</Speakers><Episode>
<Section type="report" startTime="0" endTime="9">
<Turn startTime="0" endTime="4"/><Turn speaker="a b" startTime="4" endTime="9"/></Section>
<Section type="nontrans" startTime="9" endTime="20"><Turn speaker="a" startTime="9" endTime="20"/>
</Section></Episode></Trans>"""


def test_transcriber(tmp_path):
    reference = write(tmp_path / "ref.trs", TRS, encoding="latin-1")
    show = read_annotations(reference)["le_matin"]
    assert show.turns == [Turn(4, 9, "Zoé_Roy"), Turn(4, 9, "caller@le_matin")]
    assert (show.uem, show.genders) == ([(0, 9)], {"Zoé_Roy": "female"})
    hypothesis = write(tmp_path / "le matin.txt", "4\t30\tx\n4\t9\ty\n")
    uem = write(tmp_path / "wide.uem", "le_matin 1 0 21")
    assert score("der", reference, hypothesis)["der"] == 0
    assert score("der", reference, hypothesis, "--uem", uem)["false_alarm_seconds"] == 1


@needs_cases
def test_a_file_from_transcriber_itself():
    turns = read_annotations(CASES / "trs")["frint980428"].turns
    assert turns[:2] == [(0, 0.387, "Simon_Tivolle"), (0, 0.387, "Patricia_Martin")]
    assert (len(turns), turns[-1].end) == (6, 20)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.rttm", "SPEAKER a 1 0 1 <NA> <NA>", "line 1: 7 fields"),
        ("a.rttm", "\nSPEKAER a 1 0 1 <NA> <NA> x <NA>", "line 2: 'SPEKAER' is not a type"),
        ("a.rttm", "SPEAKER a 1 0 1 <NA> <NA> Zoé Roy <NA>", "write _ for a space"),
        ("a.rttm", "SPEAKER a 1 0 1 <NA> <NA> <NA> <NA>", "the speaker.* is missing"),
        ("a.mdtm", "a 1 0 1 speaker NA unknown Zoé Roy", "write _ for a space"),
        ("a.etf", "a 1 0 1 spk - x 1 maybe", "true or false"),
        ("a.txt", "0\t1\tx\n1\t2\t\n", "line 2: this label has no text"),
        ("a.txt", "0\t1 200,5\tx\n", "line 1: '1 200,5' is not a time"),
        ("a.txt", "0\t0\tx\n5\t5\ty\n", "every label is a point"),
        ("a.trs", TRS[:-20], "not sound XML.*line 9"),
        ("a.trs", TRS.replace('"a b"', '"c"'), "undeclared speaker"),
        ("a.trs", TRS.replace('endTime="4"', ""), "the Turn from '0' to ''"),
        (
            "a.trs",
            '<!DOCTYPE T [<!ENTITY e SYSTEM "a.trs">]><Trans>&e;</Trans>',
            "undefined entity",
        ),
        ("a.trs", "<html/>", "not Transcriber's"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_annotations(write(tmp_path / name, text))


def test_annotations_at_a_url_are_not_said_to_be_missing():
    with pytest.raises(UserError, match=r"^s3://radio/references: .* only from a disk"):
        read_annotations("s3://radio/references")
