import pytest

from tests.release1.summaries import FOLDER


@pytest.fixture(autouse=True)
def beside_the_fixtures(monkeypatch):
    monkeypatch.chdir(FOLDER)
