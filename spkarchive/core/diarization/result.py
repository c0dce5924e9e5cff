"""What diarizing one show gives."""

from dataclasses import dataclass

import numpy as np

from spkarchive.core.diarization.excerpts import ExcerptEmbeddings
from spkarchive.core.diarization.windows import LocalActivity
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.repeats.fingerprint import AudioFingerprint
from spkarchive.core.turns import Turns


@dataclass(frozen=True)
class Diarization:
    """Times are frames. Speakers are numbered from 0 in the order in which they first speak."""

    turns: Turns
    music: np.ndarray
    """int32 (regions, 2): start and end of music that nobody speaks over."""
    gender: np.ndarray
    """int8 (speakers,): index into `GENDERS`."""
    band: np.ndarray
    """int8 (speakers,): index into `BANDS`."""
    matched: Statistics
    """Each speaker against the UBM of their gender and band."""
    common: Statistics
    """Each speaker against the narrowband UBM of either gender, in which all can be compared."""
    embeddings: np.ndarray
    """float32 (speakers, size): each speaker's `Voiceprint.embedding`. Size 0 without a network."""
    excerpts: ExcerptEmbeddings | None = None
    windows: LocalActivity | None = None
    """Like `excerpts`: a network's output, by which the show can be redone without its audio."""
    fingerprint: AudioFingerprint | None = None
    """The show's, if the segmenter computed it."""
