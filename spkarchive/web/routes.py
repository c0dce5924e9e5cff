"""The review server's routes. Shows and people go by keys, never by a path from the request."""

import logging
import re
import threading
from collections.abc import Awaitable, Callable
from io import BytesIO
from itertools import chain
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from spkarchive.archive.people import Person
from spkarchive.archive.playback import Playback
from spkarchive.core.people import voice_number
from spkarchive.errors import UserError
from spkarchive.exports.clips import clip_name, write_wav
from spkarchive.identities.corrections import Editor, needs_tracking
from spkarchive.identities.history import EditEntry, entry_of, says
from spkarchive.logs import traceback_without_message
from spkarchive.progress import SILENT
from spkarchive.station.proposals import with_proposed_voice
from spkarchive.station.selection import Query, TurnFilter
from spkarchive.station.table import records
from spkarchive.web.audio import WavView
from spkarchive.web.changes import Change, apply
from spkarchive.web.listing import ListQuery, folded
from spkarchive.web.live import LiveArchive
from spkarchive.web.pages import ASSETS, LIST_PAGES, Pages, page
from spkarchive.web.queues import CARDS_PER_PAGE, QUEUES
from spkarchive.web.site import ShowInfo, Site, lane_table
from spkarchive.wording import printable

MAX_BODY_BYTES = 4 << 20
MAX_CLIP_SECONDS = 1200
"""A clip is cut in memory, at its source's rate."""
_ASSETS = {name: f"site/{name}" for name in ASSETS}
_ASSETS |= {name: f"review/{name}" for name in ("review.css", "review.js")}
_SEARCH_FIELDS = ("name", "text", "programme", "since", "until")
_SEARCH_COLUMNS = (
    *("show", "start", "end", "speaker", "voice", "name", "confidence", "confirmed"),
    *("broadcast", "programme", "text"),
)
_PAGE_ADVICE = {
    "fix list": "History lists the edits, and undoes them.",
    "fix not": "A wrong name can be taken away on that voice's page.",
    "voices": "People lists the names and voices.",
    "enroll": "People lists the names and voices.",
    "repeats": "Load this page again.",
    "--speaker": "Give a name or a voice id.",
}
"""By the command or flag that an error's last clause advises, what to do in the pages instead."""
_COMMAND_ADVICE = re.compile(
    rf"[.:] [^.:`]*(?:`|`spkarchive |(?= --) )({'|'.join(_PAGE_ADVICE)})\b[^.:]*$"
)
_log = logging.getLogger(__name__)


class _Stretch(BaseModel):
    start: float = Field(default=0, ge=0, allow_inf_nan=False)
    end: float = Field(default=float("inf"), ge=0)


class _Position(BaseModel):
    skip: int = Field(default=0, ge=0, lt=1 << 31)


