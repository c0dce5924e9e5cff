"""The report of `forget`."""

from spkarchive.reports.base import Report
from spkarchive.reports.files import LISTED
from spkarchive.reports.wording import Printable, counted, duration

ELSEWHERE = (
    "their speech where it was not recognised, and in shows that are yet to be indexed",
    "exports, reports, clips, backups and other copies of the archive",
    "any model that was trained on their speech, the archive's own copy included",
)


class ForgetReport(Report):
    """What was erased, or would be; and what is out of reach."""

    person: str
    erased: bool
    """False if the job only said what it would erase."""
    voices: list[str]
    shows: list[str]
    confirmed_seconds: float
    suggested_seconds: float
    enrolled_seconds: float
    edits: int
    """Enrolments and corrections that hold the name."""
    audio: list[Printable]
    """The files that the speech came from. They are never changed."""
    unreachable: list[Printable]

    def render(self) -> str:
        speech = duration(self.confirmed_seconds + self.suggested_seconds)
        lines = [
            f"{'Erased' if self.erased else 'To be erased for good'}: {self.person}",
            f"  {speech} of speech in {counted(len(self.shows), 'show')}, with its features and "
            f"voiceprints; nobody confirmed {duration(self.suggested_seconds)} of it",
            f"  {duration(self.enrolled_seconds)} of enrolled speech, and "
            f"{counted(self.edits, 'edit')}",
            *(
                [f"  the speech of {', '.join(self.voices[:LISTED])} among it"]
                if self.voices
                else []
            ),
            "Out of reach:",
            *(f"  the audio in {path}" for path in self.audio[:LISTED]),
        ]
        if len(self.audio) > LISTED:
            lines.append(f"  {len(self.audio) - LISTED:,} more audio files, which --json lists")
        return "\n".join([*lines, *(f"  {what}" for what in self.unreachable)])
