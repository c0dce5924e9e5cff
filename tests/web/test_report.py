"""`report`: the pages, as a browser shows and plays them."""

import json
import re
import shutil
from dataclasses import replace
from html import unescape
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from browser import phone
from people_helpers import samples_of
from scipy.signal import correlate
from scoring_helpers import validate
from web_helpers import HOSTILE_NAME as NAME
from web_helpers import (
    PLAYED_FROM,
    crowd_out,
    follow,
    found,
    overflowing,
    show_page,
    texts,
    wait_for,
)

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.formats.annotations import read_annotations
from spkarchive.identities.corrections import Editor
from spkarchive.progress import SILENT
from spkarchive.web import publish
from spkarchive.web.publish import rewrite_reports

SHOW = "2024-03-05 #1 <i>100%?"


@pytest.fixture(scope="module")
def station(sample, cluster, tmp_path_factory):
    """Two shows, a name that is enrolled from a clip, and their report."""
    folder = tmp_path_factory.mktemp("station")
    (folder / "a b").mkdir()
    shutil.copy(sample / "shows/morning.opus", folder / f"a b/{SHOW}.opus")
    shutil.copy(sample / "shows/interview.opus", folder / "a b/2024-04-01.opus")
    archive = folder / "archive"
    spkarchive.index(audio=folder / "a b", archive=archive, cluster=cluster)
    spkarchive.enroll(archive=archive, name=NAME, audio=sample / "enrol/john.opus", cluster=cluster)
    spkarchive.report(archive=archive, output=folder / "pages")
    return folder


def test_a_click_on_the_timeline_plays_from_there(browser, station, sample):
    from selenium.webdriver import ActionChains

    browser.get((station / "pages/index.html").as_uri())
    follow(browser, "100%")
    labels = [label.text for label in found(browser, ".who")]
    bars = found(browser, ".lanes svg")[labels.index(NAME)].find_elements("tag name", "rect")
    truth = read_annotations(sample / "shows")["morning"].turns
    johns = [turn for turn in truth if turn.speaker == "john"]
    assert [float(bar.get_dom_attribute("x")) for bar in bars] == pytest.approx(
        [turn.start for turn in johns], abs=1
    )
    ActionChains(browser).click(bars[-1]).perform()
    assert wait_for(browser, PLAYED_FROM) == pytest.approx([sum(johns[-1][:2]) / 2], abs=1)
    wait_for(browser, "return document.querySelector('.turns [aria-current]')")
    assert NAME in found(browser, ".turns [aria-current]")[0].text
    assert browser.get_log("browser") == []


def test_the_address_follows_the_turn_and_the_player_follows_the_address(browser, station):
    address = (station / "pages" / show_page("2024-04-01")).as_uri()
    now = "return document.querySelector('audio').currentTime"
    browser.get(f"{address}#t=1:05")
    assert browser.execute_script(now) == 65
    browser.execute_script("location.hash = 't=12.5'")
    wait_for(browser, f"{now} === 12.5")
    found(browser, ".turns button")[2].click()
    start = float(browser.current_url.partition("#t=")[2])
    assert start == pytest.approx(25.7, abs=1)
    assert wait_for(browser, PLAYED_FROM) == pytest.approx([start], abs=0.1)


def test_a_double_click_plays_its_own_row_also_on_a_phone(browser, station):
    from selenium.webdriver import ActionChains

    with phone(browser):
        browser.get((station / "pages/people.html").as_uri())
        follow(browser, "Hélène")
        assert overflowing(browser) == []
        first = found(browser, "[data-audio]")[0]
        place = first.location
        ActionChains(browser).double_click(first).perform()
        wait_for(browser, PLAYED_FROM)
        assert (found(browser, ".playing [aria-current][data-audio]"), first.location) == (
            [first],
            place,
        )


def test_the_most_heard_include_voices_of_one_show(browser, station):
    browser.get((station / "pages/index.html").as_uri())
    voices = spkarchive.voices(archive=station / "archive").voices
    assert 1 in [voice.shows for voice in voices]
    assert texts(browser, "h2 + .listing td:first-child")[:-2] == [
        v.name or v.voice for v in voices
    ]


def test_each_suggestion_keeps_its_confidence_and_a_show_is_one_row(browser, archive, tmp_path):
    ledger = Ledger.read(str(archive))
    first, second = ledger.speakers_of(ledger.show_indices["interview"])
    ledger.confidence[[first, second]] = 0.9, 0.4
    ledger.write(str(archive))
    labels = Labels.open(str(archive))
    turns = labels.turns_in([ledger.show_indices["interview"]])
    Editor(labels).assign("Anne", labels.spans_of(turns[:1]))
    matches = replace(
        labels.matches,
        show=np.array(["interview"]),
        name=np.array(["Anne"]),
        found=np.c_[0 * turns.start, turns.start, turns.end, 0 * turns.start],
        confidence=turns.link,
    )
    labels = Labels(labels.archive, labels.ledger, matches, labels.refreshed().edits)
    publish.publish(labels, publish.SiteOptions(archive=archive, output=tmp_path / "p"), SILENT)
    browser.get((tmp_path / "p" / show_page("interview")).as_uri())
    assert sorted(text[:4] for text in texts(browser, ".labels small")) == ["40 %", "90 %", "conf"]
    follow(browser, "Anne")
    [row] = texts(browser, "tbody tr")
    assert "partly confirmed" in row
    assert sorted(re.findall(r"\d+ %", row)) == ["40 %", "90 %"]


