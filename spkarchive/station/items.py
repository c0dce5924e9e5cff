"""Items: stretches of audio that air more than once, with their airings, labels and edits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spkarchive.archive.airings import Airing, airings
from spkarchive.archive.edits import Edit
from spkarchive.archive.labels import Labels
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.repeats.copies import Stretch
from spkarchive.errors import UserError
from spkarchive.wording import printable

SAMPLE_SECONDS = 10
LONGEST_LABEL = 200


class ItemAiring(NamedTuple):
    show: str
    airing: Airing
    """Of the show."""
    start: float
    end: float


class Item(NamedTuple):
    id: str
    """Its source's key, and the second at which it starts there."""
    audio: Stretch
    label: str | None
    ignored: bool
    airings: list[ItemAiring]
    """In the order of broadcast."""

    @property
    def seconds(self) -> float:
        return (self.audio.end - self.audio.start) / FRAME_RATE

    @property
    def airtime(self) -> float:
        return sum(airing.end - airing.start for airing in self.airings)

    @property
    def sample(self) -> ItemAiring:
        """The start of the latest whole airing, whose audio is the likeliest to be there still."""
        whole = max(airing.end - airing.start for airing in self.airings) - 1
        airing = next(one for one in reversed(self.airings) if one.end - one.start >= whole)
        return airing._replace(end=min(airing.end, airing.start + SAMPLE_SECONDS))


def repeated_items(labels: Labels) -> list[Item]:
    """The items, the one with most airtime first."""
    repeats, by_show = labels.repeats, airings(labels)
    aired = {
        entry: by_show[row]
        for row, show in labels.shows.items()
        if (entry := repeats.entries.get(show.id)) is not None and repeats.sound[entry]
    }
    shows = labels.archive.shows
    whole = (
        Stretch(entry, 0, round(shows[repeats.show[entry]].seconds * FRAME_RATE))
        for entry, own in aired.items()
        if len(own) > 1
    )
    said, items = _item_edits(labels), []
    for audio, stretches in repeats.copies.items(whole):
        found = [
            ItemAiring(repeats.show[entry], one, start / FRAME_RATE, end / FRAME_RATE)
            for entry, start, end in stretches
            for one in aired.get(entry, ())
        ]
        if len(found) > 1:
            found.sort(key=lambda a: (a.airing.start + a.start, a.show, a.start))
            details = dict(_details(audio, said.get(audio.show, [])))
            item_id = f"r{repeats.key[audio.show]}-{audio.start // FRAME_RATE}"
            label, ignored = details.get("label") or None, bool(details.get("ignored"))
            items.append(Item(item_id, audio, label, ignored, found))
    return sorted(items, key=lambda item: (-item.airtime, item.id))


def _item_edits(labels: Labels) -> dict[int, list[tuple[Stretch, Edit]]]:
    """By source."""
    repeats = labels.repeats
    edits: dict[int, list[tuple[Stretch, Edit]]] = {}
    for edit in labels.edits:
        for stretch in repeats.stretches(edit) if edit.action == "item" else ():
            for audio, _ in repeats.copies.in_sources(stretch):
                edits.setdefault(audio.show, []).append((audio, edit))
    return edits


def _details(item: Stretch, edits: Sequence[tuple[Stretch, Edit]]) -> Iterator[tuple[str, Any]]:
    """What the edits say that cover most of the item, the oldest first."""
    for audio, edit in edits:
        if 2 * (min(audio.end, item.end) - max(audio.start, item.start)) > item.end - item.start:
            yield from edit.details.items()


def item_named(items: Sequence[Item], wanted: str) -> Item:
    """An id still finds its item after later airings have moved the edges a little."""
    if found := re.fullmatch(r"(r[0-9a-f]+-)(\d{1,9})", wanted.strip().lower()):
        frame = (int(found[2]) + 2) * FRAME_RATE
        for item in items:
            if item.id.startswith(found[1]) and item.audio.start <= frame < item.audio.end:
                return item
    raise UserError(f"there is no item {wanted!r}: `spkarchive repeats` lists them")


def labelling(labels: Labels, item: Item, label: str) -> Edit:
    """The edit that gives the item a label; an empty one takes it away."""
    if len(label := " ".join(printable(label).split())) > LONGEST_LABEL:
        raise UserError(f"a label may have at most {LONGEST_LABEL} characters")
    says = f"{item.id} is labelled {label}" if label else f"{item.id} has no label"
    return _edit(labels, item, label=label, says=says)


def ignoring(labels: Labels, item: Item) -> Edit:
    """The edit that hides the item's speech wherever it airs."""
    return _edit(labels, item, ignored=True, says=f"ignore {item.id} wherever it airs")


def _edit(labels: Labels, item: Item, **details: object) -> Edit:
    where = {"source": labels.repeats.key[item.audio.show], "frames": list(item.audio[1:])}
    return Edit(action="item", details=where | details)
