"""The review pages, as someone works in them with a browser."""

import shutil

import numpy as np
import pytest
from browser import phone
from web_helpers import HOSTILE_NAME as NAME
from web_helpers import (
    PLAYED_FROM,
    crowd_out,
    found,
    history_of,
    overflowing,
    show_page,
    texts,
    voice_at,
    wait_for,
)

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.identities.corrections import Editor

Keys = pytest.importorskip("selenium.webdriver").Keys


@pytest.fixture
def visit(browser, serve):
    """`visit(archive, page)` opens a page of a new server, and gives that server's root."""

    def start(archive, page):
        server = serve(archive).server
        browser.get(server.address.replace("?", f"{page}?"))
        wait_for(browser, "return document.querySelector('.progress').textContent")
        return server.root

    browser.get_log("browser")
    yield start
    assert [e for e in browser.get_log("browser") if e["source"] != "network"] == []
    browser.get("about:blank")


def press(browser, *keys):
    browser.switch_to.active_element.send_keys(*keys)


def wait_for_answers(browser, count):
    wait_for(browser, lambda: len(found(browser, ".done")) == count)


def test_voices_are_named_from_the_keyboard(browser, visit, scheduled):
    visit(scheduled, "voices.html")
    assert "token" not in browser.current_url
    voices = texts(browser, ".subject b")
    assert voices == [voice.voice for voice in spkarchive.voices(archive=scheduled).voices]
    proposed = texts(browser, ".proposal button")[0].removesuffix("?")
    press(browser, " ")
    wait_for(browser, "return document.querySelector('[data-heard]')")
    press(browser, " ", Keys.ENTER, Keys.ENTER)
    wait_for_answers(browser, 1)
    wait_for(browser, "return document.querySelector('.card[aria-current] [aria-current]')")
    press(browser, NAME, Keys.ENTER)
    wait_for_answers(browser, 2)
    press(browser, Keys.ALT, "i")
    wait_for_answers(browser, 3)
    press(browser, Keys.CONTROL, "z")
    wait_for_answers(browser, 2)
    press(browser, "helene")
    assert texts(browser, "[role=option]") == [NAME]
    press(browser, Keys.CONTROL, "a")
    press(browser, "co", Keys.TAB, Keys.ENTER)
    wait_for(browser, lambda: texts(browser, ".progress") == ["100 % named"])
    names = (proposed, NAME, "Cori")
    assert history_of(scheduled) == [f"{v} is {n}" for v, n in zip(voices, names, strict=True)]
    heard = next(edit for edit in Labels.open(str(scheduled)).edits if edit.name).spans
    assert len(heard) == 1
    assert not found(browser, "img")


def test_a_proposed_name_is_denied_and_the_voice_stays_open(browser, visit, scheduled):
    visit(scheduled, "voices.html")
    voice, name = texts(browser, ".subject b")[0], texts(browser, ".proposal button")[0][:-1]
    proposal = found(browser, ".proposal")[0]
    press(browser, Keys.ALT, "n")
    wait_for(browser, lambda: not proposal.is_displayed())
    press(browser, Keys.CONTROL, "z")
    wait_for(browser, proposal.is_displayed)
    press(browser, Keys.ALT, "n")
    wait_for(browser, lambda: not proposal.is_displayed())
    press(browser, Keys.ENTER, "Anne", Keys.ENTER)
    wait_for_answers(browser, 1)
    assert history_of(scheduled) == [f"{voice} is not {name}", f"{voice} is Anne"]


def test_a_failed_save_says_so_and_keeps_the_name(browser, visit, archive):
    visit(archive, "voices.html")
    shutil.rmtree(archive / "edits", ignore_errors=True)
    (archive / "edits").write_text("in the way")
    press(browser, "Anne", Keys.ENTER)
    wait_for(browser, lambda: texts(browser, ".failure")[0].startswith("Not saved"))
    assert not found(browser, ".done")
    (archive / "edits").unlink()
    press(browser, Keys.ENTER)
    wait_for_answers(browser, 1)
    assert history_of(archive)[0].endswith(" is Anne")


