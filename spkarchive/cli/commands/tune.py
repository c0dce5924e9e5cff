"""`spkarchive tune`."""

from typing import Annotated

from typer import Option, Typer

from spkarchive.cli import options
from spkarchive.cli.execute import execute


def tune(
    audio: Annotated[
        str, Option(metavar="DIR", help="The development shows, or an archive that holds them.")
    ],
    output: options.ModelOutput,
    reference: Annotated[
        str | None, Option(metavar="DIR", help="Their annotations; by default those beside them.")
    ] = None,
    uem: Annotated[str | None, Option(metavar="FILE", help="The regions to score.")] = None,
    targets: Annotated[
        str | None,
        Option(metavar="CSV", help="Names to track, with audio; by default the shows' own people."),
    ] = None,
    model: options.Model = None,
    embedding: options.Embedding = None,
    strangers: Annotated[
        float | None,
        Option(metavar="HOURS", help="Speech of people not enrolled, per hour; 1 by default."),
    ] = None,
    clustering_weight: Annotated[
        float | None, Option(metavar="W", help="Fix the SVM's share in fused clustering.")
    ] = None,
    tracking_weight: Annotated[
        float | None, Option(metavar="W", help="Fix the SVM's share in fused tracking.")
    ] = None,
    frames: Annotated[
        bool, Option("--frames", help="Also tune --scoring frames, which is slow.")
    ] = False,
    collar: Annotated[
        float | None, Option(metavar="S", help="Not scored around boundaries; 0.25 by default.")
    ] = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Choose a model's thresholds, fusion weights and default method on annotated shows."""
    execute("tune", **locals())


def register(app: Typer) -> None:
    app.command()(tune)
