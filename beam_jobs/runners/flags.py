"""Beam's own command-line flags. Beam would pass over a misspelt one in silence."""

import argparse
from collections.abc import Sequence

from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

from beam_jobs.errors import UsageError
from tfreader.format.text import quoted, suggestion


class _StrictParser(_BeamArgumentParser):
    def error(self, message: str) -> None:
        raise UsageError(f"A Beam option is wrong: {message}")


def _parser() -> argparse.ArgumentParser:
    parser = _StrictParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    return parser


def beam_flags() -> dict[str, int | str | None]:
    """Each flag with its `nargs`."""
    return {flag: action.nargs for action in _parser()._actions for flag in action.option_strings}


def checked(flags: Sequence[str]) -> list[str]:
    for unknown in _parser().parse_known_args(flags)[1]:
        name = unknown.partition("=")[0]
        raise UsageError(f"Beam has no option {quoted(name)}.", suggestion(name, beam_flags()))
    return list(flags)
