"""From flags to a job, and from its report to the terminal and the exit status."""

import logging
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from spkarchive.errors import UserError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

    from spkarchive.settings.base import Job


def execute(command: str, as_json: bool = False, **flags: Any) -> None:
    """Run `command`. A flag that is None was not given, and keeps the job's default."""
    from pydantic import ValidationError

    from spkarchive.workflows.registry import job_type

    kind = job_type(command)
    try:
        job = kind.model_validate({k: v for k, v in flags.items() if v is not None})
    except ValidationError as error:
        raise _in_flags(error.errors()[0], kind) from None
    execute_job(lambda: job, as_json)


def _in_flags(mistake: "ErrorDetails", kind: "type[Job]") -> typer.BadParameter:
    """A job speaks of `max_speakers`, and its command of `--max-speakers`."""

    def flag(key: object) -> str:
        return f"--{key}".replace("_", "-")

    message = re.sub(
        r"\b[a-z]+_[a-z_]+\b",
        lambda word: flag(word[0]) if word[0] in kind.model_fields else word[0],
        mistake["msg"].removeprefix("Value error, "),
    )
    if mistake["type"] == "missing":
        message = "it must be given"
    elif mistake["type"].startswith("date_"):
        message = "give a day as YYYY-MM-DD"
    place = mistake["loc"]
    return typer.BadParameter(message, param_hint=flag(place[0]) if place else None)


def execute_job(load: "Callable[[], Job]", as_json: bool) -> None:
    """A mistake in loading the job is told like one in running it."""
    from spkarchive.cli.progress import ShownProgress
    from spkarchive.workflows.registry import run

    progress = ShownProgress()
    try:
        with _as_a_command():
            job = load()
            if sys.stderr.isatty() and _must_compile(job):
                progress.note("The first run compiles some code, which takes up to half a minute.")
            report = run(job, progress)
    except UserError as error:
        progress.note(f"error: {error}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt as stop:
        progress.note("Stopped. Nothing is half-written; run the same command to go on.")
        raise typer.Exit(128 + (stop.args[0] if stop.args else signal.SIGINT)) from None
    progress.clear()
    shown = report.model_dump_json(indent=2) if as_json else report.render()
    typer.echo(shown.encode(errors="backslashreplace"))  # UTF-8, whatever the locale.
    raise typer.Exit(report.exit_status())


def _must_compile(job: "Job") -> bool:
    from spkarchive.settings.base import ClusterOptions

    if not isinstance(job, ClusterOptions) or job.cluster:
        return False
    from spkarchive.diarization.viterbi import decode
    from spkarchive.jit import is_cached

    return not is_cached(decode)


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Silence the libraries' logs, and let SIGTERM unwind as Ctrl-C does."""

    def interrupt(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    before = signal.signal(signal.SIGTERM, interrupt)
    logging.disable()  # For good: Dask logs what a stop cut short as late as the exit.
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
