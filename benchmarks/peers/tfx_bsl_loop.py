"""tfx-bsl's C++ encoder in a bare loop: one core, no shuffle, no statistics. Runs beside TFX."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import tensorflow as tf
from tfx_bsl.coders import example_coder


def as_lists(column):
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32())
    elif not pa.types.is_integer(column.type):
        column = column.cast(pa.string()).cast(pa.binary())
    present = column.is_valid().to_numpy(zero_copy_only=False)
    offsets = np.cumsum(np.concatenate([[0], present]), dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, column.drop_null())


source, output = map(Path, sys.argv[1:])
output.mkdir()
for path in sorted(source.iterdir()):
    batches = pyarrow.csv.open_csv(
        path,
        read_options=pyarrow.csv.ReadOptions(block_size=8 << 20),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=path.name.startswith("text")),
        convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True),
    )
    with tf.io.TFRecordWriter(str(output / f"{path.stem}.tfrecord")) as writer:
        for batch in batches:
            lists = pa.RecordBatch.from_arrays(
                list(map(as_lists, batch.columns)), batch.schema.names
            )
            for record in example_coder.RecordBatchToExamples(lists):
                writer.write(record)
