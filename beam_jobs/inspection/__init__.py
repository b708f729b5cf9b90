"""Read a dataset back, to show it or to check it."""
