"""Divides a corpus into sources, each small enough for one task."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spkarchive.archive.reader import Archive, is_archive
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.errors import UserError
from spkarchive.formats.annotations import holds_annotations, read_annotations
from spkarchive.formats.discovery import AudioFile, find_audio, require_audio
from spkarchive.formats.pairing import match_references, no_match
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

    def __str__(self) -> str:
        return self.location


Source = ListedSpeakers | ShowSource


@dataclass
class Corpus:
    sources: list[Source] = field(default_factory=list)
    files: list[AudioFile] = field(default_factory=list)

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
            shows |= {show.features: show for show in _stored_shows(location, options, progress)}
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


def _stored_shows(location: str, options: CorpusOptions, progress: Progress) -> list[ShowSource]:
    archive = Archive(location)
    shows = [
        (show.id, ShowSource(show.location, archive.features_location(show), show.summary_key))
        for _, show in sorted(archive.shows.items())
    ]
    lacking = [show_id for show_id, show in shows if show.features is None]
    if len(lacking) == len(shows):
        raise UserError(f"{location} holds no features to train on; give the audio instead")
    if lacking:
        progress.warn(f"left out, since their features were not kept: {some(lacking)}")
    return _annotated([entry for entry in shows if entry[1].features], options.reference, progress)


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
    matched = match_references(ids, references)
    lacking = [show_id for key, show_id in ids.items() if key not in matched]
    if not matched:
        mismatch = no_match(source, references, "the audio", lacking)
        raise UserError(f"{mismatch}. Rename them, or train with --unlabelled")
    if lacking:
        progress.warn(f"not in {source}, so labelled by the model: {some(lacking)}")
    return [
        replace(show, reference=references[matched[key]] if key in matched else None)
        for key, (_, show) in zip(keys, shows, strict=True)
    ]
