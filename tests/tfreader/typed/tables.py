"""Random tables of every type, and the values that a dataset must give back for them."""

import random

import pyarrow as pa

from tests.harness import ingest_without_beam, write_sources

FORMS = [(layout, how) for layout in ("examples", "packed") for how in ("none", "gzip")]
SCALARS = {
    "int64": (pa.int64(), [0, -1, 127, 128, 2**40, 2**63 - 1, -(2**63)]),
    "bool": (pa.bool_(), [True, False]),
    "float32": (pa.float32(), [0.0, -0.0, 2.5, float("inf"), float("nan"), 2.0**-140]),
    "float64": (pa.float64(), [0.1, -1e300, 5e-324, float("nan")]),
    "string": (pa.string(), ["", "NA", "007", "Köln", "x" * 200]),
    "bytes": (pa.binary(), [b"", b"text", b"\xff\x00"]),
    "timestamp": (pa.timestamp("us"), [0, -1, 1_767_225_600_000_001]),
    "date": (pa.date32(), [0, -400, 20_454]),
}


def _cell(rng, values, sizes, nulls, is_inner_tensor=False):
    """`sizes` has None for a list of any length."""
    if rng.random() < nulls and not (is_inner_tensor and sizes):
        return None
    if not sizes:
        return rng.choice(values)
    length = sizes[0] or rng.choice([0, 1, 2, 5])
    return [_cell(rng, values, sizes[1:], nulls / 2, bool(sizes[0])) for _ in range(length)]


def random_table(seed):
    """The table, and its columns' types as `--type` takes them."""
    rng, columns, types = random.Random(seed), {}, {}
    rows = rng.choice([1, 9, 300, 4_500])
    for number in range(rng.randint(2, 7)):
        kind = rng.choice(list(SCALARS))
        (arrow, values), nulls = SCALARS[kind], rng.choice([0, 0.3, 0.3, 1])
        sizes = rng.choice([(), (), (), (None,), (None, None), (None,) * 3, (3,), (2, 3)])
        for size in reversed(sizes):
            arrow, kind = pa.list_(arrow, size or -1), kind if size else f"list<{kind}>"
        types[f"c{number}"] = kind + (str(list(sizes)).replace(" ", "") if any(sizes) else "")
        columns[f"c{number}"] = pa.array(
            [_cell(rng, values, sizes, nulls) for _ in range(rows)], arrow
        )
    return pa.table(columns), types


def _storable(column):
    """pyarrow cannot read a Parquet file with a missing list of a fixed size."""
    if not pa.types.is_fixed_size_list(arrow := column.type):
        return column
    cells = column.to_pylist()
    if pa.types.is_fixed_size_list(arrow.value_type):
        arrow, cells = arrow.value_type, [cell and [*cell[0], *cell[1]] for cell in cells]
    return pa.array(cells, pa.list_(arrow.value_type))


def written(folder, sources, form=FORMS[0], **options):
    """The dataset of some sources, in their order."""
    if isinstance(sources, pa.Table):
        sources = pa.table(list(map(_storable, sources.columns)), sources.column_names)
    options = {"shuffle": False, "layout": form[0], "compression": form[1], **options}
    ingest_without_beam(write_sources(folder / "in", sources), folder / "out", **options)
    return folder / "out"


def assert_same(found, expected):
    """As text, NaN equals itself and -0.0 differs from 0.0."""
    found.validate(full=True)
    assert found.schema == expected.schema
    for name in expected.column_names:
        assert list(map(repr, found[name].to_pylist())) == list(
            map(repr, expected[name].to_pylist())
        )
