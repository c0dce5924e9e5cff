"""What the catalog says went wrong, as reports list it."""

from collections.abc import Iterable

from spkarchive.archive.catalog import SeenFile, Show
from spkarchive.reports.files import FileProblem


def partial_shows(shows: Iterable[Show]) -> list[FileProblem]:
    return [FileProblem(path=s.location, show=s.id, cause=s.losses) for s in shows if s.losses]


def failures(files: Iterable[SeenFile], shows: Iterable[Show]) -> list[FileProblem]:
    return [
        *(FileProblem(path=file.location, cause=file.failure) for file in files if file.failure),
        *(FileProblem(path=s.location, show=s.id, cause=s.problem) for s in shows if s.problem),
    ]
