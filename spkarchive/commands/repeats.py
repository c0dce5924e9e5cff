"""`repeats`: list the items that air more than once, and label or ignore them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spkarchive.formats.dates import Moment, shown
from spkarchive.identities.corrections import Editor
from spkarchive.identities.queries import open_labels
from spkarchive.locations import Folder, Location
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import Entry, FileProblem, FilesReport, problem_lines
from spkarchive.settings import Job
from spkarchive.station.items import Item, ignoring, item_named, labelling, repeated_items
from spkarchive.wording import Printable, clock, counted, duration, table


class RepeatsJob(Job):
    """List the adverts, jingles and bulletins that air more than once; label or ignore them."""

    ARGUMENTS = ("items",)
    command: Literal["repeats"] = "repeats"
    archive: Location
    """The archive."""
    items: list[str] = []
    """The ids of some items, to list their airings, or to label or ignore them."""
    label: str | None = None
    """Say what those items are, such as advert, jingle or bulletin."""
    ignore: bool = False
    """Hide those items' speech wherever they air, in later shows too. `fix undo` takes it back."""
    limit: int = Field(default=100, ge=0)
    """How many items to list; 0 for all."""
    clips: Folder | None = None
    """Also cut each listed item's sample into this folder."""

    @model_validator(mode="after")
    def _edits_name_items(self) -> Self:
        if (self.label is not None or self.ignore) and not self.items:
            raise ValueError("give the ids of the items to label or ignore")
        return self


class AiringEntry(Entry):
    show: str
    path: Printable
    start: float
    end: float
    broadcast: Moment | None
    """When the airing began, as far as that is known."""


class ItemEntry(Entry):
    item: str
    label: Printable | None
    ignored: bool
    seconds: float
    """Its length."""
    airtime: float
    """The seconds of all its airings."""
    airings: list[AiringEntry]
    sample: AiringEntry
    clip: Printable | None = None
    """The sample as a file, if that was asked for."""

    def cells(self) -> tuple[str, ...]:
        first = self.airings[0].broadcast
        return (
            self.item,
            ", ".join(filter(None, [self.label, "ignored" if self.ignored else ""])),
            duration(self.seconds),
            f"{len(self.airings):,}",
            duration(self.airtime),
            shown(first) if first else "",
            self.clip or f"{self.sample.path} at {clock(self.sample.start)}",
        )


class RepeatsReport(FilesReport):
    """An archive's repeated items, the one with most airtime first."""

    total: int
    """All items, listed or not."""
    items: list[ItemEntry]
    chosen: bool
    """Whether the items were asked for by id."""

    def render(self) -> str:
        if not self.items:
            return "No repeats."
        headings = ("item", "label", ">length", ">airings", ">airtime", "first", "sample")
        lines = [table(headings, (item.cells() for item in self.items)), ""]
        if self.chosen:
            rows = (
                (
                    item.item,
                    shown(a.broadcast) if a.broadcast else "",
                    a.show,
                    clock(a.start),
                    clock(a.end),
                )
                for item in self.items
                for a in item.airings
            )
            lines.append(table(("item", "broadcast", "show", ">start", ">end"), rows))
        else:
            lines.append(f"{len(self.items):,} of {counted(self.total, 'item')}.")
        return "\n".join([*lines, *problem_lines("No clip", self.failed)])


def run(job: RepeatsJob, progress: Progress = SILENT) -> RepeatsReport:
    labels = open_labels(job.archive, progress)
    items = repeated_items(labels)
    chosen = list({(one := item_named(items, i)).id: one for i in job.items}.values())
    labelled = [(one, labelling(labels, one, job.label)) for one in chosen if job.label is not None]
    edits = [edit for one, edit in labelled if edit.details["label"] != (one.label or "")]
    edits += [ignoring(labels, one) for one in chosen if job.ignore and not one.ignored]
    if edits:
        editor = Editor(labels)
        editor.save(edits)
        items = repeated_items(editor.labels)
    listed = [item_named(items, one.id) for one in chosen] or items[: job.limit or None]
    clips: list[str | None] = [None] * len(listed)
    failed: list[FileProblem] = []
    if job.clips:
        from spkarchive.exports.clips import Cut, cut_clips

        shows = labels.archive.shows
        cuts = [Cut(shows[i.sample.show], i.sample.start, i.sample.end, i.id) for i in listed]
        clips, failed = cut_clips(labels, cuts, job.clips, progress)
    entries = list(map(_entry, listed, clips))
    return RepeatsReport(total=len(items), items=entries, chosen=bool(chosen), failed=failed)


def _entry(item: Item, clip: str | None) -> ItemEntry:
    sample, *airings = (
        AiringEntry(
            show=show, path=aired.location, start=start, end=end, broadcast=aired.time_at(start)
        )
        for show, aired, start, end in (item.sample, *item.airings)
    )
    return ItemEntry(
        item=item.id,
        label=item.label,
        ignored=item.ignored,
        seconds=item.seconds,
        airtime=round(item.airtime, 2),
        airings=airings,
        sample=sample,
        clip=clip,
    )
