"""From the paths, folders and globs that the user gave to a sorted list of sources."""

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

from beam_jobs import storage
from beam_jobs.errors import JobError, UsageError
from beam_jobs.folder.names import INDEX_PATH
from beam_jobs.storage import FileInfo
from tfreader.format.text import counted, listed, printable

_GLOB = re.compile(r"[*?\[]")
# Markers and scratch of Hadoop, Spark, editors and operating systems.
_HIDDEN = re.compile(
    r"\..*|_(SUCCESS|temporary|(common_|spark_)?metadata|logs)(\.crc)?"
    r"|_(started|committed)(_(vacuum)?-?\d+)?|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|.*\$folder\$"
)
# These only start as a marker does. Spark would pass over them too.
_LIKE_A_MARKER = re.compile(
    r"(^|/)_(SUCCESS|started|committed|temporary|(common_|spark_)?metadata|logs)"
)
_NOT_A_TABLE = re.compile(
    r"(readme|licen[cs]e|notice|changelog)(\.(txt|rst))?"
    r"|.*\.(md|json|ya?ml|toml|html?|pdf|png|jpe?g|py|ipynb|sh|sql|crc|md5|sha256)",
    re.IGNORECASE,
)
_COPY = re.compile(r"(~|\.(bak|old|orig|gz|bz2|xz|zst|zip))$")
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True, slots=True)
class Source:
    file: FileInfo
    split: str = ""  # where --split-from puts it
    partitions: tuple[tuple[str, str], ...] = ()  # from key=value folders
    member: str = ""  # within a zip file
    inode: int = 0  # the list of sources records it, so it must count in the job's fingerprint

    @property
    def name(self) -> str:
        return f"{self.file.path}/{self.member}" if self.member else self.file.path

    def refusal(self, problem: str, remedy: str) -> JobError:
        return JobError.at(self.name, problem, remedy)


class Ours:
    """What is a job's own, which no folder or glob of sources stands for.

    `folders` may hold a user's files too, so they hide only the paths that are spelt through them.
    `files`, and all that lies in `staging`, are hidden wherever a link to them is.
    """

    def __init__(
        self, folders: Iterable[str], files: Iterable[str] = (), staging: Iterable[str] = ()
    ) -> None:
        self._staging = set(map(storage.identity, staging))
        self._folders = set(map(storage.identity, folders)) | self._staging
        self._files = set(map(storage.entry, files))
        self._identity = functools.cache(storage.identity)

    def _around(self, path: str) -> set[str]:
        """Our folders that a path is spelt through, under any of their names."""
        return self._folders.intersection(map(self._identity, storage.folders_above(path)))

    def hider(self, root: str) -> Callable[[str], bool]:
        """Tells whether a file that was found under `root` is ours. A root inside ours is meant."""
        meant = self._around(f"{root}/*") | self._around(storage.resolved(f"{root}/*"))

        def hides(path: str) -> bool:
            around = self._around(path) | (self._around(storage.resolved(path)) & self._staging)
            return bool(around - meant) or (not meant and storage.entry(path) in self._files)

        return hides


def is_hidden(relative_path: str) -> bool:
    return any(_HIDDEN.fullmatch(part) for part in relative_path.split("/"))


def is_no_table(relative_path: str, asked_suffix: str = "") -> bool:
    name = posixpath.basename(relative_path)
    if _LIKE_A_MARKER.search(relative_path):
        return True
    return bool(_NOT_A_TABLE.fullmatch(name)) and not (asked_suffix and name.endswith(asked_suffix))


def partitions_of(path: str) -> tuple[tuple[str, str], ...]:
    """Hive's `key=value` folders. An empty value is missing."""
    pairs = (part.partition("=") for part in path.split("/")[:-1])
    return tuple(
        {
            unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }.items()
    )


def _refuse_table_formats(root: str, paths: Iterable[str]) -> None:
    for path in paths:
        iceberg = path.endswith(".metadata.json") and "/metadata/" in path
        found = [_TABLE_FORMATS[part] for part in path.split("/") if part in _TABLE_FORMATS]
        if found or iceberg:
            raise JobError(
                f"{printable(root)}: this is a table of {(found[0] if found else 'Iceberg')}, "
                "whose folder also holds rows that were since deleted or replaced.",
                "Export it to plain Parquet, or name its files with a glob to take them all.",
            )


