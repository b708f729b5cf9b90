"""From what probing found of every file to the job's columns, its pieces and its fingerprint."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from beam_jobs import storage
from beam_jobs.carried import Carried
from beam_jobs.errors import JobError, UsageError
from beam_jobs.folder import coarse
from beam_jobs.folder.job import Job
from beam_jobs.folder.names import digest, staging_root
from beam_jobs.folder.seen import Seen
from beam_jobs.groups.notes import dropped_groupings
from beam_jobs.placing.thinning import carried_weights
from beam_jobs.scan import file_notes
from beam_jobs.scan.discover import Opened, found_sources
from beam_jobs.scan.recognise import copy_warnings, entry_of
from beam_jobs.scan.revise import Revision
from beam_jobs.schema.naming import Header, Naming, name_columns
from beam_jobs.schema.options import fold
from beam_jobs.shards.plan import emptied
from beam_jobs.sources.csv.options import CsvOptions
from beam_jobs.sources.listing import Source
from beam_jobs.sources.options import PIECE_BYTES, IngestRequest, Inputs
from beam_jobs.sources.pieces import Piece, cut
from beam_jobs.sources.table import EmptyFile, Table, Targets
from beam_jobs.staging.chosen import check_columns
from beam_jobs.staging.grouped import needed_columns
from beam_jobs.staging.missing import dropping_columns
from beam_jobs.staging.rules import StagingRules
from beam_jobs.storage import FileInfo
from tfreader.format.splits import training_first
from tfreader.format.text import listed, printable, quoted


@dataclass(frozen=True)
class Survey(Carried):
    """What every piece needs to know. Its size does not grow with the number of files."""

    staging: StagingRules
    csv: CsvOptions
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    presplit: bool = False  # as in `Contents`

    @property
    def job(self) -> Job:
        return self.staging.job


@dataclass(frozen=True)
class Surveyed:
    survey: Survey
    pieces: list[Piece]
    sources: list[FileInfo]
    seen: list[Seen]  # the dataset's list of sources, once the job has committed


def _headers(files: Sequence[Table]) -> list[tuple[Header, tuple[bool, ...]]]:
    """Each file's columns, then those of its folders' keys that it does not hold itself."""
    known: dict[tuple[Header, Header], tuple[Header, tuple[bool, ...]]] = {}
    shapes = [
        (file.format.names, tuple(key for key, _ in file.source.partitions)) for file in files
    ]
    for names, keys in set(shapes):
        own = set(map(fold, names))
        new = tuple(fold(key) not in own for key in keys)
        known[names, keys] = (*names, *itertools.compress(keys, new)), new
    return [known[shape] for shape in shapes]


def _targets(found: tuple[str | None, ...], new: tuple[bool, ...]) -> Targets:
    width = len(found) - sum(new)
    keys = iter(found[width:])
    return Targets(found[:width], tuple(next(keys) if wanted else None for wanted in new))


def _check(file: Table, targets: Targets, naming: Naming) -> None:
    source, present = file.source, {*targets.columns, *targets.partitions}
    for name, position in targets.kept.items():
        if problem := file.problem(position):
            raise source.refusal(f"column {quoted(name)} {problem}", "Leave it out with --exclude.")
    for name, rule in naming.rules.items():
        if rule.required and rule.default is None and name not in present:
            remedy = "Pass --rename if it has another name there, or give the feature a default."
            problem = f"it has no column {quoted(name)}, which the schema requires"
            raise source.refusal(problem, remedy)


def _match(
    files: Sequence[Table], request: IngestRequest
) -> tuple[Naming, list[tuple[Table, Targets]]]:
    headers, first = _headers(files), dict[Header, str]()
    for file, (header, _) in zip(files, headers, strict=True):
        first.setdefault(header, file.source.name)
    naming = name_columns(first, request.inputs.columns)
    targets = {shape: _targets(naming.targets[shape[0]], shape[1]) for shape in set(headers)}
    formats, paired = dict[object, object](), []
    for file, shape in zip(files, headers, strict=True):
        own = targets[shape]
        if (ruled := formats.get((file.format, shape))) is None:
            ruled = formats[file.format, shape] = file.format_under(own, naming.rules)
            _check(replace(file, format=ruled), own, naming)
        paired.append((file if ruled is file.format else replace(file, format=ruled), own))
    return naming, paired


def _split_names(request: IngestRequest, files: Sequence[Table]) -> tuple[str, ...]:
    ruled = request.settings.splits.names if any(not file.source.split for file in files) else ()
    given = (name for name, _ in request.inputs.split_from)
    folders = sorted({file.source.split for file in files} - {""}, key=training_first)
    return tuple(dict.fromkeys((*ruled, *given, *folders)))


def _settled(opened: Sequence[Opened], inputs: Inputs) -> list[Table]:
    """Each format settles its own files together. They keep their order."""
    files = [file for batch in opened for file in batch.files if isinstance(file, Table)]
    by_format: dict[type[Table], list[Table]] = {}
    for file in files:
        by_format.setdefault(type(file), []).append(file)
    settled = {kind: iter(kind.settle(own, inputs)) for kind, own in by_format.items()}
    return [next(settled[type(file)]) for file in files]


def _seen(
    opened: Sequence[Opened],
    sources: Sequence[Source],
    pieces: Sequence[Piece],
    revision: Revision,
    request: IngestRequest,
) -> tuple[list[Seen], list[str]]:
    """The new list of sources, and warnings of those that repeat another."""
    earlier = revision.applied(found_sources(request.destination)[1])
    checksums = {path: own for batch in opened for path, own in batch.checksums.items()}
    by_file = {source.file: source for source in sources}  # a zip file holds several
    new = [
        replace(entry_of(source, checksums.get(file.path, "")), into=request.inputs.into)
        for file, source in by_file.items()
    ]
    with_rows = {part.file.source.file.path for piece in pieces for part in piece.parts}
    copies = copy_warnings((each for each in new if each.path in with_rows), earlier)
    return [*earlier, *new], list(copies)


def _staging(job: Job, naming: Naming, splits: tuple[str, ...]) -> StagingRules:
    settings, rules = job.settings, naming.rules
    if "transform" in settings.recorded:  # the other options go by the columns that it returns
        return StagingRules(job, rules, naming.key, splits)
    check_columns(settings, [name for name, rule in rules.items() if rule.written])
    needed = needed_columns(settings.groups, rules)
    dropping = dropping_columns(settings.drop_missing, rules)
    return StagingRules(job, rules, naming.key, splits, needed, dropping)


def _is_large(files: Sequence[Table], request: IngestRequest) -> bool:
    size = sum(file.size for file in {file.source.file for file in files})
    return coarse.suits(size, len({file.source.partition for file in files}), request.settings)


def _stages_in_a_bucket(request: IngestRequest) -> bool:
    return storage.is_remote(staging_root(request.destination))


def _piece_size(files: Sequence[Table], inputs: Inputs, is_large: bool) -> int:
    """Pieces decide which rows a split gets, so they must not depend on where a job runs."""
    if inputs.piece_size:
        return inputs.piece_size
    # A study has noted the lines at which its own pieces start.
    if not is_large or any(any(file.parts_to_study(PIECE_BYTES)) for file in files):
        return PIECE_BYTES
    return coarse.PIECE_BYTES


def survey(batches: Iterable[Opened], request: IngestRequest) -> Surveyed | None:
    """None for an append whose new sources are all empty."""
    opened, inputs = sorted(batches, key=lambda batch: batch.number), request.inputs
    empty = [file for batch in opened for file in batch.files if isinstance(file, EmptyFile)]
    files = _settled(opened, inputs)
    is_large = _is_large(files, request)
    is_coarse = is_large and _stages_in_a_bucket(request)
    pieces, paired = [], list[tuple[Table, Targets]]()
    if files:
        naming, paired = _match(files, request)
        pieces = list(cut(paired, _piece_size(files, inputs, is_large)))
    revision = (opened[0].revision if opened else None) or Revision()
    if not pieces and revision.replaced:
        raise emptied(revision.replaced[0])
    if not pieces and request.destination.append:
        return None
    if not pieces:
        names = (printable(file.source.name) for batch in opened for file in batch.files)
        raise JobError(f"{listed(names, 3) or 'The sources'}: no rows.", "Check the sources.")

    sources = [file.source for file in files]
    splits = _split_names(request, files)
    features = [name for name, rule in naming.rules.items() if rule.written]
    groups = request.settings.groups
    change = revision.change({source.partition for source in sources}, request)
    if groups and len(change.written) > 1:
        raise UsageError(
            f"The sources make {len(change.written):,} partitions, but a job that groups rows "
            "writes only one.",
            "Append them one partition at a time, or leave out --partition-by.",
        )
    seen, copies = _seen(opened, sources, pieces, revision, request)
    datasets = {source.stored.root for source in sources if source.stored}
    warnings = (
        *(warning for batch in opened for warning in batch.warnings),
        *revision.warnings,
        *copies,
        *naming.warnings,
        *file_notes.file_warnings(paired, empty, inputs.csv, request.settings.splits),
        *(file_notes.tests_as_training(files) if inputs.default_split else ()),
        *(() if groups else dropped_groupings(datasets)),
        *carried_weights(datasets, features),
    )
    notes = (*revision.notes, *file_notes.file_notes(paired, empty, features, inputs.csv))
    notes += tuple(file_notes.absent_columns(inputs.columns.pins, features))
    # How the files were found does not matter, only which they are.
    rows = digest([replace(inputs, patterns=(), split_from=()), splits, warnings, notes, *sources])
    job = Job.of(request.settings, request.destination, digest([rows, is_coarse, *seen]), change)
    job = replace(job, is_coarse=is_coarse)
    presplit = any(source.split in job.settings.splits.names for source in sources)
    found = Survey(_staging(job, naming, splits), inputs.csv, warnings, notes, presplit)
    return Surveyed(found, pieces, list(dict.fromkeys(source.file for source in sources)), seen)
