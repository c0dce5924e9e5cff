"""`spkarchive train` and `spkarchive impostors`."""

from typing import Annotated

from typer import Argument, Option, Typer

from spkarchive.cli import options
from spkarchive.cli.execute import execute

Corpus = Annotated[
    list[str], Argument(help="CSV lists of single-speaker files, folders of shows, or archives.")
]
Model = Annotated[
    str | None, Option(metavar="FILE", help="The model to start from; by default the bundled.")
]
Reference = Annotated[
    str | None,
    Option(metavar="DIR", help="The shows' annotations; by default those in the shows' folders."),
]
Unlabelled = Annotated[
    bool, Option("--unlabelled", help="Ignore the annotations in the shows' folders.")
]
Music = Annotated[list[str] | None, Option(metavar="DIR", help="Music to mix with listed speech.")]
Noise = Annotated[list[str] | None, Option(metavar="DIR", help="Noise to mix with listed speech.")]
SpeakerSeconds = Annotated[
    float | None, Option(metavar="S", help="The most speech taken from a speaker; 180 by default.")
]
ShowSeconds = Annotated[
    float | None, Option(metavar="S", help="The most speech taken from a show; 1200 by default.")
]
MaxShows = Annotated[
    int | None, Option(metavar="N", help="Sample this many shows at most; 1000 by default.")
]
MaxImpostors = Annotated[
    int | None, Option(metavar="N", help="The most impostors for each UBM; 2000 by default.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of every random choice.")]


def train(
    corpus: Corpus,
    output: options.ModelOutput,
    model: Model = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Grow new UBMs, rather than go on from the model's.")
    ] = False,
    iterations: Annotated[
        int | None, Option(metavar="N", help="EM iterations at full size; 12 by default.")
    ] = None,
    reference: Reference = None,
    unlabelled: Unlabelled = False,
    music: Music = None,
    noise: Noise = None,
    speaker_seconds: SpeakerSeconds = None,
    show_seconds: ShowSeconds = None,
    max_shows: MaxShows = None,
    max_impostors: MaxImpostors = None,
    seed: Seed = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Train the UBMs, activity models and impostors on a corpus. Run it again to resume."""
    execute("train", **locals())


def impostors(
    corpus: Corpus,
    output: options.ModelOutput,
    model: Model = None,
    reference: Reference = None,
    unlabelled: Unlabelled = False,
    music: Music = None,
    noise: Noise = None,
    speaker_seconds: SpeakerSeconds = None,
    show_seconds: ShowSeconds = None,
    max_shows: MaxShows = None,
    max_impostors: MaxImpostors = None,
    seed: Seed = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Renew a model's impostors from a corpus, and keep its UBMs."""
    execute("impostors", **locals())


def register(app: Typer) -> None:
    app.command()(train)
    app.command()(impostors)
