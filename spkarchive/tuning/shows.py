"""Annotated shows with stored features, and the context in which tuning and campaigns run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from spkarchive.archive.catalog import reading_in
from spkarchive.archive.fingerprint import identify
from spkarchive.archive.reader import Archive, is_archive
from spkarchive.archive.shows import FEATURES, read_features, read_network_outputs, write_features
from spkarchive.compute.isolation import Failure, isolated, log_failure
from spkarchive.compute.pool import Crash, Pool
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.core.diarization.excerpts import ExcerptEmbeddings
from spkarchive.core.diarization.windows import LocalActivity
from spkarchive.core.features.frames import FRAME_RATE, FRONT_END
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.models.model import Model, Tuning
from spkarchive.core.options import DiarizerOptions
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.formats.discovery import find_audio
from spkarchive.formats.pairing import pair_shows
from spkarchive.formats.paths import TakenIds, unique_id
from spkarchive.indexing.diarizing import Decoded, decode, diarize_audio
from spkarchive.progress import Progress
from spkarchive.storage.files import ZIPPED, DamagedStore, key_of, locate, writing
from spkarchive.storage.zarr_store import Store
from spkarchive.training.options import AnnotatedShows

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class RunContext:
    pool: Pool
    progress: Progress
    collar: float
    work: str
    """A folder that the workers share. What is kept in it lies under `scratch`."""
    _caches: dict[str, tuple[str, dict]] = field(default_factory=dict)

    def cache(self, step: str, key: str) -> dict[Any, Any]:
        """A step's results under one model's `key`. A new key drops them, to bound the memory."""
        if step not in self._caches or self._caches[step][0] != key:
            self._caches[step] = key, {}
        return self._caches[step][1]

    @property
    def scratch(self) -> str:
        return f"{self.work}/decoded"

    def clear(self) -> None:
        """Remove what was kept, and the folder if it holds nothing else."""
        fs, root = locate(self.work)
        with writing(self.work):
            if fs.exists(scratch := locate(self.scratch)[1]):
                fs.rm(scratch, recursive=True)
            if fs.isdir(root) and not fs.ls(root):
                fs.rmdir(root)

    def each(
        self, title: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """One task for each item, and the results in order."""
        if not items:
            return []
        self.progress.stage(title, len(items))
        results = []
        for result in self.pool.map(function, items, ordered=True):
            results.append(result)
            self.progress.advance()
        return results


class AnnotatedShow(NamedTuple):
    id: str
    audio: str
    reference: Annotation
    channel: int | None = None
    track: int | None = None
    summary: str = ""
    """The location of the show's summary, if the show is an archive's."""
    features: str = ""
    """Where they are stored; empty until the show is decoded."""
    fingerprint: str = ""
    front_end: str = FRONT_END
    """What computed the `features`."""
    seconds: float = 0
    losses: str = ""
    excerpts: ExcerptEmbeddings | None = None
    windows: LocalActivity | None = None
    """Like `excerpts`: a network's output, which spares reading the audio again."""

    def __str__(self) -> str:
        return self.audio

    @property
    def labels(self) -> set[str]:
        return {turn.speaker for turn in self.reference.turns}

    def stored(self, model: Model) -> Decoded:
        """What `diarize_audio` is given. As in `index`, the model's networks then read the audio.

        An archive's audio may be gone, so its shows come with the networks' output.
        """
        stored = Decoded(read_features(self.features), self.seconds, self.losses)
        if not self.summary:
            return stored
        return stored._replace(excerpts=self.excerpts_for(model), windows=self.windows_for(model))

    def excerpts_for(self, model: Model) -> ExcerptEmbeddings | None:
        return self.excerpts if model.network else None

    def windows_for(self, model: Model) -> LocalActivity | None:
        return self.windows if model.segmentation else None


def key_without(model: Model, *tasks: str) -> str:
    """Equal for models that differ only in the decisions of these tasks."""
    undecided = [name for name in Tuning.model_fields if name.startswith(tasks)]
    undecided += ["method"] * ("clustering" in tasks)
    tuning = model.tuning.model_copy(update={name: getattr(Tuning(), name) for name in undecided})
    thresholds = {f"{task}_threshold": None for task in tasks if task != "tracking"}
    return replace(model, tuning=tuning, parameters=model.parameters.changed(thresholds)).key


def labels_in(shows: list[AnnotatedShow]) -> set[str]:
    return {label for show in shows for label in show.labels}


