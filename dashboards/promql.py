"""The PromQL behind the panels."""

LEVELS = ("tables", "columns", "partitions")

_NAMED, _UNNAMED = ', producer!=""', ', producer=""'
# The label that a metric is summed over, where that is neither the schema nor the source.
_PARTS = {"open_gaps": "kind", "open_incidents": "state", "outbox_messages": "route", "build_info": "job"}


def series(name: str, where: str) -> str:
    return f'linemon_{name}{{job="$job"{where}}}'


def _summed(name: str, vector: str, by: str) -> str:
    """A standby on the same store shows the same figures, which must not count twice."""
    parts = "schema" if name.endswith(LEVELS) else _PARTS.get(name, "source")
    if parts in by.split(", "):
        return f"max by ({by}) ({vector})"
    if by:
        return f"sum by ({by}) (max by ({parts}, {by}) ({vector}))"
    return f"sum(max by ({parts}) ({vector}))"


def total(name: str, where: str = "", by: str = "") -> str:
    return _summed(name, series(name, where), by)


def rate(name: str, where: str = "", by: str = "") -> str:
    return _summed(name, f"rate({series(name, where)}[$__rate_interval])", by)


def age(name: str, where: str = "", by: str = "") -> str:
    return f"time() - max{f' by ({by}) ' if by else ''}({series(f'{name}_timestamp_seconds', where)})"


def share(part: str, whole: str, where: str = "", by: str = "") -> str:
    return f"{total(part, where, by)} / ({total(whole, where, by)} > 0)"


def covered(level: str, where: str = "", by: str = "") -> str:
    return share(f"covered_{level}", f"expected_{level}", where, by)


def failure_rate(where: str = "", by: str = "") -> str:
    return share("window_parse_failures", "window_records", where, by)


def records(where: str = "", by: str = "") -> str:
    return f"{total('records_total', where, by)} or {total('present_records', where, by)}"


def health() -> str:
    """Gives 0 if all is well, 1 for a warning, 2 for a critical incident and 3 for old figures. A dead one has none."""
    reconciled = age("last_reconcile")
    states = (f"3 * group({reconciled} > 600)", _gravity("", ""), f"2 * group({series('source_up', '')} == 0)")
    return " or ".join((*states, f"0 * ({reconciled})"))


def _gravity(where: str, by: str) -> str:
    def open_ones(severity: str) -> str:
        incidents = series("incident_start_timestamp_seconds", f'{where}, severity="{severity}"')
        return f"group by ({by}) ({incidents})"

    return f"(2 * {open_ones('critical')} or {open_ones('warning')})"


def of_whole_source(query: str) -> str:
    """Gives a source's own row a producer, so that it can share a table with those of its producers."""
    return f'label_replace({query}, "producer", "(all)", "", "")'


def sender_states(where: str = "") -> str:
    """Gives the same numbers as `health`, for each source and each producer."""
    failing = f"2 * group by (source) ({series('source_up', where)} == 0)"
    sources = f"{failing} or {_gravity(where, 'source')} or 0 * {total('source_info', where, 'source')}"
    producers = f"0 * {_writes('expected', 'window', where + _NAMED)}"
    inherited = f"{producers} + on (source) group_left () {_gravity(where + _UNNAMED, 'source')}"
    own = _gravity(where + _NAMED, "source, producer")
    return f"{of_whole_source(sources)} or {own} or ({inherited}) or {producers}"


def sender_capture() -> str:
    producers = f"{_writes('reported', 'day', _NAMED)} / ({_writes('expected', 'day', _NAMED)} > 0)"
    return f"{of_whole_source(capture(by='source'))} or {producers}"


def capture(where: str = "", by: str = "") -> str:
    """This is over the last day."""
    reported, expected = (f"sum by ({by}) ({_writes(part, 'day', where)})" for part in ("reported", "expected"))
    return f"{reported} / ({expected} > 0)"


def _writes(part: str, span: str, where: str) -> str:
    labels = f', span="{span}"{where}'
    return f"max by (source, producer) ({series(f'{part}_writes', labels)})"


def worst(name: str, by: str) -> str:
    return f"max by ({by}) ({series(f'worst_{name}', '')})"
