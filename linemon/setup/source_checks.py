"""Tries one source, and asks whether another could tell if it fell silent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from collectors.interpret import Interpreter, SqlMemory
from collectors.model.facts import Method, Observation, SqlUse, Status
from collectors.model.format import Advice
from collectors.model.names import fits
from collectors.model.times import MINUTE, WEEK
from collectors.secrets import mask
from collectors.sql.engine import SqlEngine
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.kafka.queue import KafkaQueue
from linemon.setup.checks import Diagnosis, Severity
from linemon.setup.trial import Trial, try_reading
from monitor.config import Config, Source
from monitor.model.cron import next_time
from monitor.model.words import counted

_ENOUGH = 200
_MOST_RECORDS = 50_000
_SCRIPTS_PARSED = 30
_FILES_NAMED = 10
# Some failures are normal; more than this share points to a setting.
_TOLERATED = 0.2
_AFFORDABLE_WAKES = 24
_RUN_TIME = (Method.HOOK, Method.LOG, Method.INVENTORY)


def check_source(source: Source, config: Config, engine: SqlEngine) -> Diagnosis:
    subject = f"source {source.name}"
    if source.is_pushed:
        return Diagnosis(subject, Severity.OK, f"takes posts at http://{config.server.address}/sources/{source.name}")
    if isinstance(queue := source.endpoint.queue, KafkaQueue):
        return _check_topic(queue.options, source, subject)
    transport = source.endpoint.open(source.format)
    trial = try_reading(transport, source.format, enough=_ENOUGH, most_records=_MOST_RECORDS)
    return _name_passed_over(_judge(source, subject, trial, engine), source, trial.passed_over)


def _name_passed_over(check: Diagnosis, source: Source, names: list[str]) -> Diagnosis:
    if not names:
        return check
    more = f" and {len(names) - _FILES_NAMED} more" if names[_FILES_NAMED:] else ""
    detail = f"{check.detail}; passed over {counted(len(names), 'file')}: {mask(', '.join(names[:_FILES_NAMED]))}{more}"
    fix = check.fix or f'If they hold "{source.type}" records that are not stored yet, name them with a glob in path.'
    return Diagnosis(check.subject, Severity.WARNING if check.state is Severity.OK else check.state, detail, fix)


def _judge(source: Source, subject: str, trial: Trial, engine: SqlEngine) -> Diagnosis:
    if trial.problems:
        more = f" (and {len(trial.problems) - 1} more)" if trial.problems[1:] else ""
        fix = f'Mend its {source.endpoint.key}, or the access to it, and check that it holds "{source.type}" records.'
        return Diagnosis(subject, Severity.BROKEN, trial.problems[0] + more, fix)
    if not trial.records:
        patterns = f" A folder is searched for {' '.join(source.format.file_patterns)}." * (
            source.endpoint.key == "path"
        )
        return Diagnosis(
            subject, Severity.WARNING, "it has no records yet", f"Check its {source.endpoint.key}.{patterns}"
        )
    read = f"read {counted(trial.records, 'record')}"
    if len(trial.failures) > _TOLERATED * (len(trial.failures) + len(trial.observations) + len(trial.tables)):
        first = trial.failures[0]
        detail = f"{read}, with {counted(len(trial.failures), 'failure')}; {first.where}: {first.message}"
        state = Severity.WARNING if trial.observations or trial.tables else Severity.BROKEN
        return Diagnosis(subject, state, detail, f'Check that it holds "{source.type}" records and nothing else.')
    if_silent = Advice.among(source.format.advice, ()).if_silent
    if if_silent and all(one.status is Status.FAILED for one in trial.observations):
        return Diagnosis(
            subject, Severity.WARNING, f"{read}; {if_silent}", "Reload the server's config, and run a job."
        )
    if not trial.findings:
        fix = "If jobs have run since it began, check its type and the engine's logging settings."
        return Diagnosis(subject, Severity.WARNING, f"{read}, but none tells of a statement or a table", fix)
    return _check_sql(source, subject, trial, engine) or Diagnosis(subject, Severity.OK, f"{read}: {_summary(trial)}")


def _summary(trial: Trial) -> str:
    counts = ((len(trial.observations), "observation"), (len(trial.tables), "table"), (len(trial.failures), "failure"))
    return ", ".join(counted(count, noun) for count, noun in counts if count)


def _check_sql(source: Source, subject: str, trial: Trial, engine: SqlEngine) -> Diagnosis | None:
    def has_sql(observation: Observation) -> bool:
        return bool(observation.sql and observation.sql.use is SqlUse.LINEAGE)

    interpreter, memory = Interpreter(source.format, engine), SqlMemory()
    sample = list(filter(has_sql, trial.observations))[:_SCRIPTS_PARSED]
    readings = [interpreter.read(observation, memory, lambda _: None) for observation in sample]
    total = sum(len(reading.analysis.statements) for reading in readings if reading.analysis)
    errors = [(each.observation.where, s.error) for each in readings for s in each.failed if s.error]
    if len(errors) <= _TOLERATED * total:
        return None
    where, error = errors[0]
    detail = f"{len(errors)} of {total} statements do not parse as {source.format.settings.dialect}"
    return Diagnosis(subject, Severity.WARNING, f"{detail}; {where}: {error.message}", "Set its dialect, and its vars.")


def _check_topic(options: KafkaOptions, source: Source, subject: str) -> Diagnosis:
    """Only its metadata: to read it would move the group's offsets."""
    try:
        from confluent_kafka import Consumer, KafkaError, KafkaException
    except ImportError:
        return Diagnosis(subject, Severity.BROKEN, "the Kafka client is missing", "Install linemon[kafka].")
    errors: list[KafkaError] = []
    try:
        with closing(Consumer({**options.client_properties(source.name), "error_cb": errors.append})) as consumer:
            try:
                topic = consumer.list_topics(options.topic, options.timeout_seconds).topics[options.topic]
            finally:
                consumer.poll(0)  # hands over the reasons for a time-out
        if topic.error:
            raise KafkaException(topic.error)
    except KafkaException as error:
        detail = mask(f"{options.address}: {[*errors, error.args[0]][0].str()}")
        return Diagnosis(subject, Severity.BROKEN, detail, "Mend its kafka settings, or the access to the topic.")
    return Diagnosis(
        subject, Severity.OK, f"the topic has {counted(len(topic.partitions), 'partition')}; none was read"
    )


