"""A stream is one writer of one dataset, as one source and producer has reported it."""

from enum import StrEnum

from msgspec import Struct


class Excuse(StrEnum):
    """Why a write that a witness saw, and that a stream lacks, is not held against it."""

    PENDING = "it may still be reported"
    OTHER_USER = "another user wrote it"
    OTHER_JOB = "another job wrote it"
    OFF_SCHEDULE = "the job was not due"


class Lapse(Struct, array_like=True, gc=False):
    """A run of the job that was missed, or reported without what it used to have."""

    at: int
    is_at_usual_time: bool


class Writer(Struct, gc=False, omit_defaults=True):
    """What witnesses tell of a stream's job. It is kept, as their records of its last report expire."""

    users: tuple[str, ...] = ()
    # Each is a witness, and its id for the job: that of a name, or a statement's fingerprint.
    jobs: tuple[tuple[str, int], ...] = ()
    # These senders of the same method report the same writes, and so do not stand in for it.
    partners: tuple[tuple[str, str, str], ...] = ()


class Stream(Struct, kw_only=True, gc=False, omit_defaults=True):
    source: str
    producer: str = ""
    engine: str = ""
    job: int = 0
    writer: Writer
    reported_at: int
    # This is its usual time between runs, or 0 if that is not known yet.
    period: int = 0
    # If a witness that is alive at this time has shown no further write, the job has ended.
    idle_at: int = 0

    # These are the latest of the runs that it has missed since its last report.
    missed: list[Lapse] = []
    missed_writes: int = 0
    witnesses: tuple[str, ...] = ()

    # These are its latest reports, which lack `lost`: "inputs", "some inputs" or "columns".
    degraded: list[Lapse] = []
    lost: str = ""
    # This is 0 if it never had what a witness proves.
    whole_at: int = 0

    # This counts the excused writes since its last report, and has the time of the last, by reason.
    excused: dict[Excuse, tuple[int, int]] = {}
    job_name: str = ""

    @property
    def is_troubled(self) -> bool:
        return bool(self.missed or self.degraded)
