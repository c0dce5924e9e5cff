"""Who spoke when within one show. `pipeline.py` calls the stages in order."""
