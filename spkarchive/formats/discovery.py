"""From what the user names (files, folders, lists, URLs) to the audio files meant."""

# pathlib is slow for 100,000 files, and raises on names that are too long.
# ruff: noqa: PTH100, PTH112, PTH116, PTH120
import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from spkarchive.errors import UserError
from spkarchive.formats.audio.headers import looks_like_audio
from spkarchive.formats.paths import clean_id, id_from_path, passed_over, typed_path, walk
from spkarchive.formats.text import Lines, read_text
from spkarchive.locations import is_url


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_AUDIO = _suffixes(
    "wav wave bwf rf64 w64 aif aiff aifc au snd caf flac sph nist mp1 mp2 mp3 mpa mpga mus aac "
    "adts m4a m4b ogg oga opus spx wma asf wmv ac3 eac3 amr ape wv mp4 m4v mov 3gp mkv mka webm "
    "ts mts m2ts mpg mpeg vob avi flv mxf ogv "
    "bw64 awb dts dsf dss mpc nut oma ra rm rmvb tak tta voc wtv 3g2 3ga aa3 dff dv ec3 f4a "
    "f4v gsm gxf ircam latm loas lxf m1a m2a m2t mlp nsv qcp shn sox thd trp weba"
)
_NOT_AUDIO = _suffixes(
    "rttm uem mdtm etf trs stm ctm lab textgrid srt vtt txt lst list csv tsv json toml yaml xml md "
    "log html pdf jpg jpeg png gif cue m3u m3u8 pls md5 zip npy npz part tmp crdownload"
)
_LISTS = _suffixes("txt lst list")


class AudioFile(NamedTuple):
    """A file to be read. One that cannot be looked at has size 0, and fails when it is read."""

    location: str
    suggested_id: str
    size: int
    modified: float
    """Seconds since 1970."""


def find_audio(inputs: Sequence[str]) -> Iterator[AudioFile]:
    """The audio in `inputs`, each location once: in the order given, and by name in a folder."""
    seen: set[str] = set()
    for given in inputs:
        for found in _expand(given):
            if found.location not in seen:
                seen.add(found.location)
                yield found


def require_audio(inputs: Sequence[str]) -> list[AudioFile]:
    if files := list(find_audio(inputs)):
        return files
    raise UserError(f"no audio files in {', '.join(inputs)}")


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _expand(given: str) -> Iterator[AudioFile]:
    if not is_url(given) and not os.path.lexists(given := typed_path(given)):
        raise UserError(f"{given}: no such file or folder")
    if _suffix(given) in _LISTS and not os.path.isdir(given):
        return _listed(given)
    return _find(given, posixpath.basename(given), must_exist=True)


def _listed(list_file: str) -> Iterator[AudioFile]:
    """One location a line. Ids are paths below the deepest folder that holds them all."""
    if is_url(list_file):
        raise UserError(f"{list_file}: a list must be a local file, though it may hold URLs")
    locations, folder = [], os.path.dirname(os.path.abspath(list_file))
    for line in Lines(read_text(list_file)):
        location = line.strip('"')
        if not is_url(location):
            location = typed_path(location, folder)
        if not line.startswith("#") or os.path.lexists(location):
            locations.append(location)
    paths = [
        posixpath.normpath("/" + location.split("://")[-1].lstrip("/")) for location in locations
    ]
    root = posixpath.commonpath([posixpath.dirname(path) for path in paths] or ["/"])
    for location, path in zip(locations, paths, strict=True):
        yield from _find(location, path[len(root) :], must_exist=False)


def _find(location: str, name: str, must_exist: bool) -> Iterator[AudioFile]:
    if is_url(location):
        yield from _find_remote(location, name, must_exist)
        return
    path = str(Path(location).absolute())
    if not os.path.isdir(path):
        yield _local_file(path, name)
        return
    for found in walk(path):
        if found.error:
            yield AudioFile(found.path, clean_id(found.relative), 0, 0.0)
        elif _is_audio(found.path):
            yield _local_file(found.path, found.relative)


def _local_file(path: str, name: str) -> AudioFile:
    try:
        status = os.stat(path)
    except OSError:
        return AudioFile(path, id_from_path(name), 0, 0.0)
    return AudioFile(path, id_from_path(name), status.st_size, status.st_mtime)


def _is_audio(location: str) -> bool:
    """By the extension where that is a known one, otherwise by the first bytes."""
    suffix = _suffix(location)
    return suffix in _AUDIO or (suffix not in _NOT_AUDIO and looks_like_audio(location))


def _find_remote(url: str, name: str, must_exist: bool) -> Iterator[AudioFile]:
    import fsspec

    try:
        store, root = fsspec.url_to_fs(url)
        store.invalidate_cache()
        info = store.info(root)
        below = store.find(root, detail=True) if info["type"] == "directory" else None
    except Exception as error:  # each store has errors of its own
        if must_exist:
            cause = "no such file or folder" if isinstance(error, FileNotFoundError) else error
            raise UserError(f"{url}: {cause}") from None
        yield AudioFile(url, id_from_path(name), 0, 0.0)
        return
    if below is None:
        yield _remote_file(url, name, info)
        return
    for path in sorted(below):
        name = path[len(root) :].lstrip("/")
        location = f"{url.rstrip('/')}/{name}"
        if not any(map(passed_over, name.split("/"))) and _is_audio(location):
            yield _remote_file(location, name, below[path])


def _remote_file(url: str, name: str, info: dict[str, Any]) -> AudioFile:
    keys = ("mtime", "LastModified", "last_modified", "created")
    when = next((info[key] for key in keys if info.get(key)), 0.0)
    modified = when if isinstance(when, int | float) else when.timestamp()
    if "LastModified" in info:  # MinIO gives milliseconds in a listing, and seconds for one object.
        modified = int(modified)
    return AudioFile(url, id_from_path(name), info.get("size") or 0, float(modified))
