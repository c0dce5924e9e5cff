"""Errors are one line, and with --json a document too."""

import errno
import json

import pytest


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ((), 1, "absent"),
        (("--no-such-flag",), 2, "--no-such-flag"),
        (("--collar", "-1"), 2, "collar"),
    ],
)
def test_an_error_is_a_json_document(cli, tmp_path, flags, status, words):
    result = cli("score", "der", tmp_path / "absent", tmp_path / "absent", *flags, "--json")
    assert result.exit_code == status
    assert words in json.loads(result.stdout)["error"]


def test_a_full_disk_anywhere_is_one_line(cli, tmp_path, monkeypatch):
    def run(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "clips/a.wav")

    monkeypatch.setattr("spkarchive.jobs.run", run)
    result = cli("status", "--archive", tmp_path)
    assert (result.exit_code, result.stderr) == (1, "error: clips/a.wav: No space left on device\n")
