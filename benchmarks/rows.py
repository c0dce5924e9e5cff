"""A row of a benchmark's table, and whether it meets its target."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    missed: bool = False


def at_least(what: str, value: float, target: float, form: str = "{:.1f}", more: str = "") -> Row:
    """`form` shows a number with its unit, and `more` follows the measured one."""
    return Row(what, form.format(value) + more, f"{form.format(target)} or more", value < target)


def at_most(what: str, value: float, target: float, form: str = "{:.1f}", more: str = "") -> Row:
    return Row(what, form.format(value) + more, f"{form.format(target)} or less", value > target)
