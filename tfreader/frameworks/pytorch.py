"""A PyTorch `IterableDataset` of whole batches, which knows its place in the run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from tfreader.compiled.arrays import Ragged, Texts
from tfreader.compiled.engine import Engine
from tfreader.frameworks.passes import Passes
from tfreader.plan.lanes import usable_threads

_MOST_WORKERS = 128


def rank_and_size() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def _tensor(values: Any) -> Any:
    if isinstance(values, Ragged):
        return Ragged(*map(_tensor, values))
    if isinstance(values, Texts):  # no tensor holds strings
        return values.objects()
    if values.dtype.name == "bfloat16":
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


class _Progress:
    """The passes that have begun, in memory that a `DataLoader`'s workers share with their parent.

    Each worker counts its own passes, among those of loaders with as many workers. So they agree
    on a pass's number without a lock, whichever of them starts first.
    """

    def __init__(self) -> None:
        self._begun = torch.zeros(_MOST_WORKERS + 1, _MOST_WORKERS, dtype=torch.int32)
        self._resumed = torch.tensor(-1)
        self._begun.share_memory_(), self._resumed.share_memory_()

    @property
    def resumed(self) -> int | None:
        return None if self._resumed < 0 else int(self._resumed)

    @property
    def passes(self) -> int:
        return int(self._begun[:, 0].sum())

    def resume(self, step: int) -> None:
        self._begun.zero_()
        self._resumed.fill_(step)

    def begin(self, worker: int, workers: int) -> int:
        """The number of the pass. The parent is worker 0 of 0."""
        if workers > _MOST_WORKERS:
            raise ValueError(f"A DataLoader may have up to {_MOST_WORKERS} workers here.")
        firsts = self._begun[:, 0].tolist()
        number = sum(firsts) - firsts[workers] + int(self._begun[workers, worker])
        self._begun[workers, worker] += 1
        return number


class TorchBatches(IterableDataset[Any]):
    """What `Reader.torch` gives. Without `epochs`, each iteration is the next epoch."""

    def __init__(self, make_engine: Callable[[], Engine], passes: Passes, run: dict[str, Any]):
        """`run` is what must stay the same for a state to hold."""
        self._make_engine, self._passes, self._run = make_engine, passes, run
        self._engine: Engine | None = make_engine()
        self._progress = _Progress()
        self._step, self._counted_passes = passes.start_step, 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None}  # it holds addresses in this process

    def __len__(self) -> int:
        return len(self._passes)

    def __iter__(self) -> Iterator[Any]:
        if (info := get_worker_info()) is None:
            return self._in_parent()
        # Whole steps are dealt in turn, as the loader takes them, so their order stays the same.
        steps = self._begin(info.id, info.num_workers)[info.id :: info.num_workers]
        return self._batches(steps, max(usable_threads() // info.num_workers, 1))

    def _begin(self, worker: int, workers: int) -> range:
        return self._passes.at(self._progress.begin(worker, workers), self._progress.resumed)

    def _in_parent(self) -> Iterator[Any]:
        number, steps = self._progress.passes, self._begin(0, 0)
        yield from self._counted(self._batches(steps, None), number)

    def _batches(self, steps: range, threads: int | None) -> Iterator[Any]:
        engine = self._engine = self._engine or self._make_engine()
        with contextlib.closing(engine.batches(steps, threads)) as batches:
            for arrays in batches:
                yield engine.elements.element(list(map(_tensor, arrays)))

    def _counted(self, batches: Iterator[Any], number: int) -> Iterator[Any]:
        self._step = self._passes.at(number, self._progress.resumed).start
        self._counted_passes = number + 1
        for step, batch in enumerate(batches, self._step + 1):
            self._step = step
            yield batch

    def loader(self, **options: Any) -> DataLoader[Any]:
        """A `DataLoader` that leaves batches as they are, and counts them for `state_dict`."""
        return _Loader(self, batch_size=None, **options)

    def state_dict(self) -> dict[str, Any]:
        """The number of batches that the run has consumed, with what it must be resumed under."""
        if get_worker_info() is not None or self._counted_passes < self._progress.passes:
            raise RuntimeError(
                "A DataLoader's workers fetch ahead, so the dataset cannot tell which batches were "
                "consumed.\nMake the loader with dataset.loader(num_workers=N), which counts them."
            )
        return {"step": self._step, **self._run}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next iteration starts at that step, on any number of ranks that divides `lanes`."""
        for name, own in self._run.items():
            if state[name] != own:
                raise ValueError(
                    f"The state was saved with {name}={state[name]!r}, and this dataset has "
                    f"{own!r}, so its steps hold other rows.\nResume with the same options and "
                    "the same version of the dataset."
                )
        if self._passes.epochs and state["step"] > self._passes.epochs * self._passes.steps:
            raise ValueError(
                f"The state's step {state['step']:,} is past the end of the run.\n"
                "epochs is the total for the run, not the number that remain."
            )
        self._progress.resume(state["step"])
        self._step, self._counted_passes = state["step"], 0


class _Loader(DataLoader[Any]):
    dataset: TorchBatches

    def __iter__(self) -> Any:
        if not self.num_workers:
            return super().__iter__()
        number = self.dataset._progress.passes  # before any worker has begun
        return self.dataset._counted(super().__iter__(), number)
