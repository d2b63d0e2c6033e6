"""Finds the class of a source's `type`, among the built-in formats and installed plug-ins."""

from pkgutil import resolve_name

from collectors.model.format import AnyFormat
from collectors.model.producer_api import ProducerApi
from collectors.model.records import SourceError

ENTRY_POINT_GROUP = "linemon.formats"

BUILT_IN = {
    "sql": "collectors.formats.sql_files.repository:SqlRepository",
    "dbt": "collectors.formats.dbt.project:DbtProject",
    "openlineage": "collectors.formats.openlineage.hook:OpenLineage",
    "hive-lineage": "collectors.formats.hive.lineage_hook:HiveLineage",
    "trino-events": "collectors.formats.trino.events:TrinoEvents",
    "spline": "collectors.formats.spark.spline.hook:Spline",
    "atlas": "collectors.formats.atlas.hook:Atlas",
    "kyuubi": "collectors.formats.spark.kyuubi:Kyuubi",
    "hiveserver2-log": "collectors.formats.hive.server_log:HiveServer2Log",
    "spark-event-log": "collectors.formats.spark.event_log:SparkEventLog",
    "yarn-log": "collectors.formats.yarn.log:YarnLog",
    "flink-log": "collectors.formats.flink.log:FlinkLog",
    "dbt-runs": "collectors.formats.dbt.runs:DbtRuns",
    "trino-queries": "collectors.formats.trino.queries:TrinoQueries",
    "bigquery": "collectors.formats.bigquery.history:BigQuery",
    "snowflake": "collectors.formats.snowflake.history:Snowflake",
    "redshift": "collectors.formats.redshift.history:Redshift",
    "postgres-log": "collectors.formats.postgres.log:PostgresLog",
    "query-log": "collectors.formats.query_log.log:QueryLog",
    "hive-metastore": "collectors.formats.hive.metastore:HiveMetastore",
    "information-schema": "collectors.formats.information_schema.inventory:InformationSchema",
    "delta": "collectors.formats.lakehouse.delta:Delta",
    "iceberg": "collectors.formats.lakehouse.iceberg:Iceberg",
    "datahub": "collectors.formats.datahub.catalog:DataHub",
    "marquez": "collectors.formats.openlineage.marquez:Marquez",
}

_PRODUCER_APIS = {
    "openlineage": "collectors.formats.openlineage.api:API",
    "spline": "collectors.formats.spark.spline.api:API",
}


def producer_apis() -> dict[str, ProducerApi]:
    """Gives each producer API, by the `type` of the source that gets what is posted there."""
    return {type_name: resolve_name(place) for type_name, place in _PRODUCER_APIS.items()}


def installed_formats() -> dict[str, str]:
    """Maps each `type` to the place of its class, without importing it."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)} | BUILT_IN


def load_format(type_name: str) -> type[AnyFormat]:
    """Raises KeyError for an unknown name."""
    place = BUILT_IN.get(type_name) or installed_formats()[type_name]
    try:
        found: type[AnyFormat] = resolve_name(place)
    except (ImportError, AttributeError) as error:
        raise SourceError(f"the format {type_name} cannot be loaded from {place}: {error}") from error
    return found
