"""Our reader of texts with a dictionary, against Arrow's."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_jobs.schema.nested import schema_leaves
from beam_jobs.sources.parquet import batches, texts
from tests.harness import head, ingest_without_beam

WORDS = ["", "a", "é" * 8, "x" * 16, "y" * 17, "z" * 300]


@pytest.fixture(autouse=True)
def few_rows_suit(monkeypatch):
    monkeypatch.setattr(texts, "_LEAST_ROWS", 1)


def written(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def ours(content):
    """The rows of the first group, each as a list."""
    stream = io.BytesIO(content)
    opened = pq.ParquetFile(stream, page_checksum_verification=True)
    leaves = dict(enumerate(schema_leaves(opened.schema_arrow)))
    found = batches.group_batches(stream, opened, 0, leaves)
    return rows_of(columns for _, columns in found)


def rows_of(parts):
    binary = ([own.cast(pa.binary()).to_pylist() for own in columns] for columns in parts)
    return [row for columns in binary for row in zip(*columns, strict=True)]


@pytest.mark.parametrize("seed", range(40))
def test_any_pages_give_their_texts_in_batches_of_any_size(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(texts, "_STEP", dice.choice([7, 1000]))
    words = dice.choice([WORDS[:1], WORDS, [str(dice.random()) for _ in range(3000)]])
    gaps = dice.choice([0, 0, 0.3, 0.99])
    values = [None if dice.random() < gaps else dice.choice(words) for _ in range(2000)] + ["end"]
    schema = pa.schema([pa.field("text", pa.string(), nullable=gaps > 0 or seed % 2)])
    content = written(
        pa.table({"text": values}, schema),
        compression=dice.choice(["none", "snappy", "zstd"]),
        data_page_version=dice.choice(["1.0", "2.0"]),
        version=dice.choice(["1.0", "2.6"]),
        data_page_size=dice.choice([100, 1 << 20]),
        dictionary_pagesize_limit=dice.choice([200, 1 << 20]),  # later pages are then plain
        write_batch_size=64,
        write_page_checksum=dice.random() < 0.5,
    )
    metadata = pq.read_metadata(stream := io.BytesIO(content))
    column = metadata.schema.column(0), metadata.row_group(0).column(0)
    assert texts.suits(*column)
    reader, found = texts.TextReader(stream, *column), []
    while len(found) < len(values):
        batch = reader.take(min(dice.choice([1, 64, 900]), len(values) - len(found)))
        batch.validate(full=True)
        found += batch.to_pylist()
    assert found == values
    with pytest.raises(texts.Doubt, match="too few rows"):
        reader.take(1)


def damaged(sound):
    """Each bit of the pages flipped, and each pair of their bytes set to 0 and to 255."""
    size = pq.read_metadata(io.BytesIO(sound)).row_group(0).column(0).total_compressed_size
    for at in range(4, 3 + size):
        flipped = [bytes([sound[at] ^ 1 << bit]) for bit in range(8)]
        for new in *flipped, bytes(2), b"\xff\xff":
            yield sound[:at] + new + sound[at + len(new) :]


@pytest.mark.parametrize(
    ("words", "codec", "page_version", "has_checksums"),
    [
        (["yes", "no"], "none", "1.0", False),
        ([None, "ab", "c", "def", "g", "hij"], "none", "1.0", False),
        ([None, "ab", "c", "def", "g", "hij"], "none", "2.0", True),
        ([None, "ab" * 9, "abc" * 9], "snappy", "1.0", False),
        (["ab" * 9, "abc" * 9], "snappy", "2.0", False),
        ([None, "ab" * 9], "zstd", "2.0", False),
        (["ihe" * 8, "he" * 9], "lz4", "1.0", False),
    ],
)
def test_a_damaged_page_never_gives_rows_that_arrow_would_not(
    words, codec, page_version, has_checksums
):
    values = random.Random(0).choices(words, k=40) + words[-1:] * 20
    table = pa.table({"text": values}, pa.schema([pa.field("text", pa.utf8(), None in words)]))
    options = {"write_page_checksum": has_checksums, "data_page_version": page_version}
    sound = written(table, compression=codec, data_page_size=1, write_batch_size=20, **options)
    refused = 0
    for content in damaged(sound):
        try:
            found = ours(content)
        except (OSError, pa.ArrowException):
            refused += 1
            continue
        is_whole = len(found) == len(table)  # the caller checks that
        if is_whole and found != rows_of([table.columns]):
            theirs = pq.ParquetFile(io.BytesIO(content), page_checksum_verification=True).read()
            assert found == rows_of([theirs.columns])
    assert refused > 20


def test_after_a_doubt_arrow_gives_the_rest_of_the_rows(monkeypatch):
    table, take, calls = pa.table({"text": WORDS * 10}), texts.TextReader.take, []

    def doubting(reader, count):
        calls.append(count)
        if len(calls) == 3:
            monkeypatch.setattr(batches, "_MOST_BATCH_ROWS", 9)
            raise texts.Doubt("not understood")
        return take(reader, count)

    monkeypatch.setattr(batches, "_MOST_BATCH_ROWS", 7)
    monkeypatch.setattr(texts.TextReader, "take", doubting)
    assert ours(written(table)) == rows_of([table.columns])
    assert calls == [7, 7, 7]


@pytest.mark.parametrize(
    "arrow", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.utf8())]
)
def test_a_job_reads_such_texts_beside_other_columns(arrow, tmp_path):
    dice, path = random.Random(0), tmp_path / "a.parquet"
    columns = {
        "few": pa.array(dice.choices([None, *WORDS], k=20_000), arrow),
        "listed": pa.array([["a"]] * 19_999 + [[]]),
        "many": pa.array([str(dice.random()) for _ in range(20_000)]),
    }
    pq.write_table(pa.table(columns), path, row_group_size=12_000)
    ingest_without_beam([path], tmp_path / "out", shuffle=False)
    assert head(tmp_path / "out") == pa.table(columns).to_pylist()


def test_a_wide_table_is_left_to_arrow(monkeypatch):
    monkeypatch.delattr(texts, "TextReader")
    table = pa.table({f"c{number}": ["a", "b"] for number in range(200)})
    assert ours(written(table)) == rows_of([table.columns])
