"""Who spoke when, by every system: the paper's Table 2 and Figure 1."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from spkarchive.core.diarization.given import GivenTurns
from spkarchive.core.metrics.annotation import Pair
from spkarchive.core.metrics.changes import ChangeErrors, change_errors
from spkarchive.core.metrics.der import DiarizationErrors, cross_show_errors, speaker_errors
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions, System
from spkarchive.core.turns import Turn, in_frames, labelled_turns
from spkarchive.errors import UserError
from spkarchive.evaluation.comparison import der_terms, interval
from spkarchive.evaluation.corpus import (
    Conditions,
    Hypotheses,
    Sets,
    audio_inputs,
)
from spkarchive.evaluation.figures import DerFigures, DiarizationResult, GroupErrors, WeightPoint
from spkarchive.evaluation.work import Work, model_inputs
from spkarchive.indexing.diarizing import diarize_variants
from spkarchive.storage.files import key_of
from spkarchive.tuning.clustering import WRONG, clustering_sweep
from spkarchive.tuning.selection import SVM_WEIGHTS, choose, loss, nearest, weighted
from spkarchive.tuning.shows import AnnotatedShow, RunContext

FROM_CLUSTERING_ON = (
    *("clustering_threshold", "linking_threshold", "cohort_normalisation", "z_norm"),
    *("map_factor", "map_iterations", "top_gaussians", "nap_rank", "svm_cost", "svm_impostors"),
)
"""The parameters that no stage before CLR clustering reads."""
MOST_GROUPS_PER_TASK = 8
"""More would leave workers idle in a long sweep on few shows."""


@dataclass(frozen=True)
class Diarizer:
    model: Model
    options: DiarizerOptions
    reference_segments: bool
    sets: list[str]

    @cached_property
    def first_stages(self) -> str:
        """Equal for diarizers that do the same before CLR clustering."""
        parameters = self.model.parameters.model_dump(exclude=set(FROM_CLUSTERING_ON))
        method = set() if self.options.for_interviews else {"method"}
        options = self.options.model_dump(exclude=method)
        return key_of(self.model.trained_key, parameters, options, self.reference_segments)

    def reading(self, show: AnnotatedShow) -> str:
        """Equal for diarizers whose networks can run on one reading of the show's audio."""
        model = self.model
        if show.summary or self.options.for_interviews or not (model.network or model.segmentation):
            return self.first_stages
        return key_of(model.parameters.front_end, self.reference_segments)

    def inputs(self, show: AnnotatedShow) -> list[object]:
        segments = self.reference_segments and ascii(show.reference.turns)
        return [model_inputs(self.model), self.options.model_dump(), audio_inputs(show), segments]


class _Task(NamedTuple):
    show: AnnotatedShow
    groups: list[list[int]]
    """Numbers of diarizers. Those of a group share their first stages."""
    set_name: str
    row: int

    def __str__(self) -> str:
        return self.show.audio


def diarize_all(
    diarizers: Sequence[Diarizer], sets: Sets, work: Work
) -> list[dict[str, Hypotheses]]:
    """Each diarizer's turns by set. Each show's are stored as soon as they are found."""
    found = [
        {
            name: [work.read(list[Turn], "turns", one.inputs(s)) for s in sets.plain[name]]
            for name in one.sets
        }
        for one in diarizers
    ]
    tasks: list[_Task] = []
    for name, shows in sets.plain.items():
        for row, show in enumerate(shows):
            missing = [n for n, own in enumerate(found) if name in own and own[name][row] is None]
            for groups in _grouped(diarizers, missing, show):
                ready = sets.to_diarize(name, diarizers[groups[0][0]].model)[row]
                tasks.append(_Task(ready, groups, name, row))
    if tasks:
        work.progress.stage("Diarizing", len(tasks))
        results = sets.context.pool.map(partial(_diarize, diarizers), tasks, ordered=True)
        for task, hypotheses in zip(tasks, results, strict=True):
            for number, turns in zip(chain(*task.groups), hypotheses, strict=True):
                found[number][task.set_name][task.row] = turns
                work.write(list[Turn], "turns", diarizers[number].inputs(task.show), turns)
            work.progress.advance(1, task.show.seconds * len(hypotheses))
    return [
        {name: [turns or [] for turns in shows] for name, shows in own.items()} for own in found
    ]