def test_suggestions_and_pairs_take_yes_or_no(browser, visit, archive):
    ledger = Ledger.read(str(archive))
    own = np.flatnonzero(ledger.voice == 1)
    ledger.confidence[own] = [0.99, 0.3, 0.8]
    ledger.rival[:], ledger.rival_confidence[:] = 3, 0.4
    ledger.write(str(archive))
    editor, shows = Editor(Labels.open(str(archive))), ledger.show[ledger.speaker_show[own]]
    first = editor.labels.turns[editor.labels.turns.speaker == own[0]]
    editor.name_voice("Anne", "v0001", editor.labels.spans_of(first))
    root = visit(archive, "suggestions.html")
    assert [text[:4] for text in texts(browser, ".subject span")] == ["30 %", "80 %"]
    for count, key in enumerate("ny", 1):
        press(browser, key)
        wait_for_answers(browser, count)
    turns = spkarchive.find(archive=archive, name="Anne").turns
    assert {(turn.show, turn.confirmed) for turn in turns} == {(shows[0], True), (shows[2], True)}

    browser.get(f"{root}pairs.html")
    pairs = [sorted(text.split()) for text in texts(browser, ".subject b")]
    assert sorted(word for pair in pairs for word in pair) == ["Anne", "v0002", "v0003", "v0003"]
    for count, key in enumerate("ny", 1):
        press(browser, key)
        wait_for_answers(browser, count)
    assert [edit.action for edit in Labels.open(str(archive)).edits[-2:]] == ["apart", "merge"]
    browser.refresh()
    assert not found(browser, ".card")


@pytest.mark.slow
def test_a_page_from_before_a_rename_does_not_bring_the_old_name_back(browser, visit, archive):
    editor = Editor(Labels.open(str(archive)))
    editor.name_voice("Ane", voice_at(archive, "morning", 10), editor.select("morning", 17, 18))
    visit(archive, show_page("morning"))
    editor.rename("Ane", "Anne")
    browser.find_element("css selector", ".editor [data-key=y]").click()
    wait_for(browser, lambda: "Ane was renamed" in texts(browser, ".failure")[0])
    assert Labels.open(str(archive)).people.names == ["Anne"]


def test_a_repeat_is_heard_and_labelled(browser, visit, logger, tmp_path):
    visit(archive := logger.copy(tmp_path), "repeats.html")
    press(browser, " ")
    wait_for(browser, PLAYED_FROM)
    press(browser, "j", Keys.TAB, Keys.ENTER)
    wait_for_answers(browser, 1)
    assert [item.label for item in spkarchive.repeats(archive=archive).items] == ["jingle"]


@pytest.mark.slow
def test_mp2_plays_from_a_turn_and_missing_audio_is_said(browser, visit, logger, tmp_path):
    visit(archive := logger.copy(tmp_path), show_page(logger.show))
    found(browser, ".turns button")[1].click()
    assert wait_for(browser, PLAYED_FROM) == pytest.approx([10.6], abs=1)
    away = logger.mp2.rename(tmp_path / "away")
    try:
        visit(archive, show_page(logger.show))
        wait_for(browser, lambda: logger.mp2.name in found(browser, ".player p")[0].text)
    finally:
        away.rename(logger.mp2)


def test_turns_are_given_denied_and_ignored_and_any_edit_is_undone(browser, visit, scheduled):
    root = visit(scheduled, show_page("evening"))
    before = texts(browser, ".turns .dot")
    assert texts(browser, ".words")[0].startswith("Good evening")

    def becomes(expected):
        wait_for(browser, lambda: texts(browser, ".turns .dot") == expected)

    press(browser, "e")
    press(browser, "Anne", Keys.ENTER)
    becomes(["Anne", *before[1:]])
    press(browser, Keys.DOWN)
    press(browser, "a")
    press(browser, "i")
    rest = ["Anne", *(who for who in before[1:] if who != before[1])]
    becomes(rest)
    press(browser, "n")
    wait_for(browser, lambda: texts(browser, ".turns .dot")[1].startswith("S0"))

    browser.get(f"{root}history.html")
    assert texts(browser, "td:first-child")[:3] == history_of(scheduled)[::-1]
    found(browser, "td button")[1].click()
    wait_for(browser, "return document.querySelector('.toast')?.textContent.startsWith('Undone')")
    assert [says.split(" is ")[1] for says in history_of(scheduled)] == ["Anne", f"not {before[2]}"]


