"""One model on a campaign's shows. A part that the job does not call for is empty."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from spkarchive.core.models.model import Model
from spkarchive.evaluation import corpus, diarization, tracking
from spkarchive.evaluation.diarization import Hypotheses, others_turns
from spkarchive.evaluation.figures import (
    Ablation,
    DiarizationResult,
    DiarizationRow,
    Strangers,
    TrackingRow,
    WeightPoint,
)
from spkarchive.evaluation.options import CampaignOptions, SystemOptions
from spkarchive.formats.nist import format_rttm
from spkarchive.formats.paths import TakenIds, clean_id, unique_id
from spkarchive.formats.spreadsheets import SpeakerRow, read_speakers
from spkarchive.progress import Progress
from spkarchive.storage.files import write_bytes
from spkarchive.storage.models import load_model
from spkarchive.tuning.report import Tuned
from spkarchive.tuning.selection import CHEAPEST_FIRST
from spkarchive.tuning.shows import AnnotatedShow, RunContext, decoded, find_shows
from spkarchive.tuning.targets import Names, listed_names, read_targets
from spkarchive.tuning.tuner import Tuner


class Inputs(NamedTuple):
    shows: dict[str, list[AnnotatedShow]]
    targets: dict[str, list[SpeakerRow]]
    """Like `shows`, by "dev" and "eval", as far as the job gives them."""
    crowd: list[SpeakerRow]
    others: dict[str, Hypotheses]


def read_inputs(job: CampaignOptions, progress: Progress) -> Inputs:
    load_model(job.model, job.embedding)
    given = {s: g for s, g in (("dev", job.development), ("eval", job.evaluation)) if g}
    shows = {split: find_shows(one, progress) for split, one in given.items()}
    return Inputs(
        shows=shows,
        targets={s: read_targets(one.targets, shows[s]) for s, one in given.items() if one.targets},
        crowd=read_speakers(job.crowd) if job.crowd else [],
        others={name: others_turns(s, shows["eval"], progress) for name, s in job.others.items()},
    )


class Experiment:
    def __init__(
        self, job: CampaignOptions, inputs: Inputs, model: Model, context: RunContext
    ) -> None:
        """Decodes the shows and enrols the names."""
        self.model = with_switches(model, job.compensate, job.normalise)
        self.splits = {
            split: decoded(shows, model, context) for split, shows in inputs.shows.items()
        }
        self._names = {s: listed_names(rows, model, context) for s, rows in inputs.targets.items()}
        self._systems = {name: one.system for name, one in job.systems.items() if one.system}
        self._job, self._inputs, self._context = job, inputs, context
        self._tuner: Tuner | None = None

    def warn_of_leaks(self, training_files: list[str]) -> None:
        progress = self._context.progress
        for split, shows in self.splits.items():
            enrolled = [str(row.audio) for row in self._inputs.targets.get(split, ())]
            for use, files in (("training", training_files), ("enrolment", enrolled)):
                corpus.warn_of_leak(shows, corpus.fingerprints_like(shows, files), use, progress)
        tuned_on = [show.fingerprint for show in self.splits.get("dev", ())]
        heard = tuned_on or self.model.provenance.get("tuned_on", ())
        corpus.warn_of_leak(self.splits["eval"], heard, "tuning", progress)

    def tune(self) -> Tuned | None:
        if "dev" not in self.splits:
            return None
        systems = list(self._systems.values())
        self._tuner = Tuner(self.model, self.splits["dev"], self._job, self._context, systems)
        tuned = self._tuner.tune(self._names.get("dev"))
        self.model = self._tuner.model
        return tuned

    def diarization(self) -> list[DiarizationRow]:
        """Also writes each system's turns."""
        job = self._job
        found = {
            split: diarization.diarize_all(shows, job.systems, self.model, self._context)
            for split, shows in self.splits.items()
        }
        rows, taken = [], TakenIds()
        for name, system_options in job.systems.items():
            taken.add(folder := unique_id(clean_id(name.replace("/", "_")), taken))
            for split, shows in self.splits.items():
                for show, turns in zip(shows, found[split][name], strict=True):
                    location = f"{self._context.work}/turns/{folder}/{split}/{show.id}.rttm"
                    write_bytes(location, format_rttm(show.id, turns).encode(), durable=False)
            results = {split: self._scored(split, found[split][name]) for split in self.splits}
            rows.append(self._row(name, system_options, results))
        return rows + [
            DiarizationRow(system=name, results={"eval": self._scored("eval", hypotheses)})
            for name, hypotheses in self._inputs.others.items()
        ]

    def by_weight(self) -> list[WeightPoint]:
        fusions = [system for system in self._systems.values() if system.method == "fusion"]
        if not (self._tuner and fusions):
            return []
        return diarization.by_weight(self._tuner, self.splits["eval"], fusions[0])

    def tracking(self) -> list[TrackingRow]:
        if "eval" not in self._names:
            return []
        default = next(s for s in CHEAPEST_FIRST if s.method == self.model.tuning.tracking_method)
        return tracking.track_all(
            self.splits["eval"],
            self._names["eval"],
            self._systems or {"default": default},
            self._tuner.tracking_sweep if self._tuner and "dev" in self._names else None,
            self.model,
            self._context,
            self._job.seed,
        )

    def strangers(self) -> list[Strangers]:
        job, names, crowd = self._job, self._names.get("dev", {}), self._inputs.crowd
        return tracking.strangers(
            self.splits["eval"], names, crowd, job.crowd_size, self.model, self._context, job.seed
        )

    def cross_show(self) -> dict[str, DiarizationResult]:
        return {
            split: diarization.linked(shows, self.model, self._context, self._job.seed)
            for split, shows in self.splits.items()
            if self._job.cross_show
        }

    def ablation(self, tuned: Tuned | None) -> list[Ablation]:
        if not (self._job.ablation and self._tuner and tuned):
            return []
        return ablate(self._tuner, tuned, self._names.get("dev"))

    def _scored(self, split: str, found: Hypotheses) -> DiarizationResult:
        return diarization.scored(self.splits[split], found, self._job.collar, self._job.seed)

    def _row(
        self, name: str, system_options: SystemOptions, results: dict[str, DiarizationResult]
    ) -> DiarizationRow:
        tuning = self.model.tuning
        method = system_options.method or tuning.method
        decision = tuning.clustering.get(f"{method}/{system_options.scoring}")
        other_options = system_options.model_dump(exclude={"method"}, exclude_defaults=True)
        return DiarizationRow(
            system=name,
            is_default=method == tuning.method and not other_options,
            svm_weight=decision and decision.svm_weight,
            threshold=decision and decision.threshold,
            results=results,
        )


