"""A dataset's folder, or a split's, as a source of `ingest`."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import beam_jobs
import tfreader
from beam_jobs import JobError, UsageError
from beam_jobs.arguments.parsed import parse
from beam_jobs.arguments.request import make_request
from beam_jobs.scan import discover
from beam_jobs.scan.survey import survey
from tests.harness import Dataset, cli, files_of, head, ingest_without_beam, write_sources
from tests.tfreader.typed.tables import FORMS, assert_same, random_table, written

FIXTURES = Path(__file__).parents[1] / "fixtures"


def by_split(dataset):
    splits = dataset.manifest["splits"]
    return {name: [row["n"] for row in head(dataset.folder, name)] for name in splits}


@pytest.fixture
def old(tmp_path):
    return written(tmp_path, "n\n0\n1\n2\n3\n4\n", FORMS[2], split_at={"n": 3})


@pytest.mark.parametrize("seed", range(24))
def test_rows_and_types_survive_a_change_of_layout(tmp_path, ingest, seed):
    table, types = random_table(100 + seed)
    first = written(tmp_path, table, FORMS[seed % 4], types=types)
    again = ingest(
        first, layout=FORMS[(seed + 2) % 4][0], piece_size=(30_000, 10**7)[seed % 3 == 0]
    )
    assert (again.types, again.warnings) == (types, "")
    assert_same(tfreader.to_arrow(again.folder), table)


@pytest.mark.parametrize("name", ["v1/examples", "v1/packed", "release1/packed-gzip"])
def test_what_a_release_wrote_keeps_its_splits_and_its_order(ingest, name):
    first, again = Dataset(FIXTURES / name), ingest(FIXTURES / name, piece_size=5_000)
    assert (again.types, again.rows, by_split(again)) == (first.types, first.rows, by_split(first))


def test_a_shard_is_shared_out_by_its_blocks(tmp_path):
    first = written(tmp_path, pa.table({"n": range(5_000)}))
    request, _ = make_request(parse(inputs=first, output=tmp_path / "again", piece_size=1_000))
    (listed,) = discover.discover(request, print)
    opened = discover.open_sources(listed, request, lambda *_: None)
    assert len(survey(opened, request).pieces) == 5


def test_a_list_whose_rows_have_one_length_stays_a_list(tmp_path, ingest):
    types = {"ids": "list<int64>"}
    assert ingest(written(tmp_path, pa.table({"ids": [[1, 2]]}), types=types)).types == types


def test_options_apply_and_types_widen_beside_other_sources(tmp_path):
    first = written(tmp_path, "x,n,k,gone\n0.1,1,1,a\n", types={"x": "float64"})
    more = write_sources(
        tmp_path / "z", {"a.csv": "x,n\n0.2,1.5\n", "b.parquet": pa.table({"x": [0.3]})}
    )
    options = {"exclude": "gone", "rename": {"k": "key"}, "types": {"key": "string"}}
    ingest_without_beam([first, more], tmp_path / "all", shuffle=False, **options)
    found = Dataset(tmp_path / "all")
    assert found.types == {"x": "float64", "n": "float32", "key": "string"}
    assert found.columns == {"x": [0.1, 0.2, 0.3], "n": [1, 1.5, None], "key": ["1", None, None]}


def test_which_split_the_rows_go_to(old, ingest):
    kept = {"train": [0, 1, 2], "val": [3, 4]}
    assert by_split(ingest(old)) == by_split(ingest(old / "*")) == kept
    assert by_split(ingest(old / "val")) == by_split(ingest(old / "v*")) == {"train": [3, 4]}
    assert by_split(ingest(old / "train", split_from={"test": old / "val"}))["test"] == [3, 4]
    anew = ingest(old, split_at={"n": 1})
    assert by_split(anew) == {"train": [0], "val": [1, 2, 3, 4]}
    assert "are mixed together" in anew.warnings


def test_only_the_rows_of_the_manifest_are_read_and_each_once(tmp_path, ingest):
    first = written(tmp_path, "n,m\n1,1\nbad\n", max_bad_rows=1)
    (shard,) = first.glob("train/*")
    shutil.copy(shard, first / "train" / f"train-{'0' * 16}-00000-of-00001.tfrecord")
    write_sources(first, {"mine.csv": "n\n9\n"})
    shutil.copytree(first, first / "copy")
    (link := tmp_path / "link").symlink_to(first / "train")
    for source in (first, first / "train", link):
        assert ingest(source).columns == {"n": [1], "m": [1]}
    ingest_without_beam([first, first / "train", link, shard], tmp_path / "again")
    assert head(tmp_path / "again") == [{"n": 1, "m": 1}]


def test_an_append_takes_only_the_shards_that_are_new(tmp_path):
    first, copy = written(tmp_path, "n\n1\n"), tmp_path / "copy"
    ingest_without_beam(first, copy, shuffle=False)
    written(tmp_path, {"b.csv": "n\n2\n"}, append=True)
    ingest_without_beam(first, copy, append=True)
    ingest_without_beam(first.rename(tmp_path / "moved"), copy, append=True)
    assert head(copy) == [{"n": 1}, {"n": 2}]


def test_a_folder_of_datasets(tmp_path, ingest):
    for day in (1, 2):
        written(tmp_path, f"n\n{day}\n").rename(tmp_path / f"day={day}")
    with pytest.raises(JobError, match=r"both the tfshards dataset .* such as .*a\.csv"):
        ingest(tmp_path)
    assert ingest(tmp_path / "day=*").columns == {"n": [1, 2], "day": [1, 2]}


def test_a_dataset_is_no_source_of_itself(old):
    before = files_of(old)
    for source, mode in [(old, "overwrite"), (old / "*", "overwrite"), (old / "val", "append")]:
        with pytest.raises(UsageError, match="both a source and the output"):
            ingest_without_beam(source, old, **{mode: True})
    assert files_of(old) == before
    ingest_without_beam(old / "val", old, overwrite=True, shuffle=False)
    assert by_split(Dataset(old)) == {"train": [3, 4]}


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("val/*", Path.unlink, "this shard is missing"),
        ("val/*", lambda path: path.write_bytes(path.read_bytes()[:-1]), "bytes, not"),
        ("val/*", lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"), "its checksum"),
        ("_meta/*/index-1-*", lambda path: path.write_bytes(bytes(8)), "this file is damaged"),
        ("_meta", shutil.rmtree, "this file is missing"),
        ("manifest.json", Path.unlink, "no finished dataset"),
    ],
)
def test_damage_stops_the_job(old, ingest, pattern, damage, message):
    damage(path := next(old.glob(pattern)))
    with pytest.raises((JobError, tfreader.DatasetError), match=message) as caught:
        ingest(old)
    assert path.name in str(caught.value)


def test_the_command_on_adopted_shards(tmp_path):
    shards = shutil.copytree(FIXTURES / "release1/examples-gzip/val", tmp_path / "k=v/val")
    beam_jobs.adopt(shards, tmp_path / "adopted", exclude="*#*")
    ran = cli("ingest", tmp_path / "adopted", "-o", tmp_path / "out", "--no-shuffle")
    assert ran.status == 0, ran.err
    assert head(tmp_path / "out") == head(tmp_path / "adopted")


def test_a_saved_structure_draws_a_warning(tmp_path, ingest):
    beam_jobs.save([(1, 2.5)], tmp_path / "saved")
    assert "not their structure" in ingest(tmp_path / "saved").warnings
