"""Child processes that talk to their parent over a pipe, and end with it."""

import gc
import os
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, Pipe


def start_child(module: str, *arguments: str, stdout: int | None = None) -> tuple[subprocess.Popen[bytes], Connection]:
    """Runs the module's `serve()`, which finds the arguments from `sys.argv[2]` on."""
    bootstrap = f"import sys; sys.path[:] = sys.argv[{2 + len(arguments)}:]; from {module} import serve; serve()"
    ours, theirs = Pipe()
    with theirs:
        # The child gets a process group of its own, so that Ctrl-C cannot reach it even while it starts.
        process = subprocess.Popen(
            [sys.executable, "-c", bootstrap, str(theirs.fileno()), *arguments, *sys.path],
            stdin=subprocess.PIPE,
            stdout=stdout,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
    return process, ours


def join_parent() -> Connection:
    """In the child: its end of the pipe. From now on it exits when the parent does."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    return Connection(int(sys.argv[1]))


def collect_garbage_seldom() -> None:
    """Call after the imports: each default collection would walk all of them, and parsing sets off many."""
    gc.freeze()
    gc.set_threshold(100_000)


def _exit_with_parent() -> None:
    # The parent holds the other end of standard input, and never writes to it.
    os.read(0, 1)
    os._exit(0)
