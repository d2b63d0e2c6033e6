"""Makes an Airflow task one unit, though its provider sends an event for each statement that a Python task runs."""

import re

from msgspec.structs import replace

from collectors.formats.openlineage.events import Job, Run
from collectors.model.facts import Lineage, Observation, Write
from collectors.sql.text.comments import LEADING

_GIVES_VALUES = re.compile(
    rf'{LEADING}(?:(?:insert|replace)\s+into|copy)\s+(?P<table>[\w."]+)\s*(?:\([^)]*\)\s*)?(?:values|from\s+stdin)\b',
    re.IGNORECASE,
)
_QUERY = re.compile(rf"{LEADING}[(\s]*(?:select|with|table|copy)\b", re.IGNORECASE)


def as_part_of_task(observation: Observation, run: Run, job: Job) -> Observation:
    kind, parent, sql = job.facets.job_type.job_type.upper(), run.facets.parent, job.facets.sql.query
    if kind != "QUERY" or not parent.job.name:
        return replace(observation, is_task=kind == "TASK")
    observation = replace(observation, job=parent.job.name)
    gives_values = None if observation.reads else _GIVES_VALUES.match(sql)
    if not gives_values and (observation.writes or not _QUERY.match(sql or "select")):
        return observation
    writes = observation.writes
    if gives_values and not writes and "." in (table := gives_values["table"].replace('"', "").lower()):
        # The provider cannot parse a driver's `%s`, and then names no output.
        writes = (Write(Lineage(table)),)
    # What the task reads into its program, and the values that it then inserts, merge into one run.
    writes = tuple(replace(one, lineage=replace(one.lineage, through_client=True)) for one in writes)
    return replace(
        observation, run_id=f"{parent.run.run_id} {job.namespace} values", engine_run_id="", writes=writes, sql=None
    )
