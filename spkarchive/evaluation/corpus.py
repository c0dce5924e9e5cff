"""A campaign's sets of shows: what they hold, and whether a model has met their audio before."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

import numpy as np

from spkarchive.archive.fingerprint import identify
from spkarchive.archive.shows import read_features
from spkarchive.compute.isolation import Failure, isolated
from spkarchive.core.diarization.speakers import condition_scores, likeliest, speech_of
from spkarchive.core.features.frames import BANDS, BLOCK, BLOCK_RATE
from spkarchive.core.models.classes import GENDERS
from spkarchive.core.models.model import Model
from spkarchive.core.parameters import SegmentationParameters
from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.evaluation.figures import CorpusFigures, Spread
from spkarchive.evaluation.options import (
    DEV,
    CampaignOptions,
    Copy,
    EvaluationSet,
    OtherProgram,
    Perturbation,
)
from spkarchive.evaluation.perturbation import CODECS, write_copy
from spkarchive.evaluation.scoring import pair
from spkarchive.evaluation.work import Work
from spkarchive.formats.annotations import read_hypotheses
from spkarchive.formats.audio import AudioReader
from spkarchive.formats.discovery import find_audio
from spkarchive.formats.nist import as_field
from spkarchive.formats.pairing import pair_shows, speller
from spkarchive.formats.spreadsheets import SpeakerRow, read_people, read_speakers
from spkarchive.progress import Progress
from spkarchive.storage.files import key_of, size_of
from spkarchive.tuning.shows import (
    AnnotatedShow,
    RunContext,
    decoded,
    find_shows,
    labels_in,
    unannotated_shows,
)
from spkarchive.tuning.targets import Names, listed_names, read_targets
from spkarchive.wording import some

Hypotheses = list[list[Turn]]
"""One system's turns, show by show."""
Conditions = dict[str, tuple[str, str]]
"""The gender and band of each reference speaker of a show."""

CONDITION_BLOCKS = 300
"""The most blocks of a speaker that their gender and band are detected from."""


class Inputs(NamedTuple):
    shows: dict[str, list[AnnotatedShow]]
    """By set; the development shows first."""
    targets: dict[str, list[SpeakerRow]]
    """Of the sets that have any."""
    crowd: list[SpeakerRow]
    others: dict[str, dict[str, Hypotheses]]
    """By program and set."""


def read_inputs(job: CampaignOptions, progress: Progress) -> Inputs:
    """Reads the references and lists, but no audio. The perturbed copies are made later."""
    given = ({DEV: job.development} if job.development else {}) | job.evaluation_sets
    shows = {DEV: find_shows(job.development, progress)} if job.development else {}
    shows |= {name: _shows_of(name, one, progress) for name, one in job.evaluation_sets.items()}
    annotated = {name: shows[name] for name in job.evaluation_sets if job.is_annotated(name)}
    targets = {s: read_targets(one.targets, shows[s]) for s, one in given.items() if one.targets}
    return Inputs(
        shows=shows,
        targets={s: targets[job.original(s)] for s in job.set_names if job.original(s) in targets},
        crowd=read_speakers(job.crowd) if job.crowd else [],
        others={
            name: _others_turns(other, annotated, progress) for name, other in job.others.items()
        },
    )


def _shows_of(name: str, given: EvaluationSet, progress: Progress) -> list[AnnotatedShow]:
    shows = find_shows(given, progress) if given.annotated else unannotated_shows(given.audio)
    patterns = given.only or ["*"]
    if not (shows := [s for s in shows if any(fnmatchcase(s.id, p) for p in patterns)]):
        raise UserError(f"set {name!r}: no show of {given.audio} matches {some(patterns)}")
    if given.annotated and not labels_in(shows):
        raise UserError(f"set {name!r}: nobody speaks in its references; give it annotated = false")
    if given.genders:
        _add_genders(shows, given.genders, progress)
    return shows


