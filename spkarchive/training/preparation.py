"""The task that turns one source into one stored part of the corpus."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure, isolated, read_span
from spkarchive.core.diarization.speakers import condition_scores, likeliest, speech_of
from spkarchive.core.features import mlsf
from spkarchive.core.features.frames import BANDS, FRAME_RATE, SAMPLE_RATE
from spkarchive.core.features.frontend import extract
from spkarchive.core.models.classes import COMMON, GENDERS, space_of
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.spreadsheets import SpeakerRow
from spkarchive.indexing.diarizing import decode
from spkarchive.reports import FileProblem
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.models import load_model
from spkarchive.storage.zarr_store import Store, write_store
from spkarchive.training import augmentation, labelling, simulation
from spkarchive.training.corpus import ListedSpeakers, ShowSource, Source
from spkarchive.training.examples import Examples, capped, gather
from spkarchive.training.options import CorpusOptions

_CHUNK = 1 << 17

PART = Layout(
    "corpus-part",
    1,
    "The training examples of a few speakers, of one show, or of several short ones.",
    (
        Variable("speaker", ("excerpt",), "int32", "Who speaks, numbered within the part."),
        Variable("gender", ("excerpt",), "int8", "0 female, 1 male."),
        Variable("band", ("excerpt",), "int8", "0 studio, 1 telephone."),
        Variable("take", ("excerpt",), "int8", "0 as recorded; otherwise a derived version."),
        Variable("length", ("excerpt",), "int32", "Frames."),
        Variable("matched", ("frame", "dimension"), "float16", "Warped, own band.", _CHUNK),
        Variable("narrow", ("frame", "dimension"), "float16", "Warped, telephone band.", _CHUNK),
        Variable("unwarped", ("loud_frame", "cepstrum"), "float16", "For conditions.", _CHUNK),
        Variable("condition", ("loud_frame",), "int8", "Twice the gender, plus the band."),
        Variable("context", ("block", "cue"), "float16", "What surrounds a block.", _CHUNK),
        Variable("activity", ("block",), "int8", "The kind of sound in the block."),
        Variable("world", ("mlsf_frame", "mlsf"), "float16", "For the world codebooks.", _CHUNK),
    ),
    {
        "tally": (
            dict,
            "Seconds and speakers by condition, and the files that failed; empty once joined.",
        )
    },
)

BACKGROUND_SECONDS = 300
"""Taken from the start of each music or noise file."""
WORLD_SECONDS = 15
"""Of each listed recording, for the world codebooks."""


class Tally(BaseModel):
    """What one part holds. The lists are by gender and band, in the order of `SPACES`."""

    recorded: list[float] = [0.0] * COMMON
    """Seconds of speech as it was recorded."""
    heard: list[float] = [0.0] * COMMON
    """Seconds of speech, derived versions included."""
    speakers: list[int] = [0] * len(GENDERS)
    blocks: int = 0
    partial: list[FileProblem] = []
    failed: list[FileProblem] = []


@dataclass
class _Problems:
    partial: list[FileProblem] = field(default_factory=list)
    failed: list[FileProblem] = field(default_factory=list)

    def read(self, location: str, start: float, end: float) -> np.ndarray:
        """The samples in a span of seconds; none from a file that cannot be read."""
        reader = AudioReader(location)
        found = read_span(reader, start, end)
        if isinstance(found, Failure):
            self.failed.append(FileProblem(path=location, cause=found.cause))
            return np.zeros(0, np.float32)
        if reader.losses:
            self.partial.append(FileProblem(path=location, cause="; ".join(reader.losses)))
        return found


def prepare(options: CorpusOptions, task: tuple[int, Source, str]) -> Tally:
    """Write the part, unless an earlier run did and could read all its files."""
    number, source, location = task
    try:
        with Store(location, PART) as store:
            tally = Tally.model_validate(store.attrs["tally"])
            if not tally.failed:
                store.verify()
                return tally
    except DamagedStore:
        pass
    rng, problems = np.random.default_rng([options.seed, number]), _Problems()
    if isinstance(source, ListedSpeakers):
        examples = _listed(source, options, problems, rng)
    else:
        shown = isolated(source.location, lambda: _show(source, options, problems, rng))
        if isinstance(shown, Failure):
            return Tally(failed=[FileProblem(path=source.location, cause=shown.cause)])
        examples = shown
    spaces, seconds = space_of(examples.gender, examples.band), examples.length / FRAME_RATE
    tally = Tally(
        recorded=np.bincount(spaces, seconds * (examples.take == 0), COMMON).tolist(),
        heard=np.bincount(spaces, seconds, COMMON).tolist(),
        speakers=[len(set(examples.speaker[examples.gender == g])) for g in range(len(GENDERS))],
        blocks=len(examples.activity),
        partial=problems.partial,
        failed=problems.failed,
    )
    write_store(location, PART, examples.arrays(), {"tally": tally.model_dump(mode="json")})
    return tally


def join_parts(locations: list[str]) -> str:
    """Where they are as one part."""
    if len(locations) == 1:
        return locations[0]
    location = f"{locations[0].removesuffix(ZIPPED)}-joined{ZIPPED}"
    examples = Examples.joined([read_part(part) for part in locations])
    write_store(location, PART, examples.arrays(), {"tally": {}})
    return location


def read_part(location: str) -> Examples:
    with Store(location, PART) as store:
        return Examples(**store.load())


def _show(
    source: ShowSource, options: CorpusOptions, problems: _Problems, rng: np.random.Generator
) -> Examples:
    if source.features:
        features, lines = read_features(source.features), None
    else:
        read = decode(source.location, None, None, with_mlsf=True)
        features, lines = read.features, read.mlsf
        if read.losses:
            problems.partial.append(FileProblem(path=source.location, cause=read.losses))
    model = load_model(options.model)
    if source.reference is None:
        activity, speakers = labelling.by_model(features, model)
    else:
        activity, speakers = labelling.by_reference(features, source.reference, model)
    excerpts = capped(speakers, options.speaker_seconds, options.show_seconds, rng)
    spoken = [] if lines is None else [speech_of(lines, excerpt.blocks) for excerpt in excerpts]
    return gather(features, activity, excerpts, spoken, rng)


def _listed(
    source: ListedSpeakers, options: CorpusOptions, problems: _Problems, rng: np.random.Generator
) -> Examples:
    def sounds(locations: tuple[str, ...]) -> list[np.ndarray]:
        found = (problems.read(location, 0, BACKGROUND_SECONDS) for location in locations)
        return [samples for samples in found if samples.any()]

    recordings = [
        recording
        for speaker, rows in enumerate(source.speakers)
        for recording in _recordings(speaker, rows, options, problems)
    ]
    backgrounds = simulation.Backgrounds(sounds(source.music), sounds(source.noise))
    features, (activity, excerpts) = labelling.edited(recordings, backgrounds, rng)
    lines = (
        mlsf.extract([recording.samples[: WORLD_SECONDS * SAMPLE_RATE]]) for recording in recordings
    )
    return gather(features, activity, excerpts, lines, rng)


def _recordings(
    speaker: int, rows: tuple[SpeakerRow, ...], options: CorpusOptions, problems: _Problems
) -> Iterator[simulation.Recording]:
    """One speaker's files, until enough has been read."""
    left = options.speaker_seconds
    gender = next((GENDERS.index(row.gender) for row in rows if row.gender), None)
    for row in rows:
        start = row.start or 0
        samples = problems.read(str(row.audio), start, min(start + left, row.end or np.inf))
        if len(samples) < SAMPLE_RATE or not samples.any():
            continue
        if gender is None:
            scores = condition_scores(extract([samples]), load_model(options.model))
            gender = likeliest(scores).gender
        band = BANDS.index(row.band) if row.band else augmentation.band_of_clean_speech(samples)
        yield simulation.Recording(samples, speaker, gender, band)
        left -= len(samples) / SAMPLE_RATE
        if left < 1:
            return
