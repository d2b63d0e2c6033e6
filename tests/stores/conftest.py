import shutil
from functools import partial

import pytest

from collectors.sql import engine
from tests.stores.sample import make_sample, opened, receiving


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(engine, "SqlEngine", partial(engine.SqlEngine, workers=0))


@pytest.fixture(autouse=True)
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The sample, and its answers."""
    sample = make_sample(tmp_path_factory.mktemp("sample"))
    with receiving():
        return sample, sample.answers()


@pytest.fixture
def sample(made, tmp_path):
    return opened(shutil.copytree(made[0].folder, tmp_path / "site"))


@pytest.fixture
def target(database, request, tmp_path):
    """The URL of an empty database."""
    return request.getfixturevalue("postgres_url") if database == "postgresql" else f"sqlite:///{tmp_path}/target.db"