def _add_genders(shows: list[AnnotatedShow], path: str, progress: Progress) -> None:
    """Rows without a name or a gender are passed over; whoever is left without one is named."""
    spell = speller(sorted(labels_in(shows)))
    listed = {
        spell(as_field(person.names[0])): gender
        for _, person in read_people(path, refuse=lambda *_: None)
        if (gender := person.attributes.get("gender")) in GENDERS
    }
    for show in shows:
        show.reference.genders |= {label: listed[label] for label in show.labels & listed.keys()}
    if unknown := {label for s in shows for label in s.labels - s.reference.genders.keys()}:
        progress.warn(f"{path} gives no gender for {some(unknown)}")


def _others_turns(
    other: OtherProgram, sets: dict[str, list[AnnotatedShow]], progress: Progress
) -> dict[str, Hypotheses]:
    """By set. The program's annotations may hold other shows as well."""
    read, found = read_hypotheses(other.turns), {}
    references = {name: {show.id: show.reference for show in shows} for name, shows in sets.items()}
    held = {
        name: pair_shows({s: s for s in read}, own, other.turns, required=False, strict=False).ids
        for name, own in references.items()
    }
    for name in other.sets or [name for name in sets if held[name]] or sets:
        wanted = {show: read[show] for show in held[name]}
        pairs, _ = pair(references[name], wanted or read, other.turns, progress)
        found[name] = [pairs[show.id][1].turns for show in sets[name]]
    return found


class Sets:
    """Decodes the shows and enrols the names when first asked, once for all models that agree."""

    def __init__(
        self, inputs: Inputs, copies: dict[str, Copy], model: Model, context: RunContext, work: Work
    ) -> None:
        self.inputs, self.context, self._work = inputs, context, work
        self._undecoded = dict(inputs.shows)
        self._shows: dict[tuple[str, str], list[AnnotatedShow]] = {}
        self._names: dict[tuple[str, str], Names] = {}
        self._model = model.without_networks()
        self.model_key = self._model.key
        self.plain = {name: self.shows(name, self._model) for name in inputs.shows}
        """By set, with their features and without any network's output."""
        for name, (original, perturbation) in copies.items():
            self._undecoded[name] = self._perturbed(self.plain[original], perturbation)
            self.plain[name] = self.shows(name, self._model)

    def _perturbed(
        self, shows: list[AnnotatedShow], perturbation: Perturbation
    ) -> list[AnnotatedShow]:
        settings, suffix = perturbation.model_dump(), f".{CODECS[perturbation.codec][1]}"
        copies = [
            AnnotatedShow(
                show.id,
                self._work.location("perturbed", [audio_inputs(show), settings], suffix),
                show.reference.without_start(perturbation.skip_seconds),
            )
            for show in shows
        ]
        missing = [(s, c.audio) for s, c in zip(shows, copies, strict=True) if not size_of(c.audio)]
        self.context.each("Perturbing", partial(_write_copy, perturbation), missing)
        return copies

    def shows(self, name: str, model: Model) -> list[AnnotatedShow]:
        key = name, _networks_key(model) or model.parameters.front_end
        if key not in self._shows:
            self._shows[key] = decoded(self._undecoded[name], model, self.context)
            self._work.keep(show.features for show in self._shows[key])
        return self._shows[key]

    def to_diarize(self, name: str, model: Model) -> list[AnnotatedShow]:
        """The shows with just what `AnnotatedShow.stored` needs, which spares a run of networks."""
        in_archive = self.plain[name][0].summary
        return self.shows(name, model if in_archive else model.without_networks())

    def joined(
        self, names: list[str], model: Model
    ) -> tuple[list[AnnotatedShow], dict[str, slice]]:
        """The shows of these sets end to end, and where each set lies among them."""
        shows: list[AnnotatedShow] = []
        rows = {}
        for name in names:
            first = len(shows)
            shows += self.to_diarize(name, model)
            rows[name] = slice(first, len(shows))
        return shows, rows

    def names(self, name: str, model: Model) -> Names | None:
        if name not in self.inputs.targets:
            return None
        key = ascii(self.inputs.targets[name]), _networks_key(model) or model.statistics_key
        if key not in self._names:
            self._names[key] = listed_names(self.inputs.targets[name], model, self.context)
        return self._names[key]

    def key(self, name: str) -> str:
        """Changes with a set's audio, references and targets."""
        shows = [(show.id, audio_inputs(show), ascii(show.reference)) for show in self.plain[name]]
        return key_of(shows, list_inputs(self.inputs.targets.get(name, [])))

    def conditions(self, name: str) -> list[Conditions]:
        """Each show's speakers' genders and bands: detected, unless the reference has a gender."""
        detect = partial(_conditions, self._model)
        return self.context.each("Detecting genders and bands", detect, self.plain[name])

    def warn_of_leaks(self, training_files: list[str], tuned_on: Iterable[str]) -> None:
        """Warn of shows that are also training, enrolment or tuning audio.

        `tuned_on` are fingerprints, which count only if the campaign tunes nothing itself.
        """
        tuning = {show.fingerprint for show in self.plain.get(DEV, ())} or set(tuned_on)
        for name in self.inputs.shows:
            shows = self.plain[name]
            enrolled = [str(row.audio) for row in self.inputs.targets.get(name, ())]
            for use, fingerprints in (
                ("training", _fingerprints_like(shows, training_files)),
                ("enrolment", _fingerprints_like(shows, enrolled)),
                ("tuning", () if name == DEV else tuning),
            ):
                if leaked := [show.id for show in shows if show.fingerprint in fingerprints]:
                    self.context.progress.warn(
                        f"also {use} audio, so their figures flatter: {some(leaked)}"
                    )