class Review:
    """The endpoints. Each runs in a thread, since it may read files."""

    def __init__(self, archive: LiveArchive, shared: bool) -> None:
        """A `shared` server is open to other machines."""
        self._archive, self._shared = archive, shared
        self._editing = threading.Lock()
        self.edits = 0
        """Made or undone here."""

    def routes(self) -> list[Route]:
        endpoints: dict[str, Callable[[Request], Response]] = {
            **dict.fromkeys(["/", *(f"/{name}.html" for name in LIST_PAGES)], self._list),
            **{f"/{name}.html": self._queue for name in QUEUES},
            **{f"/{name}": self._asset for name in _ASSETS},
            "/shows/{key}.html": self._show,
            "/people/{key}.html": self._person,
            "/search.html": self._search,
            "/history.html": self._history,
            "/audio/{key}.wav": self._audio,
            "/clips/{key}.wav": self._clip,
            "/state": self._state,
        }
        routes = [Route(path, _explaining(endpoint)) for path, endpoint in endpoints.items()]
        return [*routes, Route("/edit", _explaining(self._edit), methods=["POST"])]

    def _asset(self, request: Request) -> Response:
        name = request.url.path[1:]
        kind = "text/css" if name.endswith(".css") else "text/javascript"
        return Response(page(_ASSETS[name]), media_type=kind)

    def _list(self, request: Request) -> Response:
        queues = self._archive.queues(site := self._archive.site())
        name = _page_name(request) or "index"
        pages = _pages(queues.site, request)
        pages.is_stale = self._archive.reopening or queues.site is not site
        return HTMLResponse(pages.list_page(name, queues.totals, queues=queues, titles=QUEUES))

    def _queue(self, request: Request) -> Response:
        site, name = self._archive.site(), _page_name(request)
        queues, skip = self._archive.queues(site), _Position.model_validate(_query(request)).skip
        entries = queues.page(name, site, skip)
        values = {"queues": queues, "titles": QUEUES, "queue": name, "entries": entries}
        pages = _pages(queues.site, request)
        more = len(entries) == CARDS_PER_PAGE
        return HTMLResponse(pages.render(f"review/{name}.html", skip=skip, more=more, **values))

    def _show(self, request: Request) -> Response:
        site = self._archive.site()
        show, station = _show_in(site, request), site.station
        turns = site.labels.turns_in([show.index])
        html = _pages(site, request).show(
            show,
            site.lanes_by_show(turns)[show.index],
            spans=site.labels.spans_of(turns),
            said=station.said(show.index, turns),
            programmes=station.programmes_of(show.record.id),
        )
        return HTMLResponse(html)

    def _person(self, request: Request) -> Response:
        site, key = self._archive.site(), request.path_params["key"]
        labels, keys = site.labels, [who.key for who in site.names]
        if key in keys:
            person = Person(name=keys.index(key))
        elif 0 < (voice_number(key) or 0) < labels.people.next_voice:
            person = Person(voice=labels.people.voice(key))
        else:
            raise HTTPException(404, "The archive has no such person, or no longer.")
        if (queues := self._archive.queues(site)).site is site:
            lanes = queues.totals.lanes
            lanes = lanes[
                lanes.voice == person.voice if person.voice else lanes.name == person.name
            ]
        else:  # Slower for someone who is in thousands of shows, but up to date.
            turns = labels.turns_in(labels.shows_of(person))
            lanes = lane_table(labels, turns[turns.of(person)])[0]
        given = int(labels.people.name_of[person.voice])
        html = _pages(site, request).person(
            site.who(*person), lanes, given=site.who(given) if given >= 0 else None
        )
        return HTMLResponse(html)

    def _search(self, request: Request) -> Response:
        site, query = self._archive.site(), _query(request)
        station, pages = site.station, _pages(site, request)
        asked = {key: query[key] for key in _SEARCH_FIELDS if key in query}
        rows, problem, limit = [], "", ListQuery.model_validate(query).limit
        try:
            if asked:
                wanted = TurnFilter.model_validate(asked | {"limit": limit + 1})
                if wanted.name:
                    proposals = self._archive.queues(site).proposals
                    wanted = with_proposed_voice(station, wanted, SILENT, proposals)
                rows = records(station.table(Query(station, wanted, SILENT).run(), _SEARCH_COLUMNS))
        except (UserError, ValidationError) as error:
            problem = _cause(error)
        values = {"asked": asked, "rows": rows[:limit], "more": len(rows) > limit, "limit": limit}
        return HTMLResponse(
            pages.render("review/search.html", programmes=station.titles, problem=problem, **values)
        )

    def _history(self, request: Request) -> Response:
        site = self._archive.site()
        rows = [_HistoryRow(entry_of(edit, site.labels.people)) for edit in site.labels.edits]
        return HTMLResponse(_pages(site, request).render("review/history.html", rows=rows[::-1]))

    def _state(self, _: Request) -> Response:
        """How much is named, the names to complete, and whether either is about to change."""
        archive = self._archive
        busy = archive.tracker.busy  # First, so that what it has just written is seen below.
        site = archive.site()
        queues = archive.queues(site)
        totals = queues.totals
        # A listed name of someone who is enrolled under an alias would make a second person.
        names, key = site.labels.people.names, site.station.attributes.key
        enrolled = set(map(key, names))
        names = [*names, *(n for n in site.station.listed_names if key(n) not in enrolled)]
        state = {
            "named": totals.named_airtime / (totals.airtime or 1),
            "confirmed": totals.confirmed_airtime / (totals.airtime or 1),
            "counts": {name: len(entries) for name, entries in queues.entries.items()},
            "names": list(dict.fromkeys(map(printable, names))),
            "updating": busy or archive.reopening or queues.site is not site,
            "problem": archive.tracker.problem,
        }
        return JSONResponse(state)

    def _edit(self, request: Request) -> Response:
        change, archive = Change.model_validate_json(request.state.body), self._archive
        with self._editing:
            editor = Editor(archive.site().labels, change.by.strip() or self._remote(request))
            edits = apply(change, editor, archive)
            self.edits += len(edits)
            if needs_tracking(edits):
                archive.tracker.request()
        text = printable("; ".join(says(edit, editor.labels.people) for edit in edits))
        step = "" if change.action == "undo" or not edits else edits[0].step or edits[0].id
        return JSONResponse({"says": text or "nothing new", "step": step})

    def _remote(self, request: Request) -> str:
        """The address of a client on another machine. For this one, `Editor` has the login name."""
        client = request.client.host if request.client else ""
        return client if self._shared and client != request.scope["server"][0] else ""

    def _audio(self, request: Request) -> Response:
        """A show, or a stretch of it. An open-ended range gets its next `STRETCH_BYTES`."""
        site, stretch = self._archive.site(), _Stretch.model_validate(_query(request))
        show, playback = _show_in(site, request).record, Playback(site.labels)
        wav = WavView(playback, show, stretch.start, stretch.end)
        part = _byte_range(request, wav.size)
        start, end = part or (0, wav.size)
        try:
            playback.require(show)
            blocks = wav.blocks(start, end)
            first = next(blocks)
        except UserError as error:
            raise HTTPException(404, f"The audio cannot be played. {error}") from None
        headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
        if part:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{wav.size}"
        return StreamingResponse(chain([first], blocks), 206 if part else 200, headers, "audio/wav")

    def _clip(self, request: Request) -> Response:
        site, stretch = self._archive.site(), _Stretch.model_validate(_query(request))
        show = _show_in(site, request)
        start, end = stretch.start, min(stretch.end, show.record.seconds)
        if not 0 < end - start <= MAX_CLIP_SECONDS:
            raise UserError(f"a clip is part of the show, and at most {MAX_CLIP_SECONDS} s long")
        write_wav(content := BytesIO(), Playback(site.labels), show.record, start, end)
        aired = show.broadcasts[0].time_at(start)
        name = clip_name(request.query_params.get("who", ""), aired, show.record.id, start)
        saved_as = f"attachment; filename*=UTF-8''{quote(printable(name), safe='')}.wav"
        return Response(content.getvalue(), 200, {"Content-Disposition": saved_as}, "audio/wav")


