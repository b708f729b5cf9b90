"""Write datasets with stock protobuf and TensorFlow, so the reader is not tested against itself."""

import dataclasses
import gzip
import hashlib
import struct

import google_crc32c
import numpy as np
import pyarrow as pa
import tensorflow as tf

from beam_jobs.schema.arrow import arrow_schema
from beam_jobs.shards.outputs import dataset_files
from beam_jobs.stats.sketches.summary import Accumulator
from tfreader.format.manifest import INDEX_ENTRY, Manifest, Shard, Split
from tfreader.format.schema import WIRE_KINDS, Feature, FeatureType

PLACEHOLDERS = {"float32": np.nan, "float64": np.nan, "string": "", "bytes": b""}
# By layout, the records that hold a block of rows. The reader's tests run once for each entry.
BLOCK_RECORDS = {
    "examples": lambda schema, rows, _: [example(schema, row) for row in rows],
    "packed": lambda schema, rows, compressed: [packed(schema, rows, compressed)],
}


def write(
    folder,
    types,
    splits,
    *,
    layout,
    shards=1,
    block=4,
    statistics=True,
    groups=(),
    **manifest_fields,
):
    """`splits` holds columns by split. `shards` is a count or sizes; `block`, a size or sizes.

    `groups` holds the entries of a file of groups by split.
    """
    schema = tuple(Feature(name, FeatureType.parse(kind)) for name, kind in types.items())
    compressed = manifest_fields.get("compression") == "gzip"
    zipped = compressed and layout == "examples"
    files, written = {}, {}
    for split, columns in splits.items():
        rows = list(zip(*(columns[feature.name] for feature in schema), strict=True))
        index, entries = b"", []
        for number, part in enumerate(cut(rows, shards)):
            blocks = []
            for chunk in cycle_cut(part, np.atleast_1d(block)):
                records = BLOCK_RECORDS[layout](schema, chunk, compressed)
                blocks.append(b"".join(map(framed, records)))
                index += INDEX_ENTRY.pack(len(chunk), len(blocks[-1]))
            path = f"{split}/{number}.tfrecord" + ".gz" * zipped
            files[path] = data = gzip.compress(b"".join(blocks), 1) if zipped else b"".join(blocks)
            entries.append(Shard(path, len(part), len(data), google_crc32c.value(data)))
        files[f"{split}/index"] = index
        written[split] = Split(tuple(entries), (f"{split}/index",))
        if split in groups:
            files[f"{split}/groups"] = struct.pack(f"<{len(groups[split])}I", *groups[split])
            written[split] = dataclasses.replace(written[split], groups=(f"{split}/groups",))
    fingerprint = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
    manifest = Manifest(schema, written, fingerprint, layout, **manifest_fields)
    if statistics:
        accumulators = {name: accumulate(schema, columns) for name, columns in splits.items()}
        extra = {}
        dataset_files(manifest, accumulators, extra.update, vocab_size=10_000, vocab_min_count=1)
        manifest = dataclasses.replace(manifest, files={name: name for name in extra})
        files.update(extra)
    for name, content in {**files, "manifest.json": manifest.to_bytes()}.items():
        tf.io.gfile.makedirs(f"{folder}/{name}".rpartition("/")[0])
        with tf.io.gfile.GFile(f"{folder}/{name}", "wb") as file:
            file.write(content)
    return folder


def numbered(folder, rows, *, first=0, split="train", ballast=0, **options):
    """Rows that hold their own number in `n`."""
    types, columns = {"n": "int64"}, {"n": range(first, first + rows)}
    if ballast:
        random = np.random.default_rng(0)
        types["ballast"], columns["ballast"] = "bytes", [random.bytes(ballast) for _ in range(rows)]
    return write(folder, types, {split: columns}, statistics=False, **options)


def batches(dataset):
    return [batch["n"].tolist() for batch in dataset.as_numpy_iterator()]


def joined(lists):
    return [item for items in lists for item in items]


