"""The light install reads without TensorFlow, and names the extra that a call lacks."""

import sys
from importlib.util import find_spec

import pytest

import tfreader
from tests.release1.summaries import assert_as_recorded, recorded


def test_this_is_the_light_install():
    assert not any(map(find_spec, ["apache_beam", "pyarrow", "tensorflow", "keras"]))


@pytest.mark.parametrize("case", [case for case in recorded("batches.jsonl") if not case["remote"]])
def test_numpy_gives_the_batches_of_release_1(case):
    reader = tfreader.Reader(case["path"], case["split"], case["batch_size"], **case["options"])
    batches, passes = reader.numpy(**case["reading"]), 1 if "epochs" in case["reading"] else 2
    assert_as_recorded((batch for _ in range(passes) for batch in batches), case)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tfreader.load("examples"),
        lambda: tfreader.Reader("examples").dataset(epochs=1),
        lambda: tfreader.Reader("examples").distribute(None),
        lambda: tfreader.Reader("examples").preprocessing(),
        lambda: tfreader.Preprocessing,
    ],
)
def test_a_call_for_tensorflow_names_its_extra(call):
    with pytest.raises(ModuleNotFoundError, match=r"(?s)needs tensorflow.*\[tensorflow\] extra"):
        call()


def test_a_call_for_pytorch_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"(?s)Reader.torch needs.*\[torch\] extra"):
        tfreader.Reader("examples").torch()
