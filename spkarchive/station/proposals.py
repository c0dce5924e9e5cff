"""Proposes a name for a voice that keeps turning up in the programmes of one listed person."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spkarchive.core.people import NO_VOICE, UNNAMED
from spkarchive.progress import SILENT
from spkarchive.station.attached import Attached
from spkarchive.station.filters import TurnFilter
from spkarchive.station.selection import Query
from spkarchive.station.timeline import NONE

MIN_SECONDS = 5.0
"""Of speech in a programme, to count as taking part: schedules are not exact to the second."""
MIN_PROGRAMMES = 2
MIN_SHARE = 0.6
"""Of the person's programmes that have the voice, and of the voice's that list the person."""
CLOSE_AGREEMENT = 0.9
"""A pair whose agreement is within this factor of the best one's is its rival."""
AIRTIME_LEAD = 1.5
"""Of rival voices, one is proposed only if it speaks this many times as long as the next."""


class Proposal(NamedTuple):
    name: str
    programmes: int
    """Those that list the person and have the voice."""
    of_programmes: int
    """Those in the archive that list the person."""


def proposed_names(station: Attached) -> dict[int, Proposal]:
    """By the number of a voice that has no name. Nothing is stored, and no turn is labelled.

    With P the programmes that list a person and V those in which a voice speaks, their agreement
    is |P & V| / |P | V|. A pair is proposed if each is the other's clear best. So two people who
    always present together get no proposal, until one of them is named.
    """
    listed = _listed(station)
    if listed.empty:
        return {}
    pairs = _pairs(listed, _speaking(station))
    # A listed person who is heard under their own name is accounted for, and so is that voice.
    settled = pairs[pairs["person"] == pairs["known_as"]]
    pairs = pairs[~pairs["person"].isin(settled["person"]) & pairs["known_as"].isna()]
    close = pairs[
        (
            pairs["agreement"]
            >= CLOSE_AGREEMENT * pairs.groupby("person")["agreement"].transform("max")
        )
        & (
            pairs["agreement"]
            >= CLOSE_AGREEMENT * pairs.groupby("voice")["agreement"].transform("max")
        )
    ]
    leading = close[
        AIRTIME_LEAD * close["seconds"] > close.groupby("person")["seconds"].transform("max")
    ]
    clear = leading.drop_duplicates("person", keep=False)
    clear = clear[~clear["voice"].isin(close["voice"][close["voice"].duplicated()])]
    names = [*station.listed_names, *station.labels.people.names]
    spelling = {station.attributes.key(name): name for name in names}
    denied = _denials(station)
    rows = clear[["voice", "person", "both", "of_person"]].itertuples(index=False)
    return {
        int(voice): Proposal(spelling[person], int(both), int(of_person))
        for voice, person, both, of_person in rows
        if (voice, person) not in denied
    }


def _listed(station: Attached) -> pd.DataFrame:
    """`row` of the schedules and `person`, for each name in each programme."""
    rows = station.programmes.rows
    keys = {name: station.attributes.key(name) for name in {n for row in rows for n in row.names}}
    pairs = {(number, keys[name]) for number, row in enumerate(rows) for name in row.names}
    return pd.DataFrame(sorted(pairs), columns=["row", "person"])


def _speaking(station: Attached) -> pd.DataFrame:
    """`row`, `voice` and `seconds`; and the key of the name that most of the voice is `known_as`.

    Repeats are left out, or an advert would pass for the presenter.
    """
    selection = Query(station, TurnFilter(first_airings=True), SILENT).run()
    turns, rows = selection.turns, station.programmes.stretches.at(selection.middle)
    table = pd.DataFrame(
        {"row": rows, "voice": turns.voice, "name": turns.name, "seconds": turns.seconds}
    )
    table = table[(rows != NONE) & (turns.voice != NO_VOICE)]
    by_name = table.groupby(["voice", "name"], as_index=False)["seconds"].sum()
    main = by_name.sort_values("seconds").drop_duplicates("voice", keep="last")
    main = main[main["name"] != UNNAMED].set_index("voice")["name"]
    keys = np.array(list(map(station.attributes.key, station.labels.people.names)), object)
    speaking = table.groupby(["row", "voice"], as_index=False)["seconds"].sum()
    speaking = speaking[speaking["seconds"] >= MIN_SECONDS]
    return speaking.assign(
        known_as=speaking["voice"].map(pd.Series(keys[main], main.index, object))
    )


def _pairs(listed: pd.DataFrame, speaking: pd.DataFrame) -> pd.DataFrame:
    """The people and voices that share enough programmes."""
    listed = listed[listed["row"].isin(speaking["row"])]
    of_person, of_voice = listed["person"].value_counts(), speaking["voice"].value_counts()
    regulars = speaking[speaking["voice"].map(of_voice) >= MIN_PROGRAMMES]
    pairs = listed.merge(regulars, on="row").groupby(["person", "voice"], as_index=False)
    pairs = pairs.agg(
        both=("row", "size"), seconds=("seconds", "sum"), known_as=("known_as", "first")
    )
    both = pairs["both"]
    person, voice = pairs["person"].map(of_person), pairs["voice"].map(of_voice)
    pairs = pairs.assign(of_person=person, agreement=both / (person + voice - both))
    heard_as_listed = pairs["person"] == pairs["known_as"]
    enough = (both >= MIN_PROGRAMMES) & (both >= MIN_SHARE * person)
    return pairs[enough & ((both >= MIN_SHARE * voice) | heard_as_listed)]


def _denials(station: Attached) -> set[tuple[int, str]]:
    """The voices that `fix not` has said are not a person, with the person's key."""
    people = station.labels.people
    return {
        (int(people.merged_into[voice]), station.attributes.key(edit.name))
        for edit in station.labels.edits
        if edit.action == "not" and edit.name
        for voice in edit.voices
    }
