"""The examples of the README and the docs run as shown, and their links lead somewhere.

An example is a code block, or inline code that is a whole `spkarchive` command. A page's examples
run in order, in a folder that holds the sample under the names that the docs use.
"""

import re
import shlex
import shutil
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
from markdown_it import MarkdownIt
from people_helpers import samples_of
from scoring_helpers import REPOSITORY
from tiny_network import write_network
from typer.main import get_command

from spkarchive import jobs
from spkarchive.cli.app import app
from spkarchive.compute.profiles import chosen_profile
from spkarchive.formats.spreadsheets import read_speakers

PAGES = {page.stem: page for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/*/*.md"))}
SLOW = {"campaign", "interviews", "networks", "retrain"}

# These are only taken as far as a valid job: flags, job file and cluster profile.
ONLY_CHECKED = {
    r"^spkarchive review ": "serves until Ctrl-C; tests/web runs it, on loopback only",
    r"^spkarchive networks -": "needs the hub; test_networks runs it against a stand-in",
    r"--cluster|://": "names other machines; the tests of clusters, S3 and reports cover it",
    r"jobs/(?!nightly-index|interviews\.toml --set interviews=)|\.\./shared": "needs a corpus",
}
# Of these, the make targets, extras and files of the repository that they name must exist.
OTHER_PROGRAMS = {
    "make": "installs packages; .ci/run runs the targets",
    "pip": "installs packages; .ci/run installs a wheel and from git",
    "python": "the benchmarks need a whole corpus",
    "dask": "listens beyond loopback; test_scheduler runs the same from deploy/kubernetes",
    "export": "goes with dask",
    "deploy/make-tls.sh": "writes to /etc; test_scheduler runs it",
}
_CRONTAB = r"^([\d*]+ ){5}(umask \d+ && )?cd \S+ && (/\S+/(?=spkarchive ))?"
LEAVES_THE_FOLDER = re.compile(r"[ =\"'](/\w|~|\.\./)|://")
COPIES = {
    "transcripts": ("transcripts",),
    "shows": ("shows", "dev", "references", "pyannote-output", "radio/news", "recordings/news"),
    "enrol": ("enrol", "radio/talk", "recordings/talk"),
}
CONVERTED = {
    "show.mp3": "shows/morning.opus",
    "interview.wav": "shows/interview.opus",
    "interviews/interview.wav": "shows/interview.opus",
    "logger/31-03-2024/0700.mp3": "enrol/john.opus",
    "anne.wav": "enrol/cori.opus",
}


@cache
def tokens(page):
    """All of a page's tokens in order, those inside paragraphs and tables too."""
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def examples(page):
    """(language, text), with one shell command at a time."""
    for token in tokens(page):
        if token.type == "fence" and token.info not in ("", "sh"):
            yield token.info, token.content
        elif token.type in ("fence", "code_block"):
            for line in filter(str.strip, token.content.replace("\\\n", "").splitlines()):
                yield "sh", re.sub(_CRONTAB, "", line)
        elif token.type == "code_inline" and re.match(r"spkarchive \w+ .", token.content):
            yield "sh", token.content


def runs(language, text):
    if language != "sh":
        return language != "text"
    return text.startswith("spkarchive ") and not any(re.search(p, text) for p in ONLY_CHECKED)


def runnable(name):
    return [example for example in examples(PAGES[name]) if runs(*example)]


@pytest.fixture(scope="module")
def material(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for source, copies in COPIES.items():
        for name in copies:
            shutil.copytree(sample / source, folder / name)
    for name, source in CONVERTED.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, samples_of(sample / source), 16000)
    for table in sample.glob("*.csv"):
        shutil.copy(table, folder)
    for place in (folder, folder / "interviews"):
        shutil.copy(sample / "shows/interview.rttm", place)
    for name in ("jobs", "cluster"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(sample.parent / "model.zip", folder / "station.zip")
    write_network(folder / "campplus.onnx")
    write_network(folder / "other.onnx", seed=1)
    return folder


@pytest.fixture
def folder(material, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(material, tmp_path / "work"))


@pytest.mark.parametrize("name", sorted(filter(runnable, PAGES)))
def test_a_page_runs_as_shown(name, request, folder, cli, cluster, sample_archive, monkeypatch):
    if name in SLOW and not request.config.getoption("--system"):
        pytest.skip("slow: `make test-system` runs it")
    running = SimpleNamespace(scheduler_address=cluster, security=None)
    monkeypatch.setattr(
        "spkarchive.compute.launch.client.local_cluster", lambda *_: nullcontext(running)
    )
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)
    shown = runnable(name)
    # A page starts with the sample's archive, unless it makes its own.
    if not any(re.search(r"index\W+(audio\W+)?shows|\"index\"", text) for _, text in shown):
        shutil.copytree(sample_archive, "archive")
    names = {}
    for language, text in shown:
        assert not LEAVES_THE_FOLDER.search(text), text
        if language == "python":
            exec(compile(text, f"an example in {name}.md", "exec"), names)
        elif language == "toml":
            save_job(text)
        elif language == "csv":
            Path("list.csv").write_text(text, encoding="utf-8")
            assert len(read_speakers("list.csv")) == len(text.splitlines()) - 1
        else:
            assert language == "sh", f"nothing runs a block of {language}"
            result = cli(*shlex.split(text, comments=True)[1:])
            assert result.exit_code == 0, f"{text}\n{result.output}"
    if name == "python":
        assert names["airtime"].idxmax() == "John"
        assert names["nearest"].shape == (8,)


def save_job(text):
    """Under the name in its first line."""
    Path(re.match(r"# (\w+\.toml)\n", text)[1]).write_text(text, encoding="utf-8")


def test_every_command_is_valid_even_if_it_is_not_run(folder, cli, monkeypatch):
    class Valid(Exception):
        pass

    def stop(job, progress):
        if getattr(job, "cluster", None):
            chosen_profile(job)
        raise Valid

    monkeypatch.setattr(jobs, "run", stop)
    for name, page in PAGES.items():
        for language, text in examples(page):
            if language == "toml":
                save_job(text)
            if language != "sh" or (runs(language, text) and name not in SLOW):
                continue
            program, *arguments = shlex.split(text, comments=True)
            if program == "spkarchive":
                with pytest.raises(Valid):
                    pytest.fail(f"{name}: {text}\n{cli(*arguments).output}")
            else:
                assert program in OTHER_PROGRAMS, f"{name}: nothing runs {text}"


def test_flags_targets_extras_and_files_that_are_mentioned_exist():
    def flags(command):
        own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        return own.union({"--help"}, *map(flags, getattr(command, "commands", {}).values()))

    root = get_command(app)
    makefile, project = ((REPOSITORY / name).read_text() for name in ("Makefile", "pyproject.toml"))
    for name, page in PAGES.items():
        inline = [token.content for token in tokens(page) if token.type == "code_inline"]
        for text in inline:
            first = text.removeprefix("spkarchive ").split()[0]
            if first in root.commands or first.startswith("--"):
                known = flags(root.commands.get(first, root)) | {"--dashboard-address"}  # Dask's
                assert set(re.findall(r"--[a-z-]+", text)) <= known, f"{name}: {text}"
        for text in inline + [text for language, text in examples(page) if language == "sh"]:
            for target in re.findall(r"^make ([\w-]+)", text):
                assert f"\n{target}:" in makefile, f"{name}: {text}"
            for extra in re.findall(r"\.\[(\w+)\]", text):
                assert f"\n{extra} = [" in project, f"{name}: {text}"
            for module in re.findall(r"python -m (benchmarks[\w.]*)", text):
                assert any(REPOSITORY.glob(module.replace(".", "/") + "*")), f"{name}: {text}"
            folders = r"cluster|deploy|jobs|schemas|spkarchive|tests|tools"
            for path in re.findall(rf"(?<![\w/])(?:{folders})/[\w./-]*", text):
                assert (REPOSITORY / path).exists(), f"{name}: {text}"


def anchors(page):
    found = tokens(page)
    titles = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_resolve_and_the_readme_lists_every_page():
    listed = set()
    for name, page in PAGES.items():
        for token in tokens(page):
            link = token.attrGet("href") or token.attrGet("src")
            if not link or "://" in link:
                continue
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{name}: {link}"
            assert not anchor or anchor in anchors(target), f"{name}: {link}"
            if name == "README":
                listed.add(target)
    assert set(REPOSITORY.glob("docs/*/*.md")) <= listed
