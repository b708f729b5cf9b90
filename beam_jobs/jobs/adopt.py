"""The job of `tfshards adopt` and of `beam_jobs.adopt`."""

import contextlib
from collections.abc import Iterator
from functools import partial

from beam_jobs.adoption.options import Adoption
from beam_jobs.arguments.parsed import Arguments
from beam_jobs.folder import output
from beam_jobs.jobs.launch import Ready, state_memory_need
from beam_jobs.pipeline.adopt import adopt
from beam_jobs.runners.launch import Launch


@contextlib.contextmanager
def prepare_adopt(arguments: Arguments, _: Launch) -> Iterator[Ready]:
    what, settings = arguments.inputs, arguments.settings
    where, _ = output.inspect(arguments.destination)
    state_memory_need(settings.vocab_size)
    adoption = Adoption(what.patterns, what.split_from, what.columns.exclude, settings, where)
    yield partial(adopt, adoption), None
