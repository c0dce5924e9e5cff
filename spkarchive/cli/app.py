"""The `spkarchive` command."""

import atexit
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from spkarchive import __version__
from spkarchive.cli import commands
from spkarchive.compute.garbage import collect_rarely

_PANELS = {
    "Shows": ("demo", "index", "status", "diarize"),
    "People": ("voices", "enroll", "find", "track", "fix", "forget"),
    "Results": ("report", "export", "score"),
    "Models": ("train", "impostors", "tune"),
    "Jobs and campaigns": ("run",),
}


class _Commands(TyperGroup):
    """Lays out the help: commands in the order in which they are needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        order = [name for names in _PANELS.values() for name in names]
        return sorted(self.commands, key=order.index)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for panel, names in _PANELS.items():
            for name in names:
                self.commands[name].rich_help_panel = panel  # type: ignore[attr-defined]
        _hide_types(self, ctx)
        return super().parse_args(ctx, args)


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


for _module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{_module.name}").register(app)


def _silence_the_exit() -> None:
    """soxr's bindings report a leak if the decoding of a file was cut off, as by Ctrl-C."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    atexit.register(_silence_the_exit)  # First, so that it runs last.
    collect_rarely()
    app(prog_name="spkarchive")
