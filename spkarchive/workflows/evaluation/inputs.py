"""Everything that a campaign names but the audio, read first so that mistakes show at once."""

from typing import NamedTuple

from spkarchive.archive.model_store import load_model
from spkarchive.formats.tables import SpeakerRow, read_speakers
from spkarchive.progress import Progress
from spkarchive.settings.jobs.campaign import CampaignJob
from spkarchive.workflows.development.names import read_targets
from spkarchive.workflows.development.shows import Show, find_shows
from spkarchive.workflows.evaluation.diarization import Hypotheses, others_turns


class Inputs(NamedTuple):
    shows: dict[str, list[Show]]
    targets: dict[str, list[SpeakerRow]]
    """Like `shows`, by "dev" and "eval", as far as the job gives them."""
    crowd: list[SpeakerRow]
    others: dict[str, Hypotheses]


def read_inputs(job: CampaignJob, progress: Progress) -> Inputs:
    load_model(job.model, job.embedding)
    given = {s: g for s, g in (("dev", job.development), ("eval", job.evaluation)) if g}
    shows = {split: find_shows(one, progress) for split, one in given.items()}
    return Inputs(
        shows=shows,
        targets={s: read_targets(one.targets, shows[s]) for s, one in given.items() if one.targets},
        crowd=read_speakers(job.crowd) if job.crowd else [],
        others={name: others_turns(s, shows["eval"], progress) for name, s in job.others.items()},
    )
