"""Every system on a campaign's sets. A part that the job does not call for is empty."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any, TypeVar

from spkarchive.core.models.model import Model
from spkarchive.core.options import System
from spkarchive.evaluation import diarization, tracking
from spkarchive.evaluation.comparison import against_originals, compared, der_terms, f_terms
from spkarchive.evaluation.corpus import Conditions, Hypotheses, Sets, list_inputs
from spkarchive.evaluation.diarization import Diarizer, diarize_all
from spkarchive.evaluation.figures import (
    Ablation,
    DiarizationResult,
    DiarizationRow,
    FoundSpeech,
    Strangers,
    TrackingRow,
    WeightPoint,
)
from spkarchive.evaluation.linking import link_archive
from spkarchive.evaluation.models import SystemModel, tuning_settings, with_switches
from spkarchive.evaluation.options import DEV, CampaignOptions
from spkarchive.evaluation.tracking import TrackingSystem
from spkarchive.evaluation.variants import (
    DIARIZER_ONLY,
    Variant,
    baseline_among,
    without_diarizer_sweeps,
)
from spkarchive.evaluation.work import Work, model_inputs
from spkarchive.storage.model_choice import networks_in
from spkarchive.tuning.selection import CHEAPEST_FIRST
from spkarchive.tuning.shows import AnnotatedShow
from spkarchive.tuning.tuner import Tuner

Result = TypeVar("Result")
Row = TypeVar("Row", DiarizationRow, TrackingRow)


class Experiment:
    def __init__(
        self,
        job: CampaignOptions,
        variants: list[Variant],
        models: dict[str, SystemModel],
        sets: Sets,
        work: Work,
    ) -> None:
        self._job, self._variants, self._models = job, variants, models
        self._sets, self._work, self._context = sets, work, sets.context
        self.baseline = baseline_among(job, variants)
        self.main = models[self.baseline.name]
        """The baseline's model, which the strangers, the ablation and the tuning are given for."""
        self.main_as_tracked = self._as_tracked(self.baseline)
        self._first_set = next(filter(job.is_annotated, job.evaluation_sets), None)
        self._set_key = cache(sets.key)

    def turns(self) -> dict[str, dict[str, Hypotheses]]:
        """The turns by system and set."""
        diarizers = [
            Diarizer(
                self._models[v.name].model,
                v.options,
                bool(v.system.segments),
                self._job.sets_of(v.system),
            )
            for v in self._variants
        ]
        found = diarize_all(diarizers, self._sets, self._work)
        return dict(zip((variant.name for variant in self._variants), found, strict=True))

    def diarization(self, turns: dict[str, dict[str, Hypotheses]]) -> list[DiarizationRow]:
        job, sets, progress = self._job, self._sets, self._work.progress
        conditions = {
            name: self._work.result(
                list[Conditions],
                "conditions",
                [sets.model_key, self._set_key(name)],
                partial(sets.conditions, name),
            )
            for name in filter(job.is_annotated, sets.inputs.shows)
        }
        results, every = {}, turns | sets.inputs.others
        progress.stage("Scoring", len(every))
        for system, by_set in every.items():
            results[system] = {
                name: diarization.scored(
                    sets.plain[name], found, conditions[job.original(name)], job.collar, job.seed
                )
                for name, found in by_set.items()
                if job.is_annotated(name)
            }
            progress.advance()
        rows = [self._row(v, results[v.name], turns[v.name]) for v in self._variants]
        rows = [against_originals(row, job.copies, job.seed) for row in rows]
        rows += [DiarizationRow(system=name, results=results[name]) for name in job.others]
        return self._compared(rows, der_terms)

    def by_weight(self) -> list[WeightPoint]:
        fusions = (v for v in self._variants if v.system.method == "fusion")
        if not (self._job.development and self._first_set and (variant := next(fusions, None))):
            return []
        model, names = self._models[variant.name].model, [DEV, self._first_set]
        fusion = System("fusion", variant.system.scoring)

        def compute() -> list[WeightPoint]:
            development, evaluation = (self._sets.shows(name, model) for name in names)
            return diarization.by_weight(development, evaluation, fusion, model, self._context)

        return self._stored(list[WeightPoint], "weights", model, names, fusion, compute)

    def identities(self) -> tuple[list[TrackingRow], list[DiarizationRow]]:
        """The rows of tracking and of linking. Model by model, so that each diarizes once."""
        named: list[TrackingRow] = []
        linked: list[DiarizationRow] = []
        for model, group in self._by_model():
            small = all(row.unit == "speakers" for row in named) and not group[0].values
            named += self._tracking(model, group, small)
            linked += self._linking(model, group)
        return self._compared(named, f_terms), self._compared(linked, der_terms)

    def _tracking(self, model: Model, group: list[Variant], small: bool) -> list[TrackingRow]:
        """A row for each system that names a method, and one for the model's default method."""
        job, targets = self._job, self._sets.inputs.targets
        default = System(model.tuning.tracking_method)  # type: ignore[arg-type]
        unnamed = next((v for v in group if v.system.method is None), None)
        tracking_ones = [v for v in group if v.system.system or v is unnamed] or group[:1]
        systems = [
            TrackingSystem(v.name, v.system.system or default, names)
            for v in tracking_ones
            if set(names := [name for name in job.sets_of(v.system) if name in targets]) - {DEV}
        ]
        if not systems:
            return []
        archives = job.archives_with({name for system in systems for name in system.sets})
        names = sorted({name for one in archives for name in one.sets} | ({DEV} & targets.keys()))
        compute = partial(tracking.track_all, self._sets, systems, small, model, job)
        more = [systems, small, archives]
        rows = self._stored(list[TrackingRow], "tracking", model, names, more, compute)
        labels = {variant.name: variant.labels for variant in group}
        return [row.model_copy(update=labels[row.system]) for row in rows]

    def _linking(self, model: Model, group: list[Variant]) -> list[DiarizationRow]:
        """One row, unless none of the model's sets is linked."""
        job = self._job
        linked = {name for v in group for name in job.sets_of(v.system) if job.links(name)}
        results: dict[str, DiarizationResult] = {}
        unannotated: dict[str, FoundSpeech] = {}
        for archive in job.archives_with(linked):
            compute = partial(link_archive, archive, self._sets, model, job)
            more = [archive, [*map(job.links, archive.sets)]]
            found = self._stored(DiarizationRow, "linking", model, archive.sets, more, compute)
            results, unannotated = results | found.results, unannotated | found.unannotated
        row = DiarizationRow(
            **group[0].labels, model_key=model.key, results=results, unannotated=unannotated
        )
        return [row] if linked else []

    def strangers(self) -> list[Strangers]:
        job, sets, model, name = self._job, self._sets, self.main.model, self._first_set
        if not (name and (sets.inputs.crowd or DEV in sets.inputs.targets)):
            return []

        def compute() -> list[Strangers]:
            shows, names = sets.to_diarize(name, model), sets.names(DEV, model) or {}
            return tracking.strangers(
                shows, names, sets.inputs.crowd, job.crowd_size, model, self._context, job.seed
            )

        more = [list_inputs(sets.inputs.crowd), job.crowd_size]
        names = [name, *{DEV} & sets.plain.keys()]
        return self._stored(list[Strangers], "strangers", model, names, more, compute)

    def ablation(self) -> list[Ablation]:
        if not self._job.ablation:
            return []
        return [
            self._stored(
                Ablation,
                "ablation",
                self.main_as_tracked,
                [DEV],
                switches,
                partial(self._ablated, *switches),
            )
            for switches in product((True, False), repeat=2)
        ]

    def _ablated(self, compensate: bool, normalise: bool) -> Ablation:
        """The errors with these switches, at thresholds tuned for them and the same weights."""
        model, tuned, fusion = self.main_as_tracked, self.main.tuned, str(System("fusion"))
        assert tuned
        clustering, named = tuned.clustering, tuned.tracking
        if (switched := with_switches(model, compensate, normalise)).key != model.key:
            weights = {
                "clustering_weight": model.tuning.clustering[fusion].svm_weight,
                "tracking_weight": model.tuning.tracking[fusion].svm_weight,
            }
            shows, options = self._sets.shows(DEV, model), self._job.model_copy(update=weights)
            tuner = Tuner(switched, shows, options, self._context)
            clustering = tuner.clustering()
            named = tuner.across_shows(self._sets.names(DEV, model))[0] if tuned.tracking else {}
        return Ablation(
            compensate=compensate,
            normalise=normalise,
            der={s.method: clustering[str(s)].der for s in CHEAPEST_FIRST},
            f={s.method: named[str(s)].f for s in CHEAPEST_FIRST if named},
        )

    def _by_model(self) -> list[tuple[Model, list[Variant]]]:
        """Each distinct model with its systems. A sweep of a diarizer's parameter counts once."""
        groups: dict[str, tuple[Model, list[Variant]]] = {}
        for point in self._variants:
            model, variant = self._as_tracked(point), without_diarizer_sweeps(self._job, point)
            group = groups.setdefault(model.key, (model, []))[1]
            if variant.name not in (other.name for other in group):
                group.append(variant)
        return list(groups.values())

    def _as_tracked(self, variant: Variant) -> Model:
        """The variant's model without its values of a diarizer's swept parameters."""
        own, swept = self._models[variant.name], DIARIZER_ONLY.intersection(variant.system.sweeps)
        return own.model.with_parameters(own.as_tuned.model_dump(include=swept))

    def _stored(
        self,
        kind: type[Result],
        step: str,
        model: Model,
        names: list[str],
        more: Any,
        compute: Callable[[], Result],
    ) -> Result:
        """The result for a model on the named sets. `more` is whatever else decides it."""
        settings = [tuning_settings(self._job), self._job.seed]
        inputs = [model_inputs(model), [(n, self._set_key(n)) for n in names], settings, more]
        return self._work.result(kind, step, inputs, compute)

    def _compared(self, rows: list[Row], terms: Callable) -> list[Row]:
        """The rows, tested against the baseline's or, if it has none, the first of its model."""
        whole = [row for row in rows if getattr(row, "unit", "speakers") == "speakers"]
        names = self.baseline.name, without_diarizer_sweeps(self._job, self.baseline).name
        own = (row for row in whole if row.system in names)
        alike = (row for row in whole if row.model_key == self.main_as_tracked.key)
        baseline = next(own, None) or next(alike, None)
        return compared(rows, baseline, terms, self._job.seed) if baseline else rows

    def _row(
        self, variant: Variant, results: dict[str, DiarizationResult], turns: dict[str, Hypotheses]
    ) -> DiarizationRow:
        system, (model, source, *_) = variant.system, self._models[variant.name]
        method = system.method or model.tuning.method
        decision = model.tuning.clustering.get(f"{method}/{system.scoring}")
        decision = None if model.parameters.last_stage == "bic" else decision
        given = model.parameters.clustering_threshold
        is_plain = not system.model_dump(exclude={"method", "sets"}, exclude_defaults=True)
        return DiarizationRow(
            **variant.labels,
            is_default=is_plain and method == model.tuning.method,
            svm_weight=decision and decision.svm_weight,
            threshold=decision and (decision.threshold if given is None else given),
            model=source,
            model_key=model.key,
            networks=list(networks_in(model)),
            results=results,
            unannotated={
                name: _found_speech(self._sets.plain[name], found)
                for name, found in turns.items()
                if name not in results
            },
        )


def _found_speech(shows: list[AnnotatedShow], found: Hypotheses) -> FoundSpeech:
    turns = (t._replace(speaker=f"{n}/{t.speaker}") for n, own in enumerate(found) for t in own)
    return FoundSpeech.of(turns, [show.seconds for show in shows])
