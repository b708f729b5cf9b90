"""The message classes of tensorflow-metadata, under any protobuf that we support.

Its generated modules refuse a protobuf older than the one that generated them, which is newer than
the package declares, so no installer sees the conflict. We cannot ask for an older
tensorflow-metadata, since TFDV and TFX need their own. Each module holds its `.proto` file in
serialised form, which every protobuf reads, so the classes are built from that.
"""

import ast
import functools
import importlib
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def _serialised(path: str) -> bytes:
    package, _, inside = path.partition("/")
    module = resources.files(package) / inside.replace(".proto", "_pb2.py")
    (content,) = (
        ast.literal_eval(node.args[0])
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "AddSerializedFile"
    )
    return content


@functools.cache
def _file(path: str) -> Any:
    content = _serialised(path)
    for needed in descriptor_pb2.FileDescriptorProto.FromString(content).dependency:
        if needed.startswith("tensorflow_metadata/"):
            _file(needed)
        else:
            importlib.import_module(needed.replace(".proto", "_pb2").replace("/", "."))
    # The pool takes the same bytes twice, so a program may import the generated modules as well.
    return descriptor_pool.Default().AddSerializedFile(content)


def _named(name: str) -> Any:
    return _file(f"tensorflow_metadata/proto/v0/{name}.proto")


def message_class(file: str, name: str) -> Any:
    return message_factory.GetMessageClass(_named(file).message_types_by_name[name])


def enum_number(file: str, enum: str, name: str) -> int:
    return _named(file).enum_types_by_name[enum].values_by_name[name].number
