import sys

import pytest

from spkarchive.cli import progress


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_hours_speed_and_time_left(capsys, monkeypatch, terminal):
    now = [0.0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "100")
    shown = progress.ShownProgress()
    shown.stage("Indexing", 400)
    for now[0] in range(10, 70, 10):
        shown.advance(100 / 6, 6000)
    out, err = capsys.readouterr()
    line = "Indexing: 25%, 3.0 min left, 10.0 h of audio in 60.0 s, 600 times real time"
    assert out == ""
    assert err.endswith(f"\r\x1b[K{line}") if terminal else err == f"{line}\n"