def _refuse_datasets(files: Iterable[FileInfo]) -> None:
    for file in files:
        if found := INDEX_PATH.fullmatch(file.path):
            raise JobError(
                f"{printable(found[1])}: this is a tfshards dataset, not a folder of tables.",
                "Ingest its sources again, or name a split's folder to take that as plain "
                "Examples.",
            )


def _expand(pattern: str, ours: Ours) -> tuple[list[FileInfo], list[str]]:
    """The files that one input stands for, and those passed over as no tables."""
    store = storage.store(pattern)
    if file := store.stat(pattern):
        return [file], []
    root, files = pattern.rstrip("/"), list(store.walk(pattern))
    if files:
        _refuse_table_formats(root, (file.path[len(root) :] for file in files))
    elif wildcard := _GLOB.search(pattern):
        root, files = pattern[: wildcard.start()].rpartition("/")[0], list(store.glob(pattern))
    names = {file: file.path[len(root) + 1 :] for file in files}
    hides = ours.hider(root)
    files = [f for f in files if not is_hidden(names[f]) and not hides(f.path)]
    for file in files:
        if file.problem:
            raise JobError.at(file.path, *file.problem)
    _refuse_datasets(files)
    # `*.json` asks for those very files.
    asked = posixpath.splitext(pattern)[1] if _GLOB.search(pattern) else ""
    passed = {file.path for file in files if is_no_table(names[file], asked)}
    if len(passed) == len(files):
        only = f" but {listed(map(printable, sorted(passed)), 3)}" if passed else ""
        raise JobError(
            f"{printable(pattern)}: no file matches{only}.",
            "Give a CSV, Parquet or TFRecord file, a folder of them, or a glob in quotes.",
        )
    return [file for file in files if file.path not in passed], sorted(passed)


def _warnings(chosen: Collection[str], named: set[str], passed_over: set[str]) -> Iterator[str]:
    def some(paths: Iterable[str]) -> str:
        return listed(map(printable, sorted(paths)), 3)

    if skipped := passed_over - named:
        yield (
            f"Passed over {counted(len(skipped), 'file')} not named like a table: "
            f"{some(skipped)}. Name a file itself to have it read."
        )
    if links := named.difference(chosen):
        yield f"Passed over links to files that are read already: {some(links)}."
    if copies := [p for p in chosen if (stem := _COPY.sub("", p)) != p and stem in chosen]:
        yield f"These look like copies of other sources, and are read too: {some(copies)}."


def _merged(known: Source, found: Source) -> Source:
    """Two paths to one file. The file itself is chosen, rather than a symbolic link to it."""
    paths = (known.file.path, found.file.path)
    is_link = [storage.resolved(path) != path for path in paths]
    chosen = found if is_link[0] and not is_link[1] else known
    return replace(chosen, split=known.split)


def _without_hard_links(sources: Iterable[Source]) -> Iterable[Source]:
    """In another partition or split, the same bytes are other rows."""
    kept: dict[object, Source] = {}
    for source in sources:
        key = storage.identity(source.file.path), source.partitions, source.split
        kept[key] = _merged(kept[key], source) if key in kept else source
    return kept.values()


def list_sources(
    inputs: Sequence[str],
    split_from: Sequence[tuple[str, str]],
    ours: Ours,
) -> tuple[list[Source], list[str]]:
    """Each file once, by path, and any warnings."""
    sources: dict[object, Source] = {}
    named: set[str] = set()
    passed_over: set[str] = set()
    for split, pattern in (*split_from, *(("", pattern) for pattern in inputs)):
        files, passed = _expand(pattern, ours)
        passed_over.update(passed)
        for file in sorted(files, key=lambda file: file.path):
            entry = storage.entry(file.path)
            found = Source(file, split, partitions_of(file.path), inode=storage.inode(file.path))
            known = sources.setdefault(entry, found)
            named.add(file.path)
            if split and known.split != split:
                raise UsageError(
                    f"{printable(file.path)}: --split-from puts it in both {known.split} and "
                    f"{split}.",
                    "Narrow one of the globs.",
                )
            if known.file.path != file.path:
                sources[entry] = _merged(known, found)
    chosen = {source.file.path: source for source in _without_hard_links(sources.values())}
    return [chosen[path] for path in sorted(chosen)], list(_warnings(chosen, named, passed_over))
