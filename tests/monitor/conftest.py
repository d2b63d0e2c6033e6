from functools import partial

import pytest

from collectors.sql import engine
from monitor.pipeline import single_pass
from tests.support.world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Makes a World. Its SQL is parsed in this process, as a worker for each pass would be most of the time."""
    in_process = partial(engine.SqlEngine, workers=0)
    for module in (engine, single_pass):
        monkeypatch.setattr(module, "SqlEngine", in_process)
    return partial(World, tmp_path)
