"""The task that turns one source into one stored part of the corpus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from spkarchive.archive.audio_fingerprints import read_fingerprint, write_fingerprint
from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure, isolated, read_span
from spkarchive.core.diarization.speakers import condition_scores, likeliest, speech_of
from spkarchive.core.features import mlsf
from spkarchive.core.features.frames import BANDS, FRAME_RATE, SAMPLE_RATE
from spkarchive.core.features.frontend import extract
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.models.classes import COMMON, GENDERS, space_of
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.parameters import Parameters
from spkarchive.core.turns import labelled_turns
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.spreadsheets import SpeakerRow
from spkarchive.indexing.diarizing import Decoded, decode, diarize_audio
from spkarchive.reports import FileProblem
from spkarchive.storage.files import ZIPPED, DamagedStore, key_of
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, write_store
from spkarchive.training import augmentation, labelling, simulation
from spkarchive.training.corpus import ListedSpeakers, ShowSource, Source
from spkarchive.training.examples import Examples, capped, gather
from spkarchive.training.options import CorpusOptions
from spkarchive.training.plan import SPEAKER_FEATURES, Plan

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
    private=True,
)

BACKGROUND_SECONDS = 300
"""Taken from the start of each music or noise file."""
WORLD_SECONDS = 15
"""Of each listed recording, for the world codebooks."""


class Tally(BaseModel):
    """What one part holds. The lists are by gender and band, in the order of `SPACES`."""

    recorded: list[float] = [0.0] * COMMON
    """Seconds of speech as it was recorded."""
    augmented: list[float] = [0.0] * COMMON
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


class PartTask(NamedTuple):
    number: int
    source: Source
    location: str
    for_base: str | None
    """Where the same examples go in the starting model's features, if trials need them."""
    fingerprint: str | None = None
    """Where the audio fingerprint goes, of a show whose repeats are not known yet."""


_Gather = Callable[[Parameters], Examples]
"""Gives a source's examples, in the speaker features of those parameters."""


