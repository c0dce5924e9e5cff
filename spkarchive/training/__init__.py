"""Trains a model on a corpus: augmentation, mixtures, impostors and thresholds."""
