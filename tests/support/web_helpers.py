"""Archives for the tests of pages, and ways to look at a page in the browser."""

import av
import numpy as np

from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.manifest import write_manifest
from spkarchive.archive.reader import Archive, summary_name
from spkarchive.core.people import voice_id
from spkarchive.identities.history import history
from spkarchive.storage.files import key_of

HOSTILE_NAME = 'Hélène <img src=x onerror=alert(1)> & "co" </template></script>'
PLAYED_FROM = (
    "const a = document.querySelector('audio'); return a.played.length && [a.played.start(0)]"
)


def found(browser, selector):
    return browser.find_elements("css selector", selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())"
    return browser.execute_script(script, selector)


def follow(browser, text):
    browser.find_element("partial link text", text).click()


def wait_for(browser, condition):
    """The first true result of a script, or of a function."""
    from selenium.webdriver.support.wait import WebDriverWait

    check = condition if callable(condition) else lambda: browser.execute_script(condition)
    return WebDriverWait(browser, 60, 0.05).until(lambda _: check())


def overflowing(browser):
    """The elements that reach past the right edge of the window, or are cut off."""
    return browser.execute_script("""
        const isCut = (e) => e.matches("td, h1") && e.scrollWidth > e.clientWidth + 1;
        return [...document.querySelectorAll("body *:not(.axis span, .who *)")]
            .filter((e) => e.getBoundingClientRect().right > innerWidth || isCut(e))
            .map((e) => e.outerHTML.slice(0, 80));
    """)


def show_page(show_id):
    return f"shows/{key_of(show_id)}.html"


def history_of(archive):
    """What each edit says that is no attachment, as a process that starts now would read it."""
    return [e.says for e in history(Labels.open(str(archive))) if e.action != "attach"]


def voice_at(archive, show, second):
    labels = Labels.open(str(archive))
    turns = labels.turns_in([labels.ledger.show_indices[show]])
    [voice] = turns.voice[(turns.start <= 100 * second) & (100 * second < turns.end)]
    return voice_id(voice)


def write_mp2(path, left, right):
    """Stereo MPEG layer II at 48 kHz, as loggers write it, from samples at 16 kHz."""
    with av.open(str(path), "w", format="mp2") as media:
        stream = media.add_stream("mp2", 48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([left, right]), "fltp", "stereo")
        frame.sample_rate = 16000
        media.mux([*stream.encode(frame), *stream.encode(None)])
    return path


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
