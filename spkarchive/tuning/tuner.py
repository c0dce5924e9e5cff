"""Tunes a model task by task, each on the outcome of the one before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from spkarchive.compute.pool import Pool
from spkarchive.core.models.model import Calibrated, Model
from spkarchive.core.options import System
from spkarchive.core.recognition.backend import tuned_decisions
from spkarchive.formats.audio import AudioReader
from spkarchive.progress import Progress
from spkarchive.training.options import Development, TuningOptions
from spkarchive.tuning.clustering import clustering_sweep
from spkarchive.tuning.compensation import compensated
from spkarchive.tuning.linking import linking_sweep, recurring_people
from spkarchive.tuning.report import ClusteringChoice, TrackingChoice, Tuned
from spkarchive.tuning.selection import CHEAPEST_FIRST, Chosen, choose_decisions, default_method
from spkarchive.tuning.shows import (
    AnnotatedShow,
    RunContext,
    decoded,
    find_shows,
    labels_in,
    needs_of,
)
from spkarchive.tuning.targets import Names, listed_names, names_from_references, read_targets
from spkarchive.tuning.tracking import TrackingSweep

MIN_F = 0.3
MAX_CONFUSION = 0.35
"""Errors across shows beyond these are taken to mean that the labels hold only within a show."""
ENOUGH_PEOPLE = 8
"""Fewer people may include no two who sound alike, so no threshold across shows is lowered."""
FEW_PEOPLE = 20
"""Tuning on fewer labels gives a warning."""

_LOCAL_LABELS = "a label does not stand for the same person in every show"


@dataclass
class Tuner:
    """Tunes clustering, tracking and linking. Each step replaces `model` with its outcome."""

    model: Model
    shows: list[AnnotatedShow]
    options: TuningOptions
    context: RunContext
    extra_systems: Sequence[System] = ()
    """To tune beside those that score statistics."""

    def __post_init__(self) -> None:
        self.systems = list(dict.fromkeys([*CHEAPEST_FIRST, *self.extra_systems]))
        recordings = [AudioReader(show.audio, show.channel, show.track) for show in self.shows]
        self.model = compensated(self.model, recordings, self.context)
        self.people = len(labels_in(self.shows))

    def tune(self, names: Names | None) -> Tuned:
        clustering = self.clustering()
        tracking, linking = self.across_shows(names)
        tuned_on = sorted(show.fingerprint for show in self.shows)
        self.model = replace(self.model, provenance=self.model.provenance | {"tuned_on": tuned_on})
        return Tuned(
            shows=len(self.shows),
            seconds=round(sum(show.seconds for show in self.shows), 2),
            people=self.people,
            network=self.model.network.key if self.model.network else None,
            method=self.model.tuning.method,
            tracking_method=self.model.tuning.tracking_method,
            linking_method=tuned_decisions(self.model.tuning, "linking")[0],
            clustering=clustering,
            tracking=tracking,
            linking=linking,
        )

    def clustering(self) -> dict[str, ClusteringChoice]:
        earlier, weight = self.model.tuning.clustering, self.options.clustering_weight
        sweep = partial(clustering_sweep, self.shows, self.model, self.context)
        chosen = choose_decisions(sweep, earlier, self.systems, weight)
        self._adopt("clustering", chosen, method=default_method(chosen, CHEAPEST_FIRST))
        return ClusteringChoice.each(chosen, earlier)

    def across_shows(
        self, names: Names | None
    ) -> tuple[dict[str, TrackingChoice], dict[str, ClusteringChoice]]:
        """Tunes tracking, linking at its weight, and tracking again, since that reads the links."""
        earlier = self.model.tuning.tracking
        tracking = self._tracking(names, earlier, self.options.tracking_weight)
        weight = self.model.tuning.tracking[str(System("fusion"))].svm_weight
        if linking := self._linking(weight) if tracking else {}:
            tracking = self._tracking(names, earlier, weight) or tracking
        return tracking, linking

    def _tracking(
        self, names: Names | None, earlier: Mapping[str, Calibrated], svm_weight: float | None
    ) -> dict[str, TrackingChoice]:
        """Without `names`, the people who come back in the shows stand in for them."""
        model, options, shows = self.model, self.options, self.shows
        tasks = "tracking and linking stay as they were"
        searches = [(names, shows)] if names else names_from_references(shows, model, self.context)
        if not searches:
            return self._untuned(tasks, "nobody speaks at length in two shows; give targets")
        sweep = TrackingSweep(searches, model, options.strangers, self.context)
        enough = min(self.people, len({n for known, _ in searches for n in known})) >= ENOUGH_PEOPLE
        found = choose_decisions(sweep, earlier, self.systems, svm_weight, enough)
        choices = TrackingChoice.each(found, earlier)
        if max(choice.f for choice in choices.values()) < MIN_F:
            cause = "the targets are not found under their names in the references"
            return self._untuned(tasks, cause if names else f"{_LOCAL_LABELS}; give targets")
        chosen = {system: sweep.calibrate(system.scoring, c) for system, c in found.items()}
        # A name's SVM is trained only once, so fusion costs little more than its parts.
        method = default_method(chosen, CHEAPEST_FIRST[::-1])
        self._adopt("tracking", chosen, tracking_method=method)
        return choices

    def _linking(self, svm_weight: float) -> dict[str, ClusteringChoice]:
        tuning, task = self.model.tuning, "linking stays as it was"
        if not recurring_people(self.shows):
            return self._untuned(task, "no label is in two shows")
        sweep = partial(linking_sweep, self.shows, self.model, self.context)
        enough = self.people >= ENOUGH_PEOPLE
        earlier = tuned_decisions(tuning, "linking")[1]
        chosen = choose_decisions(sweep, earlier, CHEAPEST_FIRST, svm_weight, enough)
        choices = ClusteringChoice.each(chosen, earlier)
        if min(choice.confusion for choice in choices.values()) > MAX_CONFUSION:
            return self._untuned(task, _LOCAL_LABELS)
        method = default_method(chosen, CHEAPEST_FIRST)
        self._adopt("linking", chosen, linking_method=method, linking_tuned=True)
        return choices

    def _untuned(self, consequence: str, cause: str) -> dict[str, Any]:
        self.context.progress.warn(f"{consequence}: {cause}.")
        return {}

    def _adopt(self, task: str, chosen: Mapping[System, Chosen], **defaults: object) -> None:
        tuning = self.model.tuning
        decisions = getattr(tuning, task) | {str(s): c.decision for s, c in chosen.items()}
        changed = tuning.model_copy(update={task: decisions} | defaults)
        # A threshold among the parameters would be used in place of the tuned ones.
        given = {} if task == "tracking" else {f"{task}_threshold": None}
        parameters = self.model.parameters.changed(given)
        self.model = replace(self.model, tuning=changed, parameters=parameters)


class PlannedTuning:
    """A tuning run whose references and lists are read first, so that mistakes show early."""

    def __init__(self, development: Development, output: str, progress: Progress) -> None:
        self._development, self._work, self._progress = development, f"{output}.work", progress
        self._shows = find_shows(development, progress)
        targets = development.targets
        self._targets = read_targets(targets, self._shows) if targets else None
        self.needs = needs_of(self._shows, self._work)

    def apply(
        self, model: Model, pool: Pool, both: bool = False, speech: Sequence[str] = ()
    ) -> tuple[Model, list[Tuned]]:
        """The tuned model. With `both`, one that has a network is tuned without it first.

        A new network's compensation is learnt from the audio files of `speech`, or else the shows.
        """
        options, network = self._development, model.network
        context = RunContext(pool, self._progress, options.collar, self._work)
        model = compensated(model, [AudioReader(location) for location in speech], context)
        names = listed_names(self._targets, model, context) if self._targets else None
        shows = decoded(self._shows, model, context)
        frames = [s._replace(scoring="frames") for s in CHEAPEST_FIRST] if options.frames else []
        tuned = []
        for variant in [None, network] if both and network else [network]:
            tuner = Tuner(model.with_network(variant), shows, options, context, frames)
            tuned.append(tuner.tune(names))
            model = tuner.model
        context.clear()
        if tuner.people < FEW_PEOPLE:
            self._progress.warn(
                f"only {tuner.people} labels in these shows; thresholds chosen on so few "
                "people may not hold for others."
            )
        return model, tuned
