"""The steps of `index`: ingest, the task of one show, repair and compaction."""
