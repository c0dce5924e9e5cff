"""One module for each command: its Job, its Report and `run`."""
