"""Every system on a campaign's sets. A part that the job does not call for is empty."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any, TypeVar

from spkarchive.core.models.model import Model
from spkarchive.core.options import System
from spkarchive.evaluation import diarization, tracking
from spkarchive.evaluation.comparison import compared, der_terms, f_terms
from spkarchive.evaluation.corpus import Conditions, Hypotheses, Sets, list_inputs
from spkarchive.evaluation.diarization import Diarizer, diarize_all
from spkarchive.evaluation.figures import (
    Ablation,
    DiarizationResult,
    DiarizationRow,
    Strangers,
    TrackingRow,
    WeightPoint,
)
from spkarchive.evaluation.models import SystemModel, tuning_settings, with_switches
from spkarchive.evaluation.options import DEV, CampaignOptions
from spkarchive.evaluation.variants import (
    DIARIZER_ONLY,
    Variant,
    baseline_among,
    without_diarizer_sweeps,
)
from spkarchive.evaluation.work import Work, model_inputs
from spkarchive.storage.model_choice import networks_in
from spkarchive.tuning.linking import Diarized, diarized
from spkarchive.tuning.selection import CHEAPEST_FIRST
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
        """The parts that are given for one model only are given for this one."""
        self._first_set = next(iter(job.evaluation_sets))
        self._set_key = cache(sets.key)

    def turns(self) -> dict[str, dict[str, Hypotheses]]:
        """By system and set."""
        diarizers = [
            Diarizer(self._models[v.name].model, v.options, bool(v.system.segments))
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
            for name in sets.plain
        }
        results, every = {}, turns | sets.inputs.others
        progress.stage("Scoring", len(every))
        for system, by_set in every.items():
            results[system] = {
                name: diarization.scored(
                    sets.plain[name], found, conditions[name], job.collar, job.seed
                )
                for name, found in by_set.items()
            }
            progress.advance()
        rows = [self._row(variant, results[variant.name]) for variant in self._variants]
        rows += [DiarizationRow(system=name, results=results[name]) for name in job.others]
        return self._compared(rows, der_terms)

    def by_weight(self) -> list[WeightPoint]:
        fusions = (v for v in self._variants if v.system.method == "fusion")
        if not (self._job.development and (variant := next(fusions, None))):
            return []
        model, names = self._models[variant.name].model, [DEV, self._first_set]
        fusion = System("fusion", variant.system.scoring)

        def compute() -> list[WeightPoint]:
            development, evaluation = (self._sets.shows(name, model) for name in names)
            return diarization.by_weight(development, evaluation, fusion, model, self._context)

        return self._stored(list[WeightPoint], "weights", model, names, fusion, compute)

    def tracking(self) -> list[TrackingRow]:
        """Each system that names a method, and the default method of each model that has none."""
        names = list(self._sets.inputs.targets)
        if not set(names) - {DEV}:
            return []
        rows: list[TrackingRow] = []
        for model, group in self._by_model():
            default = System(model.tuning.tracking_method)  # type: ignore[arg-type]
            named = {v.name: v.system.system for v in group if v.system.system}
            systems = named or {group[0].name: default}
            small = not any(row.unit != "speakers" for row in rows) and not group[0].values
            compute = partial(tracking.track_all, self._sets, systems, small, model, self._job)
            found = self._stored(
                list[TrackingRow], "tracking", model, names, [systems, small], compute
            )
            labels = {variant.name: variant.labels for variant in group}
            rows += [row.model_copy(update=labels[row.system]) for row in found]
        return self._compared(rows, f_terms)

    def strangers(self) -> list[Strangers]:
        job, sets, model, name = self._job, self._sets, self.main.model, self._first_set
        if not (sets.inputs.crowd or DEV in sets.inputs.targets):
            return []

        def compute() -> list[Strangers]:
            shows, names = sets.shows(name, model), sets.names(DEV, model) or {}
            return tracking.strangers(
                shows, names, sets.inputs.crowd, job.crowd_size, model, self._context, job.seed
            )

        more = [list_inputs(sets.inputs.crowd), job.crowd_size]
        names = [name, *{DEV} & sets.plain.keys()]
        return self._stored(list[Strangers], "strangers", model, names, more, compute)

    def linking(self) -> list[DiarizationRow]:
        """One row for each model. A sweep of the linking threshold diarizes once."""
        job, sets = self._job, self._sets
        asked = {name: one.cross_show for name, one in job.evaluation_sets.items()}
        names = [n for n in sets.plain if (job.cross_show if asked.get(n) is None else asked[n])]
        latest: dict[str, tuple[str, list[Diarized]]] = {}

        def compute(model: Model, name: str) -> DiarizationResult:
            shows, key = (
                sets.shows(name, model),
                model.with_parameters({"linking_threshold": None}).key,
            )
            if name not in latest or latest[name][0] != key:
                latest[name] = key, diarized(shows, model, self._context)
            self._work.progress.stage("Linking")
            return diarization.linked(shows, latest[name][1], model, job.collar, job.seed)

        rows = []
        for model, group in self._by_model() if names else ():
            results = {
                name: self._stored(
                    DiarizationResult, "linking", model, [name], None, partial(compute, model, name)
                )
                for name in names
            }
            rows.append(DiarizationRow(**group[0].labels, model_key=model.key, results=results))
        return self._compared(rows, der_terms)

    def ablation(self) -> list[Ablation]:
        if not self._job.ablation:
            return []
        return [
            self._stored(
                Ablation,
                "ablation",
                self.main.model,
                [DEV],
                switches,
                partial(self._ablated, *switches),
            )
            for switches in product((True, False), repeat=2)
        ]

    def _ablated(self, compensate: bool, normalise: bool) -> Ablation:
        """With thresholds of its own, and the tuned fusion weights."""
        model, tuned, fusion = self.main.model, self.main.tuned, str(System("fusion"))
        assert tuned
        clustering, named = tuned.clustering, tuned.tracking
        if (compensate, normalise) != (model.tuning.compensate, model.tuning.normalise):
            weights = {
                "clustering_weight": model.tuning.clustering[fusion].svm_weight,
                "tracking_weight": model.tuning.tracking[fusion].svm_weight,
            }
            shows, options = self._sets.shows(DEV, model), self._job.model_copy(update=weights)
            tuner = Tuner(
                with_switches(model, compensate, normalise), shows, options, self._context
            )
            clustering = tuner.clustering()
            named = tuner.tracking(self._sets.names(DEV, model)) if tuned.tracking else {}
        return Ablation(
            compensate=compensate,
            normalise=normalise,
            der={s.method: clustering[str(s)].der for s in CHEAPEST_FIRST},
            f={s.method: named[str(s)].f for s in CHEAPEST_FIRST if named},
        )

    def _by_model(self) -> list[tuple[Model, list[Variant]]]:
        """The systems that track and link. A sweep of what only the diarizer reads is one."""
        groups: dict[str, tuple[Model, list[Variant]]] = {}
        for point, variant in zip(
            self._variants, without_diarizer_sweeps(self._job, self._variants), strict=True
        ):
            own = self._models[point.name]
            swept = DIARIZER_ONLY.intersection(point.system.sweeps)
            model = own.model.with_parameters(own.as_tuned.model_dump(include=swept))
            group = groups.setdefault(model.key, (model, []))[1]
            if variant.name not in (other.name for other in group):
                group.append(variant)
        return list(groups.values())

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
        """Against the baseline's row or, if it has none of its own, the first of its model."""
        whole = [row for row in rows if getattr(row, "unit", "speakers") == "speakers"]
        own = (
            row for row in whole if row.system in (self.baseline.name, self.baseline.system_name)
        )
        alike = (row for row in whole if row.model_key == self.main.model.key)
        baseline = next(own, None) or next(alike, None)
        return compared(rows, baseline, terms, self._job.seed) if baseline else rows

    def _row(self, variant: Variant, results: dict[str, DiarizationResult]) -> DiarizationRow:
        system, (model, source, *_) = variant.system, self._models[variant.name]
        method = system.method or model.tuning.method
        decision = model.tuning.clustering.get(f"{method}/{system.scoring}")
        decision = None if model.parameters.last_stage == "bic" else decision
        given = model.parameters.clustering_threshold
        is_plain = not system.model_dump(exclude={"method"}, exclude_defaults=True)
        return DiarizationRow(
            **variant.labels,
            is_default=is_plain and method == model.tuning.method,
            svm_weight=decision and decision.svm_weight,
            threshold=decision and (decision.threshold if given is None else given),
            model=source,
            model_key=model.key,
            networks=list(networks_in(model)),
            results=results,
        )
