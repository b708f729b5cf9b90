"""What a column of Python values holds, and how two such columns widen into one."""

import itertools
from dataclasses import dataclass

import numpy as np

from beam_jobs.schema import lattice
from tfreader.format.element import Sizes
from tfreader.format.errors import ExplainedError
from tfreader.format.schema import FeatureType

LARGE, RAGGED = "large", "ragged"  # integers that a double would round; lists declared as such

_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64")
# The dtypes that a reader must restore, by the scalar that stores them.
_RESTORED = {"int64": _INTEGERS, "float32": ("float16", "bfloat16"), "string": ("uint64",)}


class Unfit(ExplainedError):
    """Values that no feature can hold. Whoever catches it knows where they are from."""


@dataclass(frozen=True)
class Kind:
    scalar: str = "null"
    sizes: Sizes = ()  # at each level of lists
    dtype: str = ""  # NumPy's name, for numbers
    traits: frozenset[str] = frozenset()  # the scalars that were joined, LARGE and RAGGED

    @property
    def shape(self) -> tuple[int, ...]:
        """Empty unless the values are tensors."""
        return tuple(filter(None, self.sizes)) if all(self.sizes) else ()

    @property
    def type(self) -> FeatureType:
        return FeatureType(self.scalar, 0 if self.shape else len(self.sizes), self.shape)

    def restored(self, stored: FeatureType) -> str:
        """The dtype to give back for values stored as that type, where it is another."""
        return self.dtype if self.dtype in _RESTORED.get(stored.scalar, ()) else ""


def _promoted(left: str, right: str) -> str:
    if left == right or not (left and right):
        return left and right
    promoted = np.result_type(*(name.replace("bfloat16", "float32") for name in (left, right)))
    # NumPy makes a float of uint64 and a signed integer.
    return "int64" if "int" in left and "int" in right and promoted.kind == "f" else promoted.name


def join(name: str, left: Kind, right: Kind) -> Kind:
    """Commutative. Lists that hold nothing fit lists of any greater depth."""
    low, high = sorted((left, right), key=lambda kind: (len(kind.sizes), kind.scalar != "null"))
    if low.scalar != "null" and len(low.sizes) < len(high.sizes):
        raise Unfit(
            f"column {name} is {left.type} in some rows and {right.type} in others",
            "Give all its values the same number of dimensions",
        )
    pairs = itertools.zip_longest(high.sizes, low.sizes, fillvalue=-1)
    sizes = tuple(size if other in (size, -1) else None for size, other in pairs)
    traits = left.traits | right.traits
    if low.scalar == "null":
        return Kind(high.scalar, sizes, high.dtype, traits)
    joined = lattice.join(FeatureType(low.scalar), FeatureType(high.scalar))
    assert joined is not None
    dtype = _promoted(low.dtype, high.dtype)
    scalar = "float64" if joined.scalar == "float32" and dtype == "float64" else joined.scalar
    return Kind(scalar, sizes, dtype, traits)
