"""Decide how much a cache may hold, and claim a place for it in a folder."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tfreader.format.text import byte_size
from tfreader.notes import mention
from tfreader.plan.lanes import Plan
from tfreader.source import Part

BLOCKS_A_FOLDER = 4096

# A cached block is never larger than the block in its shard by more than this.
_OVERHEAD_BYTES = 48
_ENTRY_FORMAT = b"raw blocks"  # so that release 1's entries, which differ, are replaced
_SHARE_OF_FREE_SPACE = 0.8
_ENTRY = re.compile(r"tfreader-([0-9a-f]{16})-[0-9a-f]{16}")
_CLAIM = re.compile(r"claims-(\d+)-bytes")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    if not (match := _SIZE.fullmatch(str(size).strip())):
        raise ValueError(f"cache_limit is a number of bytes or a size like '20GB', not {size!r}.")
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def memory_space(plan: Plan, limit: int | None) -> int:
    """The number below which the worker's blocks are cached."""
    own = plan.blocks.covering(np.concatenate([supply.spans for supply in plan.supplies]))
    end, needed = _prefix(plan, own, limit)
    if needed > (free := free_memory()):
        raise ValueError(
            f"cache='memory' needs {byte_size(needed)} on this worker, "
            f"but only {byte_size(free)} of memory is free.\n"
            "Pass cache_limit= to cache a part, or cache in a folder."
        )
    return end


def folder_space(
    plan: Plan, parts: Sequence[Part], folder: str, limit: int | None
) -> tuple[int, str]:
    """The number below which blocks are cached, and where.

    Neither depends on the seed or the worker, so all who share the folder agree.
    """
    identity, content = _digests(parts)
    entry = Path(folder, f"tfreader-{identity}-{content}")
    entry.mkdir(parents=True, exist_ok=True)
    others = _sweep(entry, identity)
    if limit is None:
        room = max(_claimed(entry), int(shutil.disk_usage(entry).free * _SHARE_OF_FREE_SPACE))
    else:
        room = max(0, limit - others)
    used = plan.blocks.covering(np.array([(a, b - a) for a, b in plan.blocks.ranges if b > a]))
    end, size = _prefix(plan, used, room)
    if size < (whole := _prefix(plan, used, None)[1]):
        rest = f" Other datasets there claim {byte_size(others)}." if others else ""
        mention(f"{folder}: the cache has room for {byte_size(size)} of {byte_size(whole)}.{rest}")
    _claim(entry, end, size)
    return end, str(entry)


def free_memory() -> float:
    """What the machine and the process's control group can still give, or infinity if unknown."""
    found = [float("inf")]
    with suppress(OSError, ValueError, AttributeError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, LookupError):
        found.append(_counters("/proc/meminfo")["MemAvailable:"] * 1024)
    groups = (
        ("/sys/fs/cgroup", "memory.max", "anon"),
        ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
    )
    for group, limit, used in groups:
        with suppress(OSError, ValueError, LookupError):
            most = int(Path(group, limit).read_text())
            found.append(most - _counters(f"{group}/memory.stat")[used])
    return min(found)


def _counters(path: str) -> dict[str, int]:
    return {
        words[0]: int(words[1]) for words in map(str.split, Path(path).read_text().splitlines())
    }


def _prefix(plan: Plan, used: np.ndarray, limit: int | None) -> tuple[int, int]:
    """How many leading blocks fit, and the bytes of the used ones among them."""
    sizes = np.cumsum((np.diff(plan.blocks.byte_starts) + _OVERHEAD_BYTES) * used)
    end = len(sizes) if limit is None else int(np.searchsorted(sizes, limit, "right"))
    return end, int(sizes[end - 1]) if end else 0


def _digests(parts: Sequence[Part]) -> tuple[str, str]:
    """One for what was asked for, and one for what its shards hold now."""
    identity, content = hashlib.sha256(), hashlib.sha256(_ENTRY_FORMAT)
    for part in parts:
        rows = part.whole or (part.start, part.stop)
        identity.update(ascii((part.root, part.manifest.version, part.split, rows)).encode())
        content.update(ascii((part.manifest.fingerprint, part.shards)).encode())
    return identity.hexdigest()[:16], content.hexdigest()[:16]


def _sweep(entry: Path, identity: str) -> int:
    """Remove the entries of what this dataset replaced; return what the rest have claimed."""
    claimed = 0
    for other in entry.parent.iterdir():
        if other == entry or not (match := _ENTRY.fullmatch(other.name)):
            continue
        if match[1] == identity:
            shutil.rmtree(other, ignore_errors=True)
        else:
            claimed += _claimed(other)
    return claimed


def _claimed(entry: Path) -> int:
    claims = (_CLAIM.fullmatch(path.name) for path in entry.glob("claims-*"))
    return max((int(claim[1]) for claim in claims if claim), default=0)


def _claim(entry: Path, end: int, size: int) -> None:
    if _claimed(entry) > size:
        for path in entry.glob("*/*.block"):
            if path.stem.isdigit() and int(path.stem) >= end:
                path.unlink(missing_ok=True)
    claim = entry / f"claims-{size}-bytes"
    claim.touch()
    for earlier in set(entry.glob("claims-*")) - {claim}:
        earlier.unlink(missing_ok=True)
    for number in range(-(-end // BLOCKS_A_FOLDER)):
        (entry / str(number)).mkdir(exist_ok=True)
