"""The Grafana dashboards."""

import json
from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards.panels import DATA_SOURCE, Colours, figure, listing, per_source, trend

_COVERAGE: Colours = ("red", (0.8, "orange"), (0.95, "green"))
_FAILURES: Colours = ("green", (0.02, "orange"), (0.1, "red"))
_ANY_IS_BAD: Colours = ("green", (1, "red"))
_ALL_IS_GOOD: Colours = ("red", (1, "green"))
_LEVELS = ("tables", "columns", "partitions")
# The label that a metric is summed over, where that is neither the schema nor the source.
_PARTS = {"open_gaps": "kind", "open_incidents": "state", "outbox_messages": "route", "build_info": "job"}
_RECORDS = "Ever tried; for a repository or an inventory, what it holds now."
_SOURCE = ', source="$source"'
_SCHEMAS = ', schema=~"$schema"'


def build() -> list[dict[str, Any]]:
    """Builds the dashboards as Grafana's JSON model."""
    boards = [json.loads(json.dumps(board.build(), cls=JSONEncoder)) for board in (_overview(), _coverage(), _source())]
    for board in boards:
        for number, panel in enumerate(board["panels"], 1):
            panel["id"] = number
        # The SDK's default would tuck the links to the other dashboards away in a menu.
        for link in board["links"]:
            link.pop("placement", None)
    return boards


def _overview() -> dashboard.Dashboard:
    methods = ', method=~"static|hook|log"'
    panels = [
        figure(
            "Firing incidents",
            "Open, and neither acknowledged nor silenced.",
            _sum("open_incidents", ', state="firing"'),
            colours=_ANY_IS_BAD,
            width=3,
        ),
        *(_coverage_figure(level, width=3) for level in _LEVELS),
        figure("Open gaps", "Gaps that nobody accepted. `linemon gaps` lists them.", _sum("open_gaps"), width=3),
        figure(
            "Parse failures",
            "Failed records of all that were tried in the window.",
            _failure_rate(methods),
            "percentunit",
            _FAILURES,
            width=3,
        ),
        figure(
            "Undelivered",
            "Alerts and reports that a route has not taken yet.",
            f"{_sum('outbox_messages')} or 0 * {_sum('build_info')}",
            colours=_ANY_IS_BAD,
            width=3,
        ),
        figure(
            "Last reconcile",
            "How old these figures are. With no data, linemon is down.",
            _age("last_reconcile"),
            "s",
            ("green", (120, "orange"), (600, "red")),
            width=3,
        ),
        listing(
            "Open incidents",
            "`linemon alerts` has the evidence.",
            {"Lasting": _age("incident_start", by="source, producer, kind, severity, state")},
            "s",
            height=6,
        ).no_value("None"),
        per_source(
            "Last pass ok",
            "`linemon status` has the errors.",
            _sum("source_up", by="source"),
            "bool_yes_no",
            _ALL_IS_GOOD,
            4,
        ),
        per_source("Since last event", "By the records' own times.", _age("last_event", by="source"), "s"),
        per_source("Records", _RECORDS, _records(by="source")),
        per_source("Failure rate", "Over the window.", _failure_rate(by="source"), "percentunit", _FAILURES),
        per_source(
            "Latency p95", "Over the window.", _sum("window_latency_seconds", ', percentile="95"', "source"), "s"
        ),
        trend(
            "Records a minute",
            "A hook that goes flat while its log goes on has stopped.",
            {"{{source}}": f"60 * {_rate('records_total', by='source')}"},
        ),
        trend(
            "Time since last event", "By the records' own times.", {"{{source}}": _age("last_event", by="source")}, "s"
        ),
    ]
    return _board("overview", "On call", "Is lineage being collected right now?", "6h", panels)


def _coverage() -> dashboard.Dashboard:
    expected = _sum("expected_tables", _SCHEMAS)
    panels = [
        *(_coverage_figure(level, _SCHEMAS, width=6) for level in _LEVELS),
        figure(
            "Confirmed",
            "Written tables with lineage from two or more methods.",
            _share("confirmed_tables", "expected_tables", _SCHEMAS),
            "percentunit",
            width=6,
        ),
        trend(
            "Coverage",
            "Each point is over the window that ends there.",
            {level: _covered(level, _SCHEMAS) for level in _LEVELS},
            "percentunit",
        ),
        trend(
            "Table coverage by method",
            "What each method would cover alone.",
            {"{{method}}": f"{_sum('method_covered_tables', _SCHEMAS, 'method')} / scalar({expected} > 0)"},
            "percentunit",
        ),
        trend(
            "Tables by verdict", "`linemon tables` lists them.", {"{{verdict}}": _sum("tables", _SCHEMAS, "verdict")}
        ),
        trend("Open gaps by kind", "In all schemas.", {"{{kind}}": _sum("open_gaps", by="kind")}),
        listing(
            "Schemas",
            "Those with tables that were written in the window.",
            {level.title(): _covered(level, _SCHEMAS, "schema") for level in _LEVELS},
            "percentunit",
            _COVERAGE,
            height=10,
        ),
    ]
    schemas = _choice("schema", 'linemon_tables{job="$job"}').multi(True).include_all(True).all_value(".*")
    schemas.current(model.VariableOption(text="All", value="$__all"))
    about = "Is more of the warehouse covered than last month?"
    return _board("coverage", "Coverage", about, "30d", panels).with_variable(schemas).refresh("5m")


