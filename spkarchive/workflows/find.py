"""`find`: read from the ledger, so it is quick and can be asked during a run."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import numpy as np

from spkarchive.archive.broadcast import broadcast_times
from spkarchive.archive.labels import Labels, Turns
from spkarchive.features.frames import FRAME_RATE
from spkarchive.progress import SILENT, Progress
from spkarchive.recognition.voices import NO_VOICE, UNNAMED, voice_id
from spkarchive.reports.files import FileProblem
from spkarchive.reports.find import Airtime, FindReport, FoundTurn
from spkarchive.reports.wording import printable
from spkarchive.settings.jobs.find import FindJob
from spkarchive.workflows.recognising.selection import chosen_shows, open_labels

Times = Mapping[int, datetime | None]


def run(job: FindJob, progress: Progress = SILENT) -> FindReport:
    labels = open_labels(job.archive, progress)
    times = broadcast_times(labels)
    turns, confidences = _seek(job, labels, chosen_shows(labels, times, job, progress), progress)
    places = sorted(times, key=lambda place: (times[place] or datetime.max, labels.shows[place].id))
    ranks = np.zeros(len(labels.ledger.show), int)
    ranks[places] = range(len(places))
    rows = np.flatnonzero(confidences >= np.float32(job.min_confidence))
    rows = rows[np.argsort(ranks[turns.show[rows]], kind="stable")]
    turns, confidences = turns[rows], confidences[rows]
    found = [] if job.by else list(_listed(turns, confidences, labels, times))
    failed: list[FileProblem] = []
    if job.clips:
        from spkarchive.workflows.recognising.cutting import Cut, cut_clips

        shows = labels.archive.shows
        cuts = [Cut(shows[t.show], t.start, t.end, f"{t.show}_{t.start:08.2f}") for t in found]
        files, failed = cut_clips(cuts, job.clips, progress)
        found = [FoundTurn(**vars(t) | {"clip": f}) for t, f in zip(found, files, strict=True)]
    return FindReport(
        as_csv=job.csv,
        by=job.by,
        seconds=round(turns.seconds.sum(), 2),
        shows=len(np.unique(turns.show)),
        turns=found,
        airtime=list(_airtime(job, turns, labels, times, ranks)) if job.by else [],
        failed=failed,
    )


def _seek(
    job: FindJob, labels: Labels, shows: set[int], progress: Progress
) -> tuple[Turns, np.ndarray]:
    """The turns, and the confidence that each is the person's."""
    if job.like:
        from spkarchive.workflows.recognising.likeness import turns_like

        return turns_like(job.like, job, labels, shows, progress)
    if job.name:
        person = labels.people.person(job.name)
        turns = labels.turns_in(shows & labels.shows_of(person), with_ignored=bool(person.voice))
        turns = turns[turns.of(person)]
        return turns, turns.link if person.voice else turns.confidence
    turns = labels.turns_in(shows)
    turns = turns[(turns.name != UNNAMED) | (turns.voice != NO_VOICE)]
    return turns, np.where(turns.name != UNNAMED, turns.confidence, turns.link)


def _listed(
    turns: Turns, confidences: np.ndarray, labels: Labels, times: Times
) -> Iterator[FoundTurn]:
    names = [*labels.people.names, None]  # The last is UNNAMED's.
    columns = turns.show, turns.start, turns.end, turns.voice, turns.name, turns.confirmed
    for place, start, end, voice, name, confirmed, confidence in zip(
        *(column.tolist() for column in (*columns, confidences.astype(float).round(3))), strict=True
    ):
        show, time = labels.shows[place], times[place]
        yield FoundTurn(
            show=show.id,
            broadcast=time and time + timedelta(seconds=start // FRAME_RATE),
            start=start / FRAME_RATE,
            end=end / FRAME_RATE,
            seconds=(end - start) / FRAME_RATE,
            voice=voice_id(voice) if voice else None,
            name=names[name],
            confidence=confidence,
            confirmed=confirmed,
            path=show.location,
        )


def _airtime(
    job: FindJob, turns: Turns, labels: Labels, times: Times, ranks: np.ndarray
) -> Iterator[Airtime]:
    """Period by period, and in each the one who speaks most first."""
    names = labels.people.names
    sought = labels.people.label(labels.people.person(job.name)) if job.name else job.like
    periods = dict.fromkeys(times, "")
    if job.by == "show":
        periods = {place: show.id for place, show in labels.shows.items()}
    elif job.by == "month":
        periods = {place: f"{time:%Y-%m}" if time else "" for place, time in times.items()}
    titles = list(dict.fromkeys(periods[place] for place in sorted(times, key=ranks.__getitem__)))
    numbers, period_of = {title: n for n, title in enumerate(titles)}, np.zeros(len(ranks), int)
    period_of[list(periods)] = [numbers[title] for title in periods.values()]
    people = np.where(turns.name != UNNAMED, turns.name, len(names) + turns.voice) * (not sought)
    room = len(names) + labels.people.next_voice
    groups, owners = np.unique(period_of[turns.show] * room + people, return_inverse=True)
    seconds = np.bincount(owners, turns.seconds)
    confirmed = np.bincount(owners, turns.seconds * turns.confirmed)
    shows = np.bincount(np.unique(owners * len(ranks) + turns.show) // max(len(ranks), 1))
    counts = np.bincount(owners)
    for group in np.lexsort((-seconds, groups // room)).tolist():
        period, person = divmod(int(groups[group]), room)
        label = names[person] if person < len(names) else voice_id(person - len(names))
        yield Airtime(
            person=printable(sought or label),
            show=titles[period] if job.by == "show" else None,
            month=(titles[period] or None) if job.by == "month" else None,
            seconds=round(seconds[group], 2),
            confirmed_seconds=round(confirmed[group], 2),
            shows=shows[group],
            turns=counts[group],
        )
