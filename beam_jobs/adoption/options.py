"""The user's choices of what to adopt."""

from dataclasses import dataclass

from beam_jobs.folder.options import Destination, WriteSettings


@dataclass(frozen=True)
class Adoption:
    patterns: tuple[str, ...]
    split_from: tuple[tuple[str, str], ...]
    exclude: tuple[str, ...]
    settings: WriteSettings
    destination: Destination