def cut(rows, shards):
    if isinstance(shards, int):
        shards = [len(part) for part in np.array_split(np.arange(len(rows)), shards)]
    return cycle_cut(rows, [size for size in shards if size])


def cycle_cut(items, sizes):
    parts, start = [], 0
    while start < len(items):
        size = sizes[len(parts) % len(sizes)]
        parts.append(items[start : start + size])
        start += size
    return parts


def accumulate(schema, columns):
    accumulator = Accumulator(schema)
    lists = {feature.name: list(columns[feature.name]) for feature in schema}
    accumulator.add(pa.table(lists, schema=arrow_schema(schema)))
    return accumulator


def example(schema, row):
    message = tf.train.Example()
    for feature, value in zip(schema, row, strict=True):
        if value is not None:
            for key, (kind, values) in lists_of(feature, value).items():
                target = getattr(message.features.feature[key], kind)
                target.SetInParent()
                target.value.extend(values)
    return message.SerializeToString(deterministic=True)


def lists_of(feature, value):
    scalar, levels = feature.type.scalar, feature.type.levels
    items, found = list(value) if levels else [value], {}
    for level in range(1, levels + 1):
        if nulls := [place for place, item in enumerate(items) if item is None]:
            found[feature.nulls_key(level)] = "int64_list", nulls
        if level < levels:
            found[feature.lengths_key(level)] = "int64_list", [len(item or ()) for item in items]
            items = joined(item or () for item in items)
    items = [PLACEHOLDERS.get(scalar, 0) if item is None else item for item in items]
    convert = {
        "float64": lambda v: struct.unpack("<q", struct.pack("<d", v))[0],
        "string": str.encode,
        "bool": int,
    }.get(scalar, lambda v: v)
    return {**found, feature.name: (WIRE_KINDS[scalar], [convert(item) for item in items])}


def packed(schema, rows, compressed=False):
    """A block's record, by the rules in docs/format.md."""
    columns = zip(schema, zip(*rows, strict=True), strict=True)
    parts = {f.name: packed_parts(f.type.scalar, f.type.levels, cells) for f, cells in columns}
    record = packed_record(len(rows), parts)
    if compressed:
        return packed_record(len(rows), {"tfshards#gzip": [gzip.compress(record, 1, mtime=0)]})
    return record


def packed_record(rows, parts):
    message = tf.train.Example()
    message.features.feature["tfshards#rows"].int64_list.value.append(rows)
    for key, values in parts.items():
        if values:
            message.features.feature[key].bytes_list.value.extend(values)
    return message.SerializeToString(deterministic=True)


def packed_parts(scalar, levels, items):
    missing = [item is None for item in items]
    if all(missing):
        return []
    bitmap = np.packbits(missing, bitorder="little").tobytes() if any(missing) else b""
    if levels:
        lists = [item or () for item in items]
        lengths = narrowed([len(each) for each in lists])
        return [bitmap, lengths, *packed_parts(scalar, levels - 1, joined(lists))]
    if scalar in ("string", "bytes"):
        strings = [item.encode() if isinstance(item, str) else item or b"" for item in items]
        codes = {string: code for code, string in enumerate(dict.fromkeys(strings))}
        coded = [narrowed([codes[string] for string in strings]), *codes]
        pays = len(coded[0]) + sum(len(s) + 2 for s in codes) < sum(len(s) + 2 for s in strings)
        return [bitmap, *coded] if pays else [bitmap, b"", *strings]
    dtype = np.dtype(scalar if scalar.startswith("float") else "int64")
    numbers = np.array([0 if item is None else item for item in items], dtype)
    return [bitmap, narrowed(numbers.view(f"i{dtype.itemsize}"))]


def narrowed(integers):
    wide = np.array(integers, np.int64)
    forms = (wide.astype(f"<i{width}") for width in (1, 2, 4, 8))
    return next(form for form in forms if (form == wide).all()).tobytes()


def framed(record):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    return checked(struct.pack("<Q", len(record))) + checked(record)
