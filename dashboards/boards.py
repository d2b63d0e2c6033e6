"""The Grafana dashboards."""

import json
from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards import promql
from dashboards.panels import (
    DATA_SOURCE,
    NEUTRAL,
    PLAIN,
    Colours,
    Column,
    by_state,
    figure,
    listing,
    status,
    trend,
)
from dashboards.promql import LEVELS, age, covered, failure_rate, rate, records, series, share, total

_FAILURES: Colours = (NEUTRAL, (0.02, "orange"), (0.1, "red"))
_ANY_IS_BAD: Colours = (NEUTRAL, (1, "red"))
_CAPTURE: Colours = ("red", (0.9, "orange"), (0.99, NEUTRAL))
_RECORDS = "Ever tried; for a repository or an inventory, what it holds now."
_CAPTURED = "The share of the last day's expected writes that hooks and logs reported."
_INCIDENT_LABELS = ("source", "producer", "kind", "severity", "state")
_SOURCE = ', source="$source"'
_SCHEMAS = ', schema=~"$schema"'


def build(target: float = 0.9) -> list[dict[str, Any]]:
    """Builds the dashboards as Grafana's JSON model. `target` is the share of tables that should have lineage."""
    # Nine tenths of the way to the target is a warning.
    colours: Colours = ("red", (round(target * 0.9, 6), "orange"), (target, NEUTRAL))
    built = (board.build() for board in (_overview(colours), _coverage(colours), _source()))
    boards = [json.loads(json.dumps(board, cls=JSONEncoder)) for board in built]
    for board in boards:
        board["annotations"] = {"list": [_incident_annotation()]}
        for number, panel in enumerate(board["panels"], 1):
            panel["id"] = number
        # The SDK's default would tuck the links to the other dashboards away in a menu.
        for link in board["links"]:
            link.pop("placement", None)
    return boards


def _overview(against_target: Colours) -> dashboard.Dashboard:
    methods = ', method=~"static|hook|log"'
    undelivered = f"{total('outbox_messages')} or 0 * {total('build_info')}"
    panels = [
        status("State", "The gravest open incident. Down means that linemon does not answer.", promql.health(), 3),
        figure(
            "Firing incidents",
            "Open, and neither acknowledged nor silenced.",
            total("open_incidents", ', state="firing"'),
            colours=_ANY_IS_BAD,
            width=3,
        ),
        figure("Capture", _CAPTURED, promql.capture(), "percentunit", _CAPTURE, width=3),
        _coverage_figure("tables", "", against_target, width=3),
        figure("Open gaps", "Gaps that nobody accepted. `linemon gaps` lists them.", total("open_gaps"), width=3),
        figure(
            "Parse failures",
            "Failed records of all that were tried in the window.",
            failure_rate(methods),
            "percentunit",
            _FAILURES,
            width=3,
        ),
        figure(
            "Undelivered",
            "Alerts and reports that a route has not taken yet.",
            undelivered,
            colours=_ANY_IS_BAD,
            width=3,
        ),
        figure(
            "Last reconcile",
            "How old these figures are.",
            age("last_reconcile"),
            "s",
            (NEUTRAL, (120, "orange"), (600, "red")),
            width=3,
        ),
        listing(
            "Open incidents",
            "`linemon alerts` has the evidence, the owners and the next step.",
            _INCIDENT_LABELS,
            [Column("Lasting", age("incident_start", by=", ".join(_INCIDENT_LABELS)), "s")],
            ("Severity", "-Lasting"),
            (24, 5),
        ),
        _senders(),
        *_worst(),
        trend("Capture", _CAPTURED, {"{{source}}": promql.capture(by="source")}, "percentunit"),
        trend(
            "Records a minute",
            "A hook that goes flat while its log goes on has stopped.",
            {"{{source}}": f"60 * {rate('records_total', by='source')}"},
        ),
    ]
    return _board("overview", "On call", "Is lineage being collected right now?", "6h", panels)


def _senders() -> Builder[model.Panel]:
    whole = promql.of_whole_source
    columns = (
        Column("State", promql.sender_states(), "none", mappings=by_state()),
        Column("Capture", promql.sender_capture(), "percentunit", _CAPTURE),
        Column("Since last event", whole(age("last_event", by="source")), "s"),
        Column("Records", whole(records(by="source"))),
        Column("Failure rate", whole(failure_rate(by="source")), "percentunit", _FAILURES),
        Column("Latency p95", whole(total("window_latency_seconds", ', percentile="95"', "source")), "s"),
    )
    about = "Those in trouble come first. Capture is over the last day, and failures and latency over the window."
    return listing(
        "Sources and producers", about, ("source", "producer"), columns, ("-State", "Source", "Producer"), (24, 11)
    )


