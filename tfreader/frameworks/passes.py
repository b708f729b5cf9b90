"""Which steps each iteration over a dataset gives."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Passes:
    """Steps count from the start of the run. With `epochs`, every pass is the same stream."""

    steps: int  # in an epoch
    epochs: int | None
    start_step: int = 0

    def __len__(self) -> int:
        return self.steps if self.epochs is None else self.epochs * self.steps - self.start_step

    def at(self, number: int, resumed: int | None = None) -> range:
        """The steps of a pass, from 0. The first may start at a `resumed` step."""
        first = self.start_step if resumed is None else resumed
        if self.epochs is not None:
            return range(self.start_step if number else first, self.epochs * self.steps)
        epoch = first // self.steps + number
        return range(max(first, epoch * self.steps), (epoch + 1) * self.steps)
