"""Scores a hypothesis against a reference."""
