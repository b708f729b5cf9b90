import os

import pytest

from tests.release1.conftest import beside_the_fixtures  # noqa: F401
from tfreader.notes import mention

os.environ["NO_GCE_CHECK"] = "true"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["JAX_PLATFORMS"] = "cpu"  # or it may ask the metadata server about TPUs


@pytest.fixture
def said(caplog):
    """Gives the text that the reader has logged in this test."""
    mention.cache_clear()
    return lambda: caplog.text
