"""Turns label files into edits. Only a label that says something new is confirmed."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache, partial
from pathlib import Path

import numpy as np

from spkarchive.archive.attachments import ForgottenNames
from spkarchive.archive.catalog import Show
from spkarchive.archive.edits import Edit, Span
from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.archive.lanes import ROUNDING_FRAMES
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.people import SUGGESTED, UNNAMED, is_anonymous, name_key, voice_number
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.pairing import pair_shows
from spkarchive.formats.paths import clean_id
from spkarchive.identities.corrections import Editor, span_in
from spkarchive.identities.lookup import ShowFinder, possible_ids
from spkarchive.progress import Progress
from spkarchive.wording import counted, printable

_NO_NAME = "a speaker such as S01 is no name"


def edits_from_labels(
    editor: Editor, location: str, show: str | None, progress: Progress
) -> list[Edit]:
    """One edit per person, so that `forget` can delete theirs alone."""
    labels, annotations = editor.labels, read_hypotheses(location)
    spans: dict[str, list[Span]] = defaultdict(list)
    spellings: dict[str, str] = {}
    passed_over: Counter[str] = Counter()
    why_not = cache(partial(_why_not, labels))
    for annotation_id, found in _shows(labels, location, annotations, show).items():
        turns = labels.all_turns_of(found)
        annotation = annotations[annotation_id]
        for turn in (turn for turn in annotation.turns if turn.end - turn.start >= 1 / FRAME_RATE):
            if why := why_not(label := turn.speaker):
                passed_over[why] += 1
                continue
            try:
                span = span_in(found, turn.start, turn.end)
            except UserError as error:
                raise UserError(f"{location}: {error}; are these another show's labels?") from None
            # NIST's formats mark a suggestion by its confidence.
            if _is_known(labels, turns, label, span, annotation.scores.get(turn, 1) < 1):
                passed_over["the archive says the same already"] += 1
            else:
                spellings.setdefault(name_key(label), label.replace("_", " "))
                spans[name_key(label)].append(span)
    if not spans and passed_over.keys() <= {_NO_NAME}:
        raise UserError(f"{location}: no label holds a name or a voice id")
    for why, count in passed_over.items():
        progress.note(f"{counted(count, 'label')} passed over: {why}")
    return [editor.assignment(spellings[key], spans[key], printable(location)) for key in spans]


def _why_not(labels: Labels, label: str) -> str:
    """Why a label confirms nothing, wherever it stands; empty if it may."""
    if is_anonymous(label) or label == "music":
        return _NO_NAME
    if label.endswith(SUGGESTED) and labels.people.index_of(label) == UNNAMED:
        return f"to confirm a suggestion, delete its {SUGGESTED}"
    is_new = labels.people.index_of(label) == UNNAMED
    return (
        "that person was forgotten"
        if is_new and ForgottenNames(labels.edits).edit_of(label)
        else ""
    )


def _shows(
    labels: Labels, location: str, annotated: Collection[str], given: str | None
) -> dict[str, Show]:
    """The show of each annotation."""
    shows = labels.archive.shows
    if given:
        if len(annotated) > 1:
            raise UserError(f"{location} has labels of {len(annotated)} shows: leave out the show")
        return dict.fromkeys(annotated, ShowFinder(labels.archive)[given])
    path = Path(location).resolve()
    folders = (path if path.is_dir() else path.parent).parts[1:]
    found = {}
    for own_id in annotated:
        # `export` writes a show's folders too, so the folders above the file may be in its id.
        ids = (clean_id("/".join([*folders[n:], own_id])) for n in range(len(folders) + 1))
        if show_id := next((show_id for show_id in ids if show_id in shows), None):
            found[own_id] = shows[show_id]
    if rest := set(annotated) - found.keys():
        pairing = pair_shows(possible_ids(labels.archive), rest, location, required=False)
        if pairing.unused:
            raise UserError(
                f"{location}: the archive has no show {pairing.unused[0]!r}; name it with --show"
            )
        found |= {own_id: shows[show] for show, own_id in pairing.ids.items()}
    return found


def _is_known(
    labels: Labels, turns: LabelledTurns, label: str, span: Span, suggestion: bool
) -> bool:
    """Whether the archive gives the whole span to that voice, or has that name confirmed there."""
    people = labels.people
    if voice_number(label) is not None:
        same = turns.voice == people.voice(label)
    else:
        name = people.index_of(label)
        same = (turns.name == name) & (name != UNNAMED) & (turns.confirmed | suggestion)
    shared = np.minimum(turns.end[same], span.end) - np.maximum(turns.start[same], span.start)
    return bool(np.maximum(shared, 0).sum() >= max(span.end - span.start - ROUNDING_FRAMES, 1))
