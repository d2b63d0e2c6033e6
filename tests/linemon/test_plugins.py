"""Runs the example in docs/plugins.md, as it stands there."""

import ast
import re
import sys
import tomllib

import pytest

import linemon as package
from tests.support.paths import ROOT
from tests.support.site import Site, linemon

PAGE = ROOT / "docs/plugins.md"
LOG, MODULE, PROJECT, CONFIG = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The example's package is laid out as pip would install it."""
    project = tomllib.loads(PROJECT)["project"]
    metadata = tmp_path / "packages/linemon_copier-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    (metadata / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    (metadata.parent / "linemon_copier.py").write_text(MODULE)
    monkeypatch.syspath_prepend(metadata.parent)
    site = Site(tmp_path / "site")
    site.config.write_text(CONFIG)
    (site.folder / "logs").mkdir()
    (site.folder / "logs/copier.log").write_text(LOG + "2026-12-25T02:00:10Z COPY nothing\n")
    yield site
    sys.modules.pop("linemon_copier", None)


def test_the_example_imports_only_public_names():
    imports = [node for node in ast.walk(ast.parse(MODULE)) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module not in sys.stdlib_module_names]
    assert [node.module for node in ours] == ["linemon"]
    assert {alias.name for alias in ours[0].names} <= set(package.__all__)


def test_the_examples_format_gives_lineage_and_failures(site):
    table = site.collect().json("table", "ods.accounts")
    assert table["upstreams"] == ["crm.accounts"]
    assert ["crm.accounts.id", "ods.accounts.account_id"] in table["columns"]
    assert [failure["where"] for failure in site.json("failures")] == ["copier.log:3"]


def test_init_finds_the_examples_files(site):
    (site.folder / "logs/copier.log").write_text(LOG)
    sources = tomllib.loads(linemon("init", site.folder, "--output", "-").out)["source"]
    assert [source["type"] for source in sources] == ["copier-log"]
