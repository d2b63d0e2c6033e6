"""Importing this makes linemon's top-level packages win over a user's modules of the same names on PYTHONPATH."""

import sys
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).parents[1]

for _name in ("collectors", "monitor", "tui", "dashboards"):
    _found = find_spec(_name)
    if _found is None or _found.origin != str(_ROOT / _name / "__init__.py"):
        # Child processes are given this path too.
        sys.path.insert(0, str(_ROOT))
        break
