"""Which rows a worker reads, and in which order."""
