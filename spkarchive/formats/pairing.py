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
from spkarchive.formats.paths import flat_id
from spkarchive.progress import SILENT, Progress
from spkarchive.reports import UnmatchedSegments
from spkarchive.wording import some


class Pairing(NamedTuple):
    ids: dict[str, str]
    """The id of each show's annotation, by the show's key."""
    unannotated: list[str]
    """The ids of the shows that have no annotation."""
    unused: list[str]
    """The ids of the annotations that have no show."""


def pair_shows(
    shows: Mapping[str, str | tuple[str, ...]],
    annotated: Collection[str],
    source: str,
    progress: Progress = SILENT,
    *,
    other: str = "the audio",
    unannotated: str = "",
    unused: str = "",
    required: bool = True,
    strict: bool = True,
) -> Pairing:
    """Pair each show with at most one of the `annotated` ids, which were read from `source`.

    `shows` gives each show's id, or several with the best first; `other` says in messages where
    the shows come from. `unannotated` and `unused` say what becomes of the shows and annotations
    that are left over, such as "left out", and each that is given makes a warning.
    It is an error if a pair is `required` and none is found. An id that could be two shows is an
    error if `strict`, and else unused.
    """
    options = {key: (ids,) if isinstance(ids, str) else ids for key, ids in shows.items()}
    matched, contested = _match(options, annotated)
    for annotation, rivals in sorted(contested.items()):
        if strict and not all(key in matched for key in rivals):
            raise UserError(
                f"{source}: {rivals[0]} and {rivals[1]} both match {annotation!r}; "
                "give it the whole id of one of them"
            )
    pairing = Pairing(
        matched,
        sorted({ids[0] for key, ids in options.items() if key not in matched}),
        sorted(set(annotated) - set(matched.values())),
    )
    if required and not matched:
        raise UserError(_no_match(source, annotated, other, pairing.unannotated))
    if unannotated and pairing.unannotated:
        progress.warn(f"not in {source}, so {unannotated}: {some(pairing.unannotated)}")
    if unused and pairing.unused:
        progress.warn(f"in {source} but not in {other}, so {unused}: {some(pairing.unused)}")
    return pairing


def _match(
    shows: Mapping[str, tuple[str, ...]], annotated: Collection[str]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Each show's annotation, and the annotations that several shows match equally well.

    The given ids come first, then their flat forms, and last the file's name without its
    folders, which is what other programs call a show.
    """
    rounds: list[tuple[Callable[[tuple[str, ...]], Iterable[str]], Callable[[str], str]]] = [
        (lambda ids: ids[:1], str),
        (lambda ids: ids[1:], str),
        (lambda ids: map(flat_id, ids), flat_id),
        (lambda ids: (PurePosixPath(show_id).name for show_id in ids), str),
    ]
    matched: dict[str, str] = {}
    contested: dict[str, list[str]] = {}
    free = set(annotated)
    for spell_show, spell_annotation in rounds:
        spelt = {spell_annotation(annotation): annotation for annotation in sorted(free)}
        claims = defaultdict(list)
        for key, ids in shows.items():
            for spelling in spelt.keys() & spell_show(ids):
                claims[spelt[spelling]].append(key)
        for annotation, keys in sorted(claims.items()):
            if len(keys) > 1:
                contested[annotation] = keys
            elif keys[0] not in matched:
                matched[keys[0]] = annotation
                contested.pop(annotation, None)
                free.remove(annotation)
    return matched, contested


def _no_match(source: str, annotated: Iterable[str], other: str, ids: Iterable[str]) -> str:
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
    """The turns of each of `shows`, which are as `pair_shows` takes them.

    `others` are ids that need no audio in this run.
    """
    read = {show: found.turns for show, found in read_hypotheses(source).items()}
    matched = _match(shows, read)[0]  # One doubtful id must not stop a night's indexing.
    unmatched = UnmatchedSegments(
        without_segments=sorted(
            {ids[0] for ids in shows.values()} - {shows[s][0] for s in matched}
        ),
        without_audio=sorted(read.keys() - matched.values() - set(others)),
    )
    if not matched and read.keys().isdisjoint(others):
        raise UserError(_no_match(source, read, "the audio", unmatched.without_segments))
    for ids, consequence in (
        (unmatched.without_segments, f"not in {source}, so diarized as without it"),
        (unmatched.without_audio, f"in {source}, but no one file of the audio has that id"),
    ):
        if ids:
            progress.warn(f"{consequence}: {some(ids)}")
    return {show: in_frames(read[show_id]) for show, show_id in matched.items()}, unmatched
