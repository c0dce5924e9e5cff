"""The HTML of the pages that `report` writes and `review` serves."""

from collections.abc import Container, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spkarchive.core.people import NO_VOICE, voice_id
from spkarchive.web.listing import PAGE_ROWS, PLAIN_LETTERS, Listing, ListQuery
from spkarchive.web.site import Lane, ShowInfo, Site, Who, date_range, times_of
from spkarchive.wording import counted, duration, printable, short_clock

if TYPE_CHECKING:
    import pandas as pd

    from spkarchive.web.totals import Totals

ASSETS = ("report.css", "report.js")
LIST_PAGES = ("shows", "people", "index")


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
    environment.filters |= {"printable": printable, "percent": lambda p: f"{100 * p:.0f} %"}
    environment.globals |= {"page_rows": PAGE_ROWS, "plain_letters": PLAIN_LETTERS}
    return environment


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


class Pages:
    """Renders a written report or, given the `query` of a request, the review server's pages."""

    def __init__(
        self, site: Site, query: ListQuery | None = None, linked: Container[str] | None = None
    ) -> None:
        """`linked` are the keys of the people who have a page, unless all have."""
        self.site, self.query, self._linked = site, query, linked
        self.live, self.made = query is not None, datetime.now()
        self.is_stale = False
        """Whether `site` lacks the latest changes, which are still being summed."""

    def has_page(self, who: Who) -> bool:
        return bool(who.key) and (self._linked is None or who.key in self._linked)

    def listing(self, rows: Sequence[Any]) -> Listing:
        return self.query.of(rows) if self.query else Listing(rows, len(rows))

    def render(self, template: str, **values: Any) -> str:
        return page(template, pages=self, site=self.site, live=self.live, **values)

    def list_page(self, name: str, totals: "Totals", **values: Any) -> str:
        """One of `LIST_PAGES`."""
        return self.render(f"site/{name}.html", totals=totals, **values)

    def show(self, show: ShowInfo, lanes: list[Lane], **values: Any) -> str:
        return self.render("site/show.html", show=show, lanes=lanes, **values)

    def person(self, who: Who, lanes: "pd.DataFrame", **values: Any) -> str:
        """`lanes` are the person's rows of `lane_table`."""
        rows = self.site.appearances(lanes.itertuples())
        return self.render(
            "site/person.html",
            who=who,
            appearances=rows,
            voices=[voice_id(v) for v in sorted(set(lanes.voice.tolist()) - {NO_VOICE})],
            dates=date_range(times_of(row.show for row in rows)),
            **values,
        )
