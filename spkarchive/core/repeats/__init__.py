"""Audio that is aired more than once: fingerprints, matches and items."""
