"""Divides a corpus into sources, each small enough for one task."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spkarchive.archive.first_airings import indexed_before
from spkarchive.archive.labels import Labels
from spkarchive.archive.reader import is_archive
from spkarchive.core.features.frames import FRAME_RATE
from spkarchive.core.metrics.annotation import Annotation, Region
from spkarchive.core.parameters import Parameters
from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.formats.annotations import holds_annotations, read_annotations
from spkarchive.formats.discovery import AudioFile, find_audio, require_audio
from spkarchive.formats.pairing import pair_shows
from spkarchive.formats.spreadsheets import SpeakerRow, read_speakers
from spkarchive.progress import Progress
from spkarchive.training.options import CorpusOptions
from spkarchive.wording import some

SPEAKERS_PER_SOURCE = 12
MUSIC_PER_SOURCE, NOISE_PER_SOURCE = 6, 3


@dataclass(frozen=True)
class ListedSpeakers:
    speakers: tuple[tuple[SpeakerRow, ...], ...]
    music: tuple[str, ...]
    noise: tuple[str, ...]

    def __str__(self) -> str:
        return f"the speakers from {self.speakers[0][0].where}"


@dataclass(frozen=True)
class ShowSource:
    location: str
    """Of the audio."""
    features: str | None = None
    """Where an archive keeps the features, which are then read instead."""
    state: str = ""
    """Changes when a person is erased from those features, so that no older part is reused."""
    reference: Annotation | None = None
    repeats: tuple[Region, ...] = ()
    """The stretches that were aired before, which are not learnt from again."""

    def __str__(self) -> str:
        return self.location


Source = ListedSpeakers | ShowSource


@dataclass
class Corpus:
    sources: list[Source] = field(default_factory=list)
    files: list[AudioFile] = field(default_factory=list)
    front_ends: dict[str, str] = field(default_factory=dict)
    """The name of each archive's stored features."""

    def require_features_for(self, parameters: Parameters) -> None:
        for archive, front_end in self.front_ends.items():
            if not parameters.has_default_cepstra and front_end != parameters.front_end:
                raise UserError(
                    f"{archive} holds the features {front_end}, and these parameters need "
                    f"{parameters.front_end}: train on the audio instead"
                )

    def has_unlabelled_audio(self) -> bool:
        return any(
            isinstance(source, ShowSource) and not (source.reference or source.features)
            for source in self.sources
        )

    def fingerprint(self) -> str:
        """Changes with any file's size or time, and with any label."""
        digest = hashlib.sha256()
        for item in (*self.sources, *self.files):
            digest.update(ascii(item).encode())
        return digest.hexdigest()

    def labels_itself(self) -> bool:
        """Whether every label is known without the help of a model."""
        return all(
            isinstance(source, ListedSpeakers)
            and all(any(row.gender for row in rows) for rows in source.speakers)
            for source in self.sources
        )


def find_corpus(options: CorpusOptions, progress: Progress) -> Corpus:
    rng = np.random.default_rng(options.seed)
    corpus, rows = Corpus(), []
    shows: dict[str | None, ShowSource] = {}  # by location, so that none counts twice
    for location in options.corpus:
        if location.lower().endswith((".csv", ".tsv")):
            rows += read_speakers(location)
        elif is_archive(location):
            labels = Labels.open(location)
            corpus.front_ends[location] = labels.archive.manifest.recipe.front_end
            shows |= {show.features: show for show in _stored_shows(labels, options, progress)}
        else:
            files = require_audio([location])
            corpus.files += files
            shows |= {show.location: show for show in _shows(location, files, options, progress)}
    if (options.music or options.noise) and not rows:
        raise UserError("music and noise are mixed with listed speech, but no CSV list was given")
    music, noise = (
        require_audio(given) if given else [] for given in (options.music, options.noise)
    )
    corpus.files += [*music, *noise, *_listed_files(rows)]
    corpus.sources += _listed(rows, music, noise, rng)
    if len(shows) > options.max_shows:
        progress.note(f"Taking a random {options.max_shows:,} of the {len(shows):,} shows.")
    found = list(shows.values())
    corpus.sources += [found[i] for i in sorted(rng.permutation(len(found))[: options.max_shows])]
    return corpus


def _listed_files(rows: list[SpeakerRow]) -> list[AudioFile]:
    """A file that is missing fails alone, when it is read."""
    return list(find_audio([str(row.audio) for row in rows if Path(row.audio).is_file()]))