def find_shows(given: AnnotatedShows, progress: Progress) -> list[AnnotatedShow]:
    """The shows that have both audio and a reference, in order of id. Nothing is decoded."""
    source = given.reference or given.audio
    references = read_annotations(source, given.uem)
    candidates = dict(_candidates(given.audio))
    ids = {key: show.id for key, show in candidates.items()}
    pairing = pair_shows(
        ids, references, source, progress, unannotated="left out", unused="left out"
    )
    shows = {
        show_id: candidates[key]._replace(id=show_id, reference=references[show_id])
        for key, show_id in pairing.ids.items()
    }
    if not any(show.reference.turns for show in shows.values()):
        raise UserError(f"{source}: nobody speaks in these references")
    return [shows[show_id] for show_id in sorted(shows)]


def unannotated_shows(audio: str) -> list[AnnotatedShow]:
    """With empty references, in order of id."""
    taken, shows = TakenIds(), []
    for _, show in _candidates(audio):
        shows.append(show._replace(id=unique_id(show.id, taken)))
        taken.add(shows[-1].id)
    return sorted(shows, key=lambda show: show.id)


def needs_of(shows: list[AnnotatedShow], work: str) -> Needs:
    return Needs([some_of([show.features or show.audio for show in shows])], [work])


def decoded(shows: list[AnnotatedShow], model: Model, context: RunContext) -> list[AnnotatedShow]:
    """The shows with their features stored, and with the output of the model's networks.

    What an archive or an earlier run holds is not made again.
    """
    context.progress.stage("Decoding", len(shows))
    ready = []
    task = partial(_decoded, context.scratch, model)
    for show, outcome in context.pool.attempt(task, shows, ordered=True):
        if isinstance(outcome, Failure | Crash):
            log_failure(show.audio, outcome)
            raise UserError(f"{show.audio}: {outcome.cause}; repair it, or take it out of the set")
        if outcome.losses:
            context.progress.warn(f"{show.audio} was read in part: {outcome.losses}")
        ready.append(outcome)
        context.progress.advance(1, outcome.seconds)
    return ready


def _candidates(location: str) -> Iterator[tuple[str, AnnotatedShow]]:
    """Each show with a key: its path or, in an archive, where paths may recur, its id."""
    if not is_archive(location):
        for file in find_audio([location]):
            yield file.location, AnnotatedShow(file.suggested_id, file.location, Annotation())
        return
    archive = Archive(location)
    for show in archive.shows.values():
        channel, track = reading_in(show.choices)
        yield (
            show.id,
            AnnotatedShow(
                id=show.id,
                audio=show.location,
                reference=Annotation(),
                channel=channel,
                track=track,
                features=archive.features_location(show) or "",
                summary=archive.summary_location(show),
                fingerprint=show.fingerprint,
                front_end=archive.manifest.recipe.front_end,
                seconds=show.seconds,
                losses=show.losses,
            ),
        )


def _decoded(scratch: str, model: Model, show: AnnotatedShow) -> AnnotatedShow | Failure:
    return isolated(show.audio, partial(_decode, scratch, model, show))


def _decode(scratch: str, model: Model, show: AnnotatedShow) -> AnnotatedShow:
    front_end = model.parameters.front_end
    if show.front_end != front_end:
        show = show._replace(features="")
    if show.summary:
        excerpts, windows = read_network_outputs(show.summary, model)
        show = show._replace(excerpts=excerpts, windows=windows)
    needs_networks = (model.network and not show.excerpts) or (
        model.segmentation and not show.windows
    )
    if show.features and not needs_networks:
        return show
    fingerprint = identify(show.audio).fingerprint
    if show.fingerprint not in ("", fingerprint):
        raise UserError(f"it is no longer the audio of the archive's show {show.id}")
    stem = f"{scratch}/{fingerprint}-{key_of(front_end, show.channel, show.track)}"
    show = show._replace(features=stem + ZIPPED, fingerprint=fingerprint, front_end=front_end)
    if needs_networks:
        read, found = diarize_audio(show.audio, model, DiarizerOptions(), show.channel, show.track)
        show = show._replace(excerpts=found.excerpts, windows=found.windows)
    else:
        with suppress(DamagedStore), Store(show.features, FEATURES) as store:
            store.verify()
            return show._replace(seconds=store["features"].shape[0] / FRAME_RATE)
        read = decode(show.audio, show.channel, show.track, parameters=model.parameters)
    if read.losses:  # A later run must decode it again, and so tell of the losses again.
        show = show._replace(features=f"{stem}-partial{ZIPPED}")
    write_features(show.features, read.features, front_end)
    return show._replace(seconds=len(read.features) / FRAME_RATE, losses=read.losses)
