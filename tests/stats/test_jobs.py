"""Statistics as whole jobs write them, and as the commands show them."""

import itertools
import json
import math
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import tfreader
from beam_jobs.schema.arrow import arrow_type
from benchmarks.tables import clicks
from tests.harness import cli, files_of, head, ingest_without_beam, manifest_of
from tests.stats.reference import check_column

HOSTILE = "</script>\x1b[2J\x1b]0;title\x07\x9b\u202e"


def parquet(path, **columns):
    pa.parquet.write_table(pa.table(columns), path)
    return path


def printed_statistics(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    ran = cli("info", folder, "--json")
    return json.loads(ran.out, parse_constant=refuse)["splits"]["train"]["statistics"]


def test_a_column_of_one_file_is_missing_in_the_other(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3,4\n")
    (tmp_path / "b.csv").write_text("x,z\n5,u\n6,v\n7,u\n")
    ingest_without_beam([tmp_path / "*.csv"], tmp_path / "out", shards=2)
    found = printed_statistics(tmp_path / "out")
    counts = {name: (figures["present"], figures["missing"]) for name, figures in found.items()}
    assert counts == {"x": (5, 0), "y": (2, 3), "z": (3, 2)}
    assert found["z"]["top"] == [["u", 2], ["v", 1]]


@pytest.mark.parametrize("shards", [1, 2, 3])
def test_std_holds_for_large_values_in_any_merge_order(tmp_path, shards):
    rows = [(4000000000001, 1e30), (4000000000002, -1e30), (4000000000003, None)]
    for number, order in enumerate(itertools.permutations(rows)):
        big, wide = zip(*order, strict=True)
        source = parquet(tmp_path / f"{number}.parquet", big=big, wide=pa.array(wide, "float32"))
        ingest_without_beam([source], tmp_path / str(number), shards=shards, shuffle=False)
        found = printed_statistics(tmp_path / str(number))
        assert (found["big"]["mean"], found["wide"]["mean"]) == (4000000000002, 0)
        assert found["big"]["std"] == pytest.approx(math.sqrt(2 / 3), rel=1e-12)
        assert found["wide"]["std"] == pytest.approx(1e30, rel=1e-7)


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_nan_and_infinities_are_counted_apart_in_valid_json(tmp_path, kind):
    values = [math.nan, math.inf, 1, -math.inf, None, 5]
    source = parquet(tmp_path / "a.parquet", x=values, only=[math.nan] * 6)
    ingest_without_beam([source], tmp_path / "out", shards=3, types={"x": kind})
    found = printed_statistics(tmp_path / "out")
    wanted = {"present": 5, "missing": 1, "nan": 1, "infinite": 2, "mean": 3, "min": 1, "max": 5}
    assert wanted.items() <= found["x"].items()
    assert (found["only"]["nan"], "mean" in found["only"]) == (6, False)
    assert "x: 1 NaN, 2 infinite" in cli("info", tmp_path / "out").out


def test_figures_describe_the_values_as_written(tmp_path):
    source = parquet(tmp_path / "a.parquet", x=[16777217.0, 16777216.0], day=[date(1970, 1, 3)] * 2)
    ingest_without_beam([source], tmp_path / "out")
    found = printed_statistics(tmp_path / "out")
    assert (found["x"]["max"], found["x"]["distinct"], found["day"]["min"]) == (16777216, 1, 2)


def read_csv(path, schema):
    """pyarrow's reading, given only the names and types."""
    types = {feature.name: arrow_type(feature.type) for feature in schema}
    table = pa.csv.read_csv(
        path,
        pa.csv.ReadOptions(column_names=list(types), skip_rows=1),
        pa.csv.ParseOptions(delimiter=";" if "wine" in path.name else ",", newlines_in_values=True),
        pa.csv.ConvertOptions(column_types=types, true_values=["Yes"], false_values=["No"]),
    )
    for name in (name for name, kind in types.items() if kind == pa.string()):
        cells = [cell or None for cell in table[name].to_pylist()]
        table = table.set_column(list(types).index(name), name, pa.array(cells, pa.string()))
    return table


def parquet_files(public_data):
    paths = sorted(public_data.glob("**/*.parquet"))
    return [path for path in paths if len(pa.parquet.read_table(path))]


def check_dataset(folder, table):
    """Gives the number of features that are plain columns of `table`, and so were checked."""
    dataset = tfreader.info(folder)
    plain = [
        feature
        for feature in dataset.schema
        if feature.name in table.column_names and "struct" not in str(table[feature.name].type)
    ]
    assert dataset.rows == len(table)
    for feature in plain:
        column = table[feature.name]
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        column = column.cast(arrow_type(feature.type), safe=False)
        check_column(dataset.splits["train"].statistics[feature.name], column)
    return len(plain)


@pytest.mark.parametrize(("piece_size", "shards"), [(None, 1), (200_000, 3), (40_000, 7)])
def test_public_csv_files_agree_with_pyarrow(public_data, tmp_path, piece_size, shards):
    paths = sorted(public_data.glob("**/*.csv"))
    assert len(paths) == 20
    for path in paths:
        out = tmp_path / path.stem
        ingest_without_beam([path], out, piece_size=piece_size, shards=shards, header=True)
        schema = tfreader.info(out).schema
        assert check_dataset(out, read_csv(path, schema)) == len(schema)


@pytest.mark.parametrize(("piece_size", "shards"), [(None, 1), (10_000, 5)])
def test_public_parquet_files_agree_with_pyarrow(public_data, tmp_path, piece_size, shards):
    checked = 0
    for path in parquet_files(public_data):
        ingest_without_beam([path], tmp_path / path.stem, piece_size=piece_size, shards=shards)
        table = pa.parquet.read_table(path, coerce_int96_timestamp_unit="us")
        checked += check_dataset(tmp_path / path.stem, table.flatten())
    assert checked >= 195


@pytest.mark.parametrize(("piece_size", "shards"), [(None, 1), (500_000, 20)])
def test_sketches_that_overflow_stay_within_their_bounds(tmp_path, piece_size, shards):
    random, path = np.random.default_rng(0), tmp_path / "clicks.csv"
    table = clicks(120_000, random).select(["i9", "f1", "c0", "c6", "c12"])
    table = table.append_column("unique", pa.array(np.sort(random.integers(0, 10**12, len(table)))))
    pa.csv.write_csv(table, path)
    out = tmp_path / "out"
    ingest_without_beam([path], out, piece_size=piece_size, shards=shards)
    dataset = tfreader.info(out)
    assert check_dataset(out, table) == table.num_columns
    estimated = {
        name for name, f in dataset.splits["train"].statistics.items() if not f.distinct_exact
    }
    assert estimated == {"c6", "c12", "unique"}


def test_any_number_of_workers_gives_the_same_files(public_data, tmp_path):
    source = public_data / "chicago-taxi" / "data2.csv"
    for workers in (1, 3):
        flags = "--shards", 20, "--splits", "train=9,val=1", "--local-workers", workers
        assert cli("ingest", source, "-o", tmp_path / str(workers), *flags).status == 0
    assert files_of(tmp_path / "1") == files_of(tmp_path / "3")


def test_vocabularies_come_from_train_and_an_append_keeps_their_ids(tmp_path):
    for name, text in {"a": "ccbbbad", "v": "zzzzzz", "b": "dddddee"}.items():
        extra = ",n" if name == "b" else ""
        rows = "".join(f"{letter},7{extra and ',2.5'}\n" for letter in text)
        (tmp_path / f"{name}.csv").write_text(f"word,id{extra}\n{rows}")
    out, sources = tmp_path / "out", {"val": tmp_path / "v.csv", "train": tmp_path / "a.csv"}
    ingest_without_beam([], out, split_from=sources, vocab_size=3, vocab_min_count=2)
    assert tfreader.info(out).vocabulary("word").values == ("b", "c")
    ingest_without_beam([tmp_path / "b.csv"], out, append=True, into="train")
    dataset = tfreader.info(out)
    words, figures = dataset.vocabulary("word"), dataset.splits["train"].statistics
    assert (words.values, words.counts, words.complete) == (("b", "c", "d"), (3, 2, 6), False)
    assert dataset.vocabulary("id").values == (7,)
    assert (figures["n"].present, figures["n"].missing, figures["word"].distinct) == (7, 7, 5)
    assert dataset.splits["val"].statistics["n"].missing == 6


def test_compare_flags_taxi_trips_of_another_year(public_data, tmp_path):
    for year in ("2018", "2020"):
        ingest_without_beam([public_data / "nyc-taxi-csv" / f"*_{year}-*.csv"], tmp_path / year)
    years = tmp_path / "2018", tmp_path / "2020"
    text, ran = cli("compare", *years), cli("compare", *years, "--json", "--allow-schema-changes")
    assert (text.status, ran.status) == (1, 1)
    assert "congestion_surcharge missing 100% -> 0%" in " ".join(text.out.split())
    assert {"congestion_surcharge", "extra", "vendor_id"} <= set(json.loads(ran.out)["drifted"])


@pytest.mark.parametrize("year", ["2018", "2019", "2020"])
def test_compare_passes_two_random_halves_of_a_file(public_data, tmp_path, year):
    [path] = (public_data / "nyc-taxi-csv").glob(f"*_{year}-*.csv")
    header, *lines = path.read_text().splitlines()
    for seed in range(3):
        np.random.default_rng(seed).shuffle(lines)
        halves = [tmp_path / f"{seed}{side}" for side in "ab"]
        for out, rows in zip(halves, (lines[::2], lines[1::2]), strict=True):
            out.with_suffix(".csv").write_text("\n".join([header, *rows]))
            ingest_without_beam([out.with_suffix(".csv")], out)
        ran = cli("compare", *halves)
        assert ran.status == 0, ran.out


def test_our_pbtxt_pins_the_types_of_the_next_job(tmp_path):
    text = "zip,price,exact,day,at,ok,note\n{},{},{},2026-01-31,2026-01-31 10:00:00,true,{}\n"
    (tmp_path / "a.csv").write_text(text.format("00420", "1.5", "0.1", "hi"))
    (tmp_path / "b.csv").write_text(text.format("90210", "2", "16777217", "12"))
    ingest_without_beam([tmp_path / "a.csv"], tmp_path / "a", types={"exact": "float64"})
    pbtxt = tmp_path / "a" / "schema.pbtxt"
    assert cli("ingest", tmp_path / "b.csv", "-o", tmp_path / "b", "--schema", pbtxt).status == 0
    assert manifest_of(tmp_path / "b")["schema"] == manifest_of(tmp_path / "a")["schema"]
    [row] = head(tmp_path / "b")
    assert (row["zip"], row["exact"], row["note"]) == ("90210", 16777217, "12")
    (tmp_path / "c.csv").write_text(text.format("", "2", "3", "x"))
    ran = cli("ingest", tmp_path / "c.csv", "-o", tmp_path / "c", "--schema", pbtxt)
    assert (ran.status, "'zip'" in ran.err) == (1, True)


def test_our_pbtxt_fits_each_public_parquet_file_it_came_from(public_data, tmp_path):
    for path in parquet_files(public_data):
        first, second = tmp_path / path.stem, tmp_path / f"{path.stem}-again"
        ingest_without_beam([path], first)
        ingest_without_beam([path], second, schema=first / "schema.pbtxt")
        assert manifest_of(second)["schema"] == manifest_of(first)["schema"]
        assert printed_statistics(second) == printed_statistics(first)


def test_names_and_values_stay_text_in_every_command(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b\x1b[2J"
    for out, values in ((a, ["x", "y"]), (b, ["x", HOSTILE])):
        columns = {HOSTILE: values * 200, f"{out.name}{HOSTILE}": [HOSTILE] * 400}
        ingest_without_beam([parquet(out.with_suffix(".parquet"), **columns)], out)
    calls = [("info", b), ("info", b, "--feature", "*"), ("compare", a, b), ("compare", b, a)]
    for call in calls:
        text, as_json = cli(*call), cli(*call, "--json")
        assert "</script>\\x1b[2J" in text.out
        assert "".join(text[1:] + as_json[1:]).replace("\n", "").isprintable()
    for call in [("info", b, "--feature", "\x1b"), ("compare", a, f"{b}:\x1b")]:
        ran = cli(*call)
        assert (ran.status, ran.err.replace("\n", "").isprintable()) == (2, True)
    assert any([HOSTILE, 200] in figures["top"] for figures in printed_statistics(b).values())
    assert (b / "report.html").read_text().count("</script>") == 2
    assert "</script>" not in tfreader.info(b)._repr_html_()
