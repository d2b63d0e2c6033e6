"""Which database the tests' sites keep their stores in. `pytest --store postgresql` chooses for a whole run."""

import pytest

from monitor.store import Store
from tests.support import postgres

DATABASES = ("sqlite", "postgresql")


class SqliteStores:
    def settings(self, folder, like=None):
        """The default: a file in the folder, which is copied with it."""
        return {}


class PostgresStores:
    """A database for each folder. Copying a template is quicker than making the tables."""

    def __init__(self, server):
        self._server = server
        self._urls = {}
        self._template = postgres.create_database(server)
        Store(self._template).close()

    def settings(self, folder, like=None):
        if folder not in self._urls:
            template = (self._urls[like] if like else self._template).rpartition("/")[2]
            self._urls[folder] = postgres.create_database(self._server, f"TEMPLATE {template} STRATEGY FILE_COPY")
        return {"store": {"url": self._urls[folder]}}

    def drop_under(self, parent):
        """And those whose folders are gone."""
        for folder in [folder for folder in self._urls if not folder.exists() or folder.is_relative_to(parent)]:
            postgres.drop_database(self._urls.pop(folder))


stores = SqliteStores()


def pytest_addoption(parser):
    parser.addoption("--store", choices=DATABASES, default="sqlite", help="the database behind every Site and World")


def pytest_configure(config):
    config.addinivalue_line("markers", "one_store: is about one database, and is left out of `--store postgresql`")


def pytest_collection_modifyitems(config, items):
    """A test that chooses its own database need not run a second time."""
    if config.getoption("store") == "postgresql":
        own = {item for item in items if "database" in item.fixturenames or item.get_closest_marker("one_store")}
        config.hook.pytest_deselected(items=list(own))
        items[:] = [item for item in items if item not in own]


@pytest.fixture(scope="session", autouse=True)
def _chosen_stores(request):
    global stores
    if request.config.getoption("store") == "postgresql":
        stores = PostgresStores(request.getfixturevalue("postgres_server"))


@pytest.fixture(autouse=True)
def _dropped_stores(request):
    """Each takes 8 MB. Those of wider fixtures go with the server."""
    is_used = isinstance(stores, PostgresStores) and "tmp_path" in request.fixturenames
    folder = request.getfixturevalue("tmp_path") if is_used else None
    yield
    if folder:
        stores.drop_under(folder)


@pytest.fixture(params=DATABASES)
def database(request):
    """Runs a test on both."""
    return request.param


@pytest.fixture
def empty_store(database, request):
    """The `store` setting of a site whose database has no tables yet."""
    return {"url": request.getfixturevalue("postgres_url")} if database == "postgresql" else {}
