"""Voices and names across an archive: enrolment, linking, tracking, erasure and queries."""
