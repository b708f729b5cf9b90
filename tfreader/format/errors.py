"""The errors that both packages raise for a dataset that cannot be read."""

from typing import Literal

RESTORE = "Restore it from a copy, or write the dataset again."


class DatasetError(ValueError):
    """A dataset is missing, unfinished, damaged or of a newer format."""


class StorageError(DatasetError):
    """A file is out of reach. After an outage or a refusal, the same call may succeed later."""

    def __init__(
        self, kind: Literal["outage", "refusal", "wrong call", "failure"], problem: str, remedy: str
    ) -> None:
        super().__init__(kind, problem, remedy)  # all three, or it could not be unpickled
        self.kind, self.problem, self.remedy = kind, problem, remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".rstrip()
