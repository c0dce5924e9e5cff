"""The review server over HTTP: who may use it, its sound, and its edits."""

import io
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import soundfile
from web_helpers import history_of, show_page, voice_at

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.identities.corrections import Editor
from spkarchive.identities.update import writer_of
from spkarchive.storage.files import key_of
from spkarchive.web import live
from spkarchive.web.guard import host_names


def edit(client, action, **fields):
    return client.post("edit", json={"action": action, **fields})


def sound(response):
    return soundfile.read(io.BytesIO(response.raise_for_status().content), dtype="float32")


def test_every_route_needs_the_token(serve, archive):
    client = serve(archive)
    with httpx.Client(base_url=client.base_url, trust_env=False) as stranger:
        for route in client.server.review.routes():
            path, method = route.path.format(key=key_of("morning")), min(route.methods)
            for token in ("", "é", "0" * 48):
                assert stranger.request(method, path, params={"token": token}).status_code == 403
            if method == "GET" and "people/" not in path:
                assert client.get(path, params={"end": 1}).status_code == 200, path
        once = client.server.single_use_address
        for status in (200, 403):
            stranger.cookies.clear()
            assert stranger.get(once).status_code == status


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_other_hosts_and_origins_are_refused(serve, archive, host):
    client = serve(archive, host)
    assert client.server.address.startswith(f"http://{host}:")
    for headers in (
        {"Host": "radio.example"},
        {"Origin": "http://radio.example"},
        {"Origin": "null"},
        {"Origin": f"http://{host}:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        change = {"action": "ignore", "voices": ["v0001"]}
        assert client.post("edit", json=change, headers=headers).status_code == 403
        assert client.get(f"audio/{key_of('morning')}.wav", headers=headers).status_code == 403
    assert client.post("edit", data={"action": "ignore"}).status_code == 415
    assert history_of(archive) == []


def test_a_shared_server_goes_by_the_machine_s_name(monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "Logger")
    monkeypatch.setattr("socket.getfqdn", lambda: "logger.radio.example")
    own = {"logger", "logger.radio.example"}
    assert own < host_names("0.0.0.0", loopback=False)
    assert not own & host_names("127.0.0.1", loopback=True)


def test_bad_requests_get_their_cause_and_change_nothing(serve, archive, sample):
    client, show = serve(archive), key_of("morning")
    for path, status in {
        f"audio/{sample}/shows/morning.opus": 404,
        "audio/morning.wav": 404,
        "people/v9999.html": 404,
        f"audio/{show}.wav?start=nan": 400,
        f"clips/{show}.wav?start=9&end=3": 400,
        "people.html?sort=__class__": 400,
        "voices.html?skip=-1": 400,
    }.items():
        assert client.get(path).status_code == status, path
    for action, fields, cause in [
        ("forget", {"name": "Anne"}, "action"),
        ("name_voice", {"name": " ", "voices": ["v0001"]}, "name"),
        ("name_voice", {"name": "Anne", "voices": ["v0999"]}, "no voice"),
        ("assign", {"name": "Anne", "spans": [["morning", 0, 10**12]]}, "no stretch"),
        ("assign", {"name": "Anne", "spans": [["night", 0, 100]]}, "no longer has"),
        ("label_item", {"name": "advert", "subject": "r1-1"}, "no item"),
        ("undo", {}, "no edit"),
    ]:
        response = edit(client, action, **fields)
        assert (response.status_code, cause in response.text) == (400, True), response.text
    assert "later than until" in client.get("search.html?since=2024-02-01&until=2024-01-01").text
    assert history_of(archive) == []


def test_refusals_say_what_to_do_in_the_pages(serve, archive):
    client = serve(archive)
    for name, voice in (("Dr. Anne", "v0001"), ("Bert", "v0002")):
        edit(client, "name_voice", name=name, voices=[voice])
    for action, fields, cause, advice in [
        ("name_voice", {"name": "Cy", "voices": ["v0001"]}, "is named Dr. Anne.", "voice's page"),
        ("merge", {"voices": ["v0001", "v0002"]}, "Dr. Anne and Bert.", "voice's page"),
        ("name_voice", {"name": "S01", "voices": ["v0003"]}, "not a person.", "Give a name"),
        ("keep_apart", {"voices": ["v0003", "v0003"]}, "one voice.", "History"),
        ("ignore", {"voices": ["v0999"]}, "no voice", "People"),
        ("rename", {"subject": "Zoe", "name": "Cy"}, "no name", "People"),
        ("label_item", {"name": "advert", "subject": "r1-1"}, "no item", "again"),
        ("undo", {}, "no edit", "History"),
    ]:
        text = edit(client, action, **fields).text
        assert [part in text for part in (cause, advice, "`", "--")] == [1, 1, 0, 0], text


def test_search_and_completion_know_the_names_of_the_schedule_and_lists(serve, scheduled):
    client = serve(scheduled)
    turns = spkarchive.find(archive=scheduled, name="John").turns
    assert client.get("search.html?name=John").text.count(">Download<") == len(turns) > 0
    assert "ljspeech" in client.get("state").json()["names"]
    edit(client, "name_voice", name="LJ", voices=["v0002"])
    assert client.get("state").json()["names"] == ["LJ", "Cori", "John"]


def test_sound_is_the_indexed_channel_at_the_indexed_times(serve, logger):
    client, path = serve(logger.archive), f"audio/{key_of(logger.show)}.wav"
    samples, rate = sound(client.get(path))
    assert rate == 16000
    np.testing.assert_allclose(samples, logger.heard, atol=0.01)
    part = sound(client.get(path, params={"start": 20.5, "end": 23}))[0]
    np.testing.assert_allclose(part, logger.heard[328_000:368_000], atol=0.01)

    whole = client.get(path).content
    for asked, first, last in [("0-1", 0, 1), ("600001-600100", 600_001, 600_100)]:
        response = client.get(path, headers={"Range": f"bytes={asked}"})
        assert response.headers["Content-Range"] == f"bytes {first}-{last}/{len(whole)}"
        assert len(response.content) == last - first + 1
    ranged = client.get(path, headers={"Range": "bytes=640044-"}).content
    np.testing.assert_allclose(
        np.frombuffer(ranged, "<i2") / 32767, logger.heard[320_000:], atol=0.01
    )
    assert client.get(path, headers={"Range": f"bytes={len(whole)}-"}).status_code == 416


def test_a_clip_has_the_source_s_rate_and_a_telling_name(serve, logger):
    asked = {"start": 12, "end": 14.5, "who": 'Hélène "D"\r\n'}
    response = serve(logger.archive).get(f"clips/{key_of(logger.show)}.wav", params=asked)
    samples, rate = sound(response)
    assert (rate, len(samples)) == (48000, 120_000)
    assert np.corrcoef(samples[::3], logger.heard[192_000:232_000])[0, 1] > 0.99
    assert "H%C3%A9l%C3%A8ne" in response.headers["Content-Disposition"]
    assert response.headers["Content-Disposition"].endswith("2024-04-01_07-00-12.wav")


@pytest.mark.slow
def test_sound_and_edits_in_s3_and_sound_that_is_gone(serve, archive, sample, s3):
    import fsspec

    fs = fsspec.filesystem("s3")
    with writer_of(str(archive)) as writer:
        for show in list(writer.shows.values()):
            writer.shows.put(show._replace(location=f"{s3}/{show.id}.opus"))
        writer.commit()
    fs.put(str(archive), f"{s3}/archive", recursive=True)
    for show in ("morning", "evening"):
        fs.put(str(sample / "shows/morning.opus"), f"{s3}/{show}.opus")
    client = serve(f"{s3}/archive")
    here, other, gone = (
        client.get(f"audio/{key_of(show)}.wav?start=60&end=62")
        for show in ("morning", "evening", "interview")
    )
    truth, rate = soundfile.read(sample / "shows/morning.opus")
    assert np.corrcoef(sound(here)[0], truth[60 * rate : 62 * rate : rate // 16000])[0, 1] > 0.9
    assert (other.status_code, "has changed" in other.text) == (404, True)
    assert (gone.status_code, "interview.opus" in gone.text) == (404, True)
    edit(client, "name_voice", name="Anne", voices=["v0001"]).raise_for_status()
    assert history_of(f"{s3}/archive") == ["v0001 is Anne"]


def test_an_edit_is_the_one_that_the_command_makes(serve, cli, archive, tmp_path):
    twin = shutil.copytree(archive, tmp_path / "twin")
    client = serve(archive)
    edit(client, "name_voice", name="Anne", voices=["v0001"], by="the night desk")
    edit(client, "name_voice", name="v0002", voices=["v0003"])
    with writer_of(str(twin)):  # Held, so that the commands do not track either.
        for command in ("enroll Anne --voice v0001", "fix merge v0002 v0003"):
            assert cli(*command.split(), "--archive", twin).exit_code == 0
    served, typed = (Labels.open(str(one)).edits for one in (archive, twin))
    assert len(served) == 2
    for one, other in zip(served, typed, strict=True):
        unlike = {"id", "made", "by", "step"}
        assert one.model_dump(exclude=unlike) == other.model_dump(exclude=unlike)
    assert "<td>the night desk</td>" in serve(archive).get("history.html").text


def test_two_people_edit_at_once_during_a_run(serve, archive):
    clients = [serve(archive), serve(archive)]

    def name(number):
        return edit(clients[number % 2], "name_voice", name=f"Name {number}", voices=["v0001"])

    with writer_of(str(archive)), ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(name, range(6)))
    [winner] = [n for n, answer in enumerate(answers) if answer.is_success]
    assert sum(f"is named Name {winner}" in answer.text for answer in answers) == 5
    assert history_of(archive) == [f"v0001 is Name {winner}"]
    assert all(client.get("state").json()["names"] == [f"Name {winner}"] for client in clients)


def test_the_named_share_is_that_of_find(serve, archive):
    client = serve(archive)
    assert client.get("state").json()["named"] == 0
    everything = sum(voice.seconds for voice in spkarchive.voices(archive=archive).voices)
    edit(client, "name_voice", name="Anne", voices=["v0002"])
    named = spkarchive.find(archive=archive, name="Anne").seconds
    assert client.get("state").json()["named"] == pytest.approx(named / everything, abs=0.01)


def test_slow_totals_hold_up_no_page_but_never_show_the_forgotten(serve, archive, monkeypatch):
    editor = Editor(Labels.open(str(archive)))
    editor.name_voice("Anne", "v0001")
    go_on, queues = threading.Event(), live.Queues
    monkeypatch.setattr(live, "QUICK_CPU_SECONDS", -1)
    monkeypatch.setattr(live, "Queues", lambda site: go_on.wait(60) and queues(site))
    go_on.set()
    client = serve(archive)
    go_on.clear()
    edit(client, "name_voice", name="Bert", voices=["v0002"])
    assert client.get("state").json()["updating"]
    assert "data-stale" in client.get("people.html").text
    assert [voice in client.get("voices.html").text for voice in ("v0002", "v0003")] == [0, 1]
    assert "Bert" in client.get(show_page("evening")).text
    assert "evening" in client.get(f"people/{key_of('bert')}.html").text

    spkarchive.forget(archive=archive, name="Anne", yes=True)
    threading.Timer(0.2, go_on.set).start()
    for path in ("people.html", "state", "history.html", show_page("morning")):
        assert "Anne" not in client.get(path).raise_for_status().text
    tombstone = Labels.open(str(archive)).edits[-1].id
    assert "command line" in edit(client, "undo", subject=tombstone).text


def test_forgotten_speech_is_silent_wherever_sound_is_given_out(serve, archive, tmp_path):
    def levels(source, start):
        """The peaks within and after the forgotten stretch, which is from 12 to 18 s."""
        samples, rate = soundfile.read(source)
        parts = (samples[round((a - start) * rate) :][: 4 * rate] for a in (13, 19))
        return [round(float(np.abs(part).max()), 2) > 0 for part in parts]

    client, key = serve(archive), key_of("interview")
    paths = (f"audio/{key}.wav?start=10&end=30", f"clips/{key}.wav?start=10&end=30")
    assert [levels(io.BytesIO(client.get(path).content), 10) for path in paths] == [[1, 1]] * 2
    spkarchive.report(archive=archive, output=(pages := tmp_path / "pages"))
    editor = Editor(Labels.open(str(archive)))
    editor.assign("Brief", editor.select("interview", 12, 18))
    spkarchive.track(archive=archive, threshold=50)
    spkarchive.forget(archive=archive, name="Brief", yes=True)

    assert [levels(io.BytesIO(client.get(path).content), 10) for path in paths] == [[0, 1]] * 2
    found = spkarchive.find(
        archive=archive, name="v0001", path="interview", clips=tmp_path / "clips", margin=60
    )
    assert levels(found.turns[0].clip, 0) == [0, 1]
    assert "interview.opus" not in (pages / show_page("interview")).read_text()
    [problem] = spkarchive.report(archive=archive, output=pages).unplayable
    assert "forgotten speech" in problem.cause
    spkarchive.report(archive=archive, output=pages, copy_audio=True)
    assert [levels(copy, 0) for copy in pages.glob("audio/*")] == [[0, 1]]


def test_a_show_that_is_removed_meanwhile_leaves_the_pages(serve, archive, monkeypatch):
    monkeypatch.setattr(live, "QUICK_CPU_SECONDS", 60)
    client = serve(archive)
    assert "morning" in client.get("shows.html").text
    spkarchive.remove(archive=archive, shows=["morning"], yes=True)
    assert "morning" not in client.get("shows.html").text
    assert client.get(f"audio/{key_of('morning')}.wav").status_code == 404


@pytest.mark.parametrize("nothing", ["shows", "speech"])
def test_an_archive_without_shows_or_speech_has_all_its_pages(serve, scheduled, tmp_path, nothing):
    if nothing == "shows":
        spkarchive.remove(archive=scheduled, shows=["*"], yes=True)
    else:
        editor = Editor(Labels.open(str(scheduled)))
        editor.ignore_speech(editor.labels.spans_of(editor.labels.turns))
    client = serve(scheduled)
    for route in client.server.review.routes():
        if "{" not in route.path and "GET" in route.methods:
            client.get(route.path, params={"since": "2024-01-01"}).raise_for_status()
    expected = "no such show" if nothing == "shows" else "Nobody speaks"
    assert expected in client.get(show_page("morning")).text
    assert spkarchive.report(archive=scheduled, output=tmp_path / "pages").people == 0


def test_totals_do_not_depend_on_their_batches(serve, archive, monkeypatch):
    whole = serve(archive).get("people.html").text
    monkeypatch.setattr("spkarchive.web.totals.TURNS_PER_BATCH", 3)
    assert serve(archive).get("people.html").text == whole


def test_a_port_in_use_and_a_missing_archive_are_plain_errors(serve, cli, archive, tmp_path):
    port = serve(archive).base_url.port
    for where, cause in [(archive, f"port {port}"), (tmp_path / "nothing", "nothing")]:
        result = cli("review", "--archive", where, "--port", port, "--no-browser")
        assert (result.exit_code, cause in result.stderr) == (1, True)


def test_json_is_alone_on_standard_output(cli, archive, monkeypatch):
    monkeypatch.setattr("spkarchive.web.server.ReviewServer.wait", lambda _: None)
    result = cli("review", "--archive", archive, "--port", 0, "--no-browser", "--json")
    assert (json.loads(result.stdout)["edits"], "?token=" in result.stderr) == (0, True)


@pytest.mark.slow
def test_the_command_prints_its_address_and_tracks_the_last_edit_as_it_stops(archive):
    voice = voice_at(archive, "evening", 10)
    command = ["-m", "spkarchive", "review", "--archive", archive, "--port", "0", "--no-browser"]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            root, _, token = server.stdout.readline().split()[-1].partition("?")
            assert root.startswith("http://127.0.0.1:")
            change = {"action": "name_voice", "name": "John", "voices": [voice]}
            httpx.post(f"{root}edit?{token}", json=change, trust_env=False, timeout=60)
        finally:
            server.send_signal(signal.SIGINT)
        assert "1 edit saved" in server.communicate()[0]
    assert server.returncode == 0
    assert Labels.open(str(archive)).matches.name.tolist() == ["John"]
