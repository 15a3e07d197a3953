"""Running a job's shards and keeping their tables."""
