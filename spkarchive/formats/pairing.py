"""Which annotation belongs to which show, and which label to which name."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from spkarchive.core.people import name_key
from spkarchive.core.turns import Turns, in_frames
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.progress import Progress
from spkarchive.reports import UnmatchedSegments
from spkarchive.wording import some


class IdMatches(NamedTuple):
    ids: dict[str, str]
    """The id of each show's annotation."""
    contested: dict[str, list[str]]
    """Ids that are nobody's, with the shows that could all go by them."""


def match_ids(shows: Mapping[str, tuple[str, ...]], annotated: Collection[str]) -> IdMatches:
    """`shows` gives the ids that each may go by, the best first.

    Other programs name a show after its file, so the last id without its folders does too.
    """
    options = {show: (*ids, PurePosixPath(ids[-1]).name) for show, ids in shows.items()}
    matches, free = IdMatches({}, {}), set(annotated)
    for rank in range(max(map(len, options.values()), default=0)):
        claims = defaultdict(list)
        for show, ids in options.items():
            claims[ids[min(rank, len(ids) - 1)]].append(show)
        for claim in claims.keys() & free:
            if len(claims[claim]) > 1:
                matches.contested[claim] = claims[claim]
            elif claims[claim][0] not in matches.ids:
                matches.ids[claims[claim][0]] = claim
                matches.contested.pop(claim, None)
                free.remove(claim)
    return matches


def match_references(shows: Mapping[str, str], annotated: Collection[str]) -> dict[str, str]:
    """The same for shows of one id each, where a reference must not be left in doubt."""
    matches = match_ids({show: (show_id,) for show, show_id in shows.items()}, annotated)
    for claim, rivals in sorted(matches.contested.items()):
        if not all(show in matches.ids for show in rivals):
            raise UserError(
                f"{rivals[0]} and {rivals[1]} both match the reference {claim!r}; keep one"
            )
    return matches.ids


def no_match(source: str, annotated: Iterable[str], other: str, ids: Iterable[str]) -> str:
    return (
        f"{source}: no show id matches {other}. It has {some(annotated)}; "
        f"{other} has {some(ids) or 'no shows'}"
    )


def speller(names: Iterable[str]) -> Callable[[str], str]:
    """Spells a name as the first of `names` that an archive would take for the same."""
    first = {name_key(name): name for name in reversed(dict.fromkeys(names))}

    @cache
    def spell(name: str) -> str:
        return first.get(name_key(name), name)

    return spell


def match_segments(
    source: str,
    shows: Mapping[str, tuple[str, ...]],
    progress: Progress,
    others: Collection[str] = (),
) -> tuple[dict[str, Turns], UnmatchedSegments]:
    """The turns of each of `shows`, which are as `match_ids` takes them.

    `others` are ids that need no audio in this run.
    """
    read = {show: found.turns for show, found in read_hypotheses(source).items()}
    matched = match_ids(shows, read).ids
    unmatched = UnmatchedSegments(
        without_segments=sorted(
            {ids[0] for ids in shows.values()} - {shows[s][0] for s in matched}
        ),
        without_audio=sorted(read.keys() - matched.values() - set(others)),
    )
    if not matched and read.keys().isdisjoint(others):
        raise UserError(no_match(source, read, "the audio", unmatched.without_segments))
    for ids, consequence in (
        (unmatched.without_segments, f"not in {source}, so diarized as without it"),
        (unmatched.without_audio, f"in {source}, but no one file of the audio has that id"),
    ):
        if ids:
            progress.warn(f"{consequence}: {some(ids)}")
    return {show: in_frames(read[show_id]) for show, show_id in matched.items()}, unmatched
