import io
import sys
from collections import Counter

import pytest

from beam_jobs import progress as counters
from beam_jobs.cli.tables import shortened, styled, table
from beam_jobs.jobs.display import Progress

MARKUP = "[red]x[/] :smile:"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)


def test_text_stays_text_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert styled(MARKUP, "red") == f"\x1b[31m{MARKUP}\x1b[0m"
    assert table([[MARKUP, "\x1b[2J"]], "<<") == [f"\x1b[2m{MARKUP}  \\x1b[2J\x1b[0m"]


def test_a_pipe_gets_no_codes(capsys):
    with Progress() as progress:
        progress(Counter())
    assert capsys.readouterr().err == ""
    assert table([[MARKUP, "1"]], "<>") == [f"{MARKUP}  1"]


def test_text_is_cut_by_its_width():
    assert [shortened("東京都 x", width) for width in (4, 5, 8)] == ["東…", "東京…", "東京都 x"]


def test_the_live_line_fits_and_is_erased(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    counts = Counter({counters.PLANNED_ROWS: 10**9, counters.WRITTEN_ROWS: 10**8})
    with Progress() as progress:
        progress(counts)
        progress(counts)
        shown = terminal.getvalue()
    assert shown.endswith("\r\x1b[2KWriting  10%  100,000,000 rows")
    assert shown.rfind("\x1b[?25h") > shown.rfind("\x1b[?25l")  # the cursor is visible
    assert terminal.getvalue().endswith("\x1b[2K")
