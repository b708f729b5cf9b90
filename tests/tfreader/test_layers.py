import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.tfreader.features.test_features import (
    NESTED,
    NESTED_TYPES,
    TRAIN,
    TYPES,
    VAL,
    only_batch,
    plain,
)
from tfreader import Reader

OPTIONS = {
    "label": "kind",
    "encode": {"count": "log1p", "city": "vocab"},
    "normalize": True,
    "stack": {"dense": ["age", "count", "price", "member"], "sparse": ["city"]},
    "masks": ["age"],
}


@pytest.fixture(scope="module")
def table(write, tmp_path_factory):
    return write(tmp_path_factory.mktemp("table"), TYPES, {"train": TRAIN, "val": VAL})


def raw_rows(columns):
    """As a server would get them: NaN and the empty string stand for missing values."""
    rows = {name: np.array(columns[name], float) for name in ("age", "member")}
    rows["price"], rows["count"] = np.array(columns["price"], "f4"), np.array(columns["count"])
    return {**rows, "city": np.array([city or "" for city in columns["city"]], object)}


def assert_same(found, expected):
    np.testing.assert_equal(*(tf.nest.map_structure(plain, part) for part in (found, expected)))


def test_a_saved_model_preprocesses_as_the_reader_does(table, tmp_path):
    reader = Reader(table, "train+val", 100, shuffle=False, **OPTIONS)
    expected, _ = only_batch(reader)
    raw = raw_rows({name: TRAIN[name] + VAL[name] for name in TYPES})
    layer = reader.preprocessing()
    assert_same(layer(raw), expected)

    inputs = layer.inputs()
    model = keras.Model(inputs, layer(inputs))
    model.save(tmp_path / "model.keras")
    assert_same(keras.saving.load_model(tmp_path / "model.keras")(raw), expected)
    np.testing.assert_equal(model.predict(raw, verbose=0)["dense"], expected["dense"].numpy())

    model.export(tmp_path / "exported", verbose=False)
    assert_same(tf.saved_model.load(tmp_path / "exported").serve(raw), expected)


@pytest.mark.filterwarnings("ignore:When providing `inputs`")  # no input's name may hold a slash
def test_the_layer_takes_lists_tensors_and_masks(write, tmp_path):
    types, columns = {**NESTED_TYPES, "a/b": "int64"}, {**NESTED, "a/b": [2**62 + 1, 0, None, 3]}
    write(tmp_path, types, {"val": columns})
    encode = {"tags": "vocab", "a/b": "hash:1000"}
    reader = Reader(tmp_path, "val", encode=encode, pad={"clicks": 2}, fill=-1, masks=["clicks"])
    layer = reader.preprocessing()
    inputs = layer.inputs(masks=True)
    keras.Model(inputs, layer(inputs)).save(tmp_path / "model.keras")
    raw = only_batch(Reader(tmp_path, "val", masks=True))
    assert_same(keras.saving.load_model(tmp_path / "model.keras")(raw), only_batch(reader))


def test_the_layer_takes_python_lists_and_names_an_absent_input(table):
    layer = Reader(table, features=["age", "city"], stack=True, fill="mean").preprocessing()
    found = layer({"age": [7, np.nan], "city": ["oslo", "kyiv"]})
    assert plain(found) == [[7, 0, 1, 0], [30, 0, 0, 0]]
    with pytest.raises(ValueError, match=r"'city' is absent\. Did you mean 'City'"):
        layer({"age": [7], "City": ["oslo"]})
