"""Chooses thresholds and fusion weights on annotated shows."""
