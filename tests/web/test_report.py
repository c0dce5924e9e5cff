"""`report`: the pages, as a browser shows and plays them."""

import json
import re
import shutil
from html import unescape
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from browser import chromium
from scoring_helpers import validate

import spkarchive
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.manifest import write_manifest
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.formats.annotations import read_annotations

NAME = 'Hélène <img src=x onerror=alert(1)> & "co" </template></script>'
SHOW = "2024-03-05 #1 <i>100%?"


def crowd_out(location, shows, speakers, turns, voices):
    """Give an archive that many hour-long shows, as its catalog and ledger would hold them."""
    archive, rng = Archive(str(location)), np.random.default_rng(0)
    model = next(iter(archive.shows.values()))
    hours = np.datetime64("2020-01-01T06") + 3 * np.arange(shows)
    made = [
        model._replace(id=f"news/{hour}", location=f"/radio/{hour}00.mp3", seconds=3600)
        for hour in hours
    ]
    archive.shows.drop(list(archive.shows))
    for show in made:
        archive.shows.put(show)
    write_manifest(
        archive.root, archive.manifest.model_copy(update={"shows": archive.shows.save()})
    )
    edges = np.sort(rng.integers(0, 360_000 - 2 * turns, (shows, turns + 1))) + np.arange(turns + 1)
    speaking = rng.integers(0, speakers, (shows, turns)) + speakers * np.arange(shows)[:, None]
    Ledger.of(
        show=[show.id for show in made],
        summary=list(map(summary_name, made)),
        speaker_show=np.repeat(range(shows), speakers),
        seconds=np.full(shows * speakers, 60),
        voice=1 + voices * rng.random(shows * speakers) ** 6,
        confidence=np.full(shows * speakers, 0.9),
        turn_speaker=speaking.ravel(),
        turn_frames=np.c_[edges[:, :-1].ravel(), edges[:, 1:].ravel()],
        next_voice=[voices + 1],
    ).write(archive.root)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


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


def found(browser, selector):
    return browser.find_elements("css selector", selector)


def follow(browser, text):
    browser.find_element("partial link text", text).click()


def wait_for(browser, script):
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(script))


PLAYING = "const a = document.querySelector('audio'); return a.played.length && [a.played.start(0)]"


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
    assert wait_for(browser, PLAYING) == pytest.approx([sum(johns[-1][:2]) / 2], abs=1)
    wait_for(browser, "return document.querySelector('.turns [aria-current]')")
    assert NAME in found(browser, ".turns [aria-current]")[0].text
    assert browser.get_log("browser") == []


def test_a_name_stays_text_and_looks_like_a_suggestion(browser, station):
    browser.get((station / "pages/shows.html").as_uri())
    assert NAME in [link.text for link in found(browser, "a.suggested")]
    follow(browser, "Hélène")
    assert found(browser, "h1")[0].text == NAME
    assert all("suggested" in row.text for row in found(browser, "tbody tr"))
    listen = found(browser, "[data-audio]")[0]
    start = float(listen.get_dom_attribute("data-audio").split("#t=")[1].split(",")[0])
    listen.click()
    assert wait_for(browser, PLAYING) == pytest.approx([start], abs=0.1)
    for page in station.glob("pages/**/*.html"):
        assert "<img" not in page.read_text()
        assert "<i>100" not in page.read_text()


def test_every_link_leads_to_a_file_on_the_disk(station):

    pages = list(station.glob("pages/**/*.html"))
    assert len(pages) >= 3 + 2 + 1
    for page in pages:
        for link in re.findall(r'(?:href|src|data-audio)="([^"]*)"', page.read_text()):
            assert (page.parent / unquote(urlsplit(unescape(link)).path)).is_file()


def test_audio_that_has_moved_is_said_to_be_missing(browser, station, tmp_path):
    browser.get((shutil.copytree(station / "pages", tmp_path / "p") / "shows.html").as_uri())
    follow(browser, "2024-04-01")
    wait_for(browser, "return !document.querySelector('.player .warning').hidden")
    browser.get_log("browser")


def test_long_lists_are_paged_searched_and_sorted(browser, archive, tmp_path):
    crowd_out(archive, shows=250, speakers=3, turns=6, voices=50)
    spkarchive.report(archive=archive, output=tmp_path / "pages")
    browser.get((tmp_path / "pages/shows.html").as_uri())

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
    spkarchive.forget(archive=archive, name=NAME, yes=True)
    served = ("--audio-root", station, "--audio-url", "https://radio.example/audio/")
    result = cli("report", "--archive", archive, "-o", pages, *served, "--json")
    validate(json.loads(result.stdout), "reports/report")
    texts = [page.read_text() for page in pages.rglob("*.html")]
    assert "mine" in texts
    assert not any("Hélène" in text for text in texts)
    assert any('"https://radio.example/audio/a%20b/2024-04-01.opus"' in text for text in texts)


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
