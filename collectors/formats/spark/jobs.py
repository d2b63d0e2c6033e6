"""The job that a Spark application is a run of."""

import re

from collectors.model.name_dates import MOMENT_IN_NAME

_GENERIC_NAME = re.compile(
    r"SparkSQL::.*|Spark shell|PySparkShell|pyspark-shell|SparkR|sparklyr|Databricks Shell|Zeppelin"
    r"|Thrift JDBC/ODBC Server|Spark Connect server|livy-session-\d+|kyuubi_.*|org\.apache\.spark\..*"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    re.IGNORECASE,
)


def job_name(application: str) -> str:
    """The same in every run, or empty if the name says nothing."""
    return "" if _GENERIC_NAME.fullmatch(application) else MOMENT_IN_NAME.sub("*", application)
