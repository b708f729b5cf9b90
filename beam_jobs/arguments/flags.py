"""Messages name flags. This tells a caller in Python which arguments those are."""

import contextlib
import re
from collections.abc import Iterator

from beam_jobs.arguments.forms import flag
from beam_jobs.arguments.table import taken_by
from beam_jobs.errors import JobError

_FLAG = re.compile(r"(?<![\w'-])--[a-z][a-z-]*\b")
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|[^\\\n])*?\1""")  # a user's name or cell
# An error in an argument names it by its own name, as `--shuffle`, even where no flag is so spelt.
_SPELT = {flag(option.name): f"{option.name}=" for option in taken_by("ingest")}
_SPELT |= {o.spelt_flag: o.python for o in taken_by("ingest") if o.python is not None}


def in_python(message: str) -> str:
    """A sentence about the flags that the message names; empty if it names none."""
    flags = dict.fromkeys(_FLAG.findall(_QUOTED.sub("", message)))
    pairs = [f"{named} is {_SPELT[named]}" for named in flags if _SPELT.get(named)]
    return f"In Python, {', and '.join(pairs)}" if pairs else ""


@contextlib.contextmanager
def flags_explained() -> Iterator[None]:
    try:
        yield
    except JobError as error:
        note = in_python(str(error))
        if note and note not in getattr(error, "__notes__", ()):
            error.add_note(note)
        raise