def with_switches(model: Model, compensate: bool | None, normalise: bool | None) -> Model:
    switches = {"compensate": compensate, "normalise": normalise}
    given = {name: value for name, value in switches.items() if value is not None}
    return replace(model, tuning=model.tuning.model_copy(update=given))


def ablate(tuner: Tuner, tuned: Tuned, names: Names | None) -> list[Ablation]:
    """Each variant gets thresholds of its own, and keeps the fusion weights."""
    tuning, fusion = tuner.model.tuning, str(CHEAPEST_FIRST[-1])
    weights = {
        "clustering_weight": tuning.clustering[fusion].svm_weight,
        "tracking_weight": tuning.tracking[fusion].svm_weight,
    }
    rows = []
    for compensate, normalise in product((True, False), repeat=2):
        clustering, tracking = tuned.clustering, tuned.tracking
        if (compensate, normalise) != (tuning.compensate, tuning.normalise):
            model = with_switches(tuner.model, compensate, normalise)
            variant = Tuner(
                model, tuner.shows, tuner.options.model_copy(update=weights), tuner.context
            )
            clustering = variant.clustering()
            tracking = variant.tracking(names) if tuned.tracking else {}
        rows.append(
            Ablation(
                compensate=compensate,
                normalise=normalise,
                der={s.method: clustering[str(s)].der for s in CHEAPEST_FIRST},
                f={s.method: tracking[str(s)].f for s in CHEAPEST_FIRST if tracking},
            )
        )
    return rows
