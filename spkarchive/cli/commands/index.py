"""`spkarchive index` and `spkarchive status`."""

from typing import Annotated

from typer import Argument, Option, Typer

from spkarchive.cli import options
from spkarchive.cli.execute import execute


def index(
    archive: options.Archive,
    audio: Annotated[list[str] | None, Argument(help=options.AUDIO_HELP)] = None,
    model: options.Model = None,
    embedding: options.Embedding = None,
    no_embedding: Annotated[
        bool, Option("--no-embedding", help="With --redo, take the network out of the archive.")
    ] = False,
    method: options.DiarizerMethod = None,
    segmenter: options.Segmenter = None,
    segments: Annotated[
        str | None,
        Option("--segments", metavar="PATH", help="Keep another diarizer's turns and speakers."),
    ] = None,
    scoring: options.Scoring = None,
    speakers: options.Speakers = None,
    min_speakers: options.MinSpeakers = None,
    max_speakers: options.MaxSpeakers = None,
    channel: options.Channel = None,
    audio_track: options.AudioTrack = None,
    features: Annotated[
        bool | None,
        Option(
            "--features/--no-features",
            help="Keep features (23 MB an audio hour), so that redoing a show needs no audio. "
            "The archive remembers this; at first it keeps them.",
        ),
    ] = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Try the files that failed before.")
    ] = False,
    redo: Annotated[
        bool, Option("--redo", help="Move the whole archive to the given model and settings.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Read every store in full, and redo what is damaged.")
    ] = False,
    stop_at: Annotated[
        str | None,
        Option(
            "--stop-at", metavar="HH:MM", help="Leave what is not done by then to the next run."
        ),
    ] = None,
    newest_first: Annotated[
        bool, Option("--newest-first", help="Begin with the files that changed last.")
    ] = False,
    dry_run: Annotated[
        bool,
        Option("--dry-run", help="List the files, estimate time and disk, and check the cluster."),
    ] = False,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Diarize the shows that are new, and add them to an archive."""
    execute("index", **locals())


def status(archive: options.Archive, as_json: options.Json = False) -> None:
    """Say what an archive holds, and which files failed or were read in part."""
    execute("status", **locals())


def register(app: Typer) -> None:
    app.command()(index)
    app.command()(status)