def test_a_name_stays_text_and_looks_like_a_suggestion(browser, station):
    browser.get((station / "pages/shows.html").as_uri())
    assert NAME in [link.text for link in found(browser, "a.suggested")]
    follow(browser, "Hélène")
    assert found(browser, "h1")[0].text == NAME
    assert all("suggested" in row.text for row in found(browser, "tbody tr"))
    listen = found(browser, "[data-audio]")[0]
    start = float(listen.get_dom_attribute("data-audio").split("#t=")[1].split(",")[0])
    listen.click()
    assert wait_for(browser, PLAYED_FROM) == pytest.approx([start], abs=0.1)
    for page in station.glob("pages/**/*.html"):
        assert "<img" not in page.read_text()
        assert "<i>100" not in page.read_text()


def test_every_link_leads_to_a_file_on_the_disk(station):

    pages = list(station.glob("pages/**/*.html"))
    assert len(pages) >= 3 + 2 + 1
    for page in pages:
        for link in re.findall(r'(?:href|src|data-audio)="([^"]*)"', page.read_text()):
            assert (
                link == "data:," or (page.parent / unquote(urlsplit(unescape(link)).path)).is_file()
            )


@pytest.mark.slow
def test_audio_that_has_moved_is_said_to_be_missing(browser, station, tmp_path):
    browser.get((shutil.copytree(station / "pages", tmp_path / "p") / "shows.html").as_uri())
    follow(browser, "2024-04-01")
    wait_for(browser, "return !document.querySelector('.player .warning').hidden")
    browser.get_log("browser")


@pytest.fixture(scope="module")
def crowd(sample_archive, tmp_path_factory):
    """The report of 250 simulated shows, in which two voices have names."""
    folder = tmp_path_factory.mktemp("crowd")
    archive = shutil.copytree(sample_archive, folder / "archive")
    crowd_out(archive, shows=250, speakers=3, turns=6, voices=50)
    editor = Editor(Labels.open(str(archive)))
    editor.name_voice("Hélène Durand", "v0001")
    editor.name_voice("Søren", "v0002")
    served = {"audio_root": "/radio", "audio_url": "https://radio.example"}
    spkarchive.report(archive=archive, output=folder / "pages", **served)
    return folder / "pages"


@pytest.mark.slow
def test_people_are_found_as_they_are_typed_and_again_after_going_back(browser, crowd):
    browser.get((crowd / "people.html").as_uri())
    everybody = texts(browser, "tbody td:first-child")
    in_february = [
        name
        for name, dates in zip(everybody, texts(browser, "tbody td:nth-child(5)"), strict=True)
        if "2020-02" in dates
    ]
    assert 0 < len(in_february) < len(everybody)
    for typed, expected in [
        ("february", in_february),
        ("v0002", ["Søren"]),
        ("Hélène_Durand", ["Hélène Durand"]),
        ("soren", ["Søren"]),
    ]:
        found(browser, "input")[0].clear()
        found(browser, "input")[0].send_keys(typed)
        assert texts(browser, "tbody td:first-child") == expected
    follow(browser, "Søren")
    browser.back()
    browser.refresh()
    assert texts(browser, "tbody td:first-child") == ["Søren"]


@pytest.mark.slow
def test_long_lists_are_paged_searched_and_sorted(browser, crowd):
    browser.get((crowd / "shows.html").as_uri())

    def shows():
        return browser.execute_script(
            "return [...document.querySelectorAll('tbody tr')].map(r => r.cells[0].textContent)"
        )

    assert (len(shows()), shows()[0]) == (100, "news/2020-02-01T09")
    found(browser, ".more")[0].click()
    assert len(shows()) == 200
    found(browser, "th button")[0].click()
    assert shows()[0] == "news/2020-01-01T06"
    found(browser, "input")[0].send_keys("NEWS 01-02T")
    assert shows() == [f"news/2020-01-02T{hour:02}" for hour in range(0, 24, 3)]


def test_a_new_report_drops_a_forgotten_person_and_nothing_else(cli, station, tmp_path):
    archive = shutil.copytree(station / "archive", tmp_path / "archive")
    pages = shutil.copytree(station / "pages", tmp_path / "pages")
    (pages / "people/notes.html").write_text("mine")
    served = ("--audio-root", station, "--audio-url", "https://radio.example/audio/")
    cli("report", "--archive", archive, "-o", pages, *served)
    link = '"https://radio.example/audio/a%20b/2024-04-01.opus"'
    assert any(link in page.read_text() for page in pages.rglob("*.html"))
    spkarchive.forget(archive=archive, name=NAME, yes=True)
    result = cli("report", "--archive", archive, "-o", pages, *served, "--json")
    validate(json.loads(result.stdout), "reports/report")
    texts = [page.read_text() for page in pages.rglob("*.html")]
    assert "mine" in texts
    assert not any("Hélène" in text for text in texts)
    assert not any(link in text for text in texts)  # It holds her speech.