def _listed(
    rows: list[SpeakerRow], music: list[AudioFile], noise: list[AudioFile], rng: np.random.Generator
) -> list[ListedSpeakers]:
    by_speaker = defaultdict(list)
    for index in rng.permutation(len(rows)):
        by_speaker[rows[index].speaker].append(rows[index])
    speakers = [tuple(by_speaker[name]) for name in rng.permutation(sorted(by_speaker))]

    def drawn(files: list[AudioFile], count: int) -> tuple[str, ...]:
        return tuple(files[i].location for i in rng.permutation(len(files))[:count])

    return [
        ListedSpeakers(
            tuple(speakers[first : first + SPEAKERS_PER_SOURCE]),
            drawn(music, MUSIC_PER_SOURCE),
            drawn(noise, NOISE_PER_SOURCE),
        )
        for first in range(0, len(speakers), SPEAKERS_PER_SOURCE)
    ]


def _stored_shows(labels: Labels, options: CorpusOptions, progress: Progress) -> list[ShowSource]:
    """A show without a reference is labelled by the archive's turns, as people corrected them."""
    archive = labels.archive
    stored = [show for _, show in sorted(archive.shows.items()) if show.features_bytes]
    if not stored:
        raise UserError(f"{archive.root} holds no features to train on; give the audio instead")
    if lacking := archive.shows.keys() - {show.id for show in stored}:
        progress.warn(f"left out, since their features were not kept: {some(lacking)}")
    sources = [
        (show.id, ShowSource(show.location, archive.features_location(show), show.summary_key))
        for show in stored
    ]
    annotated = dict(
        zip(dict(sources), _annotated(sources, options.reference, progress), strict=True)
    )
    # Turns are looked up only for the shows that are taken, so an archive is sampled here.
    order = np.random.default_rng(options.seed).permutation(len(stored))
    taken = [stored[row].id for row in sorted(order[: options.max_shows])]
    if len(taken) < len(stored):
        progress.note(f"Taking a random {len(taken):,} of the archive's {len(stored):,} shows.")
    turns, repeats = _stored_turns(labels, taken), defaultdict(list)
    for index, start, end in indexed_before(labels).tolist():
        repeats[labels.shows[index].id].append((start / FRAME_RATE, end / FRAME_RATE))
    return [
        replace(
            annotated[show],
            reference=annotated[show].reference or turns.get(show),
            repeats=tuple(repeats[show]),
        )
        for show in taken
    ]


def _stored_turns(labels: Labels, shows: list[str]) -> dict[str, Annotation]:
    """Of those of the shows that are linked. Speech that is ignored has no turns."""
    linked = set(shows) - {show.id for show in labels.waiting()}
    ids = {index: show.id for index, show in labels.shows.items() if show.id in linked}
    found, turns = {show: Annotation() for show in ids.values()}, labels.turns_in(ids)
    # A confirmed name tells apart the people whom the diarizer took for one speaker.
    who = np.where(turns.confirmed, -2 - turns.name, turns.speaker)
    for index, start, end, speaker in np.c_[turns.show, turns.start, turns.end, who].tolist():
        found[ids[index]].turns.append(Turn(start / FRAME_RATE, end / FRAME_RATE, str(speaker)))
    return found


def _shows(
    location: str, files: list[AudioFile], options: CorpusOptions, progress: Progress
) -> list[ShowSource]:
    beside = not options.unlabelled and Path(location).is_dir() and holds_annotations(location)
    shows = [(file.suggested_id, ShowSource(file.location)) for file in files]
    return _annotated(shows, options.reference or (location if beside else None), progress)


def _annotated(
    shows: list[tuple[str, ShowSource]], source: str | None, progress: Progress
) -> list[ShowSource]:
    """Each show, given with its id, gets its reference in `source`."""
    if source is None:
        return [show for _, show in shows]
    references = read_annotations(source)
    keys = [show_id if show.features else show.location for show_id, show in shows]
    ids = {key: show_id for key, (show_id, _) in zip(keys, shows, strict=True)}
    try:
        pairing = pair_shows(ids, references, source, progress, unannotated="labelled by the model")
    except UserError as error:
        raise UserError(f"{error}. To use no annotations, train with --unlabelled") from None
    matched = pairing.ids
    return [
        replace(show, reference=references[matched[key]] if key in matched else None)
        for key, (_, show) in zip(keys, shows, strict=True)
    ]
