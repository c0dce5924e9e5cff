"""Reads references and hypotheses from a file or folder: NIST, Transcriber or Audacity."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from xml.etree import ElementTree

from spkarchive.core.metrics.annotation import Annotation, Region
from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.formats.nist import (
    GENDER_OF_SUBTYPE,
    as_field,
    parse_etf,
    parse_mdtm,
    parse_rttm,
    parse_uem,
)
from spkarchive.formats.paths import flat_id, id_from_path, walk
from spkarchive.formats.text import opening, parse_span, read_bytes, reading_lines

_PARSERS = {".rttm": parse_rttm, ".mdtm": parse_mdtm, ".etf": parse_etf}
_SUFFIXES = (".rttm", ".mdtm", ".trs", ".etf", ".txt")

_TWO_TIMES = re.compile(r'\s*("?[\d.,:]+"?\t"?[\d.,:]+"?|\d+[.,]\d{3,} +\d+[.,]\d{3,})(\s|$)')


def read_annotations(location: str | Path, uem: str | Path | None = None) -> dict[str, Annotation]:
    """Each show by its id, with the regions of `uem` or else of the UEMs that lie beside it."""
    path = Path(location)
    shows = read_hypotheses(path)
    files = _uems_beside(path, shows) if uem is None else _uems_at(Path(uem))
    regions = _read_uems(files, shows)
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
            show = own_id if show == flat_id(own_id) else show  # As `--uem` writes it.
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


def _read_uems(files: list[Path], shows: Collection[str]) -> dict[str, list[Region]]:
    """The regions of each of `shows`. NIST's UEMs name the audio file, as in `audio/news.sph`."""
    known = {flat_id(show): show for show in shows} | {show: show for show in shows}
    regions: dict[str, list[Region]] = {}
    sources: dict[str, Path] = {}
    for file in files:
        with reading_lines(file) as lines:
            found = parse_uem(lines)
        for name, spans in found.items():
            stem = id_from_path(name)
            spellings = (name, flat_id(name), stem, PurePosixPath(stem).name)
            show = next((known[spelling] for spelling in spellings if spelling in known), name)
            if show != name and show in found:  # The show has lines under its own id.
                continue
            sources.setdefault(show, file)
            if regions.setdefault(show, spans) != spans:
                raise UserError(f"{file}: {sources[show]} has other regions for {show!r}; keep one")
    return regions


def read_trs(file: Path, own_id: str) -> dict[str, Annotation]:
    """The show is named after the audio that the file names, or else is `own_id`."""
    try:
        # XML declares its own encoding. This parser opens no DTD or other external entity.
        root = ElementTree.fromstring(read_bytes(file).lstrip())
        if root.tag != "Trans":
            raise ValueError(f"it begins with <{root.tag}>, not Transcriber's <Trans>")
        audio = PureWindowsPath(root.get("audio_filename", "")).name
        renamed = audio not in ("", file.stem)
        show_id = id_from_path(str(PurePosixPath(own_id).parent / audio)) if renamed else own_id
        return {show_id: _annotation(root, show_id)}
    except (ElementTree.ParseError, LookupError) as error:
        raise UserError(f"{file}: not sound XML: {error}") from None
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None


def _annotation(root: ElementTree.Element, show_id: str) -> Annotation:
    show, names, transcribed = Annotation(), {}, []
    for speaker in root.iter("Speaker"):
        key = speaker.get("id", "")
        name = speaker.get("name") or key
        # A local name, such as "reporter", is another person in every show.
        names[key] = as_field(f"{name}@{show_id}" if speaker.get("scope") == "local" else name)
        if gender := GENDER_OF_SUBTYPE.get(speaker.get("type", "")):
            show.genders[names[key]] = gender
    for section in root.iter("Section"):
        if section.get("type") == "nontrans":
            show.gaps.append(_span(section))
            continue
        transcribed.append(_span(section))
        for turn in section.iter("Turn"):
            start, end = _span(turn)
            for key in turn.get("speaker", "").split():
                if key not in names:
                    raise ValueError(f"the turn at {start} s has an undeclared speaker, {key!r}")
                show.turns.append(Turn(start, end, names[key]))
    show.uem = transcribed
    return show


def _span(element: ElementTree.Element) -> Region:
    start, end = element.get("startTime", ""), element.get("endTime", "")
    try:
        return parse_span(start, end)
    except ValueError as error:
        raise ValueError(f"the {element.tag} from {start!r} to {end!r}: {error}") from None


def begins_as_labels(content: bytes) -> bool:
    """Tells a label track from other .txt files, which may be in any encoding."""
    return bool(_TWO_TIMES.match(opening(content)))


def format_labels(turns: Iterable[Turn]) -> str:
    return "".join(f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in turns)


def parse_labels(lines: Iterable[str]) -> Annotation:
    turns, points = [], 0
    for line in lines:
        if line.startswith("\\"):  # The frequency range of the label above.
            continue
        if line.startswith('"'):  # A spreadsheet has quoted every cell.
            line = "\t".join(next(csv.reader([line], delimiter="\t")))
        fields = re.split(r"\s*\t\s*" if "\t" in line else r"\s+", line, maxsplit=2)
        if len(fields) < 2:
            raise ValueError("a label needs a start, an end and the speaker, between tabs")
        start, end = parse_span(*fields[:2])
        if start == end:
            points += 1
        elif len(fields) < 3:
            raise ValueError("this label has no text; write the speaker in it")
        else:
            turns.append(Turn(start, end, as_field(fields[2])))
    if points and not turns:
        raise ValueError("every label is a point; label each turn from its start to its end")
    return Annotation(turns)