def _grouped(
    diarizers: Sequence[Diarizer], numbers: list[int], show: AnnotatedShow
) -> Iterator[list[list[int]]]:
    """The `groups` of each of a show's tasks."""
    readings: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in numbers:
        readings[diarizers[number].reading(show)][diarizers[number].first_stages].append(number)
    for by_first_stages in readings.values():
        groups = list(by_first_stages.values())
        for first in range(0, len(groups), MOST_GROUPS_PER_TASK):
            yield groups[first : first + MOST_GROUPS_PER_TASK]


def _diarize(diarizers: Sequence[Diarizer], task: _Task) -> list[list[Turn]]:
    show, first = task.show, diarizers[task.groups[0][0]]
    given = GivenTurns(in_frames(show.reference.turns), False) if first.reference_segments else None
    groups = [[(diarizers[n].model, diarizers[n].options) for n in group] for group in task.groups]
    stored = show.stored(first.model)
    try:
        found = diarize_variants(show.audio, groups, show.channel, show.track, given, stored)
    except UserError as error:
        raise UserError(f"{show.audio}: {str(error).removeprefix(f'{show.audio}: ')}") from None
    return [labelled_turns(turns, show.seconds) for turns in found]


def scored(
    shows: list[AnnotatedShow],
    found: Hypotheses,
    conditions: list[Conditions],
    collar: float,
    seed: int,
) -> DiarizationResult:
    pairs = [(show.reference, turns) for show, turns in zip(shows, found, strict=True)]
    errors = [cross_show_errors([one], collar)[0] for one in pairs]
    no_collar = sum((cross_show_errors([one], 0)[0] for one in pairs), DiarizationErrors())
    seconds: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))  # scored, wrong
    for one, speakers in zip(pairs, conditions, strict=True):
        for speaker, own in speaker_errors(one, collar).items():
            for group in speakers.get(speaker, ()):
                seconds[group] += own
    groups = {
        group: GroupErrors(scored_seconds=round(total, 6), error=wrong / total)
        for group, (total, wrong) in sorted(seconds.items())
        if total
    }
    result = pooled(shows, pairs, errors, seed)
    return result.model_copy(update={"der_no_collar": no_collar.der, "groups": groups})


def by_weight(
    development: list[AnnotatedShow],
    evaluation: list[AnnotatedShow],
    fusion: System,
    model: Model,
    context: RunContext,
) -> list[WeightPoint]:
    """At each weight, the threshold is chosen on the development shows."""
    decisions = weighted(model.tuning.clustering[str(fusion)], SVM_WEIGHTS)
    sweeps = [
        clustering_sweep(shows, model, context, fusion.scoring, decisions)
        for shows in (development, evaluation)
    ]
    points = []
    for decision, *errors in zip(decisions, *sweeps, strict=True):
        threshold = choose([decision], errors[0][None]).decision.threshold
        dev, held_out = (float(loss(e[:, nearest(threshold)].sum(axis=0), WRONG)) for e in errors)
        points.append(
            WeightPoint(
                svm_weight=decision.svm_weight, threshold=threshold, dev_der=dev, eval_der=held_out
            )
        )
    return points


def pooled(
    shows: list[AnnotatedShow], pairs: Sequence[Pair], errors: list[DiarizationErrors], seed: int
) -> DiarizationResult:
    changes = [change_errors(*pair) for pair in pairs]
    by_show = dict(zip((s.id for s in shows), map(DerFigures.of, errors, changes), strict=True))
    return DiarizationResult(
        **dict(DerFigures.of(sum(errors, DiarizationErrors()), sum(changes, ChangeErrors()))),
        der_interval=interval(der_terms(by_show), seed),
        shows=by_show,
    )
