"""What reports say about the annotations that `--segments` names."""

from spkarchive.reports.base import Entry
from spkarchive.reports.wording import Printable


class UnmatchedSegments(Entry):
    without_segments: list[Printable]
    """Shows that the annotations lack."""
    without_audio: list[Printable]
    """Ids in the annotations that match no show, or several."""