@pytest.mark.slow
def test_a_person_s_page_names_and_renames(browser, visit, archive):
    visit(archive, "people/v0001.html")
    assert len(found(browser, "tbody tr")) == 3
    found(browser, "[name=name]")[0].send_keys("Ane", Keys.ENTER)
    wait_for(browser, lambda: texts(browser, ".answer a") == ["Ane"])
    found(browser, ".answer a")[0].click()
    found(browser, "summary")[0].click()
    found(browser, "[name=name]")[0].send_keys("Søren", Keys.ENTER)
    wait_for(browser, lambda: texts(browser, "h1") == ["People"])
    found(browser, "[type=search]")[0].send_keys("soren")
    wait_for(browser, lambda: texts(browser, "td:first-child") == ["Søren"])


@pytest.mark.slow
def test_a_long_queue_goes_on_after_what_was_passed_over(browser, visit, archive):
    crowd_out(archive, shows=20, speakers=10, turns=30, voices=500)
    voices = [voice.voice for voice in spkarchive.voices(archive=archive, limit=32).voices]
    visit(archive, "voices.html")
    assert texts(browser, ".subject b") == voices[:30]
    found(browser, "[name=name]")[-1].send_keys("Anne", Keys.ENTER)
    wait_for(browser, lambda: texts(browser, ".subject b")[:2] == voices[30:])


@pytest.mark.slow
def test_overlapping_turns_are_both_shown_and_corrected_apart(browser, visit, archive):
    ledger = Ledger.read(str(archive))
    first, second = np.flatnonzero(ledger.turn_show == ledger.show_indices["interview"])[:2]
    ledger.turn_frames[first, 1] = ledger.turn_frames[second, 0] + 300
    ledger.write(str(archive))
    visit(archive, show_page("interview"))
    browser.execute_script(f"location.hash = 't={ledger.turn_frames[second, 0] / 100 + 1}'")
    wait_for(browser, lambda: len(found(browser, ".turns [aria-current]")) == 2)
    before, times = texts(browser, ".turns .dot"), texts(browser, ".turns time")
    assert texts(browser, ".over") == [f"over {before[0]}"]
    found(browser, ".turns button")[1].click()
    press(browser, "e")
    press(browser, "Anne", Keys.ENTER)
    wait_for(browser, lambda: texts(browser, ".turns .dot") == [before[0], "Anne", *before[2:]])
    assert texts(browser, ".turns time") == times


def test_search_finds_what_find_does_and_all_pages_fit_a_phone(browser, visit, scheduled):
    Editor(Labels.open(str(scheduled))).name_voice(NAME, voice_at(scheduled, "evening", 10))
    root = visit(scheduled, "search.html")
    found(browser, "[name=text]")[0].send_keys("bridge")
    found(browser, "select")[0].send_keys("Open")
    found(browser, "[name=name]")[0].send_keys("hel", Keys.TAB, Keys.ENTER)
    asked = {"name": NAME, "text": "bridge", "programme": "Open Lines"}
    turns = spkarchive.find(archive=scheduled, **asked).turns
    assert wait_for(browser, lambda: texts(browser, "td.text")) == [turn.text for turn in turns]
    with phone(browser):
        assert overflowing(browser) == []
        for page in ("index.html", "voices.html", "history.html", show_page("evening")):
            browser.get(root + page)
            assert (overflowing(browser), found(browser, "img")) == ([], []), page
