"""Transcriber's .trs files."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from xml.etree import ElementTree

from spkarchive.errors import UserError
from spkarchive.formats.fields import GENDER_OF_SUBTYPE, as_field
from spkarchive.formats.ids import id_from_path
from spkarchive.formats.text import read_bytes
from spkarchive.formats.times import parse_span
from spkarchive.metrics.annotation import Annotation, Region
from spkarchive.turns import Turn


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
