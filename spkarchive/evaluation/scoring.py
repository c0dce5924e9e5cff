"""What the `score` commands share: their settings, and each show's reference and hypothesis."""

from pydantic import Field

from spkarchive.core.metrics.annotation import Annotation
from spkarchive.formats.annotations import read_annotations, read_hypotheses
from spkarchive.formats.pairing import pair_shows
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.reports import Entry
from spkarchive.settings import Settings
from spkarchive.wording import some

Pairs = dict[str, tuple[Annotation, Annotation]]
"""Reference and hypothesis by show id."""


class ScoreOptions(Settings):
    reference: Location
    """The truth: an annotation file, or a folder of them."""
    hypothesis: Location
    """What is to be scored: an annotation file, or a folder of them."""
    uem: Location | None = None
    """The regions to score; by default, those of any UEM that lies beside the reference."""
    collar: float = Field(default=0.25, ge=0, le=3600)
    """Seconds that are not scored on each side of every reference boundary."""


class Unmatched(Entry):
    """Shows whose ids are not in every file."""

    without_hypothesis: list[str] = Field(default=[])
    """In the reference only: scored as if nobody was found."""
    without_reference: list[str] = Field(default=[])
    """In the hypothesis only: not scored."""
    without_uem: list[str] = Field(default=[])
    """In the reference but not in the UEM: scored whole."""


def read_pairs(options: ScoreOptions, progress: Progress) -> tuple[Pairs, Unmatched]:
    references = read_annotations(options.reference, options.uem)
    hypotheses = read_hypotheses(options.hypothesis)
    return pair(references, hypotheses, options.hypothesis, progress)


def pair(
    references: dict[str, Annotation],
    hypotheses: dict[str, Annotation],
    source: str,
    progress: Progress,
) -> tuple[Pairs, Unmatched]:
    """Every reference show, in order of id. `source` names the hypotheses in messages."""
    pairing = pair_shows(
        {show: show for show in hypotheses},
        references,
        "the reference",
        other=source,
        required=any(hypothesis.turns for hypothesis in hypotheses.values()),
    )
    found = {reference: hypotheses[show] for show, reference in pairing.ids.items()}
    whole = sorted(show for show, reference in references.items() if reference.uem is None)
    unmatched = Unmatched(
        without_hypothesis=pairing.unused,
        without_reference=pairing.unannotated,
        without_uem=whole if len(whole) < len(references) else [],
    )
    for shows, consequence in (
        (unmatched.without_hypothesis, f"not in {source}, so scored as all missed"),
        (unmatched.without_reference, "not in the reference, so not scored"),
        (unmatched.without_uem, "not in the UEM, so scored whole"),
    ):
        if shows:
            progress.warn(f"{consequence}: {some(shows)}")
    pairs = {s: (references[s], found.get(s, Annotation())) for s in sorted(references)}
    return pairs, unmatched
