"""The job of `tfshards adopt` and of `beam_jobs.adopt`."""

from contextlib import nullcontext
from functools import partial

from beam_jobs.adoption.options import Adoption
from beam_jobs.arguments.parsed import Arguments
from beam_jobs.folder import output
from beam_jobs.jobs.launch import ReadyJob, choose_runner, state_memory_need
from beam_jobs.pipeline.adopt import adopt


def prepare_adopt(arguments: Arguments) -> ReadyJob:
    how, arguments = choose_runner(arguments)
    what, settings = arguments.inputs, arguments.settings
    where, _ = output.inspect(arguments.destination)
    state_memory_need(settings.vocab_size)
    adoption = Adoption(what.patterns, what.split_from, what.columns.exclude, settings, where)
    return ReadyJob(nullcontext(partial(adopt, adoption)), how, where.output)
