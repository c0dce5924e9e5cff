"""Sums of speaking time. Every second that the filters leave is in exactly one row."""

from typing import Any

import numpy as np

from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.errors import UserError
from spkarchive.formats.spreadsheets import attribute_name
from spkarchive.station.selection import Selection
from spkarchive.station.table import Station, Table, Texts
from spkarchive.station.timeline import factorize

PERIODS = ("show", "month", "programme")
SPEECH = ("named", "unnamed", "unidentified")
"""Speech that has a name; that has a voice but no name; that has neither."""
NAMED, VOICE_ONLY, UNIDENTIFIED = range(3)


def grouping(station: Station, by: str) -> str:
    """`person`, one of `PERIODS` or an attribute, from what a user typed."""
    known = list(dict.fromkeys(["person", *PERIODS, "gender", *station.attributes.columns]))
    if (name := {"program": "programme"}.get(by, attribute_name(by))) not in known:
        raise UserError(
            f"airtime cannot be summed by {by!r}: choose from {', '.join(known)}; "
            "`spkarchive attach people` adds columns such as party"
        )
    return name


def airtime(station: Station, selection: Selection, by: str, sought: str | None) -> Table:
    """By a period or `person`, a row for each person in each period, the most heard first.

    By an attribute, a row for each of its values and kind of `SPEECH`. The columns are `group`,
    `person`, `speech`, `seconds` and its parts, `shows` and `turns`. If one person is `sought`,
    all speech goes under that label.
    """
    turns, names = selection.turns, station.labels.people.names
    seconds, named = turns.seconds, turns.name != UNNAMED
    groups = _groups(station, selection, by)
    by_person = by == "person" or by in PERIODS
    speech = np.where(named, NAMED, np.where(turns.voice != NO_VOICE, VOICE_ONLY, UNIDENTIFIED))
    if sought and by_person:
        speech[:] = speech.min(initial=UNIDENTIFIED)
    person = np.where(named, turns.name, turns.voice) if by_person and not sought else 0
    shape = len(groups.values) + 1, len(SPEECH), int(np.max(person, initial=0)) + 1
    keys, rows = factorize(np.ravel_multi_index((groups.codes + 1, speech, person), shape))
    group, speech, person = np.unravel_index(keys, shape)

    def total(counted: np.ndarray | bool) -> np.ndarray:
        return np.bincount(rows, seconds * counted, len(keys)).round(2)

    guessed = by == "gender" and (groups.codes >= 0) & ~_column(
        station, selection, "gender_declared"
    )
    show_count = len(station.labels.ledger.show)
    row_shows = factorize(rows * show_count + turns.show)[0]
    sums = {
        "seconds": total(True),
        "confirmed_seconds": total(turns.confirmed),
        "suggested_seconds": total(named & ~turns.confirmed),
        "guessed_seconds": total(guessed),
        "shows": np.bincount(row_shows // max(show_count, 1), minlength=len(keys)),
        "turns": np.bincount(rows, minlength=len(keys)),
    }
    # What has no value comes last, and so does unidentified speech.
    first = (group == 0, group, speech == UNIDENTIFIED) if by_person else (speech, group == 0)
    order = np.lexsort((person, -sums["seconds"], *reversed(first)))
    labels = (names.__getitem__, voice_id, lambda _: SPEECH[UNIDENTIFIED])
    people = zip(speech[order].tolist(), person[order].tolist(), strict=True)
    shown = [sought or (labels[kind](n) if by_person else None) for kind, n in people]
    return {name: column[order] for name, column in sums.items()} | {
        "group": Texts(group[order] - 1, groups.values),
        "person": np.array(shown, object),
        "speech": Texts(speech[order], list(SPEECH)),
    }


def _column(station: Station, selection: Selection, name: str) -> Any:
    return station.table(selection, [name])[name]


def _groups(station: Station, selection: Selection, by: str) -> Texts:
    """Each turn's group. Shows and months are in the order of broadcast, programmes of title."""
    if by == "person":
        return Texts(np.full(len(selection), -1), [])
    if by == "show":
        ids = list(dict.fromkeys(station.timeline.ids))
        code_of = {show: code for code, show in enumerate(ids)}
        return Texts(
            np.array([code_of[s] for s in station.timeline.ids], int)[selection.airing], ids
        )
    if by == "month":
        months = _column(station, selection, "date").astype("datetime64[M]")
        codes, dated = np.full(len(months), -1), ~np.isnat(months)
        distinct, codes[dated] = factorize(months[dated].astype(int))
        return Texts(codes, distinct.astype(months.dtype).astype(str).tolist())
    return _column(station, selection, by)
