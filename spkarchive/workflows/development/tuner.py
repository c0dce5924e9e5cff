"""Tunes a model task by task, each on the outcome of the one before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from spkarchive.formats.audio import AudioReader
from spkarchive.models.bundle import Model
from spkarchive.reports.tune import ClusteringChoice, TrackingChoice, Tuned
from spkarchive.settings.development import System, TuningOptions
from spkarchive.sweeps.decisions import CHEAPEST_FIRST, Chosen, choose_decisions, default_method
from spkarchive.workflows.development.bench import Bench
from spkarchive.workflows.development.clustering import ClusteringSweep
from spkarchive.workflows.development.compensation import compensated
from spkarchive.workflows.development.linking import linking_sweep, recurring_people
from spkarchive.workflows.development.names import Names, borrowed_names
from spkarchive.workflows.development.shows import Show, labels_in
from spkarchive.workflows.development.tracking import TrackingSweep

LEAST_F = 0.3
MOST_CONFUSION = 0.35
"""Beyond these, across shows, it is not a threshold that is wrong, but the labels."""
ENOUGH_PEOPLE = 8
"""Among fewer, nobody may happen to sound like anybody else, so no threshold between shows is
lowered."""

_LOCAL_LABELS = "a label does not stand for the same person in every show"


@dataclass
class Tuner:
    """`model` is tuned as the steps are called."""

    model: Model
    shows: list[Show]
    options: TuningOptions
    bench: Bench
    extra_systems: Sequence[System] = ()
    """To tune beside those that score statistics."""

    def __post_init__(self) -> None:
        self.systems = list(dict.fromkeys([*CHEAPEST_FIRST, *self.extra_systems]))
        recordings = [AudioReader(show.audio, show.channel, show.track) for show in self.shows]
        self.model = compensated(self.model, recordings, self.bench)
        self.people = len(labels_in(self.shows))
        self.clustering_sweep = ClusteringSweep(self.shows, self.model, self.bench)
        self.tracking_sweep: TrackingSweep | None = None
        """Once tracking is tuned."""

    def tune(self, names: Names | None) -> Tuned:
        clustering = self.clustering()
        tracking = self.tracking(names)
        linking = self.linking() if tracking else {}
        tuned_on = sorted(show.fingerprint for show in self.shows)
        self.model = replace(self.model, provenance=self.model.provenance | {"tuned_on": tuned_on})
        return Tuned(
            shows=len(self.shows),
            seconds=round(sum(show.seconds for show in self.shows), 2),
            people=self.people,
            network=self.model.network.key if self.model.network else None,
            method=self.model.tuning.method,
            tracking_method=self.model.tuning.tracking_method,
            linking_method=self.model.tuning.linking_method,
            clustering=clustering,
            tracking=tracking,
            linking=linking,
        )

    def clustering(self) -> dict[str, ClusteringChoice]:
        earlier, weight = self.model.tuning.clustering, self.options.clustering_weight
        chosen = choose_decisions(self.clustering_sweep, earlier, self.systems, weight)
        self._adopt("clustering", chosen, method=default_method(chosen, CHEAPEST_FIRST))
        return ClusteringChoice.each(chosen, earlier)

    def tracking(self, names: Names | None) -> dict[str, TrackingChoice]:
        """Without `names`, the people who come back in the shows stand in for them."""
        model, options, shows = self.model, self.options, self.shows
        tasks = "tracking and linking stay as they were"
        searches = [(names, shows)] if names else borrowed_names(shows, model, self.bench)
        if not searches:
            return self._untuned(tasks, "nobody is heard at length in two shows; give targets")
        earlier = model.tuning.tracking
        sweep = TrackingSweep(searches, model, options.strangers, self.bench)
        enough = min(self.people, len({n for known, _ in searches for n in known})) >= ENOUGH_PEOPLE
        found = choose_decisions(sweep, earlier, self.systems, options.tracking_weight, enough)
        choices = TrackingChoice.each(found, earlier)
        if max(choice.f for choice in choices.values()) < LEAST_F:
            cause = "the targets are not found under their names in the references"
            return self._untuned(tasks, cause if names else f"{_LOCAL_LABELS}; give targets")
        chosen = {system: sweep.calibrate(system.scoring, c) for system, c in found.items()}
        # A name's SVM is trained only once, so here the fullest method costs next to nothing.
        method = default_method(chosen, CHEAPEST_FIRST[::-1])
        self._adopt("tracking", chosen, tracking_method=method)
        self.tracking_sweep = sweep
        return choices

    def linking(self) -> dict[str, ClusteringChoice]:
        """With the fusion weight of tracking."""
        tuning, task = self.model.tuning, "linking stays as it was"
        if not recurring_people(self.shows):
            return self._untuned(task, "no label is in two shows")
        sweep = partial(linking_sweep, self.shows, self.model, self.bench)
        weight = tuning.tracking[str(System("fusion"))].svm_weight
        enough = self.people >= ENOUGH_PEOPLE
        chosen = choose_decisions(sweep, tuning.linking, CHEAPEST_FIRST, weight, enough)
        choices = ClusteringChoice.each(chosen, tuning.linking)
        if min(choice.confusion for choice in choices.values()) > MOST_CONFUSION:
            return self._untuned(task, _LOCAL_LABELS)
        self._adopt("linking", chosen, linking_method=default_method(chosen, CHEAPEST_FIRST))
        return choices

    def _untuned(self, consequence: str, cause: str) -> dict[str, Any]:
        self.bench.progress.warn(f"{consequence}: {cause}.")
        return {}

    def _adopt(self, task: str, chosen: Mapping[System, Chosen], **defaults: str) -> None:
        tuning = self.model.tuning
        decisions = getattr(tuning, task) | {str(s): c.decision for s, c in chosen.items()}
        changed = tuning.model_copy(update={task: decisions} | defaults)
        self.model = replace(self.model, tuning=changed)
