"""The form that rows had in Python, as far as features and their types do not tell it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tfreader.format.schema import Schema

# A tuple's kind goes on with its length, and a named tuple's with its name and its fields.
DICT, TUPLE, NAMED_TUPLE = "dict", "tuple", "namedtuple"

# From an element down to a value: each container's kind, and the key or position in it.
KeyPath = tuple[tuple[str, str | int], ...]
Sizes = tuple[int | None, ...]  # None where the size varies


@dataclass(frozen=True)
class Leaf:
    """One feature's place in an element."""

    feature: str
    path: KeyPath
    dtype: str = ""  # such as uint8, where the stored type is a wider one
    sizes: Sizes = ()  # of lists whose innermost levels have fixed sizes

    @classmethod
    def plain(cls, feature: str) -> Leaf:
        """A column of a table, which a manifest does not list."""
        return cls(feature, ((DICT, feature),))

    def to_json(self) -> dict[str, Any]:
        path = [list(step) for step in self.path]
        return {"feature": self.feature, "path": path, "dtype": self.dtype, "sizes": [*self.sizes]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Leaf:
        path = tuple((kind, key) for kind, key in data["path"])
        return cls(data["feature"], path, data["dtype"], tuple(data["sizes"]))


def tuple_steps(value: tuple[Any, ...]) -> list[tuple[str, str | int]]:
    """The step of a path to each item."""
    if fields := getattr(value, "_fields", None):
        return [(" ".join([NAMED_TUPLE, type(value).__name__, *fields]), name) for name in fields]
    return [(f"{TUPLE} {len(value)}", position) for position in range(len(value))]


def all_leaves(schema: Schema, listed: Sequence[Leaf]) -> list[Leaf]:
    by_name = {leaf.feature: leaf for leaf in listed}
    return [by_name.get(feature.name) or Leaf.plain(feature.name) for feature in schema]


def clash(leaves: Sequence[Leaf]) -> tuple[Leaf, Leaf] | None:
    """Two leaves that no one element can hold, such as a tuple's and a dict's."""
    nodes: dict[KeyPath, tuple[str | None, Leaf]] = {}
    for leaf in leaves:
        for depth in range(len(leaf.path) + 1):
            kind = leaf.path[depth][0] if depth < len(leaf.path) else None
            known, first = nodes.setdefault(leaf.path[:depth], (kind, leaf))
            if known != kind:
                return first, leaf
    return None


def common(schema: Schema, forms: Sequence[tuple[Schema, Sequence[Leaf]]]) -> tuple[Leaf, ...]:
    """The leaves to list for rows of several forms together: what they agree on."""
    agreed: dict[str, Leaf] = {}
    for leaf in (leaf for own, listed in forms for leaf in all_leaves(own, listed)):
        first = agreed.setdefault(leaf.feature, leaf)
        agreed[leaf.feature] = replace(
            first,
            dtype=first.dtype if first.dtype == leaf.dtype else "",
            sizes=first.sizes if first.sizes == leaf.sizes else (),
        )
    leaves = all_leaves(schema, list(agreed.values()))
    if clash(leaves):
        leaves = [replace(leaf, path=Leaf.plain(leaf.feature).path) for leaf in leaves]
    return tuple(leaf for leaf in leaves if leaf != Leaf.plain(leaf.feature))
