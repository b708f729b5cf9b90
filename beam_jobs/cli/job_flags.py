"""The flags of `tfshards ingest` and `tfshards adopt`, from the table of options."""

import argparse
from typing import Any

from beam_jobs.arguments.table import OPTIONS, Option
from beam_jobs.cli.parser import Parser


class _PassOn(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        words: list[Any] = (
            [f"{option}={values}"] if isinstance(values, str) else [option, *(values or ())]
        )
        namespace.beam_flags = [*namespace.beam_flags, *words]


def _add_beam_flags(parser: Parser) -> None:
    from beam_jobs.runners.flags import beam_flags

    own = set(parser.flags())
    for flag, nargs in beam_flags().items():
        if flag not in own:
            parser.add_argument(
                flag, action=_PassOn, nargs=nargs, dest="beam_flags", help=argparse.SUPPRESS
            )


def add_sources(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    """And Beam's flags, which are slow to learn, once the parser meets an unknown one."""
    parser.usage = f"%(prog)s {metavar}... -o DIR [options]"
    parser.add_argument("inputs", metavar=metavar, nargs="*", help=help)
    parser.set_defaults(beam_flags=[], more_flags=_add_beam_flags)


def add_flag(group: Any, option: Option) -> None:
    parsing = {"dest": option.name, "default": None, **option.form.parsing}
    parsing["help"] = option.help.replace("%", "%%")
    if option.form.metavar:
        parsing["metavar"] = option.form.metavar
    if option.name == "output":
        group.add_argument("-o", option.spelt_flag, required=True, **parsing)
    elif option.spelt_flag:
        group.add_argument(option.spelt_flag, **parsing)


def job_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """As the command's function takes them."""
    texts = {name: text for name, text in vars(args).items() if text is not None}
    arguments = {n: OPTIONS[n].form.from_text(text) for n, text in texts.items() if n in OPTIONS}
    return {**arguments, "pipeline_options": args.beam_flags}
