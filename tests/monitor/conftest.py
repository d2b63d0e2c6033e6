from functools import partial

import pytest

from collectors.sql import engine
from tests.support.world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Makes a World. Its SQL is parsed in this process, as a worker for each pass would be most of the time."""
    monkeypatch.setattr(engine, "SqlEngine", partial(engine.SqlEngine, workers=0))
    return partial(World, tmp_path)
