"""Flags that several commands share. None means not given: the job holds the default."""

import os
from functools import partial
from typing import Annotated

from typer import Argument, BadParameter, Option

_method = partial(Option, rich_help_panel="Method")
_count = partial(Option, metavar="N", rich_help_panel="Speakers in each show")
_reading = partial(Option, rich_help_panel="What to read")
_cluster = partial(Option, rich_help_panel="Where to run")

AUDIO_HELP = "Audio files, folders (searched recursively) or lists of files."
Audio = Annotated[list[str], Argument(help=AUDIO_HELP)]
Archive = Annotated[str, Option("--archive", metavar="DIR", help="The archive: a folder or URL.")]
Output = Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
ModelOutput = Annotated[str, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
FORMATS = "One file per show: rttm (the default), mdtm, etf, csv, vtt, srt, audacity or textgrid"
WithUem = Annotated[bool, Option("--uem", help="Also write each show's length as a UEM file.")]
WithGender = Annotated[bool, Option("--gender", help="Add each speaker's guessed gender.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Model = Annotated[
    str | None,
    _method("--model", metavar="FILE", help="A model; by default the archive's, or the bundled."),
]
Embedding = Annotated[
    str | None,
    _method("--embedding", metavar="FILE", help="Add the scores of this ONNX embedding network."),
]

Workers = Annotated[
    int | None,
    _cluster("--workers", metavar="N", help="Local workers; by default one per core."),
]
Cluster = Annotated[
    str | None,
    _cluster(
        "--cluster",
        metavar="PROFILE",
        help="A .toml profile for SLURM or SSH hosts, or a Dask scheduler's address.",
    ),
]

Speakers = Annotated[int | None, _count("--speakers", help="Exactly this many.")]
MinSpeakers = Annotated[int | None, _count("--min-speakers", help="At least this many.")]
MaxSpeakers = Annotated[int | None, _count("--max-speakers", help="At most this many.")]
DiarizerMethod = Annotated[
    str | None,
    _method(
        "--method",
        metavar="NAME",
        help="gmm, svm or fusion; by default the model's choice. For interviews of two people, "
        "also mlsf-two-models or mlsf-one-model.",
    ),
]
Segmenter = Annotated[
    str | None,
    _method(
        "--segmenter",
        metavar="NAME",
        help="Where the mlsf methods cut: changes (the default), or energy for pauses only.",
    ),
]
Scoring = Annotated[
    str | None,
    _method(
        "--scoring",
        metavar="NAME",
        help="What the GMM scorer reads: statistics (the default) or, as in the paper, frames.",
    ),
]

Channel = Annotated[
    int | None,
    _reading("--channel", metavar="N", help="Read only this channel, counted from 1."),
]
AudioTrack = Annotated[
    int | None,
    _reading("--audio-track", metavar="N", help="Read this audio track, counted from 1."),
]

Start = Annotated[
    str | None,
    _reading("--start", metavar="TIME", help="Read the recording from here: seconds, or 1:10.5."),
]
End = Annotated[
    str | None, _reading("--end", metavar="TIME", help="Read the recording up to here.")
]


def refuse_file_as_name(name: str | None, advice: str) -> None:
    """Else `enroll clips/*.wav` would name a person after the first of the files."""
    if name and os.path.isfile(name):  # noqa: PTH113 (Path raises for a long name)
        raise BadParameter(f"{name} is a file, not a name: {advice}")