@dataclass(frozen=True)
class Preparer:
    options: CorpusOptions
    plan: Plan
    labeller: Model | None
    """The starting model with the job's networks, to diarize the shows that have no labels."""

    @property
    def key(self) -> str:
        """Equal for the runs that can share their parts."""
        settings = self.options.model_dump(include={"speaker_seconds", "show_seconds", "seed"})
        parameters = self.plan.parameters.model_dump(include={*SPEAKER_FEATURES, "mlsf_order"})
        return key_of(settings, parameters, self.labeller and self.labeller.key)

    def __call__(self, task: PartTask) -> Tally:
        """Write the part, unless an earlier run did and could read all its files."""
        stored = [
            _stored_tally(location) for location in {task.location, task.for_base} if location
        ]
        if stored[0] and all(stored) and _is_sound(task.fingerprint):
            return stored[0]
        rng, problems = np.random.default_rng([self.options.seed, task.number]), _Problems()
        if isinstance(source := task.source, ListedSpeakers):
            examples_in = self._listed(source, problems, rng)
        else:
            show = source
            outcome = isolated(show.location, lambda: self._show(show, task, problems, rng))
            if isinstance(outcome, Failure):
                return Tally(failed=[FileProblem(path=show.location, cause=outcome.cause)])
            examples_in = outcome
        examples = examples_in(self.plan.parameters)
        tally = _tally(examples, problems)
        attrs = {"tally": tally.model_dump(mode="json")}
        if self.plan.base and task.for_base and task.for_base != task.location:
            write_store(task.for_base, PART, examples_in(self.plan.base.parameters).arrays(), attrs)
        write_store(task.location, PART, examples.arrays(), attrs)
        return tally

    def _show(
        self, source: ShowSource, task: PartTask, problems: _Problems, rng: np.random.Generator
    ) -> _Gather:
        base, labeller = self.plan.base, self.labeller
        assert base and labeller  # Only a corpus of lists can do without them.
        if source.features:
            features = read_features(source.features)
            read, labeller = Decoded(features, len(features) / FRAME_RATE, ""), base
        else:
            read = decode(source.location, None, None, True, parameters=self.plan.parameters)
            if read.losses:
                problems.partial.append(FileProblem(path=source.location, cause=read.losses))
        if task.fingerprint:
            write_fingerprint(task.fingerprint, read.features)
        if (reference := source.reference) is None:
            stored = read._replace(mlsf=None)
            _, found = diarize_audio(source.location, labeller, DiarizerOptions(), stored=stored)
            reference = Annotation(labelled_turns(found.turns, read.seconds))
        activity, speakers = labelling.by_reference(read.features, reference, base, source.repeats)
        excerpts = capped(speakers, self.options.speaker_seconds, self.options.show_seconds, rng)
        mlsf_frames = (
            [] if read.mlsf is None else [speech_of(read.mlsf, e.blocks) for e in excerpts]
        )
        return self._gathering(read.features, (activity, excerpts), mlsf_frames, rng)

    def _listed(
        self, source: ListedSpeakers, problems: _Problems, rng: np.random.Generator
    ) -> _Gather:
        def sounds(locations: tuple[str, ...]) -> list[np.ndarray]:
            found = (problems.read(location, 0, BACKGROUND_SECONDS) for location in locations)
            return [samples for samples in found if samples.any()]

        parameters = self.plan.parameters
        recordings = [
            recording
            for speaker, rows in enumerate(source.speakers)
            for recording in self._recordings(speaker, rows, problems)
        ]
        backgrounds = simulation.Backgrounds(sounds(source.music), sounds(source.noise))
        features, labels = labelling.simulated(recordings, backgrounds, parameters, rng)
        starts = (recording.samples[: WORLD_SECONDS * SAMPLE_RATE] for recording in recordings)
        return self._gathering(
            features, labels, [mlsf.extract([s], parameters) for s in starts], rng
        )

    def _gathering(
        self,
        features: np.ndarray,
        labels: labelling.BlockLabels,
        mlsf_frames: list[np.ndarray],
        rng: np.random.Generator,
    ) -> _Gather:
        order = {"mlsf_order": self.plan.parameters.mlsf_order}  # that of `mlsf_frames`
        return lambda parameters: gather(
            features, *labels, mlsf_frames, rng, parameters.changed(order)
        )

    def _recordings(
        self, speaker: int, rows: tuple[SpeakerRow, ...], problems: _Problems
    ) -> Iterator[simulation.Recording]:
        """One speaker's files, until enough has been read."""
        left = self.options.speaker_seconds
        gender = next((GENDERS.index(row.gender) for row in rows if row.gender), None)
        for row in rows:
            start = row.start or 0
            samples = problems.read(str(row.audio), start, min(start + left, row.end or np.inf))
            if len(samples) < SAMPLE_RATE or not samples.any():
                continue
            if gender is None:
                assert self.plan.base  # It is left out only if every gender is given.
                gender = likeliest(condition_scores(extract([samples]), self.plan.base)).gender
            band = BANDS.index(row.band) if row.band else augmentation.band_of_clean_speech(samples)
            yield simulation.Recording(samples, speaker, gender, band)
            left -= len(samples) / SAMPLE_RATE
            if left < 1:
                return


def _stored_tally(location: str) -> Tally | None:
    """A part's tally; None if the part is damaged or one of its files could not be read."""
    try:
        with Store(location, PART) as store:
            tally = Tally.model_validate(store.attrs["tally"])
            store.verify()
    except DamagedStore:
        return None
    return None if tally.failed else tally


def _is_sound(fingerprint: str | None) -> bool:
    try:
        return fingerprint is None or bool(read_fingerprint(fingerprint))
    except DamagedStore:
        return False


def _tally(examples: Examples, problems: _Problems) -> Tally:
    spaces, seconds = space_of(examples.gender, examples.band), examples.length / FRAME_RATE
    return Tally(
        recorded=np.bincount(spaces, seconds * (examples.take == 0), COMMON).tolist(),
        augmented=np.bincount(spaces, seconds, COMMON).tolist(),
        speakers=[len(set(examples.speaker[examples.gender == g])) for g in range(len(GENDERS))],
        blocks=len(examples.activity),
        partial=problems.partial,
        failed=problems.failed,
    )


def join_parts(locations: list[str]) -> str:
    """Writes several parts as one, and gives its location."""
    if len(locations) == 1:
        return locations[0]
    location = f"{locations[0].removesuffix(ZIPPED)}-joined{ZIPPED}"
    examples = Examples.joined([read_part(part) for part in locations])
    write_store(location, PART, examples.arrays(), {"tally": {}})
    return location


def read_part(location: str) -> Examples:
    with Store(location, PART) as store:
        return Examples(**store.load())
