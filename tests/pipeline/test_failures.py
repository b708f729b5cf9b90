import pickle

import pytest

from beam_jobs.errors import RUN_AGAIN, JobError, Unavailable, as_job_error
from beam_jobs.pipeline import failures
from tfreader.format.errors import DatasetError, StorageError


def through_a_runner(error):
    return failures.unmarked(f"Traceback\n{failures.marked(error)} [while running]")


@pytest.mark.parametrize("carry", [through_a_runner, lambda e: pickle.loads(pickle.dumps(e))])
def test_an_error_keeps_its_parts(carry):
    error = carry(as_job_error(StorageError("outage", "é is\ndown.", "Wait.")))
    assert type(error) is Unavailable
    assert (error.problem, error.remedy, error.rerun) == ("é is\ndown.", "Wait.", RUN_AGAIN)
    assert str(error) == f"é is\ndown.\nWait. {RUN_AGAIN}"


@pytest.mark.parametrize("kind", [JobError, DatasetError])
def test_one_text_is_the_whole_message(kind):
    assert (str(kind("a\nb")), kind("a\nb").args) == ("a\nb", ("a\nb",))


def test_text_that_only_looks_like_a_mark_is_no_error():
    assert failures.unmarked("[tfshards JobError abcd]") is None
