"""From the paths, folders and globs that the user gave to a sorted list of sources."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

from beam_jobs import storage
from beam_jobs.errors import JobError, UsageError
from beam_jobs.storage import FileInfo
from tfreader.format.text import counted, listed, printable

_GLOB = re.compile(r"[*?\[]")
# Markers and scratch of Hadoop, Spark, editors and operating systems.
_HIDDEN = re.compile(
    r"\..*|_(SUCCESS|started|committed|temporary|(common_|spark_)?metadata|logs).*"
    r"|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|.*\$folder\$"
)
_NOT_A_TABLE = re.compile(
    r"(readme|licen[cs]e|notice|changelog)(\.(txt|rst))?"
    r"|.*\.(md|json|ya?ml|toml|html?|pdf|png|jpe?g|py|ipynb|sh|sql|crc|md5|sha256)",
    re.IGNORECASE,
)
_COPY = re.compile(r"(~|\.(bak|old|orig|gz|bz2|xz|zst|zip))$")
_OUR_INDEX = re.compile(r"(.*)/_meta/[0-9a-f]{16}/index-[-\d]+\.bin", re.DOTALL)
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True, slots=True)
class Source:
    file: FileInfo
    split: str = ""  # where --split-from puts it
    partitions: tuple[tuple[str, str], ...] = ()  # from key=value folders
    member: str = ""  # within a zip file

    @property
    def name(self) -> str:
        return f"{self.file.path}/{self.member}" if self.member else self.file.path


def is_hidden(relative_path: str) -> bool:
    return any(_HIDDEN.fullmatch(part) for part in relative_path.split("/"))


def is_no_table(path: str) -> bool:
    return bool(_NOT_A_TABLE.fullmatch(posixpath.basename(path)))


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
                f"{printable(root)}: this is a table of {found[0] if found else 'Iceberg'}, whose "
                "folder also holds rows that were since deleted or replaced.\n"
                "Export it to plain Parquet, or name its files with a glob to take them all."
            )


def _refuse_datasets(files: Iterable[FileInfo]) -> None:
    for file in files:
        if found := _OUR_INDEX.fullmatch(file.path):
            raise JobError(
                f"{printable(found[1])}: this is a tfshards dataset, not a folder of tables.\n"
                "Ingest its sources again, or name a split's folder to take that as plain Examples."
            )


def _expand(
    pattern: str, ours: Sequence[str], own: Sequence[str]
) -> tuple[list[FileInfo], list[str]]:
    """The files that one input stands for, and those passed over as no tables."""
    store = storage.store(pattern)
    if file := store.stat(pattern):
        return [file], []
    root, files = pattern.rstrip("/"), list(store.walk(pattern))
    if files:
        _refuse_table_formats(root, (file.path[len(root) :] for file in files))
    elif wildcard := _GLOB.search(pattern):
        root, files = pattern[: wildcard.start()].rpartition("/")[0], list(store.glob(pattern))
    inside = tuple(folder + "/" for folder in ours if not (root + "/").startswith(folder + "/"))
    files = [
        file
        for file in files
        if not is_hidden(file.path[len(root) + 1 :])
        and not file.path.startswith(inside)
        and file.path not in own
    ]
    _refuse_datasets(files)
    # `*.json` asks for those very files.
    asked = posixpath.splitext(pattern)[1] if _GLOB.search(pattern) else ""
    passed = {
        file.path
        for file in files
        if is_no_table(file.path) and not (asked and file.path.endswith(asked))
    }
    if len(passed) == len(files):
        only = f" but {listed(map(printable, sorted(passed)), 3)}" if passed else ""
        raise JobError(
            f"{printable(pattern)}: no file matches{only}.\n"
            "Give a CSV, Parquet or TFRecord file, a folder of them, or a glob in quotes."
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


def list_sources(
    inputs: Sequence[str],
    split_from: Sequence[tuple[str, str]],
    ours: Sequence[str],
    own: Sequence[str] = (),
) -> tuple[list[Source], list[str]]:
    """Each file once, by path, and any warnings. Our folders and our `own` files are left out."""
    sources: dict[str, Source] = {}  # by identity
    named: set[str] = set()
    passed_over: set[str] = set()
    for split, pattern in (*split_from, *(("", pattern) for pattern in inputs)):
        files, passed = _expand(pattern, ours, own)
        passed_over.update(passed)
        for file in sorted(files, key=lambda file: file.path):
            identity = storage.identity(file.path)
            found = Source(file, split, partitions_of(file.path))
            known = sources.setdefault(identity, found)
            named.add(file.path)
            if split and known.split != split:
                raise UsageError(
                    f"{printable(file.path)}: --split-from puts it in both {known.split} and "
                    f"{split}.\nNarrow one of the globs."
                )
            if file.path == identity:  # the file itself, rather than a link to it
                sources[identity] = replace(found, split=known.split)
    chosen = {source.file.path: source for source in sources.values()}
    return [chosen[path] for path in sorted(chosen)], list(_warnings(chosen, named, passed_over))
