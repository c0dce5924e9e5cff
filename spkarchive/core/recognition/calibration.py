"""Puts normalised scores on one scale in every archive, by the archive's own trials.

Scores between different people show how high a stranger can reach, and scores between the
speakers of one voice show how high one person does. Neither needs a label.
"""

import numpy as np

from spkarchive.core.recognition.normalisation import Comparison

MAX_GAIN = 0.12
"""No score rises by more, so a raw score tells which are worth normalising."""
NORMALISATION_CREDIT = 0.07
"""Added to every score. Strangers reach this much less once they are normalised, and with it
a threshold allows as many false alarms as it does on raw scores of diverse people."""
SMALL_COHORT_PEOPLE = 6
"""A cohort of so many people is taken to leave half as much again of what it took off a score."""
NO_COHORT_COST = 0.15
"""What may be left in a score where there are no other people."""
NEAREST_PEOPLE = 24
"""The people whose scores calibrate a person's."""
PRIOR_STRANGERS = 6
"""The weight of the usual spread beside the measured one, in people."""
MAX_DEVIATIONS = 2.5
"""Scores are capped at this multiple of the usual spread, since they may be of one person."""

USUAL_OWN_SCORE, MAX_OWN_SCORE = 0.55, 0.7
"""Normalised scores of one person in two shows. Higher ones come from one sitting."""
OWN_SCORE_WEIGHT = 0.4
"""How far the threshold of linking follows the score that one person is expected to have."""
MAX_TRIALS, PRIOR_TRIALS = 3, 2
"""The weights of a voice's own score at most, and of its neighbours', in further shows."""
RIVAL_WEIGHT = 0.2
"""The share of another voice's lead on a name that is taken off a speaker's score."""


def name_scores(comparison: Comparison) -> np.ndarray:
    """(models,): the scores on the pool's first person. The cohort follows, the nearest first."""
    if not comparison.normalise:
        return comparison.raw[:, 0]
    normalised = comparison.normalised()
    nearest = np.indices(normalised.shape)[1][:, : 1 + NEAREST_PEOPLE]
    scores = _rescaled(comparison, normalised, _spreads(comparison, normalised, nearest))
    lead = np.minimum(scores.max(axis=1), MAX_OWN_SCORE) - scores[:, 0]
    return scores[:, 0] - RIVAL_WEIGHT * np.maximum(lead, 0)


def pair_scores(comparison: Comparison, shows: np.ndarray) -> np.ndarray:
    """(people, people), from `Comparison.between_means`. `shows` counts each person's.

    These scores are lowered while the cohort is small. Two people who are joined leave it
    smaller still, and a missed link is made once it has grown.
    """
    if not comparison.normalise:
        return comparison.raw
    normalised, raw, count = comparison.normalised(pairs=True), comparison.raw, len(shows)
    others = raw - np.diag(np.full(count, np.inf))
    nearest = np.argsort(-others, kind="stable")[:, : min(count - 1, NEAREST_PEOPLE)]
    unknown = SMALL_COHORT_PEOPLE / (SMALL_COHORT_PEOPLE + count)
    cautious = normalised - unknown * (np.maximum(raw - normalised, 0) + NO_COHORT_COST)
    scores = _rescaled(comparison, cautious, _spreads(comparison, normalised, nearest))
    expected = _expected_own_scores(normalised.diagonal(), shows, nearest)
    return (scores + scores.T) / 2 - OWN_SCORE_WEIGHT * (expected - USUAL_OWN_SCORE)


def _spreads(comparison: Comparison, normalised: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """(models,): the root mean square of the scores on the `nearest` people, over the usual one.

    The best of them is left out, since it may be the model's person. The result is at least 1:
    however narrow the spread, a few strangers score far outside it.
    """
    pairs = np.arange(len(nearest))[:, None], nearest
    deviations = (normalised - comparison.offsets)[pairs] / comparison.usual_spread[pairs]
    strangers = np.sort(deviations)[:, :-1]
    squares = (np.minimum(strangers, MAX_DEVIATIONS) ** 2).sum(axis=1)
    return np.sqrt((squares + PRIOR_STRANGERS) / (strangers.shape[1] + PRIOR_STRANGERS)).clip(1)


def _rescaled(comparison: Comparison, scores: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    scaled = (scores - comparison.offsets) / spreads[:, None] + comparison.offsets
    return np.minimum(scaled + NORMALISATION_CREDIT, comparison.raw + MAX_GAIN)


def _expected_own_scores(own: np.ndarray, shows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """(people, people): what a pair would score if it were one person.

    The two people's `own` scores are shrunk towards their neighbours'. A neighbour who was heard
    once counts as usual; otherwise a few wrong links among strangers would invite ever more.
    """
    trials = np.minimum(shows - 1, MAX_TRIALS)
    own = np.where(trials > 0, np.minimum(own, MAX_OWN_SCORE), USUAL_OWN_SCORE)
    weights = np.maximum(trials, 1)[nearest]
    prior = ((weights * own[nearest]).sum(axis=1) + MAX_TRIALS * USUAL_OWN_SCORE) / (
        weights.sum(axis=1) + MAX_TRIALS
    )
    sums, counts = trials * own + PRIOR_TRIALS / 2 * prior, trials + PRIOR_TRIALS / 2
    return np.add.outer(sums, sums) / np.add.outer(counts, counts)
