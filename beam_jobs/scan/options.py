"""What an ingest job is asked to do."""

from dataclasses import dataclass

from beam_jobs.folder.options import Destination, WriteSettings
from beam_jobs.sources.options import PIECE_BYTES, Inputs

__all__ = ["PIECE_BYTES", "IngestRequest", "Inputs"]


@dataclass(frozen=True)
class IngestRequest:
    """A whole ingest job, checked and with every path absolute."""

    inputs: Inputs
    settings: WriteSettings
    destination: Destination
