"""`diarize --identify`: an archive's enrolled names for the speakers of an interview."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkarchive.archive.clips import read_clip
from spkarchive.archive.labels import Labels
from spkarchive.core.diarization.enrolment import enrolled_voiceprint
from spkarchive.core.diarization.interviews.identification import name_model, name_scores
from spkarchive.core.diarization.interviews.svm import Classifier
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.units import voiceprints_of
from spkarchive.core.models.model import Model
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError
from spkarchive.progress import Progress
from spkarchive.wording import some

MAX_NAMES = 300
"""Each has an SVM, which every run trains and every worker holds."""


@dataclass(frozen=True)
class Roster:
    names: list[str]
    svms: list[Classifier]
    voiceprints: list[Voiceprint]

    @classmethod
    def read(cls, archive: str, model: Model, progress: Progress) -> Self:
        labels, clips = Labels.open(archive), defaultdict(list)
        for edit in labels.edits:
            if edit.action == "enroll":
                clips[labels.people.spelling(edit.name)].append(edit)
        if len(clips) > MAX_NAMES:
            raise UserError(
                f"{archive} has {len(clips):,} enrolled names, and --identify takes {MAX_NAMES}; "
                "index the interviews instead, which tracks any number"
            )
        roster = cls([], [], [])
        progress.stage("Training the names' SVMs", len(clips))
        for name, edits in clips.items():
            enrolments = [read_clip(labels.archive.root, edit) for edit in edits]
            if recordings := [one.mlsf for one in enrolments if one.mlsf is not None]:
                voiceprints = (enrolled_voiceprint(one, model) for one in enrolments)
                roster.names.append(name)
                roster.svms.append(name_model(recordings, model))
                roster.voiceprints.append(sum(voiceprints, Voiceprint({})))
            progress.advance()
        if not roster.names:
            raise UserError(
                f"{archive} has no name that was enrolled from audio: "
                "run `spkarchive enroll NAME AUDIO` on it"
            )
        if lacking := set(labels.people.names) - set(roster.names):
            progress.warn(f"not enrolled from audio, so not identified: {some(lacking)}")
        return roster

    def identify(self, lines: np.ndarray, found: Diarization, model: Model) -> dict[int, str]:
        """By speaker: the name of highest frame score, if tracking would also accept it.

        The frame score alone cannot tell a stranger. Of two speakers, the likelier gets a name.
        """
        if not len(found.turns):
            return {}
        best, backend = name_scores(lines, found, self.svms).argmax(axis=1), Backend(model)
        chosen = backend.prepare([self.voiceprints[name] for name in best])
        scores = backend.scores(backend.prepare(voiceprints_of(found)), chosen).diagonal()
        passed = [s for s in np.argsort(scores).tolist() if scores[s] >= backend.decision.threshold]
        holders = {self.names[best[speaker]]: speaker for speaker in passed}
        return {speaker: name for name, speaker in holders.items()}
