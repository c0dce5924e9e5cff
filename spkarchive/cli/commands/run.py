"""`spkarchive run`."""

from typing import Annotated

import typer

from spkarchive.cli import options
from spkarchive.cli.execute import execute_job


def run(
    job: Annotated[str, typer.Argument(metavar="JOB.toml", help="The job file.")],
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Change a parameter or a setting of the job."
        ),
    ] = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Run a job file: a command with its settings, in TOML."""
    from spkarchive.workflows.jobfile import load_job, typed_value

    flags = {"workers": workers, "cluster": cluster}
    overrides = {name: value for name, value in flags.items() if value is not None}
    for change in changes or []:
        name, equals, value = change.partition("=")
        if not equals:
            raise typer.BadParameter(f"{change!r} is not NAME=VALUE", param_hint="--set")
        overrides[name.strip()] = typed_value(value)
    execute_job(lambda: load_job(job, overrides), as_json)


def register(app: typer.Typer) -> None:
    app.command()(run)
