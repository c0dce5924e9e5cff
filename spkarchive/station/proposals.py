"""Proposes a name for a voice that keeps turning up in the programmes of one listed person."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from spkarchive.core.people import NO_VOICE, UNNAMED, voice_id, voice_number
from spkarchive.progress import SILENT, Progress
from spkarchive.station.attached import Attached
from spkarchive.station.selection import Query, TurnFilter
from spkarchive.station.timeline import NONE, factorize, matching
from spkarchive.wording import counted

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


class _Turns(NamedTuple):
    row: np.ndarray
    """Of the schedules, or NONE."""
    voice: np.ndarray
    name: np.ndarray
    seconds: np.ndarray


class _Pair(NamedTuple):
    person: str
    """A key of `Attributes`."""
    voice: int
    both: int
    of_person: int
    of_voice: int
    """Numbers of programmes, like the two before."""
    seconds: float

    @property
    def agreement(self) -> float:
        return self.both / (self.of_person + self.of_voice - self.both)


def proposed_names(station: Attached) -> dict[int, Proposal]:
    """By the number of a voice that has no name. Nothing is stored, and no turn is labelled.

    With P the programmes that list a person and V those in which a voice speaks, their agreement
    is |P & V| / |P | V|. A pair is proposed if each is the other's clear best. So two people who
    always present together get no proposal, until one of them is named.
    """
    if not any(row.names for schedule in station.schedules for row in schedule.rows):
        return {}
    key, turns = station.attributes.key, _turns(station)
    known_as, pairs = _main_names(station, turns), list(_pairs(station, turns))
    # A listed person who is heard under their own name is accounted for, and so is that voice.
    settled = {pair.person for pair in pairs if known_as.get(pair.voice) == pair.person}
    by_person, by_voice = defaultdict(list), defaultdict(list)
    for pair in pairs:
        is_open = pair.person not in settled and pair.voice not in known_as
        if is_open and pair.both >= MIN_SHARE * pair.of_voice:
            by_person[pair.person].append(pair)
            by_voice[pair.voice].append(pair)

    def is_close(pair: _Pair) -> bool:
        best = max(other.agreement for other in by_person[pair.person] + by_voice[pair.voice])
        return pair.agreement >= CLOSE_AGREEMENT * best

    spelling = {key(name): name for name in (*station.listed_names, *station.labels.people.names)}
    denied, proposals = _denials(station), {}
    for person, own in by_person.items():
        if close := sorted(filter(is_close, own), key=lambda pair: -pair.seconds):
            best, *rivals = close
            leads = all(best.seconds >= AIRTIME_LEAD * rival.seconds for rival in rivals)
            alone = sum(map(is_close, by_voice[best.voice])) == 1
            if leads and alone and (best.voice, person) not in denied:
                proposals[best.voice] = Proposal(spelling[person], best.both, best.of_person)
    return proposals


def with_proposed_voice(
    station: Attached,
    wanted: TurnFilter,
    progress: Progress,
    proposals: Mapping[int, Proposal] | None = None,
) -> TurnFilter:
    """The filter, with a voice id for a name that only the schedule suggests for that voice."""
    name, key = wanted.name, station.attributes.key
    if not name or voice_number(name) is not None or station.enrolled_as(name):
        return wanted
    for voice, proposal in (proposed_names(station) if proposals is None else proposals).items():
        if key(proposal.name) == key(name):
            progress.note(
                f"{name} is not enrolled, but the schedule suggests {voice_id(voice)}, which is "
                f"heard in {proposal.programmes:,} of their "
                + counted(proposal.of_programmes, "programme")
            )
            return wanted.model_copy(update={"name": voice_id(voice)})
    return wanted


def _turns(station: Attached) -> _Turns:
    """Those that have a voice. Repeats are left out, or an advert would pass for the presenter."""
    parts = []
    for selection in Query(station, TurnFilter(first_airings=True), SILENT).batches():
        turns, rows = selection.turns, station.programmes.stretches.at(selection.middle)
        columns = rows, turns.voice, turns.name, turns.seconds
        parts.append([column[turns.voice != NO_VOICE] for column in columns])
    return _Turns(*map(np.concatenate, zip(*parts, strict=True)))


def _main_names(station: Attached, turns: _Turns) -> dict[int, str]:
    """By voice: the key of the name that most of its speech has, if that has one."""
    keys = list(map(station.attributes.key, station.labels.people.names))
    seconds, named = turns.seconds, turns.name != UNNAMED
    totals = np.bincount(turns.voice, seconds)
    pairs, rows = factorize(turns.voice[named].astype(np.int64) * len(keys) + turns.name[named])
    voices, names = np.divmod(pairs, max(len(keys), 1))
    main = 2 * np.bincount(rows, seconds[named]) > totals[voices]
    return {voice: keys[name] for voice, name in np.c_[voices, names][main].tolist()}


def _pairs(station: Attached, turns: _Turns) -> Iterator[_Pair]:
    """Each listed person with each voice that speaks in enough of their programmes."""
    programmes, voices = station.programmes, station.labels.people.next_voice
    heard = turns.row != NONE
    spoken, owners = factorize(turns.row[heard] * voices + turns.voice[heard])
    seconds = np.bincount(owners, turns.seconds[heard])
    row, voice = np.divmod(spoken[seconds >= MIN_SECONDS], voices)
    seconds, of_voice = seconds[seconds >= MIN_SECONDS], np.bincount(voice)
    key, rows_of = cache(station.attributes.key), defaultdict(set)
    for number in np.unique(row).tolist():
        for name in programmes.rows[number].names:
            rows_of[key(name)].add(number)
    for person, own in rows_of.items():
        if len(own) < MIN_PROGRAMMES:
            continue
        found = matching(np.array(list(own)), row)[1]
        distinct, owners = factorize(voice[found])
        both, sums = np.bincount(owners), np.bincount(owners, seconds[found])
        for n in np.flatnonzero(both >= max(MIN_PROGRAMMES, MIN_SHARE * len(own))).tolist():
            number = int(distinct[n])
            yield _Pair(person, number, int(both[n]), len(own), int(of_voice[number]), sums[n])


def _denials(station: Attached) -> set[tuple[int, str]]:
    """The voices that `fix not` has said are not a person, with the person's key."""
    people = station.labels.people
    return {
        (int(people.merged_into[voice]), station.attributes.key(edit.name))
        for edit in station.labels.edits
        if edit.action == "not" and edit.name
        for voice in edit.voices
    }
