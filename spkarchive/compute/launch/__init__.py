"""Starts workers: on this machine, in SLURM jobs or on SSH hosts."""
