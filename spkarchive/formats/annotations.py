"""References and hypotheses, from one file or a folder."""

from collections.abc import Iterator
from pathlib import Path

from spkarchive.errors import UserError
from spkarchive.formats.audacity import begins_as_labels, parse_labels
from spkarchive.formats.etf import parse_etf
from spkarchive.formats.folders import walk
from spkarchive.formats.ids import id_from_path
from spkarchive.formats.mdtm import parse_mdtm
from spkarchive.formats.rttm import parse_rttm
from spkarchive.formats.text import read_bytes, reading_lines
from spkarchive.formats.transcriber import read_trs
from spkarchive.formats.uem import parse_uem
from spkarchive.metrics.annotation import Annotation, Region

_PARSERS = {".rttm": parse_rttm, ".mdtm": parse_mdtm, ".etf": parse_etf}
_SUFFIXES = (".rttm", ".mdtm", ".trs", ".etf", ".txt")


def read_annotations(location: str | Path, uem: str | Path | None = None) -> dict[str, Annotation]:
    """Each show by its id, with the regions of `uem` or else of the UEMs that lie beside it."""
    path = Path(location)
    shows = read_hypotheses(path)
    files = _uems_beside(path, shows) if uem is None else _uems_at(Path(uem))
    regions = _read_uems(files)
    if files and regions.keys().isdisjoint(shows):
        raise UserError(
            f"{uem or files[0]}: the UEM names no show of the reference, such as {min(shows)!r}"
        )
    for show in regions.keys() & shows.keys():
        shows[show].uem = regions[show]
    return shows


def read_hypotheses(location: str | Path) -> dict[str, Annotation]:
    """Each show by its id. No UEM is looked for."""
    path = Path(location)
    folder, files = (path, _annotation_files(path)) if path.is_dir() else (path.parent, [path])
    if not files:
        raise UserError(f"{path}: no annotation in this folder ({', '.join(_SUFFIXES)})")
    shows: dict[str, Annotation] = {}
    sources: dict[str, Path] = {}
    for file in files:
        own_id = id_from_path(file.relative_to(folder).as_posix())
        for show, annotation in _read_file(file, own_id).items():
            if sources.setdefault(show, file) != file:
                raise UserError(f"{file}: the show {show!r} is also in {sources[show]}; keep one")
            shows[show] = annotation
    return shows


def holds_annotations(folder: str | Path) -> bool:
    return bool(_annotation_files(Path(folder)))


def _read_file(file: Path, own_id: str) -> dict[str, Annotation]:
    """`own_id` is for a file that does not name its show."""
    suffix = file.suffix.lower()
    if suffix == ".trs":
        return read_trs(file, own_id)
    with reading_lines(file) as lines:
        # RTTM is sometimes saved as .txt.
        if suffix == ".txt" and not next(iter(lines), "").startswith((";;", "SPEAKER ", "SPKR-")):
            return {own_id: parse_labels(lines)}
        return _PARSERS.get(suffix, parse_rttm)(lines) or {own_id: Annotation()}


def _annotation_files(folder: Path) -> list[Path]:
    """Of files that differ only in their extension, the first in `_SUFFIXES`."""
    files = _files_in(folder, *_SUFFIXES)
    chosen: dict[Path, Path] = {}
    for file in sorted(files, key=lambda file: _SUFFIXES.index(file.suffix.lower())):
        chosen.setdefault(file.with_suffix(""), file)
    texts = {file for file in chosen.values() if file.suffix.lower() == ".txt"}
    labels = {file for file in texts if begins_as_labels(read_bytes(file))}
    if labels:
        labels.update(file for file in texts if not file.stat().st_size)
    return sorted(set(chosen.values()) - texts | labels)


def _files_in(folder: Path, *suffixes: str) -> Iterator[Path]:
    for path, _, error in walk(str(folder)):
        if error:
            raise UserError(f"{path}: {error.strerror}")
        if path.lower().endswith(suffixes):
            yield Path(path)


def _uems_at(path: Path) -> list[Path]:
    files = _uems_beside(path, {}) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path}: no .uem file in this folder")
    return files


def _uems_beside(path: Path, shows: dict[str, Annotation]) -> list[Path]:
    """All in a folder; for a file, the one named after it, or else those named after its shows."""
    if path.is_dir():
        return list(_files_in(path, ".uem"))
    own = [file for file in map(path.with_suffix, (".uem", ".UEM")) if file.is_file()]
    others = path.parent.glob("*.[uU][eE][mM]")
    return own[:1] or sorted(file for file in others if id_from_path(file.name) in shows)


def _read_uems(files: list[Path]) -> dict[str, list[Region]]:
    shows: dict[str, list[Region]] = {}
    sources: dict[str, Path] = {}
    for file in files:
        with reading_lines(file) as lines:
            found = parse_uem(lines)
        for show, regions in found.items():
            sources.setdefault(show, file)
            if shows.setdefault(show, regions) != regions:
                raise UserError(f"{file}: {sources[show]} has other regions for {show!r}; keep one")
    return shows
