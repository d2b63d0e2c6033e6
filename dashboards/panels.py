"""The kinds of panel that the dashboards are made of."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, table.Panel)
# A colour, then each value from which another applies.
Colours = tuple[str, *tuple[tuple[float, str], ...]]
PLAIN: Colours = ("text",)
_TO_SOURCE = (
    "/d/linemon-source?var-source=${__field.labels.source:percentencode}"
    "&${datasource:queryparam}&${job:queryparam}&${__url_time_range}"
)


def figure(
    title: str, about: str, query: str, unit: str = "short", colours: Colours = PLAIN, width: int = 4
) -> stat.Panel:
    """Makes a panel of one number, as it is now. A range would go on showing the last value of a dead linemon."""
    return (
        _begin(stat.Panel(), title, about, width, height=4)
        .with_target(_query(query, 0).instant())
        .unit(unit)
        .no_value("no data")
        .thresholds(_thresholds(colours))
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def per_source(
    title: str, about: str, query: str, unit: str = "short", colours: Colours = PLAIN, width: int = 5
) -> stat.Panel:
    """A line for each source, which opens that source's dashboard."""
    link = dashboard.DashboardLink("Open this source").url(_TO_SOURCE)
    return (
        figure(title, about, query, unit, colours, width)
        .targets([_query(query, 0).instant().legend_format("{{source}}")])
        .height(8)
        .orientation(options.VizOrientation.HORIZONTAL)
        .text_mode(options.BigValueTextMode.VALUE_AND_NAME)
        .text(common.VizTextDisplayOptions().title_size(14).value_size(18))
        .data_links([link])
    )


def trend(title: str, about: str, lines: Mapping[str, str], unit: str = "short", width: int = 12) -> timeseries.Panel:
    """`lines` has a query for each legend."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    panel = (
        _begin(timeseries.Panel(), title, about, width, height=8)
        .unit(unit)
        .min(0)
        .fill_opacity(8)
        .show_points(options.VisibilityMode.NEVER)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING))
    )
    for at, (name, query) in enumerate(lines.items()):
        panel.with_target(_query(query, at).range().legend_format(name))
    return panel.axis_soft_max(1) if unit == "percentunit" else panel


def listing(
    title: str, about: str, columns: Mapping[str, str], unit: str, colours: Colours = PLAIN, height: int = 8
) -> table.Panel:
    """A row for each set of labels. `columns` has a query for each heading."""
    panel = _begin(table.Panel(), title, about, 24, height).unit(unit).thresholds(_thresholds(colours))
    headings = {}
    for at, (heading, query) in enumerate(columns.items()):
        panel.with_target(_query(query, at).instant().format(PromQueryFormat.TABLE))
        headings["Value" if len(columns) == 1 else f"Value #{_letter(at)}"] = heading
    values = model.MatcherConfig("byNames", options={"mode": "include", "names": list(columns)})
    panel.with_override(values, [model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"})])
    tidy = {"excludeByName": {"Time": True}, "renameByName": headings}
    return panel.transformations(
        [model.DataTransformerConfig("merge", options={}), model.DataTransformerConfig("organize", options=tidy)]
    )


def _begin(panel: _Panel, title: str, about: str, width: int, height: int) -> _Panel:
    return panel.title(title).description(about).datasource(DATA_SOURCE).span(width).height(height)


def _query(text: str, at: int) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATA_SOURCE).expr(text).ref_id(_letter(at))


def _letter(at: int) -> str:
    return chr(ord("A") + at)


def _thresholds(colours: Colours) -> dashboard.ThresholdsConfig:
    base, *steps = colours
    return (
        dashboard.ThresholdsConfig()
        .mode(model.ThresholdsMode.ABSOLUTE)
        .steps([model.Threshold(None, base), *(model.Threshold(value, colour) for value, colour in steps)])
    )
