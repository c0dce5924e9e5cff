"""What a campaign's shows hold, and whether the model has heard them before."""

from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import version
from platform import python_version

from spkarchive import __version__
from spkarchive.archive.fingerprint import identify
from spkarchive.evaluation.figures import CorpusFigures, Spread
from spkarchive.progress import Progress
from spkarchive.storage.files import size_of
from spkarchive.tuning.shows import AnnotatedShow, labels_in
from spkarchive.wording import some

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "dask", "av", "soundfile")


def describe_corpus(shows: list[AnnotatedShow]) -> CorpusFigures:
    """The paper's Table 1."""
    speakers: dict[tuple[str, str], float] = defaultdict(float)
    for show in shows:
        for turn in show.reference.turns:
            speakers[show.id, turn.speaker] += turn.end - turn.start
    return CorpusFigures(
        shows=len(shows),
        seconds=round(sum(show.seconds for show in shows), 2),
        people=len(labels_in(shows)),
        speakers_per_show=Spread.of([len(show.labels) for show in shows]),
        speaker_seconds=Spread.of(list(speakers.values())),
        turn_seconds=Spread.of([t.end - t.start for show in shows for t in show.reference.turns]),
    )


def fingerprints_like(shows: list[AnnotatedShow], files: Iterable[str]) -> set[str]:
    """Of those files that could be one of the shows. Only a file of a show's size is read."""
    sizes = {size_of(show.audio) for show in shows} - {None}
    return {identify(file).fingerprint for file in set(files) if size_of(file) in sizes}


def warn_of_leak(
    shows: list[AnnotatedShow], heard: Iterable[str], use: str, progress: Progress
) -> None:
    """`heard` are the fingerprints of audio that had that `use`."""
    fingerprints = set(heard)
    if leaked := [show.id for show in shows if show.fingerprint in fingerprints]:
        progress.warn(f"also {use} audio, so their figures flatter: {some(leaked)}")


def versions() -> dict[str, str]:
    return {"spkarchive": __version__, "python": python_version()} | {
        library: version(library) for library in _LIBRARIES
    }
