"""How long work tells a progress bar where it stands."""

from collections.abc import Callable

# It is called with how much is done, and how much is known to be due.
Progress = Callable[[int, int], None]
# It is called with the name of the task, how much is done, and how much there is if that is known.
TaskProgress = Callable[[str, int, int | None], None]


def no_progress(task: str, done: int, total: int | None) -> None:
    pass
