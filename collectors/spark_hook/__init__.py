"""linemon's own Spark hook. Its parts are kept apart here, and users get them joined into one file.

The parts import only the standard library and one another, share one set of names, and run on Python 3.8.
"""

from __future__ import annotations

import re
from importlib.resources import files

_PARTS = ("model", "plans", "datasets", "partitions", "commands", "events", "delivery", "listener")
_IMPORT = re.compile(r"^(?:import (\S+)|from (\S+) import (\([^)]*\)|.*))\n", re.MULTILINE)
_HEAD = '''"""Reports a PySpark application's writes to linemon, as OpenLineage events.

Ship this file with `spark-submit --py-files`, and add one line where the session is made:

    import linemon_hook; linemon_hook.install(spark, "http://linemon.example.com:9750")

`linemon hook spark` wrote this file. Run that again after upgrading linemon.
"""

from __future__ import annotations
'''


def hook_source() -> str:
    modules: set[str] = set()
    names: dict[str, set[str]] = {}
    bodies = []
    for part in _PARTS:
        text = files(__name__).joinpath(f"{part}.py").read_text("utf-8")
        for module, origin, imported in _IMPORT.findall(text):
            if module:
                modules.add(module)
            elif not origin.startswith((__name__, "__future__")):
                names.setdefault(origin, set()).update(re.findall(r"\w+", imported))
        _, about, code = text.split('"""', 2)
        heading = "\n".join(f"# {line}".rstrip() for line in about.strip().splitlines())
        bodies.append(f"{heading}\n\n{_IMPORT.sub('', code).strip()}\n")
    imports = [f"import {module}\n" for module in sorted(modules)]
    imports += [f"from {origin} import {', '.join(sorted(names[origin]))}\n" for origin in sorted(names)]
    return "\n\n".join((f"{_HEAD}\n{''.join(imports)}", *bodies))
