"""Match the names and globs in a reader's options against the features."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tfreader.format.text import quoted, suggestion

Names = str | Sequence[str]


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def matching(patterns: Names, known: Collection[str], option: str) -> list[str]:
    """In the order of the patterns, then of `known`. A feature's own name is never a glob."""
    found: list[str] = []
    for pattern in as_list(patterns):
        if not isinstance(pattern, str):
            raise TypeError(f"{option} takes names of features, not {pattern!r}.")
        if pattern in known:
            found.append(pattern)
        elif matches := [name for name in known if fnmatch.fnmatchcase(name, pattern)]:
            found += matches
        else:
            raise ValueError(
                f"{option}: no feature {quoted(pattern)}. {suggestion(pattern, known)}"
            )
    return list(dict.fromkeys(found))


class PerFeature:
    """An option that is one value for all features, or a dict of values by name or glob."""

    def __init__(self, option: Any, known: Collection[str], name: str) -> None:
        self.everywhere = None if isinstance(option, Mapping) else option
        self._exact: dict[str, Any] = {}
        self._matched: dict[str, Any] = {}
        for pattern, value in option.items() if isinstance(option, Mapping) else ():
            for feature in matching([pattern], known, name):
                (self._exact if feature == pattern else self._matched).setdefault(feature, value)

    def get(self, feature: str, globs: bool = True) -> Any:
        """The dict's value: that under the feature's name, or else under the first glob."""
        return self._exact.get(feature, self._matched.get(feature) if globs else None)