def audio_inputs(show: AnnotatedShow) -> list[object]:
    """What identifies a show's sound. An archive's summary changes when a person is erased."""
    return [show.fingerprint, show.channel, show.track, show.summary]


def list_inputs(rows: list[SpeakerRow]) -> str:
    """Changes with a list's rows, and with the size or time of its files."""
    files = [str(row.audio) for row in rows if size_of(str(row.audio)) is not None]
    return ascii([rows, list(find_audio(files))])


def describe_corpus(shows: list[AnnotatedShow]) -> CorpusFigures:
    """The paper's Table 1."""
    speakers: dict[tuple[str, str], float] = defaultdict(float)
    for show in shows:
        for turn in show.reference.turns:
            speakers[show.id, turn.speaker] += turn.end - turn.start
    return CorpusFigures(
        shows=len(shows),
        seconds=round(sum(show.seconds for show in shows), 2),
        people=len(labels_in(shows)),
        speakers_per_show=Spread.of([len(show.labels) for show in shows]),
        speaker_seconds=Spread.of(list(speakers.values())),
        turn_seconds=Spread.of([t.end - t.start for show in shows for t in show.reference.turns]),
    )


def _write_copy(perturbation: Perturbation, task: tuple[AnnotatedShow, str]) -> None:
    show, location = task
    reader = AudioReader(show.audio, show.channel, show.track)
    outcome = isolated(show.audio, partial(write_copy, reader, perturbation, location))
    if isinstance(outcome, Failure):
        raise UserError(f"no perturbed copy of {show.audio}: {outcome.cause}")


def _networks_key(model: Model) -> str:
    """Equal for models that run the same networks on the same stretches; empty without any."""
    if not (model.network or model.segmentation):
        return ""
    segmentation = model.segmentation and model.segmentation.key
    parameters = model.parameters.non_default(SegmentationParameters)
    return key_of(model.statistics_key, segmentation, parameters)


def _conditions(model: Model, show: AnnotatedShow) -> Conditions:
    features, spans, found = read_features(show.features), defaultdict(list), {}
    for start, end, speaker in show.reference.turns:
        last = min(round(end * BLOCK_RATE), len(features) // BLOCK)
        spans[speaker].append(np.arange(max(round(start * BLOCK_RATE), 0), last))
    for speaker, own in spans.items():
        if len(blocks := np.concatenate(own)):
            speech = speech_of(features, blocks[:: -(-len(blocks) // CONDITION_BLOCKS)])
            gender, band = likeliest(condition_scores(speech, model))
            found[speaker] = show.reference.genders.get(speaker, GENDERS[gender]), BANDS[band]
    return found


def _fingerprints_like(shows: list[AnnotatedShow], files: Iterable[str]) -> set[str]:
    """The fingerprints of the files that have the size of one of the shows."""
    sizes = {size_of(show.audio) for show in shows} - {None}
    return {identify(file).fingerprint for file in set(files) if size_of(file) in sizes}
