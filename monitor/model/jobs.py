"""Names a job for people."""

from functools import lru_cache

from collectors.model.name_dates import without_run_stamps
from collectors.sql.text.literals import with_sql_as_shape

_LONGEST = 80


@lru_cache(maxsize=4096)
def job_label(name: str) -> str:
    """It is the same in each run. Some engines name a job after its SQL, whose values must not leave the machine."""
    label = " ".join(with_sql_as_shape(without_run_stamps(name)).split())
    return label if len(label) <= _LONGEST else f"{label[: _LONGEST - 1]}…"
