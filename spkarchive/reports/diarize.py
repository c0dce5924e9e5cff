"""The report of `diarize`."""

from spkarchive.reports.base import Entry
from spkarchive.reports.files import FileProblem, FilesReport, problem_lines
from spkarchive.reports.segments import UnmatchedSegments
from spkarchive.reports.wording import Printable, counted, duration


class DiarizedShow(Entry):
    path: Printable
    seconds: float
    speech_seconds: float
    speakers: int
    names: list[Printable]
    """Of those speakers who were identified."""


class DiarizeReport(FilesReport):
    """The shows that were diarized, by id."""

    output: Printable
    format: str
    shows: dict[str, DiarizedShow]
    partial: list[FileProblem]
    unmatched: UnmatchedSegments | None = None
    """With `segments`, the ids that match nothing."""

    def render(self) -> str:
        lines = [
            f"{show_id}: {counted(show.speakers, 'speaker')}, "
            f"{duration(show.speech_seconds)} of speech in {duration(show.seconds)}"
            + (f"; identified {', '.join(show.names)}" if show.names else "")
            for show_id, show in self.shows.items()
        ]
        lines.append(f"Wrote {counted(len(self.shows), 'show')} to {self.output} as {self.format}.")
        lines += problem_lines("Read in part", self.partial)
        lines += problem_lines("Failed", self.failed)
        return "\n".join(lines)
