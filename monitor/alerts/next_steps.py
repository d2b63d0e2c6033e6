"""Says what a person who is paged should do first."""

import shlex
from collections import Counter
from urllib.parse import quote

from collectors.model.facts import Method
from collectors.model.format import Advice
from monitor.alerts.facts import Finding
from monitor.config import Config, Source
from monitor.model.incidents import AlertKind
from monitor.model.words import moment

_STEPS = {
    AlertKind.COLLECTOR_FAILING: "Mend what the error names, and try it with `linemon collect {source}`.",
    AlertKind.LINEAGE_STOPPED: "Check what was deployed since {since}{switch}. "
    "`linemon alerts explain {source}` lists the jobs.",
    AlertKind.LINEAGE_HOLLOW: "Compare a record of {source} from before {since} with one from after: "
    "its version may no longer fit the engine's.",
    AlertKind.SOURCE_QUIET: "Look in the scheduler for paused jobs. "
    "If that is meant, run `linemon alerts silence {source}`.",
    AlertKind.PARSE_FAILURES_HIGH: "See `linemon failures --source {source}`, mend the cause, "
    "and run `linemon failures retry`.",
    AlertKind.LATENCY_HIGH: "Look at the shipper or queue in front of {source}. "
    "If it is always so late, raise `settle`.",
    AlertKind.COVERAGE_DROPPED: "Check the export or checkout that {source} reads. "
    "If the loss is meant, accept it with `linemon collect {source} --reread`.",
    AlertKind.CLOCK_OFFSET: "Set the `timezone` of {source} as the evidence says, "
    "and run `linemon collect {source} --reread`.",
}


def next_step(source: Source | None, finding: Finding) -> str:
    if source is None:
        return "See which tables lost their lineage with `linemon gaps --kind no_lineage`."
    if finding.kind is AlertKind.SOURCE_QUIET and source.method is Method.INVENTORY:
        return f"Check the job that exports {source.name}: it shows no new writes."
    engines = Counter(one.stream.engine for one in finding.lost)
    switch = Advice.among(source.format.advice, (*(name for name, _ in engines.most_common()), source.engine)).switch
    return _STEPS[finding.kind].format(
        source=shlex.quote(source.name),
        since=moment(finding.since),
        switch=f", and that the jobs still run with {switch}" if switch else "",
    )


def runbook_url(config: Config, source: Source | None, kind: str) -> str:
    url = (source and source.alerts.runbook) or config.alerts.runbook
    return url.replace("{kind}", kind).replace("{source}", quote(source.name if source else "", safe=""))
