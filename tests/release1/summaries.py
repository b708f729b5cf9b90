"""Batches and signatures as the small values that `tests/fixtures/release1` holds."""

import dataclasses
import hashlib
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parents[1] / "fixtures" / "release1"


def recorded(name):
    text = (FOLDER / name).read_text("utf-8")
    return list(map(json.loads, text.splitlines())) if ".jsonl" in name else json.loads(text)


def leaves(element, place=""):
    """Each array of an element, with its place. A ragged one gives its offsets and its values."""
    if isinstance(element, dict):
        for key in sorted(element):
            yield from leaves(element[key], f"{place}[{key!r}]")
    elif hasattr(element, "row_splits"):
        yield f"{place}.offsets", np.asarray(element.row_splits)
        yield from leaves(element.values, f"{place}.values")
    elif hasattr(element, "offsets"):
        yield f"{place}.offsets", np.asarray(element.offsets)
        yield from leaves(element.values, f"{place}.values")
    elif isinstance(element, tuple):
        for position, item in enumerate(element):
            yield from leaves(item, f"{place}[{position}]")
    else:
        yield place, np.asarray(element)


def digest(batches):
    """A hash of all but the floats, which may differ by rounding and so become weighted sums."""
    exact, floats, steps = hashlib.sha256(), {}, 0
    for batch in batches:
        steps += 1
        for place, array in leaves(batch):
            exact.update(ascii((place, array.dtype.name, array.shape)).encode())
            if array.dtype.kind == "f":
                floats.setdefault(place, []).append(array.ravel().astype(np.float64))
            else:
                exact.update(ascii(array.tolist()).encode())
    sums = {}
    for place, arrays in floats.items():
        values = np.nan_to_num(np.concatenate(arrays), nan=-77, posinf=88, neginf=-99)
        sums[place] = float(values @ np.cos(np.arange(len(values))))
    return {"steps": steps, "exact": exact.hexdigest()[:16], "floats": sums}


def assert_as_recorded(batches, case):
    found = digest(batches)
    assert (found["steps"], found["exact"]) == (case["steps"], case["exact"])
    assert found["floats"] == pytest.approx(case["floats"], abs=1e-3)


def specs(element_spec):
    """The kind, shape and dtype of each tensor, by its place."""
    import tensorflow as tf

    def text(spec):
        return f"{type(spec).__name__} {spec.shape} {spec.dtype.name}"

    return {place: str(each) for place, each in leaves(tf.nest.map_structure(text, element_spec))}


def keras_inputs(inputs):
    return {
        key: [each.name, list(each.shape), each.dtype, each.ragged] for key, each in inputs.items()
    }


def parameters(function):
    """The name, kind and default of each."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def members(cls):
    """The public names that a class has of its own, with the parameters of its methods."""
    names = {*vars(cls), *getattr(cls, "_fields", ())}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    found = {name: getattr(cls, name, None) for name in sorted(names) if name[0] != "_"}
    return {n: parameters(each) if inspect.isfunction(each) else None for n, each in found.items()}


def flags(parser):
    """Whether each takes a value and may be repeated, and its choices."""
    return {
        flag: {
            "takes_value": action.nargs != 0,
            "repeats": type(action).__name__ == "_AppendAction",
            "choices": list(action.choices or ()),
        }
        for action in parser._actions
        for flag in action.option_strings
    }
