"""Atomic files, zipped Zarr stores, the lease and model files, on a disk or in S3."""