def test_a_reused_file_name_does_not_play_another_show(sample, cluster, tmp_path):
    for show in ("interview", "morning"):
        audio = shutil.copy(sample / f"shows/{show}.opus", tmp_path / "monday.opus")
        spkarchive.index(audio=audio, archive=tmp_path / "archive", cluster=cluster)
    report = spkarchive.report(archive=tmp_path / "archive", output=tmp_path / "pages")
    assert (report.shows, report.without_audio) == (2, 1)
    [silent] = [p for p in tmp_path.glob("pages/shows/*") if "<audio" not in p.read_text()]
    assert "<h1>monday</h1>" in silent.read_text()


def test_a_folder_in_use_is_left_alone(cli, sample_archive, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    result = cli("report", "--archive", sample_archive, "-o", tmp_path)
    assert result.exit_code == 1
    assert "holds other files" in result.stderr
    assert (tmp_path / "index.html").read_text() == "mine"


def test_an_audio_root_must_hold_a_show(cli, archive, tmp_path):
    served = ("--audio-root", tmp_path / "elsewhere", "--audio-url", "https://radio.example")
    result = cli("report", "--archive", archive, "-o", tmp_path / "pages", *served)
    assert result.exit_code == 1
    assert "no show lies below" in result.stderr
    assert not (tmp_path / "pages").exists()


def test_shows_outside_the_audio_root_give_no_path_away(logger, tmp_path):
    served = {"audio_root": logger.archive.parent / "web", "audio_url": "https://radio.example"}
    report = spkarchive.report(archive=logger.copy(tmp_path), output=tmp_path / "pages", **served)
    assert [problem.cause for problem in report.unplayable] == ["it is not below --audio-root"]
    assert "../.." not in "".join(page.read_text() for page in tmp_path.rglob("*.html"))


def test_mp2_is_named_as_unplayable_or_copied_without_what_is_forgotten(browser, logger, tmp_path):
    settings = {"archive": logger.copy(tmp_path), "output": tmp_path / "pages"}
    [problem] = spkarchive.report(**settings).unplayable
    assert (problem.path, "--copy-audio" in problem.cause) == (str(logger.mp2), True)
    assert spkarchive.report(**settings, copy_audio=True).without_audio == 0
    browser.get((tmp_path / "pages" / show_page(logger.show)).as_uri())
    found(browser, ".turns button")[1].click()
    assert wait_for(browser, PLAYED_FROM) == pytest.approx([10.6], abs=1)
    [copy] = tmp_path.glob("pages/audio/*")
    copied, heard = samples_of(copy), logger.heard[:320_000]
    delay = correlate(copied[:320_800], heard, "valid").argmax()  # MP3 may add up to 50 ms.
    assert np.corrcoef(copied[delay:][:320_000], heard)[0, 1] > 0.9

    editor = Editor(Labels.open(str(settings["archive"])))
    editor.assign("Anne", editor.select(logger.show, 15))
    spkarchive.forget(archive=settings["archive"], name="Anne", yes=True)
    [copy] = tmp_path.glob("pages/audio/*")
    kept, erased = (samples_of(copy)[start * 16000 :][:80_000].std() for start in (2, 14))
    assert erased < 1e-4 < 1e-2 < kept


def test_an_interrupted_report_leaves_nothing_hidden_and_is_known(archive, tmp_path, monkeypatch):
    Editor(Labels.open(str(archive))).name_voice("Anne", "v0001")
    pages, seen = tmp_path / "pages", []
    (pages / "people").mkdir(parents=True)
    (pages / ".spkarchive-report").touch()
    (pages / f"people/.{'0' * 32}.part").write_text("Anne, left by an earlier release")

    def stop(path, content):
        seen.extend(file.name for file in pages.rglob(".*"))
        if path.name == "people.html":
            raise KeyboardInterrupt
        path.write_text(content.decode())

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pathlib.Path.write_bytes", stop)
        spkarchive.report(archive=archive, output=pages)
    assert set(seen) == {".spkarchive-report"}
    assert any("Anne" in page.read_text() for page in pages.rglob("*.html"))
    spkarchive.forget(archive=archive, name="Anne", yes=True)
    assert not any("Anne" in page.read_text() for page in pages.rglob("*.html"))


def test_a_copy_of_an_archive_does_not_rewrite_the_original_s_report(station, tmp_path):
    copy = shutil.copytree(station / "archive", tmp_path / "archive")
    assert rewrite_reports(str(copy), SILENT) == {str(station / "pages"): False}