def _worst() -> list[Builder[model.Panel]]:
    labels = ("subject", "kind", "owners", "cause")
    sizes = [
        Column(heading, promql.worst(name, ", ".join(labels)))
        for heading, name in (("Tables", "cause_tables"), ("Feeds", "cause_downstream_tables"))
    ]
    feeds = [Column("Feeds", promql.worst("table_downstream_tables", "table, owner"))]
    return [
        listing(
            "Worst causes", "`linemon gaps --cause ID` lists one's gaps.", labels, sizes, ("-Feeds", "-Tables"), (16, 9)
        ),
        listing("Worst tables", "Those with a gap that feed the most.", ("table", "owner"), feeds, ("-Feeds",), (8, 9)),
    ]


def _coverage(against_target: Colours) -> dashboard.Dashboard:
    expected = total("expected_tables", _SCHEMAS)
    panels = [
        *(
            _coverage_figure(level, _SCHEMAS, against_target if level == "tables" else PLAIN, width=6)
            for level in LEVELS
        ),
        figure(
            "Confirmed",
            "Written tables with lineage from two or more methods.",
            share("confirmed_tables", "expected_tables", _SCHEMAS),
            "percentunit",
            width=6,
        ),
        trend(
            "Coverage",
            "Each point is over the window that ends there.",
            {level: covered(level, _SCHEMAS) for level in LEVELS}
            | {"target": f"max({series('coverage_target_ratio', '')})"},
            "percentunit",
        ),
        trend(
            "Table coverage by method",
            "What each method would cover alone.",
            {"{{method}}": f"{total('method_covered_tables', _SCHEMAS, 'method')} / scalar({expected} > 0)"},
            "percentunit",
        ),
        trend(
            "Tables by verdict", "`linemon tables` lists them.", {"{{verdict}}": total("tables", _SCHEMAS, "verdict")}
        ),
        trend("Open gaps by kind", "In all schemas.", {"{{kind}}": total("open_gaps", by="kind")}),
        listing(
            "Schemas",
            "Those with tables that were written in the window.",
            ("schema",),
            [
                Column(
                    level.title(),
                    covered(level, _SCHEMAS, "schema"),
                    "percentunit",
                    against_target if level == "tables" else PLAIN,
                )
                for level in LEVELS
            ],
            ("Tables", "Schema"),
            (24, 10),
        ),
    ]
    schemas = _choice("schema", 'linemon_tables{job="$job"}').multi(True).include_all(True).all_value(".*")
    schemas.current(model.VariableOption(text="All", value="$__all"))
    about = "Is more of the warehouse covered than last month?"
    return _board("coverage", "Coverage", about, "30d", panels).with_variable(schemas).refresh("5m")


def _source() -> dashboard.Dashboard:
    buckets = rate("latency_seconds_bucket", _SOURCE, "le")
    mended_too = f"max(deriv({series('parse_failures', _SOURCE)}[$__rate_interval]))"
    panels = [
        status(
            "State",
            "Its gravest open incident. `linemon status` has any error.",
            f"max({promql.sender_states(_SOURCE)})",
            4,
        ),
        figure("Capture", _CAPTURED, promql.capture(_SOURCE), "percentunit", _CAPTURE),
        figure("Since last event", "By the record's own time.", age("last_event", _SOURCE), "s"),
        figure("Records", _RECORDS, records(_SOURCE)),
        figure("Parse failures", "Over the window.", failure_rate(_SOURCE), "percentunit", _FAILURES),
        figure(
            "Latency p95",
            "Over the window. Only hooks and logs have one.",
            total("window_latency_seconds", f'{_SOURCE}, percentile="95"'),
            "s",
        ),
        trend(
            "Records a minute",
            "Only hooks and logs have a flow of records.",
            {"tried": f"60 * {rate('records_total', _SOURCE)}", "failed": f"60 * clamp_min({mended_too}, 0)"},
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
                "all": f"60 * {rate('passes_total', _SOURCE)}",
                "failed": f"60 * {rate('failed_passes_total', _SOURCE)}",
            },
        ),
        trend(
            "Time since",
            "Passes that go on while events age point to the producer, not to linemon.",
            {"last event": age("last_event", _SOURCE), "last good pass": age("last_success", _SOURCE)},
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
        .link(others.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_choice("job", "linemon_build_info"))
    )
    for panel in panels:
        board.with_panel(panel)
    return board


def _incident_annotation() -> dict[str, object]:
    """The SDK has no builder for the keys that Prometheus's data source adds."""
    return {
        "name": "Incidents",
        "datasource": DATA_SOURCE.to_json(),
        "enable": True,
        "iconColor": "red",
        "expr": f"group by (source, producer, kind, severity) ({series('incident_start_timestamp_seconds', '')})",
        "step": "60s",
        "titleFormat": "{{kind}}",
        "textFormat": "{{source}} {{producer}}",
        "tagKeys": "severity,source",
    }


def _choice(label: str, among: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(DATA_SOURCE)
        .query(f"label_values({among}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def _coverage_figure(level: str, where: str, colours: Colours, *, width: int) -> Builder[model.Panel]:
    title = f"{level.removesuffix('s').title()} coverage"
    about = f"The {level} that have lineage, of those written in the window."
    return figure(title, about, covered(level, where), "percentunit", colours, width)
