"""From a corpus to a model, step by step, for `train`, `impostors` and campaigns."""

from contextlib import AbstractContextManager
from dataclasses import replace

from spkarchive.compute.pool import Pool
from spkarchive.compute.preflight import Needs, some_of
from spkarchive.compute.profiles import ClusterOptions
from spkarchive.compute.startup import open_pool
from spkarchive.core.models.model import Model
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.storage.files import key_of
from spkarchive.storage.model_choice import NetworkOptions, apply_networks
from spkarchive.storage.models import check_output
from spkarchive.training.classifiers import train_classifiers
from spkarchive.training.codebooks import train_world
from spkarchive.training.corpus import find_corpus
from spkarchive.training.impostors import extract_cmllr, extract_impostors
from spkarchive.training.mixtures import FAMILIES, train_mixtures
from spkarchive.training.options import CorpusOptions, TrainOptions
from spkarchive.training.parts import Parts, prepare_parts, require_enough
from spkarchive.training.plan import MLSF, SPEAKER_FEATURES, Plan
from spkarchive.training.preparation import Preparer
from spkarchive.training.report import TrainReport, publish
from spkarchive.training.thresholds import derive_thresholds


class Trainer:
    """A training run whose lists and references are read first, so that mistakes show early.

    Trainers that are given one `work` folder share the prepared corpus, and leave it there.
    A model that is `self_tuned` gets all its thresholds later, and so needs no earlier model.
    """

    def __init__(
        self,
        options: CorpusOptions,
        progress: Progress,
        work: str | None = None,
        self_tuned: bool = False,
    ) -> None:
        check_output(options.output)
        self._options, self._progress, self.output = options, progress, options.output
        self._work, self._shares_work = work or f"{options.output}.work", work is not None
        self.corpus = find_corpus(options, progress)
        self._from_scratch = isinstance(options, TrainOptions) and options.from_scratch
        self._all_new = self._from_scratch and bool(options.music and options.noise)
        self._independent = self._all_new and self.corpus.labels_itself() and not options.model
        self.plan = Plan.of(options, with_base=not (self._independent and self_tuned))
        self.corpus.require_features_for(self.plan.parameters)
        labeller = self.plan.base
        if labeller and self.corpus.has_unlabelled_audio():
            labeller = apply_networks(labeller, options, progress)
        self._preparer = Preparer(options, self.plan, labeller)

    @property
    def key(self) -> str:
        """Equal for the runs that give the same model."""
        others = {
            "output",
            "model",
            "model_parameters",
            *ClusterOptions.model_fields,
            *NetworkOptions.model_fields,
        }
        settings = self._options.model_dump(mode="json", exclude=others)
        base, parameters = self.plan.base and self.plan.base.key, self.plan.parameters.non_default()
        return key_of(settings, base, parameters, self._preparer.key, self.corpus.fingerprint())

    def open_pool(self) -> AbstractContextManager[Pool]:
        """A pool whose workers have shown that they see the corpus and the work folder."""
        needs = Needs([some_of([file.location for file in self.corpus.files])], [self._work])
        return open_pool(self._options, needs=needs, progress=self._progress)

    def train(self, pool: Pool) -> TrainReport:
        options, plan, progress = self._options, self.plan, self._progress
        assert isinstance(options, TrainOptions)
        base, reshaped = plan.base, plan.changed("gaussians", *SPEAKER_FEATURES)
        if reshaped and not self._from_scratch:
            progress.note(f"The UBMs are grown from scratch, for the new {' and '.join(reshaped)}.")
        new_ubms = self._from_scratch or bool(reshaped)
        fresh = list(FAMILIES) if self._all_new else ["ubms"] if new_ubms else []
        parts = self._prepare(pool, new_ubms)
        mixtures, history = train_mixtures(parts, options, plan, fresh, pool, progress)
        earlier = None if base is None or new_ubms else base.impostors
        model = Model(
            activity=mixtures["activity"],
            classifiers=base.classifiers
            if base and not self._all_new
            else train_classifiers(parts, options.seed, pool, progress),
            conditions=mixtures["conditions"],
            ubms=mixtures["ubms"],
            impostors=extract_impostors(
                parts, mixtures["ubms"], earlier, options, plan.parameters, pool, progress
            ),
            world=train_world(parts, plan, options.seed, pool, progress),
            parameters=plan.parameters,
        )
        return self._finish(model, parts, history, pool)

    def renew_impostors(self, pool: Pool) -> TrainReport:
        options, plan, base = self._options, self.plan, self.plan.base
        assert base is not None
        if changed := plan.changed("gaussians", *SPEAKER_FEATURES, *MLSF):
            raise UserError(f"`impostors` keeps the model's {changed[0]}; `train` can change it")
        parts = self._prepare(pool, new_ubms=False)
        impostors = extract_impostors(
            parts, base.ubms, base.impostors, options, plan.parameters, pool, self._progress
        )
        model = replace(base, impostors=impostors, parameters=plan.parameters)
        return self._finish(model, parts, {}, pool)

    def _prepare(self, pool: Pool, new_ubms: bool) -> Parts:
        parts = prepare_parts(
            self.corpus, self._preparer, self._work, self._shares_work, pool, self._progress
        )
        require_enough(parts, new_ubms, self.plan.parameters.gaussians)
        return parts

    def _finish(self, model: Model, parts: Parts, history: dict, pool: Pool) -> TrainReport:
        options, base, progress = self._options, self.plan.base, self._progress
        if model.parameters.cmllr_weight:
            transforms = extract_cmllr(parts, model.ubms, options, pool, progress)
            model = replace(model, cmllr_impostors=transforms)
        if base is not None:
            model = derive_thresholds(model, base, parts, pool, progress)
        report = publish(
            model, None if self._independent else base, parts, options.seed, history, self.output
        )
        if not self._shares_work:
            parts.discard()
        return report
