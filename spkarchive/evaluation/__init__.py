"""Scores results against annotations, and runs campaigns."""
