"""What the commands that read voices and names share."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from fnmatch import translate

from spkarchive.archive.labels import Labels
from spkarchive.progress import Progress
from spkarchive.reports.wording import counted
from spkarchive.settings.people import ShowFilter


def open_labels(location: str, progress: Progress) -> Labels:
    labels = Labels.open(location)
    if waiting := labels.waiting():
        progress.note(
            f"{counted(len(waiting), 'show')}, such as {waiting[0].id}, had yet to be linked and "
            "tracked: `spkarchive index` does that as it ends"
        )
    return labels


def chosen_shows(
    labels: Labels, times: Mapping[int, datetime | None], wanted: ShowFilter, progress: Progress
) -> set[int]:
    shows = labels.shows
    if wanted.path:
        match = re.compile(translate(f"*{wanted.path.replace('[', '[[]')}*")).match
        shows = {place: s for place, s in shows.items() if match(s.id) or match(s.location)}
    if not (wanted.since or wanted.until):
        return set(shows)
    days = {place: time.date() for place in shows if (time := times[place])}
    if undated := len(shows) - len(days):
        progress.note(
            f"{counted(undated, 'show')} without a broadcast time left out: "
            "`spkarchive fix dates` says where paths hold it"
        )
    first, last = wanted.since or date.min, wanted.until or date.max
    return {place for place, day in days.items() if first <= day <= last}
