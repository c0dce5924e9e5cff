"""From flags to a job, and from its report to the terminal and the exit status."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from spkarchive.cli.flags import flag, in_flags
from spkarchive.compute.launch.fork_server import allow_fork_server, start_fork_server
from spkarchive.errors import UserError
from spkarchive.logs import printing_log

if TYPE_CHECKING:
    from spkarchive.reports import Report
    from spkarchive.settings import Job

_NOT_A_NAME = {
    "enroll": "give the name first, or a list with --list",
    "find": "--like seeks the speaker of a recording",
}


def execute(
    command: str, as_json: bool, verbose: bool, preview: bool = False, **flags: Any
) -> None:
    """Run `command`. A job that erases data, which has the setting `yes`, asks first."""
    from spkarchive.cli.progress import ShownProgress
    from spkarchive.jobs import run

    progress = ShownProgress()
    try:
        # With --json, standard output holds nothing else, such as the address of `review`.
        prints = redirect_stdout(sys.stderr if as_json else sys.stdout)
        with printing_log(verbose), _sigterm_as_ctrl_c(), prints:
            job = _job_from_file(**flags) if command == "run" else _job_from_flags(command, flags)
            if sys.stderr.isatty() and _must_compile(job):
                progress.note("The first run compiles some code, which takes up to half a minute.")
            if command != "run" and hasattr(job, "yes"):
                if not (job.yes or preview):
                    _print(shown := run(job, progress), err=True)
                    typer.confirm("Erase it?", abort=True, err=True)
                    if hasattr(shown, "plan"):  # The archive may have changed in the meantime.
                        job = job.model_copy(update={"plan": shown.plan})
                job = job.model_copy(update={"yes": not preview})
            report = run(job, progress)
    except (UserError, OSError, MemoryError) as error:
        progress.note(f"error: {_cause(error)}")
        if as_json:
            print_json_error(_cause(error))
        raise typer.Exit(1) from None
    except KeyboardInterrupt as stop:
        advice = getattr(stop, "__notes__", ["Run the same command to go on."])
        progress.note(message := " ".join(["Stopped. Nothing is half-written.", *advice]))
        if as_json:
            print_json_error(message)
        raise typer.Exit(128 + (stop.args[0] if stop.args else signal.SIGINT)) from None
    except typer.Abort:
        progress.note(message := "Nothing was erased. --yes erases without asking.")
        if as_json:
            print_json_error(message)
        raise typer.Exit(1) from None
    progress.clear()
    try:
        _print(report, as_json)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # As after `| head`.
            progress.note(f"error: cannot write the output: {_cause(error)}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python tries again as it exits.
        raise typer.Exit(1) from None
    raise typer.Exit(report.exit_status())


def warm_up(arguments: list[str]) -> None:
    """Before any heavy import: let another core load what local workers will need.

    The other commands often need no workers, and start that process once they do.
    """
    words = {argument.partition("=")[0] for argument in arguments}
    allow_fork_server()
    always_parallel = {"demo", "impostors", "index", "train", "tune"}.intersection(arguments[:1])
    if always_parallel and words.isdisjoint({"--cluster", "--dry-run", "--help", "-h"}):
        start_fork_server(networks="--no-networks" not in words)


def print_json_error(message: str) -> None:
    from spkarchive.wording import printable  # It brings pydantic, which `--help` does without.

    typer.echo(json.dumps({"error": printable(message)}, indent=2))


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _print(report: "Report", as_json: bool = False, err: bool = False) -> None:
    text = report.model_dump_json(indent=2) if as_json else report.render()
    typer.echo(text.encode(errors="backslashreplace"), err=err)  # UTF-8, whatever the locale.


def _job_from_flags(command: str, flags: dict[str, Any]) -> "Job":
    from pydantic import ValidationError

    from spkarchive.jobs import job_type

    if command == "enroll" and flags.get("reference") and "name" in flags:
        flags["audio"] = [flags.pop("name"), *flags.get("audio", [])]
    # Else `enroll clips/*.wav` would name a person after the first of the files.
    if command in _NOT_A_NAME and os.path.isfile(name := flags.get("name", "")):  # noqa: PTH113
        raise typer.BadParameter(f"{name} is a file, not a name: {_NOT_A_NAME[command]}")
    kind = job_type(command)
    try:
        return kind.model_validate({k: v for k, v in flags.items() if v is not None})
    except ValidationError as error:
        mistake = error.errors()[0]
    message = in_flags(mistake["msg"].removeprefix("Value error, "), list(kind.model_fields))
    if mistake["type"] == "missing":
        message = "it must be given"
    elif mistake["type"].startswith("date_"):
        message = "give a day as YYYY-MM-DD"
    key = mistake["loc"]
    raise typer.BadParameter(message, param_hint=flag(key[0]) if key else None)


def _job_from_file(job: str, changes: list[str] | None = None, **overrides: Any) -> "Job":
    from spkarchive.jobs import load_job, typed_value

    for change in changes or []:
        name, equals, value = change.partition("=")
        if not equals:
            raise typer.BadParameter(f"{change!r} is not NAME=VALUE", param_hint="--set")
        overrides[name.strip()] = typed_value(value)
    return load_job(job, overrides)


def _must_compile(job: "Job") -> bool:
    from spkarchive.compute.profiles import ClusterOptions

    if not isinstance(job, ClusterOptions) or job.cluster:
        return False
    from spkarchive.core.diarization.viterbi import decode
    from spkarchive.core.jit import is_cached

    return not is_cached(decode)


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt(number)

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except Exception:
        if received:  # A library made another error of it, as an interrupted import does.
            raise KeyboardInterrupt(received[0]) from None
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
