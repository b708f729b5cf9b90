"""The public functions and transforms."""
