"""The error that both packages raise for a dataset that cannot be read."""

RESTORE = "Restore it from a copy, or write the dataset again."


class DatasetError(ValueError):
    """A dataset is missing, unfinished, damaged or of a newer format."""
