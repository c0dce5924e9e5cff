"""Gaussian mixtures, their statistics, the networks, and the model that holds them."""
