"""Check each piece's guesses, of its start and of the types, and scan again where one is wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from beam_jobs.carried import Carried
from beam_jobs.errors import JobError
from beam_jobs.folder import receipts
from beam_jobs.progress import RESCANNED_PIECES, Advance, muted
from beam_jobs.scan.piece import Finals, Findings, Scanned, read
from beam_jobs.scan.survey import Survey
from beam_jobs.schema.chunk import EMPTY_ROWS, REPEATED_HEADERS
from beam_jobs.schema.column_notes import column_notes, column_warnings, subjects
from beam_jobs.schema.inference import DATE_ORDER, DECIMAL_MARK, infer_all
from beam_jobs.schema.lattice import NULL
from beam_jobs.schema.naming import check_keys
from beam_jobs.sources.pieces import confirm
from beam_jobs.staging.grouped import check_scalars, may_be_text, with_all_digits
from beam_jobs.staging.stager import Staged
from beam_jobs.storage.turns import takes_turns
from tfreader.format.schema import Feature, Schema
from tfreader.format.text import counted, listed, printable, quoted

_EXAMPLES = {
    DATE_ORDER: ("which of day and month comes first", "--date-format '%d/%m/%Y'"),
    DECIMAL_MARK: ("whether a comma or a point is the decimal mark", "--decimal ."),
}


@dataclass(frozen=True)
class Decision(Carried):
    survey: Survey
    finals: Finals
    schema: Schema
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def neighbourhood(scanned: Scanned) -> str:
    """The same for all the pieces whose cuts depend on each other."""
    name = scanned.piece.parts[0].file.source.name.encode(errors="replace")
    return f"file {name!r}" if scanned.cut else f"piece {scanned.piece.index}"


def confirm_cuts(group: Iterable[Scanned], advance: Advance) -> Iterator[Scanned]:
    """Every piece comes out confirmed, and without a receipt if it must be scanned again."""
    pieces = sorted(group, key=lambda scanned: scanned.piece.index)
    cuts = [scanned.cut for scanned in pieces if scanned.cut]
    if not cuts:
        yield from pieces
        return
    ranges = [scanned.piece.parts[0] for scanned in pieces]
    for scanned, cut, truth in zip(pieces, cuts, confirm(ranges, cuts), strict=True):
        receipt = scanned.receipt if cut.quoted == truth.quoted else None
        shift = truth.first_line - scanned.piece.parts[0].first_line
        yield Scanned(replace(scanned.piece, parts=(truth,)), receipt, None, shift)


@takes_turns
def recut(scanned: Scanned, survey: Survey, advance: Advance) -> Iterator[Scanned]:
    if scanned.receipt is None:
        advance(RESCANNED_PIECES, 1)
        receipt = read(scanned.piece, survey, None, muted(advance))
        scanned = Scanned(scanned.piece, receipt.id, None)
    yield scanned


@takes_turns
def findings_of(scanned: Scanned, survey: Survey, advance: Advance) -> Iterator[Findings]:
    assert scanned.receipt is not None
    findings = receipts.unpack(receipts.load(survey.job, scanned.receipt).findings)
    if scanned.shift:
        evidence = findings.evidence.shifted(scanned.shift)
        examples = {note: each.shifted(scanned.shift) for note, each in findings.examples.items()}
        findings = replace(findings, evidence=evidence, examples=examples)
    yield findings


def decide(findings: Findings, survey: Survey) -> Decision:
    rules = survey.staging.columns
    evidence = findings.evidence.by_column(rules)
    earlier = {
        name: rule.comma_or_month for name, rule in rules.items() if rule.comma_or_month is not None
    }
    finals = infer_all(evidence, {name: rule.type for name, rule in rules.items()}, earlier)
    finals |= with_all_digits(survey.staging.needed, rules, finals)
    for name, rule in rules.items():
        # A key that a later run could read in another way would move to another split.
        if (rule.type or name == survey.staging.key) and finals[name].unsettled:
            question, example = _EXAMPLES[finals[name].unsettled]
            raise JobError(
                f"Column {quoted(name or survey.staging.key)} does not show {question}.",
                f"Say which, as in {example}",
            )
    blank = [name for name, rule in rules.items() if rule.unnamed and finals[name].type == NULL]
    blank = blank if len(blank) < len(rules) else []
    kept = {name: finals[name] for name in rules if rules[name].written and name not in blank}
    schema = tuple(Feature(name, reading.type) for name, reading in kept.items())
    check_keys(schema)
    check_scalars(survey.staging.needed, schema)

    columns = subjects(kept, evidence, rules)
    notes = list(column_notes(columns))
    if blank:
        notes.append(f"Left out {counted(len(blank), 'column')} with no name and no value.")
    if count := findings.skipped.get(EMPTY_ROWS):
        remedy = "Pass --empty-rows keep to keep those that have a cell for every column."
        notes.append(f"Skipped {counted(count, 'empty row')}. {remedy}")
    if count := findings.skipped.get(REPEATED_HEADERS):
        notes.append(f"Skipped {counted(count, 'repeated header')}.")
    warnings = [*survey.warnings, *column_warnings(columns)]
    if unnamed := [quoted(name) for name in kept if rules[name].unnamed]:
        warnings.append(
            f"Columns without a name are called {listed(unnamed)}. "
            "Pass --rename or --exclude to change that."
        )
    for note, names in sorted(findings.files.items()):
        text = note.text.format(files=listed(map(printable, names), 2))
        (warnings if note.is_warning else notes).append(text)
    for note, first in sorted(findings.examples.items()):
        (warnings if note.is_warning else notes).append(note.text.format(example=first))
    return Decision(survey, finals, schema, tuple(warnings), (*survey.notes, *notes))


@takes_turns
def settle(scanned: Scanned, decision: Decision, advance: Advance) -> Iterator[Staged]:
    """A piece is staged again if its values could differ under the final types."""
    assert scanned.receipt is not None
    survey, finals = decision.survey, decision.finals
    receipt = receipts.load(survey.job, scanned.receipt)
    staging = survey.staging
    compared = staging.key if survey.job.settings.splits.thresholds else None
    if all(
        choice.holds_for(finals[name], name == compared)
        and not (name in staging.needed and may_be_text(choice, staging.features[name]))
        for name, choices in receipt.choices.items()
        for choice in choices
    ):
        staged = replace(receipt.staged, rejects=receipt.staged.rejects.shifted(scanned.shift))
    else:
        advance(RESCANNED_PIECES, 1)
        staged = read(scanned.piece, survey, finals, muted(advance)).staged
    yield replace(staged, partition=scanned.piece.partition)
