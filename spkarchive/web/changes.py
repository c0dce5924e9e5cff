"""What a page may ask to change, and the method of `Editor` that does it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from spkarchive.archive.edits import Edit, Span
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import UNNAMED, voice_number
from spkarchive.errors import UserError
from spkarchive.identities.corrections import Editor
from spkarchive.station.items import ignoring, item_named, labelling
from spkarchive.web.live import LiveArchive


class Change(BaseModel):
    """The body of `POST /edit`."""

    model_config = ConfigDict(extra="forbid")

    action: Literal[
        "name_voice",
        "deny_voices",
        "merge",
        "keep_apart",
        "ignore",
        "assign",
        "deny",
        "ignore_speech",
        "rename",
        "label_item",
        "ignore_item",
        "undo",
    ]
    name: str = ""
    """A person's name or voice id, or an item's label."""
    confirms: bool = False
    """Whether the page suggested the name, which must then still be the archive's."""
    voices: list[str] = []
    spans: list[Span] = []
    subject: str = ""
    """The name to rename, the id of an item, or the id of the step to undo."""
    by: str = Field(default="", max_length=200)


def apply(change: Change, editor: Editor, archive: LiveArchive) -> list[Edit]:
    """Store the change, and return the edits that were made or undone."""
    name, voices, spans = change.name, change.voices, change.spans
    _check_spans(spans, editor.labels)
    if change.confirms and editor.labels.people.index_of(name) == UNNAMED:
        raise UserError(f"{name} was renamed or taken back meanwhile. Load this page again.")
    match change.action:
        case "name_voice" if voice_number(name) is not None:
            return editor.merge([name, *voices])
        case "name_voice":
            return editor.name_voice(name, " ".join(voices), spans)
        case "deny_voices":
            return editor.deny_voices(name, voices)
        case "merge":
            return editor.merge(voices)
        case "keep_apart":
            return editor.keep_apart(voices)
        case "ignore":
            return editor.ignore(voices)
        case "assign":
            return editor.assign(name, spans)
        case "deny":
            return editor.deny(name, spans)
        case "ignore_speech":
            return editor.ignore_speech(spans)
        case "rename":
            return editor.rename(change.subject, name)
        case "undo":
            return _undo(change.subject.strip().lower(), editor)
    queues = archive.queues(archive.site())
    labels, item = queues.site.labels, item_named(queues.items, change.subject)
    is_label = change.action == "label_item"
    return editor.save([labelling(labels, item, name) if is_label else ignoring(labels, item)])


def _undo(step: str, editor: Editor) -> list[Edit]:
    for edit in editor.labels.edits:
        if edit.action == "forget" and step in (edit.id, edit.step or edit.id):
            raise UserError(f"this stays on the command line: `spkarchive fix undo {edit.id}`")
    return editor.undo(step)


def _check_spans(spans: list[Span], labels: Labels) -> None:
    for span in spans:
        if (show := labels.archive.shows.get(span.show)) is None:
            raise UserError(f"the archive no longer has the show {span.show!r}")
        limit = (show.seconds + 1) * FRAME_RATE
        for start, end in filter(None, (span[1:3], span.anchor)):
            if not 0 <= start < end <= limit:
                raise UserError(f"frames {start} to {end} are no stretch of {show.id}")
