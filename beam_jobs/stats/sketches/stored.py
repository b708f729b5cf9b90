"""The sketches that a dataset keeps, a file for each split, for appends and comparisons."""

import pyarrow as pa

from beam_jobs.stats.sketches.summary import Accumulator
from tfreader.format.checksums import named_file
from tfreader.format.files import Files
from tfreader.format.manifest import Manifest


def sketch_role(manifest: Manifest, split: str) -> str:
    # Numbered, so that a split's name need not be fit for a file's.
    return f"sketches-{list(manifest.splits).index(split)}.bin.zst"


def sketch_bytes(accumulator: Accumulator) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(accumulator.to_bytes())
    return sink.getvalue().to_pybytes()


def read_sketch(files: Files, manifest: Manifest, split: str) -> Accumulator:
    with named_file(files, manifest, sketch_role(manifest, split)) as content:
        data = pa.CompressedInputStream(pa.BufferReader(content), "zstd").read()
        return Accumulator.from_bytes(data)
