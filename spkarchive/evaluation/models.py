"""The model of each of a campaign's systems: loaded or trained, given its networks, and tuned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spkarchive.compute.pool import Pool
from spkarchive.core.models.model import Model
from spkarchive.core.options import System
from spkarchive.core.parameters import Parameters, TrainedParameters
from spkarchive.errors import UserError
from spkarchive.evaluation.corpus import Sets
from spkarchive.evaluation.options import DEV, FROM_CAMPAIGN, CampaignOptions
from spkarchive.evaluation.variants import DIARIZER_ONLY, Variant
from spkarchive.evaluation.work import Work, model_inputs
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.model_choice import apply_networks
from spkarchive.storage.models import load_model, model_file, save_model, warn_if_untuned
from spkarchive.storage.networks import PUBLISHED
from spkarchive.training.options import TrainOptions, TuningOptions
from spkarchive.training.parts import discard_work
from spkarchive.training.plan import SPEAKER_FEATURES
from spkarchive.training.trainer import Trainer
from spkarchive.tuning.report import Tuned
from spkarchive.tuning.tuner import Tuner

_THRESHOLDS = {"clustering_threshold", "linking_threshold"}
_CAPACITIES = ("nap_rank", "cmllr_weight")
"""A model that is trained for one value of these serves every smaller one."""


class SystemModel(NamedTuple):
    model: Model
    """With the system's networks and parameters."""
    source: str
    """The file that was given or trained."""
    tuned: Tuned | None
    as_tuned: Parameters
    """Without the values of a sweep that needs no tuning."""