def _source() -> dashboard.Dashboard:
    buckets = _rate("latency_seconds_bucket", _SOURCE, "le")
    mended_too = f"max(deriv({_series('parse_failures', _SOURCE)}[$__rate_interval]))"
    panels = [
        figure(
            "Last pass ok", "`linemon status` has the error.", _sum("source_up", _SOURCE), "bool_yes_no", _ALL_IS_GOOD
        ),
        figure(
            "Open incidents",
            "In any state.",
            f"count(max by (kind, producer) ({_series('incident_start_timestamp_seconds', _SOURCE)}))"
            f" or 0 * {_sum('source_info', _SOURCE)}",
            colours=_ANY_IS_BAD,
        ),
        figure("Since last event", "By the record's own time.", _age("last_event", _SOURCE), "s"),
        figure("Records", _RECORDS, _records(_SOURCE)),
        figure("Parse failures", "Over the window.", _failure_rate(_SOURCE), "percentunit", _FAILURES),
        figure(
            "Latency p95",
            "Over the window. Only hooks and logs have one.",
            _sum("window_latency_seconds", f'{_SOURCE}, percentile="95"'),
            "s",
        ),
        trend(
            "Records a minute",
            "Only hooks and logs have a flow of records.",
            {"tried": f"60 * {_rate('records_total', _SOURCE)}", "failed": f"60 * clamp_min({mended_too}, 0)"},
        ),
        trend(
            "Latency",
            "From a statement's end until it was stored.",
            {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 95, 99)},
            "s",
        ),
        trend(
            "Passes a minute",
            "A pass fails when it raises or hangs.",
            {
                "all": f"60 * {_rate('passes_total', _SOURCE)}",
                "failed": f"60 * {_rate('failed_passes_total', _SOURCE)}",
            },
        ),
        trend(
            "Time since",
            "Passes that go on while events age point to the producer, not to linemon.",
            {"last event": _age("last_event", _SOURCE), "last good pass": _age("last_success", _SOURCE)},
            "s",
        ),
    ]
    sources = _choice("source", 'linemon_source_info{job="$job"}')
    return _board("source", "Source", "How is one source doing?", "24h", panels).with_variable(sources)


def _board(uid: str, title: str, about: str, span: str, panels: Sequence[Builder[model.Panel]]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("linemon").type(model.DashboardLinkType.DASHBOARDS).tags(["linemon"])
    board = (
        dashboard.Dashboard(f"linemon / {title}")
        .uid(f"linemon-{uid}")
        .description(about)
        .tags(["linemon"])
        .time(f"now-{span}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_choice("job", "linemon_build_info"))
    )
    for panel in panels:
        board.with_panel(panel)
    return board


def _choice(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def _coverage_figure(level: str, where: str = "", *, width: int) -> Builder[model.Panel]:
    title = f"{level.removesuffix('s').title()} coverage"
    about = f"The {level} that have lineage, of those written in the window."
    return figure(title, about, _covered(level, where), "percentunit", _COVERAGE, width)


def _series(name: str, where: str) -> str:
    return f'linemon_{name}{{job="$job"{where}}}'


def _total(name: str, vector: str, by: str) -> str:
    """A standby on the same store shows the same figures, which must not count twice."""
    parts = "schema" if name.endswith(_LEVELS) else _PARTS.get(name, "source")
    if parts in by.split(", "):
        return f"max by ({by}) ({vector})"
    if by:
        return f"sum by ({by}) (max by ({parts}, {by}) ({vector}))"
    return f"sum(max by ({parts}) ({vector}))"


def _sum(name: str, where: str = "", by: str = "") -> str:
    return _total(name, _series(name, where), by)


def _rate(name: str, where: str = "", by: str = "") -> str:
    return _total(name, f"rate({_series(name, where)}[$__rate_interval])", by)


def _age(name: str, where: str = "", by: str = "") -> str:
    return f"time() - max{f' by ({by}) ' if by else ''}({_series(f'{name}_timestamp_seconds', where)})"


def _share(part: str, whole: str, where: str = "", by: str = "") -> str:
    return f"{_sum(part, where, by)} / ({_sum(whole, where, by)} > 0)"


def _covered(level: str, where: str = "", by: str = "") -> str:
    return _share(f"covered_{level}", f"expected_{level}", where, by)


def _failure_rate(where: str = "", by: str = "") -> str:
    return _share("window_parse_failures", "window_records", where, by)


def _records(where: str = "", by: str = "") -> str:
    return f"{_sum('records_total', where, by)} or {_sum('present_records', where, by)}"
