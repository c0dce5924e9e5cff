"""An archive's edits in words: what each says, who made it and when."""

from collections.abc import Sequence
from datetime import datetime

from spkarchive.archive.edits import Edit, Span
from spkarchive.archive.labels import Labels
from spkarchive.archive.people import People
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import UNNAMED, voice_id
from spkarchive.reports import Entry
from spkarchive.wording import Printable, clock, counted, duration


class EditEntry(Entry):
    id: str
    """`fix undo` takes it, to undo this edit alone."""
    step: str
    """`fix undo` takes it, to undo all edits of that command. It is `id` if there was only one."""
    made: datetime
    by: Printable
    """Who made the edit, if that is known."""
    action: str
    says: Printable


def history(labels: Labels) -> list[EditEntry]:
    """The edits that people made and that hold, the oldest first."""
    return [entry_of(edit, labels.people) for edit in by_people(labels.edits)]


def by_people(edits: Sequence[Edit]) -> list[Edit]:
    """Without those that commands add to a `forget`."""
    return [edit for edit in edits if not edit.extends_forget]


def entry_of(edit: Edit, people: People) -> EditEntry:
    return EditEntry(
        id=edit.id,
        step=edit.step or edit.id,
        made=edit.made,
        by=edit.by,
        action=edit.action,
        says=says(edit, people),
    )


def says(edit: Edit, people: People) -> str:
    voices = " and ".join(map(voice_id, edit.voices))
    match edit.action:
        case "enroll":
            return f"{duration(edit.seconds)} of {edit.name} enrolled from {edit.source}"
        case "merge":
            return f"{voices} are one voice"
        case "apart":
            return f"{voices} are two people"
        case "ignore" if edit.spans:
            return f"ignore {_where(edit.spans)}"
        case "ignore":
            return "ignore " + " and ".join(_with_name(voice, people) for voice in edit.voices)
        case "rename":
            return f"{edit.source} is renamed {edit.stored_name or edit.name}"
        case "dates":
            return f"paths hold the broadcast time as {edit.source}"
        case "attach" | "item":
            return str(edit.details["says"])
        case "forget" if edit.extends_forget and edit.spans:
            return "forgotten speech aired again, and is erased again"
        case "forget" if edit.extends_forget:
            return "a list gave a forgotten person more names, which are forgotten too"
        case "forget":
            return "a person is forgotten, and stays out of redone shows and of enrolment"
    verb = "is" if edit.action == "assign" else "is not"
    if edit.name and edit.voices:
        return f"{voices} {verb} {edit.name}"
    return f"{_where(edit.spans)} {verb} {edit.name or voices}"


def _with_name(voice: int, people: People) -> str:
    name = people.name_of[people.merged_into[voice]]
    return voice_id(voice) + ("" if name == UNNAMED else f" ({people.names[name]})")


def _where(spans: Sequence[Span]) -> str:
    show, start, end, _ = spans[0]
    if len(spans) == 1:
        return f"{show} from {clock(start / FRAME_RATE)} to {clock(end / FRAME_RATE)}"
    shows = {span.show for span in spans}
    seconds = sum(span.end - span.start for span in spans) / FRAME_RATE
    return f"{duration(seconds)} of {counted(len(shows), 'show') if len(shows) > 1 else show}"
