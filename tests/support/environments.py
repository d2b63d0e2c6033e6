"""Virtual environments for programs that pin much, and so cannot share the tests' own."""

import os
import subprocess
import sys
from pathlib import Path


def programs_of(variable, packages, tmp_path_factory):
    """Gives an environment's `bin`. The variable names one that is ready."""
    if ready := os.environ.get(variable):
        return Path(ready) / "bin"
    venv = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", *packages], check=True)
    return venv / "bin"


def dbt_programs(tmp_path_factory):
    packages = ("dbt-core<1.12", "dbt-duckdb", "dbt-postgres", "openlineage-dbt")
    return programs_of("LINEMON_DBT_VENV", packages, tmp_path_factory)
