"""One writer for each source, in that source's real format."""

from linemon.simulator.writers.base import Writer
from linemon.simulator.writers.hive_hook import HiveHook
from linemon.simulator.writers.hive_log import HiveLog
from linemon.simulator.writers.metastore import Metastore
from linemon.simulator.writers.openlineage import OpenLineage
from linemon.simulator.writers.query_log import QueryLog
from linemon.simulator.writers.repository import Repository

WRITERS: tuple[type[Writer], ...] = (Repository, HiveHook, OpenLineage, HiveLog, QueryLog, Metastore)
