"""The help, and mistakes on the command line."""

import os
import re
import subprocess
import sys

import pytest
from tiny_network import write_network
from typer.main import get_command

from spkarchive.cli.app import app


def plain(text):
    """Without colours, frames and line breaks."""
    return " ".join(re.sub(r"\x1b\[[\d;]*m|[│╭╮╰╯─]", "", text).split())


def all_commands(command, path=()):
    yield path
    for name, below in getattr(command, "commands", {}).items():
        yield from all_commands(below, (*path, name))


def test_every_command_has_help_that_shows_no_python_types(cli):
    for path in all_commands(get_command(app)):
        result = cli(*path, "--help")
        assert result.exit_code == 0
        assert "--help -h Show this message" in plain(result.output)
        assert not re.search(r"<\w", result.output), path


def test_commands_are_listed_in_the_order_of_use(cli):
    assert re.search(
        "Shows demo .* index .* People voices .* Models networks .* train", plain(cli("-h").output)
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("enroll --archive a one.wav two.wav", "one.wav is a file, not a name"),
        ("find --archive a one.wav", "--like seeks the speaker"),
        ("find --archive a Anne --since 31/03/2024", "--since: give a day as YYYY-MM-DD"),
        ("report --archive a -o r --audio-root x", "both --audio-root and --audio-url"),
        ("diarize one.wav -o one.rttm", "--output: give a folder, not a file"),
        ("report --archive a -o report.html", "--output: give a folder, not a file"),
        ("fix list", "--archive: it must be given"),
    ],
)
def test_a_mistake_is_told_in_the_words_of_the_command_line(
    cli, tmp_path, monkeypatch, line, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.wav").touch()
    result = cli(*line.split())
    assert result.exit_code == 2
    assert message in plain(result.stderr)
    assert [path.name for path in tmp_path.iterdir()] == ["one.wav"]


def test_a_name_that_starts_with_a_tilde_is_a_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~a.rttm").write_text("SPEAKER a 1 0 5 <NA> <NA> anne <NA> <NA>\n")
    assert cli("score", "der", "~a.rttm", "~a.rttm").exit_code == 0


@pytest.mark.slow
def test_a_terminal_is_told_of_compiling_only_while_nothing_is_cached(tmp_path):
    code = (
        "from spkarchive.cli.execute import _must_compile as must;"
        "from spkarchive.commands.demo import DemoJob;"
        "from spkarchive.core.diarization.viterbi import decode; import numpy as np;"
        "print(must(DemoJob())); decode(np.ones((1, 1), 'f4'), np.ones(1, 'f4'));"
        "print(must(DemoJob()))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert said.split() == ["True", "False"]


def test_output_is_utf_8_in_any_locale(tmp_path):
    (rttm := tmp_path / "a.rttm").write_bytes("SPEAKER 会议 1 0 5 <NA> <NA> a <NA> <NA>".encode())
    command = [sys.executable, "-m", "spkarchive", "score", "der", rttm, rttm]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert "会议" in printed.decode()


@pytest.mark.slow
def test_files_that_fail_while_they_are_resampled_leave_no_library_noise(sample, tmp_path):
    arguments = ["diarize", sample / "shows", "-o", tmp_path, "--channel", "3", "--no-networks"]
    arguments += ["--workers", "1"]
    done = subprocess.run([sys.executable, "-m", "spkarchive", *arguments], capture_output=True)
    assert (done.returncode, done.stderr) == (3, b"")


@pytest.mark.parametrize(
    "line", ["diarize -o out", "index --archive out", "enroll --archive out J"]
)
def test_a_network_that_the_model_does_not_know_is_warned_of_once(
    cli, cluster, sample, tmp_path, monkeypatch, line
):
    monkeypatch.chdir(tmp_path)
    network = write_network(tmp_path / "tiny.onnx")
    audio = sample / "enrol/john.opus"
    result = cli(*line.split(), audio, "--embedding", network, "--cluster", cluster)
    assert result.exit_code == 0
    assert result.stderr.count("warning: the model's thresholds are for another") == 1
