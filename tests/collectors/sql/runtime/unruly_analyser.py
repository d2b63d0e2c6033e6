"""Stands in for the parser in a worker, and misbehaves as the script's text says."""

import os
import signal
from pathlib import Path
from unittest.mock import patch

from collectors.model.facts import Read
from collectors.sql.analyse import analyse_script
from collectors.sql.model import Statement
from collectors.sql.statements.dispatch import StatementAnalyser


def analyse(script, schemas):
    if "crash" in script.text:
        with patch.object(StatementAnalyser, "run", lambda *_: 1 / 0):
            return analyse_script(script, schemas)
    if "spin" in script.text:
        schemas(f"pid {os.getpid()}")
        while True:
            pass
    if "die" in script.text and not Path(script.text.split()[-1]).exists():
        if "once" in script.text:
            Path(script.text.split()[-1]).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    reads = (Read(str(os.getpid())), Read(str(schemas(script.text))))
    return (Statement(1, 0, len(script.text), reads=reads),)
