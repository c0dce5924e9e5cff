"""Job files and the Python API."""

import inspect
import json
import subprocess
import sys

import pytest
from scoring_helpers import invoke

import spkarchive

JOB = """
command = "score-der"
reference = "${corpus}/truth.rttm"
hypothesis = "guess.rttm"
collar = 0

[parameters]
corpus = "../corpus"
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Ten seconds are found. The job's corpus has 20 s of speech, and `mine` has 40."""
    for name, seconds in (("jobs/guess", 10), ("corpus/truth", 20), ("mine/truth", 40)):
        path = tmp_path / f"{name}.rttm"
        path.parent.mkdir()
        path.write_text(f"SPEAKER show 1 0 {seconds} <NA> <NA> x <NA> <NA>\n")
    (tmp_path / "jobs/job.toml").write_text(JOB)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "jobs/job.toml"


def der(*arguments):
    result = invoke(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["der"]


def test_flags_file_and_function_agree(job):
    files = {"reference": "corpus/truth.rttm", "hypothesis": job.with_name("guess.rttm")}
    assert der("run", job) == der("score", "der", *files.values(), "--collar", 0) == 0.5
    assert spkarchive.run(job).der == spkarchive.score_der(**files, collar=0).der == 0.5


def test_paths_given_with_set_start_at_the_working_folder(job):
    assert der("run", job, "--set", "corpus=mine") == 0.75
    assert der("run", job, "--set", "hypothesis=mine/truth.rttm") == 1
    assert der("run", job, "--set", "corpus=mine", "--set", "collar=5") == 25 / 30
    assert spkarchive.run(job, corpus="mine").der == 0.75


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_as_windows_saves_it_and_people_type_it(job, encoding):
    text = JOB.replace("score-der", "Score DER").replace("collar", "Skip-Overlap = true\nCollar")
    job.write_text(text, encoding=encoding, newline="\r\n")
    assert der("run", job) == 0.5


@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("collar", "colar", [], "unknown key 'colar'; did you mean 'collar'?"),
        ("[parameters]", "[parameter]", [], "unknown key 'parameter'; did you mean 'parameters'?"),
        ("command", "comand", [], "unknown key 'comand'; did you mean 'command'?"),
        ("score-der", "scor-der", [], "did you mean 'score-der'?"),
        ("${corpus}", "${corpse}", [], "did you mean 'corpus'?"),
        ("${corpus}", "a/${corpus}", [], "must come first"),
        ("../corpus", "", [], "add --set corpus=PATH"),
        ('hypothesis = "guess.rttm"', "", [], "'hypothesis' is missing"),
        ("= 0", "= -1", [], "collar = -1: Input should be greater"),
        ("= 0", "= 0,25", [], "line 5"),
        ("= 0", "= 0\nCOLLAR = 1", [], "'collar' is given twice"),
        ("guess.rttm", r"C:\data\guess.rttm", [], "single quotes"),
        ("", "", ["--set", "corpos=x"], "did you mean 'corpus'?"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(job, old, new, flags, message):
    job.write_text(JOB.replace(old, new))
    result = invoke("run", job, *flags)
    assert result.exit_code == 1
    assert str(job) in result.stderr
    assert message in result.stderr


def test_functions_describe_and_check_their_settings():
    assert "score_der" in dir(spkarchive)
    assert inspect.signature(spkarchive.score_der).parameters["collar"].default == 0.25
    with pytest.raises(spkarchive.UserError, match="did you mean 'collar'"):
        spkarchive.score_der(reference="a", hypothesis="b", colar=0)


def test_importing_the_package_and_its_command_line_loads_nothing_heavy():
    code = "import sys, spkarchive.cli.app; print(*{'numpy', 'pydantic', 'dask'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_commands_that_only_read_load_neither_numba_nor_scipy():
    """Loading those takes longer than most answers do."""
    modules = [f"spkarchive.commands.{name}" for name in ("find", "voices", "status", "export")]
    code = f"import sys, {', '.join(modules)}; print(*{{'numba', 'scipy'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