class _HistoryRow:
    def __init__(self, entry: EditEntry) -> None:
        self.entry, self.date = entry, f"{entry.made.astimezone():%Y-%m-%d %H:%M:%S}"

    @property
    def words(self) -> str:
        return folded(f"{self.entry.says} {self.entry.by} {self.date}")


def _query(request: Request) -> dict[str, str]:
    """Without the fields of a form that were left empty."""
    return {key: text.strip() for key, text in request.query_params.items() if text.strip()}


def _pages(site: Site, request: Request) -> Pages:
    return Pages(site, ListQuery.model_validate(_query(request)))


def _page_name(request: Request) -> str:
    return request.url.path[1:].removesuffix(".html")


def _show_in(site: Site, request: Request) -> ShowInfo:
    if show := site.shows.by_key.get(request.path_params["key"]):
        return show
    raise HTTPException(404, "The archive has no such show, or no longer.")


def _byte_range(request: Request, size: int) -> tuple[int, int] | None:
    """The start and end that a `Range` header asks for; None for the whole file."""
    found = re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})", request.headers.get("range", ""))
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    if not first:
        start, end = max(0, size - int(last)), size
    else:
        start = int(first)
        end = min(size, int(last) + 1 if last else start + WavView.STRETCH_BYTES)
    if start >= end:
        raise HTTPException(416, headers={"Content-Range": f"bytes */{size}"})
    return start, end


def _explaining(
    endpoint: Callable[[Request], Response],
) -> Callable[[Request], Awaitable[Response]]:
    """Reads the request's body, runs `endpoint` in a thread, and answers errors in words."""

    async def explained(request: Request) -> Response:
        if request.method == "POST":
            length = request.headers.get("content-length", "")
            if request.headers.get("content-type", "").partition(";")[0] != "application/json":
                return PlainTextResponse("Send the edit as JSON.", 415)
            if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
                return PlainTextResponse(f"An edit has at most {MAX_BODY_BYTES:,} bytes.", 413)
            request.state.body = await request.body()
        try:
            return await run_in_threadpool(endpoint, request)
        except HTTPException as error:
            return PlainTextResponse(printable(error.detail), error.status_code, error.headers)
        except (UserError, ValidationError) as error:
            return PlainTextResponse(_cause(error), 400)
        except Exception as error:
            _log.error("a request failed\n%s", traceback_without_message(error))
            text = f"Internal error ({type(error).__name__}): `review --verbose` shows where."
            return PlainTextResponse(text, 500)

    return explained


def _page_advice(found: re.Match[str]) -> str:
    return f". {_PAGE_ADVICE[found[1]]}"


def _cause(error: UserError | ValidationError) -> str:
    if isinstance(error, UserError):
        return printable(_COMMAND_ADVICE.sub(_page_advice, str(error)))
    mistake = error.errors()[0]
    where = "".join(f"{key}: " for key in mistake["loc"][:1])
    return printable(where + mistake["msg"].removeprefix("Value error, "))
