"""Builds the wheel, and uses it away from the checkout. Only its dependencies come from this environment."""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile

import pytest

from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="module")
def linemon(wheel, tmp_path_factory):
    """Runs in a folder where the user has modules named like each of ours."""
    home, work = tmp_path_factory.mktemp("environment"), tmp_path_factory.mktemp("work")
    venv.create(home, with_pip=True, symlinks=True)
    run(home / "bin/pip", "install", "--no-deps", "--no-index", "--no-compile", wheel, cwd=work)
    # Python reads no .pth file in a folder that a .pth file adds, so an editable checkout stays out of sight.
    next(home.glob("lib/*/site-packages")).joinpath("dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for name in PACKAGES:
        theirs = work / (f"{name}.py" if name == "monitor" else f"{name}/__init__.py")
        theirs.parent.mkdir(exist_ok=True)
        theirs.write_text("raise SystemExit('a module of the user was imported')")
    return lambda *arguments: run(home / "bin/linemon", *arguments, cwd=work)


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = (path.relative_to(ROOT) for name in PACKAGES for path in (ROOT / name).rglob("*") if path.is_file())
    wanted = {str(path) for path in files if not any(part.startswith((".", "__pycache__")) for part in path.parts)}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_it_knows_its_version(linemon):
    assert linemon("--version") == f"linemon {PROJECT['project']['version']}\n"


def test_it_runs_the_demo_and_reports_on_it(linemon):
    assert "By method   static 30" in linemon("--now", "2026-06-14T13:37:00Z", "demo", "--folder", "demo")
    assert "tables have lineage" in linemon("--now", "2026-06-14T13:40:00Z", "--config", "demo", "report")


def test_it_writes_the_rules_and_the_hook(linemon):
    assert "linemon.rules.yml" in linemon("grafana", "export", "grafana")
    assert "def install(" in linemon("hook", "spark", "-")
