"""The `spkarchive` command: a subcommand for each job, and `run` for job files."""

import atexit
import os
import sys
from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from spkarchive import __version__
from spkarchive.cli.execute import execute, print_json_error, warm_up
from spkarchive.cli.flags import Schema, job_schemas, parameters, settings_of
from spkarchive.compute.garbage import collect_rarely

_PANELS = {
    "Shows": ("demo", "index", "status", "remove", "diarize"),
    "People": ("voices", "enroll", "track", "fix", "forget", "review"),
    "Questions": ("find", "repeats", "attach"),
    "Results": ("report", "export", "score"),
    "Models": ("networks", "train", "impostors", "tune"),
    "Jobs and campaigns": ("run",),
}


def _switch(name: str, flag: str, text: str) -> Parameter:
    annotation = Annotated[bool, typer.Option(flag, help=text)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=False, annotation=annotation)


_PRINTING = (
    _switch("as_json", "--json", "Print one JSON document, and nothing else."),
    _switch("verbose", "--verbose", "Show the log, with tracebacks, on standard error."),
)
_DRY_RUN = _switch("preview", "--dry-run", "Only say what would be erased.")


class _Commands(TyperGroup):
    """Lays out the help: commands in the order in which they are needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        order = [name for names in _PANELS.values() for name in names]
        return sorted(self.commands, key=[*order, *self.commands].index)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for panel, names in _PANELS.items():
            for name in self.commands.keys() & set(names):
                self.commands[name].rich_help_panel = panel  # type: ignore[attr-defined]
        _hide_types(self, ctx)
        ctx.meta["as_json"] = "--json" in args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """With --json, a mistake in the flags or an internal error is a JSON document too."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if ctx.meta["as_json"] and not isinstance(error, typer.Exit):
                print_json_error(getattr(error, "format_message", error.__repr__)())
            raise


def _hide_types(command: Any, ctx: Any) -> None:
    """Typer would print `--json <bool>`, as if it took a value, and `audio <list[str]>`."""
    for parameter in command.get_params(ctx):
        if parameter.param_type_name == "argument":
            parameter.metavar = parameter.metavar or parameter.name.upper()
            parameter.display_type_rich = lambda ctx: None
        elif parameter.is_flag:
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_types(subcommand, ctx)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"spkarchive {__version__}")
        raise typer.Exit


@app.callback()
def _spkarchive(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Who spoke when, across whole radio archives."""


def _signed(function: Callable[..., None], flags: Iterable[Parameter]) -> Callable[..., None]:
    """The function with the signature from which Typer makes its flags."""
    context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
    signature = Signature([context, *flags])
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return function


def _command(command: str, flags: Iterable[Parameter], **fixed: str) -> Callable[..., None]:
    def call(context: typer.Context, **given: Any) -> None:
        before = context.parent.params if context.parent and fixed else {}  # `fix --archive A list`
        flags: dict[str, Any] = before | {k: v for k, v in given.items() if v is not None} | fixed
        execute(command, **flags)

    return _signed(call, [*flags, *_PRINTING])


def _with_actions(command: str, schema: Schema) -> typer.Typer:
    """A group such as `fix`. The settings that no action claims may stand before or after it."""
    actions = schema["x-actions"]
    claimed = {key for a in actions.values() for key in a["required"] + a["optional"] + a["flags"]}
    shared = [key for key in settings_of(schema) if key not in {*claimed, "action"}]
    callback = _signed(lambda **_: None, parameters(schema, (), shared, ()))
    group = typer.Typer(no_args_is_help=True, help=schema["description"], callback=callback)
    for name, action in actions.items():
        arguments, required = action["required"] + action["optional"], action["required"]
        flags = parameters(schema, arguments, action["flags"] + shared, required)
        group.command(name, help=action["help"])(_command(command, flags, action=name))
    return group


def _add_jobs() -> None:
    score = typer.Typer(no_args_is_help=True, help="Score results against a reference.")
    app.add_typer(score, name="score")
    for command, schema in job_schemas().items():
        if schema["x-actions"]:
            app.add_typer(_with_actions(command, schema), name=command)
        elif (arguments := schema["x-arguments"]) is not None:
            options = [key for key in settings_of(schema) if key not in arguments]
            flags = [*parameters(schema, arguments, options, schema["required"])]
            flags += [_DRY_RUN] if "yes" in options else []
            group, name = (score, command[6:]) if command.startswith("score-") else (app, command)
            group.command(name, help=schema["description"])(_command(command, flags))


def _add_run() -> None:
    job = Annotated[str, typer.Argument(metavar="JOB.toml", help="The job file.")]
    text = "Change a parameter or a setting of the job."
    changes = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help=text)]
    flags = [
        Parameter("job", Parameter.KEYWORD_ONLY, annotation=job),
        Parameter("changes", Parameter.KEYWORD_ONLY, default=None, annotation=changes),
        *parameters(job_schemas()["index"], (), ("workers", "cluster"), ()),
    ]
    text = "Run a job file: a command with its settings, in TOML."
    app.command("run", help=text)(_command("run", flags))


_add_jobs()
_add_run()


def _silence_the_exit() -> None:
    """soxr's bindings report a leak if the decoding of a file was cut off, as by Ctrl-C."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    atexit.register(_silence_the_exit)  # First, so that it runs last.
    collect_rarely()
    warm_up(sys.argv[1:])
    app(prog_name="spkarchive")
