"""Gives the speakers of show after show their voices.

A voice is compared by the mean score of a few of its speakers. Summing their statistics instead
would let a voice drift towards its channel, and then swallow every caller on that line.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

import numpy as np

from spkarchive.core.models.classes import band_of
from spkarchive.core.models.model import Model
from spkarchive.core.people import LEAST_SECONDS, MAX_CONFIDENCE, merit
from spkarchive.core.recognition.backend import Backend, confidence
from spkarchive.core.recognition.hashing import hamming_similarity
from spkarchive.core.recognition.normalisation import archive_cohort, cohort_offset, show_cohort
from spkarchive.core.recognition.search import Speakers
from spkarchive.core.recognition.voiceprint import Voiceprint

EXEMPLARS = 4
"""The speakers who stand for a voice, in each band."""
CANDIDATES = 3
"""The voices that are scored for a speaker, chosen by their sketches."""
SMALL_ARCHIVE = 100
"""Voices. Among more, a chance likeness is likelier, and the threshold rises."""
TOLD_APART = 3.0
"""Log-odds against two speakers being one person, once the diarizer has kept them apart."""

_GROUP = 32  # speakers of a show who are scored at once


class Linker:
    def __init__(
        self,
        model: Model,
        backend: Backend,
        speakers: Speakers,
        linked: np.ndarray,
        next_voice: int = 1,
        edited: Container[int] = (),
    ) -> None:
        """`linked` are the rows that may stand for their voices. No two `edited` voices merge."""
        self.next_voice = next_voice
        self.merged: dict[int, int] = {}
        """The voices that proved to be an older one, and that one."""
        self._model, self._backend, self._speakers = model, backend, speakers
        self._edited, self._merged_edited = edited, set[int]()
        self._sizes = Counter(speakers.voices[linked].tolist())
        self._exemplars: dict[int, list[int]] = defaultdict(list)
        self._is_exemplar = np.zeros(len(speakers.voices), bool)
        for row, voice in zip(linked.tolist(), speakers.voices[linked].tolist(), strict=True):
            self._exemplars[voice].append(row)
        self._is_exemplar[linked] = True
        for voice, rows in self._exemplars.items():
            if len(rows) > EXEMPLARS:
                self._choose_exemplars(voice, rows)

    def link(self, rows: np.ndarray) -> None:
        """Give a voice to each of these speakers of one show, the longest first."""
        speakers = self._speakers
        rows = rows[np.argsort(-speakers.seconds[rows], kind="stable")]
        show_cohort = speakers.in_show(speakers.shows[rows[0]])
        others = np.flatnonzero(self._is_exemplar & (speakers.shows != speakers.shows[rows[0]]))
        for first in range(0, len(rows), _GROUP):
            group = rows[first : first + _GROUP].tolist()
            for row, scores in zip(group, self._score(group, others), strict=True):
                self._decide(row, scores, set(speakers.voices[show_cohort].tolist()))

    def _score(self, rows: list[int], others: np.ndarray) -> list[dict[int, float]]:
        """For each speaker, the scores of the voices that are most like them."""
        if not len(others):
            return [{}] * len(rows)
        speakers = self._speakers
        voiceprints = speakers.voiceprints(rows)
        alike = hamming_similarity(voiceprints, speakers.hashes, others, self._model)
        count = min(2 * EXEMPLARS * CANDIDATES, len(others))
        candidates = []
        for values in alike:
            nearest = np.argpartition(-values, count - 1)[:count]
            voices = speakers.voices[others[nearest[np.argsort(-values[nearest])]]].tolist()
            candidates.append(list(dict.fromkeys(voices))[:CANDIDATES])
        show = speakers.shows[rows[0]]
        exemplars = {
            voice: elsewhere
            for voice in sorted(set().union(*candidates))
            if (elsewhere := [r for r in self._exemplars[voice] if speakers.shows[r] != show])
        }
        known = [row for found in exemplars.values() for row in found]
        if not known:  # This long show has itself replaced their exemplars.
            return [{}] * len(rows)
        scores = self._normalised(known, rows, voiceprints, others)
        ends = np.cumsum([len(found) for found in exemplars.values()])
        parts = zip(exemplars, np.split(scores, ends[:-1]), strict=False)
        means = {voice: part.mean(axis=0).tolist() for voice, part in parts}
        return [{voice: mean[i] for voice, mean in means.items()} for i in range(len(rows))]

    def _normalised(
        self, known: list[int], rows: list[int], voiceprints: list[Voiceprint], others: np.ndarray
    ) -> np.ndarray:
        """(known, rows): scores, less the lift that this show or the archive bears witness to."""
        speakers, backend, spaces = self._speakers, self._backend, self._speakers.hashes.spaces
        shared = np.intersect1d(spaces[known], spaces[rows])
        cohort = archive_cohort(others[np.isin(spaces[others], shared)], speakers.voices, spaces)
        tested = np.unique(np.concatenate([known, *cohort.values()]))
        tests = backend.prepare(speakers.voiceprints(tested.tolist()))
        table = backend.scores(tests, backend.prepare(voiceprints))
        scores = table[np.searchsorted(tested, known)]
        for space in shared.tolist():
            theirs, ours = (np.flatnonzero(spaces[side] == space) for side in (known, rows))
            in_show = cohort_offset(
                scores[np.ix_(theirs, show_cohort(ours, speakers.seconds[rows]))].T
            )
            cohort_rows = np.searchsorted(tested, cohort.get(space, []))
            scores[np.ix_(theirs, ours)] -= np.maximum.outer(
                in_show, cohort_offset(table[cohort_rows][:, ours])
            )
        return scores

    def _decide(self, row: int, scores: dict[int, float], present: set[int]) -> None:
        """`present` are the voices that the speaker's show has already."""
        decision = self._backend.decision
        passed: dict[int, float] = {}
        for candidate, score in scores.items():
            voice = self._merged_into(candidate)
            score -= self._bias(self._sizes[voice], voice in present)
            if score >= max(decision.threshold, passed.get(voice, -np.inf)):
                passed[voice] = score
        if not passed:
            self._join(row, self.next_voice, MAX_CONFIDENCE)
            self.next_voice += 1
            return
        best, *rivals = sorted(passed, key=lambda voice: -passed[voice])
        self._join(row, best, float(confidence(np.array(passed[best]), decision)))
        for rival in rivals:
            if self._are_one(best, rival):
                best = self._merge(best, rival)

    def _bias(self, size: int, told_apart: bool) -> float:
        """The odds of meeting a voice again grow with its size, and fall with their number."""
        rarity = max(0.0, np.log(len(self._sizes) / (SMALL_ARCHIVE * size)))
        return (rarity + TOLD_APART * told_apart) / self._backend.decision.slope

    def _are_one(self, voice: int, other: int) -> bool:
        if self._is_edited(voice) and self._is_edited(other):
            return False
        speakers, ours = self._speakers, self._exemplars[voice]
        apart = self._is_exemplar & (speakers.voices != voice)
        theirs = [
            self._normalised(
                self._exemplars[other], [row], speakers.voiceprints([row]), np.flatnonzero(apart)
            )
            for row in ours[:2]
        ]
        score = np.mean(theirs)
        met = np.isin(*(speakers.shows[speakers.voices == v] for v in (voice, other))).any()
        size = max(self._sizes[voice], self._sizes[other])
        return score - self._bias(size, bool(met)) >= self._backend.decision.threshold

    def _is_edited(self, voice: int) -> bool:
        return voice in self._edited or voice in self._merged_edited

    def _join(self, row: int, voice: int, sure: float) -> None:
        self._speakers.voices[row], self._speakers.confidences[row] = voice, sure
        self._sizes[voice] += 1
        self._choose_exemplars(voice, [*self._exemplars[voice], row])

    def _merge(self, voice: int, other: int) -> int:
        kept, gone = sorted((voice, other))
        self.merged[gone] = kept
        if self._is_edited(gone):
            self._merged_edited.add(kept)
        self._speakers.voices[self._speakers.voices == gone] = kept
        self._sizes[kept] += self._sizes.pop(gone)
        self._choose_exemplars(kept, self._exemplars[kept] + self._exemplars.pop(gone))
        return kept

    def _merged_into(self, voice: int) -> int:
        while voice in self.merged:
            voice = self.merged[voice]
        return voice

    def _choose_exemplars(self, voice: int, rows: list[int]) -> None:
        speakers, chosen = self._speakers, []
        merits = merit(speakers.seconds[rows], speakers.confidences[rows])
        ranked = np.array(rows)[np.lexsort((np.array(rows), -merits))]
        taken: Counter[int] = Counter()
        for row, space in zip(
            ranked.tolist(), speakers.hashes.spaces[ranked].tolist(), strict=True
        ):
            taken[band_of(space)] += 1
            if taken[band_of(space)] <= EXEMPLARS:
                chosen.append(row)
        self._is_exemplar[rows] = False
        self._is_exemplar[chosen] = True
        self._exemplars[voice] = chosen


def link_shows(
    shows: Sequence[Sequence[Voiceprint]], model: Model, backend: Backend
) -> list[np.ndarray]:
    """The voice of each speaker of each show, or NO_VOICE, as a new archive would give them."""
    speakers = Speakers.of(shows, model)
    linker = Linker(model, backend, speakers, linked=np.zeros(0, int))
    for rows in map(speakers.in_show, range(len(shows))):
        if len(rows := rows[speakers.seconds[rows] >= LEAST_SECONDS]):
            linker.link(rows)
    return [speakers.voices[speakers.in_show(show)] for show in range(len(shows))]
