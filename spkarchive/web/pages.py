"""An archive as static pages: what they show, and their HTML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from spkarchive.wording import counted, duration, short_clock

SHOWS_FOLDER, PEOPLE_FOLDER = "shows", "people"
_PAGE = re.compile(rf"({SHOWS_FOLDER}|{PEOPLE_FOLDER})/([0-9a-f]{{12}}|v[0-9]+)\.html")


def is_page(path: str) -> bool:
    """Whether a file of a report's folder is the page of a show or person."""
    return bool(_PAGE.fullmatch(path))


@dataclass(eq=False, slots=True)
class PersonPage:
    """A name, a voice, or a speaker of one show who has neither."""

    label: str
    hue: int | None = None
    """The same in every show."""
    named: bool = False
    page: str | None = None
    """The file name, for a name or a voice that comes back."""
    lanes: list["Lane"] = field(default_factory=list)
    seconds: float = 0

    @property
    def shows(self) -> int:
        return len({lane.show for lane in self.lanes})

    @property
    def confirmed_seconds(self) -> float:
        return sum(lane.seconds for lane in self.lanes if lane.confirmed)

    @property
    def voices(self) -> list[str]:
        return sorted({lane.voice for lane in self.lanes} - {""})

    @property
    def dates(self) -> str:
        return date_range([lane.show for lane in self.lanes])


@dataclass(eq=False, slots=True)
class ShowPage:
    id: str
    page: str
    seconds: float
    time: datetime | None
    audio: str
    """A URL, from any page in a subfolder; empty if the audio cannot be reached."""
    losses: str
    lanes: list["Lane"] = field(default_factory=list)

    @property
    def speech_seconds(self) -> float:
        return sum(lane.seconds for lane in self.lanes)

    @property
    def people(self) -> list[PersonPage]:
        """The one who speaks most first."""
        return list(dict.fromkeys(lane.person for lane in self.lanes))

    @property
    def date(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M}".removesuffix(" 00:00") if self.time else ""


class Lane(NamedTuple):
    """One person's turns in one show. What a person confirmed has a lane of its own."""

    show: ShowPage
    person: PersonPage
    voice: str
    confirmed: bool
    confidence: float
    seconds: float
    longest: tuple[float, float]
    turns: np.ndarray
    """(turns, 2): start and length."""

    @property
    def bars(self) -> str:
        """SVG, of numbers alone."""
        bar = '<rect x="%.2f" width="%.2f" height="1"/>'
        return bar * len(self.turns) % tuple(self.turns.ravel().tolist())


@dataclass
class Site:
    title: str
    made: datetime
    shows: list[ShowPage]
    """The latest first."""
    people: list[PersonPage]
    """Those who have a page, by airtime."""
    voices: int
    waiting: int
    """Shows that are yet to be linked."""

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's path and text. The overview is last: all that it links to is there."""
        for asset in ("report.css", "report.js"):
            yield asset, page(f"site/{asset}")
        aired = sorted(self.shows, key=lambda show: (show.date, show.id))
        for earlier, show, later in zip([None, *aired], aired, [*aired[1:], None], strict=False):
            html = page("site/show.html", site=self, show=show, earlier=earlier, later=later)
            yield f"{SHOWS_FOLDER}/{show.page}", html
        for person in self.people:
            yield (
                f"{PEOPLE_FOLDER}/{person.page}",
                page("site/person.html", site=self, person=person),
            )
        for name in ("shows.html", "people.html", "index.html"):
            yield name, page(f"site/{name}", site=self, dates=date_range(self.shows))

    @property
    def months(self) -> list[tuple[str, float]]:
        """Seconds of audio in each month from the first to the last; by year if they are many."""
        times = [(show.time, show.seconds) for show in self.shows if show.time]
        step = 12 if len({time.year for time, _ in times}) > 10 else 1
        seconds: Counter[int] = Counter()
        for time, length in times:
            seconds[(12 * time.year + time.month - 1) // step * step] += round(length)
        months = range(min(seconds, default=0), max(seconds, default=-1) + 1, step)
        if len(months) > 240:  # One wrong date must not draw centuries of nothing.
            return [(_month(month, step), seconds[month]) for month in sorted(seconds)]
        return [(_month(month, step), seconds[month]) for month in months]


def _month(month: int, step: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}" if step == 1 else str(month // 12)


def date_range(shows: Sequence[ShowPage]) -> str:
    days = [show.time.date() for show in shows if show.time]
    return " to ".join(map(str, sorted({min(days), max(days)}))) if days else ""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spkarchive.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clock": short_clock, "counted": counted, "duration": duration}
    return environment


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
