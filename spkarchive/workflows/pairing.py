"""Brings each show's reference and hypothesis together, and tells what does not match."""

from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations, read_hypotheses
from spkarchive.metrics.annotation import Annotation
from spkarchive.progress import Progress
from spkarchive.reports.scores import Unmatched
from spkarchive.reports.wording import some
from spkarchive.settings.scoring import ScoreOptions
from spkarchive.workflows.matching import no_match

Pairs = dict[str, tuple[Annotation, Annotation]]
"""Reference and hypothesis by show id."""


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
    if references.keys().isdisjoint(hypotheses) and any(h.turns for h in hypotheses.values()):
        raise UserError(no_match(source, hypotheses, "the reference", references))
    whole = sorted(show for show, reference in references.items() if reference.uem is None)
    unmatched = Unmatched(
        without_hypothesis=sorted(references.keys() - hypotheses.keys()),
        without_reference=sorted(hypotheses.keys() - references.keys()),
        without_uem=whole if len(whole) < len(references) else [],
    )
    for shows, consequence in (
        (unmatched.without_hypothesis, f"not in {source}, so scored as all missed"),
        (unmatched.without_reference, "not in the reference, so not scored"),
        (unmatched.without_uem, "not in the UEM, so scored whole"),
    ):
        if shows:
            progress.warn(f"{consequence}: {some(shows)}")
    pairs = {s: (references[s], hypotheses.get(s, Annotation())) for s in sorted(references)}
    return pairs, unmatched