def check_witnesses(config: Config) -> Iterator[Diagnosis]:
    for source in config.sources:
        if source.method in (Method.INVENTORY, Method.CATALOG):
            continue
        if any(_can_witness(other, source) for other in config.sources):
            continue
        if source.method is Method.STATIC:
            detail, fix = "nothing shows whether its SQL is what runs", "Add a hook, a log or an inventory"
        else:
            detail = "if it falls silent, that will look like a quiet night"
            fix = f"Add {'a log' if source.method is Method.HOOK else 'a hook'} of the same engine, or an inventory,"
        detail = f"it has no independent witness: {detail}"
        yield Diagnosis(f"source {source.name}", Severity.WARNING, detail, f"{fix} for the same tables.")
    if not any(source.method is Method.INVENTORY for source in config.sources):
        detail = "there is none, so coverage counts only the tables that some method saw"
        yield Diagnosis("inventory", Severity.WARNING, detail, "Add a hive-metastore or information-schema source.")


def _can_witness(witness: Source, source: Source) -> bool:
    """SQL in a repository shows no run, and a source of the same method may fail for the same reason."""

    def warehouses(each: Source) -> set[str]:
        return {each.scope.warehouse, *(warehouse for _, warehouse in each.scope.warehouses)}

    patterns = [(one, other) for one in witness.tables or ("*",) for other in source.tables or ("*",)]
    return (
        witness.method in _RUN_TIME
        and witness.method is not source.method
        and not warehouses(witness).isdisjoint(warehouses(source))
        and (not witness.engine or not source.engine or witness.engine == source.engine)
        and any(fits(one, other) or fits(other, one) for one, other in patterns)
    )


def check_costs(config: Config, now: int) -> Iterator[Diagnosis]:
    """A warehouse that bills by the time it is awake stays so for a while after each query."""
    for source in config.sources:
        if source.endpoint.is_metered:
            wakes = _passes_a_week(source, now) / 7
            detail = f"each pass wakes a paid warehouse: about {wakes:,.3g} times a day"
            if wakes > _AFFORDABLE_WAKES:
                yield Diagnosis(
                    f"cost of {source.name}", Severity.WARNING, detail, "Raise its every, or give it a cron."
                )
            else:
                yield Diagnosis(f"cost of {source.name}", Severity.OK, detail)


def _passes_a_week(source: Source, now: int) -> float:
    if not source.cron:
        return WEEK / source.every
    count, at = 0, now
    while (due := next_time(source.cron, source.format.settings.timezone, at)) and due < now + WEEK:
        count, at = count + 1, due + MINUTE
    return count
