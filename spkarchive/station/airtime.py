"""Sums of speaking time. Every second that the filters leave is in exactly one row."""

import numpy as np
import pandas as pd

from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id
from spkarchive.errors import UserError
from spkarchive.formats.spreadsheets import attribute_name
from spkarchive.station.selection import Selection
from spkarchive.station.table import Station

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


def airtime(station: Station, selection: Selection, by: str, sought: str | None) -> pd.DataFrame:
    """By a period or `person`, a row for each person in each period, the most heard first.

    By an attribute, a row for each of its values and kind of `SPEECH`. The columns are `group`,
    `person`, `speech`, `seconds` and its parts, `shows` and `turns`. If one person is `sought`,
    all speech goes under that label.
    """
    turns, names = selection.turns, station.labels.people.names
    seconds, named = turns.seconds, turns.name != UNNAMED
    groups = _groups(station, selection, by)
    by_person = by == "person" or by in PERIODS
    guessed = np.zeros(len(turns), bool)
    if by == "gender":
        declared = station.table(selection, ["gender_declared"])["gender_declared"].to_numpy()
        guessed = ~declared & (groups.codes >= 0)
    table = pd.DataFrame(
        {
            "group": groups.codes,
            "speech": np.select(
                [named, turns.voice != NO_VOICE], [NAMED, VOICE_ONLY], UNIDENTIFIED
            ),
            "person": np.where(named, turns.name, turns.voice) if by_person else 0,
            "seconds": seconds,
            "confirmed_seconds": seconds * turns.confirmed,
            "suggested_seconds": seconds * (named & ~turns.confirmed),
            "guessed_seconds": seconds * guessed,
            "show": turns.show,
        },
        copy=False,
    )
    if sought and by_person:
        table = table.assign(speech=table["speech"].min(), person=0)
    grouped = table.groupby(["group", "speech", "person"], sort=False)
    sums = grouped[[name for name in table if name.endswith("seconds")]].sum().round(2)
    sums = sums.assign(shows=grouped["show"].nunique(), turns=grouped.size()).reset_index()
    # What has no value comes last, and so does unidentified speech.
    sums["lacking"], sums["unidentified"] = sums["group"] < 0, sums["speech"] == UNIDENTIFIED
    order = ["lacking", "group", "unidentified"] if by_person else ["speech", "lacking"]
    sums = sums.sort_values(
        [*order, "seconds", "person"], ascending=[*[True] * len(order), False, True]
    )
    labels = (names.__getitem__, voice_id, lambda _: SPEECH[UNIDENTIFIED])
    people = zip(sums["speech"].tolist(), sums["person"].tolist(), strict=True)
    return sums.drop(columns=["lacking", "unidentified"]).assign(
        group=pd.Categorical.from_codes(sums["group"], groups.categories),
        person=[sought or (labels[kind](n) if by_person else None) for kind, n in people],
        speech=pd.Categorical.from_codes(sums["speech"], SPEECH),
    )


def _groups(station: Station, selection: Selection, by: str) -> pd.Categorical:
    """Each turn's group. Shows and months are in the order of broadcast, programmes of title."""
    if by == "person":
        return pd.Categorical.from_codes(np.zeros(len(selection), np.int8), [""])
    if by == "month":
        dates = station.table(selection, ["date"])["date"].to_numpy()
        codes, months = pd.factorize(
            dates.astype("datetime64[M]").astype("datetime64[s]"), sort=True
        )
        return pd.Categorical.from_codes(codes, np.datetime_as_string(months, "M"))
    groups = station.table(selection, [by])[by].array
    if by == "programme":
        return groups.reorder_categories(sorted(groups.categories, key=str.casefold))
    return groups
