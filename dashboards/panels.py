"""The kinds of panel that the dashboards are made of."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, table.Panel)
# A colour, then each value from which another applies.
Colours = tuple[str, *tuple[tuple[float, str], ...]]
# Only the state is ever green, as any other figure may look well in an outage.
NEUTRAL = "text"
PLAIN: Colours = (NEUTRAL,)
_STATES = {0: ("OK", "green"), 1: ("Warning", "orange"), 2: ("Critical", "red"), 3: ("Stalled", "red")}
_TO_SOURCE = (
    "/d/linemon-source?var-source=${__data.fields.Source:percentencode}"
    "&${datasource:queryparam}&${job:queryparam}&${__url_time_range}"
)


class Column(NamedTuple):
    heading: str
    query: str
    unit: str = "short"
    colours: Colours = PLAIN
    mappings: Sequence[Any] = ()


def figure(
    title: str, about: str, query: str, unit: str = "short", colours: Colours = PLAIN, width: int = 4
) -> stat.Panel:
    """Makes a panel of one number, as it is now. A range would go on showing the last value of a dead linemon."""
    return (
        _begin(stat.Panel(), title, about, width, height=4)
        .with_target(_query(query, 0).instant())
        .unit(unit)
        .no_value("no data")
        .mappings([_without_data("no data", "gray")])
        .thresholds(_thresholds(colours))
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def status(title: str, about: str, query: str, width: int) -> stat.Panel:
    return (
        figure(title, about, query, "none", ("red",), width)
        .mappings([*by_state(), _without_data("Down", "red")])
        .color_mode(options.BigValueColorMode.BACKGROUND)
    )


def by_state() -> list[model.ValueMap]:
    results = {str(state): model.ValueMappingResult(text, colour) for state, (text, colour) in _STATES.items()}
    return [model.ValueMap(options=results)]


def _without_data(text: str, colour: str) -> model.SpecialValueMap:
    result = model.ValueMappingResult(text, colour)
    return model.SpecialValueMap(
        options=model.DashboardSpecialValueMapOptions(model.SpecialValueMatch.NULL_AND_NAN, result)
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
    title: str,
    about: str,
    labels: Sequence[str],
    columns: Sequence[Column],
    order: Sequence[str],
    size: tuple[int, int],
) -> table.Panel:
    """Has a row for each set of labels. `order` has the headings to sort by, with "-" before one that descends."""
    panel = _begin(table.Panel(), title, about, *size).no_value("–")
    headings = {label: label.title() for label in labels}
    for at, column in enumerate(columns):
        panel.with_target(_query(column.query, at).instant().format(PromQueryFormat.TABLE))
        headings["Value" if len(columns) == 1 else f"Value #{_letter(at)}"] = column.heading
        looks = {"unit": column.unit, "thresholds": _thresholds(column.colours).build(), "mappings": column.mappings}
        _override(panel, column.heading, looks | {"custom.cellOptions": {"type": "color-text"}})
    if "source" in labels:
        _override(panel, "Source", {"links": [{"title": "Open this source", "url": _TO_SOURCE}]})
    places = {name: at for at, name in enumerate(headings)}
    steps: list[tuple[str, object]] = [
        ("merge", {}),
        ("organize", {"excludeByName": {"Time": True}, "renameByName": headings, "indexByName": places}),
    ]
    # One step sorts by one column, and keeps the order of equal rows.
    steps += [("sortBy", {"sort": [{"field": by.lstrip("-"), "desc": by[0] == "-"}]}) for by in reversed(order)]
    return panel.transformations([model.DataTransformerConfig(id, options=settings) for id, settings in steps])


def _override(panel: table.Panel, heading: str, looks: Mapping[str, object]) -> None:
    values = [model.DynamicConfigValue(name, value) for name, value in looks.items()]
    panel.with_override(model.MatcherConfig("byName", options=heading), values)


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
