"""From a job's arguments to its outcome."""
