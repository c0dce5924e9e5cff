"""Compares speakers: scorers, score normalisation, clustering, linking and search."""
