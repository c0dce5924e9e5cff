"""What a person could best spend a minute on: voices that may be one, and doubtful names."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from spkarchive.archive.labels import LabelledTurns, Labels
from spkarchive.core.people import MAX_CONFIDENCE, NO_VOICE, UNNAMED

MIN_PAIR_PROBABILITY = 0.05
"""Two voices that are less likely to be one person are not worth listening to."""
SURE_CONFIDENCE = MAX_CONFIDENCE - 0.01
"""A suggestion from this confidence on is not in doubt."""


class VoicePair(NamedTuple):
    voice: int
    other: int
    """The younger of the two."""
    probability: float
    """That they are one person."""
    seconds_at_stake: float
    """The probability times the airtime of the one that speaks less."""


@dataclass(frozen=True)
class Suggestion:
    """The speech of one voice, or of one speaker without a voice, that is suggested as a name."""

    name: int
    """Index into `People.names`."""
    voice: int
    turns: LabelledTurns

    @property
    def seconds(self) -> float:
        return float(self.turns.seconds.sum())

    @property
    def confidence(self) -> float:
        """The mean over its speech."""
        return 1 - self.seconds_at_stake / self.seconds

    @property
    def seconds_at_stake(self) -> float:
        """The speech that is expected to be someone else's: the sum of t (1 - confidence)."""
        return float(self.turns.seconds @ (1 - self.turns.confidence))


def voice_pairs(
    labels: Labels, limit: int | None = None, among: np.ndarray | None = None
) -> list[VoicePair]:
    """The pairs that linking nearly joined, by falling airtime at stake.

    Pairs are left out that a person has told apart, has given two names, or ignores, and those
    of which neither voice is `among` the given ones.
    """
    import pandas as pd

    ledger, people = labels.ledger, labels.people
    voices = people.merged_into[np.maximum(ledger.voice, NO_VOICE)]
    rows = np.flatnonzero(ledger.rival_confidence >= MIN_PAIR_PROBABILITY)
    both = np.sort(np.c_[voices[rows], people.merged_into[ledger.rival[rows]]], axis=1)
    airtime = np.bincount(voices, ledger.seconds, people.next_voice)
    is_open = (both[:, 0] != both[:, 1]) & (both[:, 0] != NO_VOICE)
    is_open &= ~people.ignored[both].any(axis=1) & (people.name_of[both] == UNNAMED).any(axis=1)
    is_open &= airtime[both].all(axis=1)
    if among is not None:
        is_open &= np.isin(both, among).any(axis=1)
    pairs = pd.DataFrame(both[is_open], columns=["voice", "other"])
    pairs["probability"] = ledger.rival_confidence[rows[is_open]].astype(float)
    pairs = pairs.groupby(["voice", "other"], as_index=False).max()
    pairs["at_stake"] = pairs.probability * np.minimum(airtime[pairs.voice], airtime[pairs.other])
    ranked = pairs.sort_values("at_stake", ascending=False, kind="stable")
    found = map(VoicePair._make, ranked.itertuples(index=False))
    return list(islice((p for p in found if (p.voice, p.other) not in people.apart), limit))


def doubtful_suggestions(
    labels: Labels, turns: LabelledTurns | None = None, limit: int | None = None
) -> list[Suggestion]:
    """Among `turns`, or all of the archive's, by falling airtime at stake."""
    turns = labels.turns if turns is None else turns
    turns = turns[(turns.name != UNNAMED) & ~turns.confirmed & (turns.confidence < SURE_CONFIDENCE)]
    voice_or_speaker = np.where(turns.voice == NO_VOICE, -1 - turns.speaker, turns.voice)
    groups = np.unique((turns.name.astype(np.int64) << 32) + voice_or_speaker, return_inverse=True)[
        1
    ]
    at_stake = np.bincount(groups, turns.seconds * (1 - turns.confidence))
    ranked = np.argsort(-at_stake, kind="stable")[:limit]
    listed = np.isin(groups, ranked)
    own = dict(turns[listed].grouped(groups[listed]))
    in_order = (own[group] for group in ranked.tolist())
    return [Suggestion(int(one.name[0]), int(one.voice[0]), one) for one in in_order]
