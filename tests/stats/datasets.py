"""Datasets of statistics alone, made from Arrow tables without running a job."""

import dataclasses

import pyarrow as pa

from beam_jobs.schema.arrow import arrow_schema
from beam_jobs.shards.outputs import Earlier, dataset_files
from beam_jobs.stats.describe import describe, shared_edges
from beam_jobs.stats.sketches.stored import read_sketch
from beam_jobs.stats.sketches.summary import Accumulator
from tfreader.format.files import Files
from tfreader.format.manifest import Manifest, Shard, Split, read_manifest
from tfreader.format.schema import Feature, FeatureType

SCALARS = {
    pa.types.is_boolean: "bool",
    pa.types.is_integer: "int64",
    pa.types.is_float64: "float64",
    pa.types.is_floating: "float32",
    pa.types.is_string: "string",
    pa.types.is_binary: "bytes",
    pa.types.is_timestamp: "timestamp",
    pa.types.is_date: "date",
    pa.types.is_null: "null",
}


def type_of(kind, depth=0):
    """None for a type that a job would have converted first."""
    if pa.types.is_list(kind):
        return type_of(kind.value_type, depth + 1)
    return next((FeatureType(name, depth) for test, name in SCALARS.items() if test(kind)), None)


def typed(columns):
    table = pa.table(columns)
    schema = tuple(Feature(f.name, kind) for f in table.schema if (kind := type_of(f.type)))
    names = [feature.name for feature in schema]
    return schema, table.select(names).cast(arrow_schema(schema), safe=False)


def accumulate(columns, piece=None, **options):
    """Two adds to a shard, and the shards through their bytes into a tree, as a job does."""
    schema, table = typed(columns)
    piece = piece or max(table.num_rows, 1)
    level = []
    for start in range(0, max(table.num_rows, 1), 2 * piece):
        shard = Accumulator(schema, **options)
        shard.add(table.slice(start, piece))
        shard.add(table.slice(start + piece, piece))
        level.append(Accumulator.from_bytes(shard.to_bytes()))
    while len(level) > 1:
        for left, right in zip(level[::2], level[1::2], strict=False):
            left.merge(right)
        level = level[::2]
    return level[0]


def figures_of(accumulator):
    edges = shared_edges(accumulator)
    features = (Feature(name, kind) for name, kind in accumulator.types.items())
    return {feature.name: describe(accumulator, feature, edges) for feature in features}


def open_dataset(folder):
    def read(name):
        return (folder / name).read_bytes()

    files = Files(str(folder), read)
    return files, read_manifest(files)


def write_dataset(folder, splits, *, size=10_000, min_count=1, append_to=None, **manifest_fields):
    accumulators = {name: accumulate(columns, vocab_size=size) for name, columns in splits.items()}
    previous = open_dataset(append_to)[::-1] if append_to else None
    shards = {name: split.shards for name, split in previous[0].splits.items()} if previous else {}
    for name, accumulator in accumulators.items():
        new = Shard(f"{name}/0.tfrecord", accumulator.rows, 100 * accumulator.rows, 0)
        shards[name] = shards.get(name, ()) + (new,) * bool(accumulator.rows)
    schema = typed(next(iter(splits.values())))[0]
    manifest = Manifest(schema, {n: Split(s) for n, s in shards.items()}, "0", **manifest_fields)
    earlier = None
    if previous:
        sketches = {name: read_sketch(*previous[::-1], name) for name in previous[0].splits}
        earlier = Earlier(*previous, sketches)
    files, vocabulary = {}, {"vocab_size": size, "vocab_min_count": min_count}
    manifest = dataset_files(manifest, accumulators, files.update, earlier=earlier, **vocabulary)
    files["manifest.json"] = dataclasses.replace(manifest, files={n: n for n in files}).to_bytes()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
