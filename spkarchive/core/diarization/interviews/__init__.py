"""Interviews, by the second paper: MLSF codebooks, SVMs and the frame score."""
