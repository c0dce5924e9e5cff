"""A small classifier: one hidden layer of rectified units."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Classifier:
    hidden: np.ndarray
    """float32 (1 + inputs, units); the first row is the bias."""
    output: np.ndarray
    """float32 (1 + units, classes), likewise."""

    def posteriors(self, inputs: np.ndarray) -> np.ndarray:
        """(examples, inputs) -> (examples, classes)"""
        units = np.maximum(inputs @ self.hidden[1:] + self.hidden[0], 0)
        logits = self.output[1:].T @ units.T + self.output[:1].T
        odds = np.exp(logits - logits.max(axis=0))
        return (odds / odds.sum(axis=0)).T
