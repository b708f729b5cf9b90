"""The two calls that decode a piece of either layout."""

from typing import Any

import numpy as np

from tfreader.kernels.blocks import examples, packed
from tfreader.kernels.blocks.load import load
from tfreader.kernels.blocks.work import Damaged
from tfreader.kernels.items import get64, put8
from tfreader.kernels.memory import inline


@inline
def open_piece(work: Any, piece: Any, is_packed: bool, keys: int, key_count: int) -> None:
    work.feature = -1
    load(work, piece, is_packed, keys, key_count)
    if is_packed:
        packed.check_rows(work, piece.rows)


@inline
def read_column(work: Any, piece: Any, is_packed: bool, stored: Any, levels: np.ndarray) -> None:
    """Fill in a feature's levels, from the piece that was opened last."""
    if is_packed:
        packed.column(work, stored, piece, levels)
    else:
        examples.column(work, stored, piece.high - piece.low, levels)
    top = levels[0]
    for row in range(top.count if stored.size else 0):
        length = get64(top.data, row)
        if length == 0:  # as TFX writes a missing tensor
            put8(top.valid, row, 0)
        elif length != stored.size:
            raise Damaged(examples.MISFIT)
