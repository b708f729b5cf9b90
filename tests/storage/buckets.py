"""Sources to ingest, and the emulator's objects through a plain client of Google's."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
from google.cloud.storage import Client

from tests.storage.gcs_servers import ROOT

SOURCES, ROWS = f"{ROOT}/sources", 3000
FLAGS = ["--splits", "train=3,val=1", "--shards", "3", "--piece-size", "16kB"]
ARGUMENTS = {"splits": {"train": "3", "val": "1"}, "shards": 3, "piece_size": "16kB"}


def _bucket_and_name(path):
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return Client.create_anonymous_client().bucket(bucket), name


def make_bucket(name):
    Client.create_anonymous_client().create_bucket(name, project="demo-proj")


def put(path, content):
    bucket, name = _bucket_and_name(path)
    bucket.blob(name).upload_from_string(content)


def upload(folder, target):
    for path in folder.rglob("*"):
        if path.is_file():
            put(f"{target}/{path.relative_to(folder)}", path.read_bytes())
    return target


def files_of(folder):
    """Contents by relative name."""
    bucket, prefix = _bucket_and_name(folder + "/")
    blobs = bucket.list_blobs(prefix=prefix)
    return {b.name.removeprefix(prefix): bucket.blob(b.name).download_as_bytes() for b in blobs}


def row(number):
    return {"id": number, "note": f"line\n{number % 7},", "score": number / 4}


def csv_of(numbers):
    lines = ('{id},"{note}",{score}\n'.format(**row(number)) for number in numbers)
    return ("id,note,score\n" + "".join(lines)).encode()


def sources():
    """A CSV file that is cut into pieces, a compressed one, and Parquet."""
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([row(n) for n in range(2500, ROWS)]), parquet, 200)
    return {
        "a.csv": csv_of(range(2000)),
        "b.csv.gz": gzip.compress(csv_of(range(2000, 2500)), mtime=0),
        "c.parquet": parquet.getvalue(),
    }


def write_sources(folder):
    for name, content in sources().items():
        put(f"{folder}/{name}", content)
