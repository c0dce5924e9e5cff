"""What the reports of scores share."""

from pydantic import Field

from spkarchive.reports.base import Entry


class Unmatched(Entry):
    """Shows whose ids are not in every file."""

    without_hypothesis: list[str] = Field(default=[])
    """In the reference only: scored as if nobody was found."""
    without_reference: list[str] = Field(default=[])
    """In the hypothesis only: not scored."""
    without_uem: list[str] = Field(default=[])
    """In the reference but not in the UEM: scored whole."""


def percent(rate: float) -> str:
    return f"{100 * rate:.2f}"
