"""Ray Data's write_tfrecords. No shuffle, no statistics. Needs `ray[data] tensorflow crc32c`."""

import os
import sys
import tempfile
from pathlib import Path


def convert(source, output):
    import pyarrow.csv
    import ray

    cores = len(os.sched_getaffinity(0))
    ray.init(num_cpus=cores, include_dashboard=False, _node_ip_address="127.0.0.1")
    if any(Path(source).glob("*.parquet")):
        rows = ray.data.read_parquet(source)
    else:
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=any(Path(source).glob("text*")))
        # Ray cannot write a timestamp, which the flights have.
        types = pyarrow.csv.ConvertOptions(column_types={"time_hour": pyarrow.string()})
        rows = ray.data.read_csv(source, parse_options=parsing, convert_options=types)
    rows.write_tfrecords(output)
    for path in Path(output).iterdir():  # Ray gives them another suffix
        path.rename(path.with_suffix(".tfrecord"))


with tempfile.TemporaryDirectory() as home:
    # Without this file Ray asks the clouds' metadata servers where it runs, even with reports off.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    convert(*sys.argv[1:])