class Models:
    """Plans, trains and tunes the models. Every system is checked first, before any long work."""

    def __init__(self, job: CampaignOptions, variants: Sequence[Variant], work: Work) -> None:
        self._job, self._variants, self._work = job, variants, work
        self._parts = f"{work.folder}/corpus"
        self._sources: dict[str, str] = {}
        self._by_settings: dict[str, Trainer] = {}
        self._loaded: dict[tuple[str, str], Model] = {}
        self.trainers: dict[str, Trainer] = {}
        """By the file that each writes."""
        for variant in variants:
            try:
                self._sources[variant.name] = self._planned(variant)
            except UserError as error:
                raise UserError(f"system {variant.name!r}: {error}") from None

    @property
    def training_files(self) -> list[str]:
        corpora = [trainer.corpus for trainer in self.trainers.values()]
        return [
            name for c in corpora for name in (*(f.location for f in c.files), *map(str, c.sources))
        ]

    @property
    def tuned_on(self) -> list[str]:
        """The fingerprints of the shows that the given models were tuned on."""
        given = set(self._sources.values()) - self.trainers.keys()
        return [show for file in given for show in load_model(file).provenance.get("tuned_on", ())]

    def train(self, pool: Pool) -> None:
        work = self._work
        for number, (output, trainer) in enumerate(self.trainers.items(), 1):

            def train(trainer: Trainer = trainer, number: int = number) -> str:
                work.progress.note(f"Training model {number} of {len(self.trainers)}.")
                report = trainer.train(pool)
                for problem in report.failed:
                    work.progress.warn(f"not trained on {problem.path}: {problem.cause}")
                return report.key

            work.result(str, "trained", output, train, redo=_is_unreadable(output))
        discard_work(self._parts)

    def tune(self, sets: Sets) -> dict[str, SystemModel]:
        """Each variant's model. Those that differ only in what tuning does not read share a run."""
        untuned = {variant.name: self._untuned(variant) for variant in self._variants}
        groups: dict[str, list[Variant]] = {}
        for variant in self._variants:
            groups.setdefault(untuned[variant.name].key, []).append(variant)
        found = {}
        for number, group in enumerate(groups.values(), 1):
            model, tuned = untuned[group[0].name], None
            if self._job.development:
                systems = {variant.system.system for variant in group}
                title = f"Tuning model {number} of {len(groups)}."
                model, tuned = self._tuned(model, sorted(filter(None, systems)), sets, title)
            warn_if_untuned(model, self._work.progress)
            for variant in group:
                own = model.with_parameters(variant.parameters)
                found[variant.name] = SystemModel(
                    own, self._sources[variant.name], tuned, model.parameters
                )
        return found

    def _planned(self, variant: Variant) -> str:
        """The file that the variant's model is in, or will be trained into."""
        job, system = self._job, variant.system
        source = model_file(system.model or job.model)
        base = self._with_networks(source, variant)
        # All points of a sweep are trained if one must be, so that they differ in nothing else.
        points = [v.parameters for v in self._variants if v.system_name == variant.system_name]
        lacking = {name for point in points for name in base.lacks_training_for(point)}
        if not (lacking or (job.train and not system.model)):
            base.with_parameters(variant.parameters)
            return source
        if not job.training:
            raise UserError(
                f"its {min(lacking)} needs a new model: add a [training] table that names a corpus"
            )
        changes = {
            k: v for k, v in variant.parameters.items() if k in TrainedParameters.model_fields
        }
        for name in lacking.intersection(_CAPACITIES):
            changes[name] = max(point[name] for point in points)
        settings = job.training.model_dump() | job.model_dump(include=FROM_CAMPAIGN)
        settings |= _exact_networks(variant) | {"model": system.model or job.model}
        given = TrainOptions(**settings, output=self._parts)
        settings |= {
            "gaussians": None,
            "model_parameters": given.changes | changes,
            "from_scratch": given.from_scratch or bool(lacking & {"gaussians", *SPEAKER_FEATURES}),
        }
        trainer = self._trainer(settings)
        try:
            trainer.plan.parameters.changed(variant.parameters)
        except ValueError as error:
            raise UserError(str(error)) from None
        return trainer.output

    def _trainer(self, settings: dict[str, Any]) -> Trainer:
        """The trainer for these settings, which variants with the same ones share."""
        options = TrainOptions(**settings, output=f"{self._parts}/model{ZIPPED}")
        if (key := options.model_dump_json()) not in self._by_settings:
            trainer = Trainer(options, self._work.progress, self._parts)
            trainer.output = self._work.location("trained", trainer.key, ZIPPED)
            self._by_settings[key] = self.trainers.setdefault(trainer.output, trainer)
        return self._by_settings[key]

    def _with_networks(self, source: str, variant: Variant) -> Model:
        """Kept, so that a sweep does not wait at each point for a hub that does not answer."""
        if (key := (source, variant.networks.model_dump_json())) not in self._loaded:
            self._loaded[key] = apply_networks(
                load_model(source), variant.networks, self._work.progress, by_default=False
            )
        return self._loaded[key]

    def _untuned(self, variant: Variant) -> Model:
        model = self._with_networks(self._sources[variant.name], variant)
        model = with_switches(model, self._job.compensate, self._job.normalise)
        later = _THRESHOLDS | DIARIZER_ONLY.intersection(variant.system.sweeps)
        return model.with_parameters(
            {name: value for name, value in variant.parameters.items() if name not in later}
        )

    def _tuned(
        self, model: Model, systems: list[System], sets: Sets, title: str
    ) -> tuple[Model, Tuned]:
        work, options = self._work, tuning_settings(self._job)
        inputs = [model_inputs(model), systems, sets.key(DEV), options]
        location = work.location("tuned", inputs, ZIPPED)

        def tune() -> Tuned:
            work.progress.note(title)
            tuner = Tuner(model, sets.shows(DEV, model), self._job, sets.context, systems)
            tuned = tuner.tune(sets.names(DEV, model))
            save_model(tuner.model.without_networks(), location)
            return tuned

        tuned = work.result(Tuned, "tuned", inputs, tune, redo=_is_unreadable(location))
        stored = load_model(location)
        return stored.with_network(model.network).with_segmentation(model.segmentation), tuned


def tuning_settings(job: CampaignOptions) -> dict[str, Any]:
    return job.model_dump(include=set(TuningOptions.model_fields) - {"embedding"})


def with_switches(model: Model, compensate: bool | None, normalise: bool | None) -> Model:
    switches = {"compensate": compensate, "normalise": normalise}
    given = {name: value for name, value in switches.items() if value is not None}
    if normalise is not None:  # The parameter would be used in place of the switch.
        model = model.with_parameters({"z_norm": None})
    return replace(model, tuning=model.tuning.model_copy(update=given)) if given else model


def _exact_networks(variant: Variant) -> dict[str, Any]:
    """Settings that give `train` just the variant's networks; by default it takes both."""
    chosen = variant.networks
    unasked = [role for role in PUBLISHED if not (chosen.networks or chosen.file(role))]
    return chosen.model_dump() | {f"no_{role}": True for role in unasked}


def _is_unreadable(location: str) -> bool:
    try:
        load_model(location)
    except DamagedStore:
        return True
    return False
