import pytest

from collectors.formats.sql_files.repository import SqlRepository
from collectors.interpret import Interpreter, SqlMemory
from collectors.model.facts import Kind, Observation
from collectors.model.format import NoOptions, Settings
from collectors.sql.engine import SqlEngine


@pytest.fixture
def lineage_of():
    """Each target's lineage, once the facts have been through the SQL engine."""

    def read(facts):
        interpreter = Interpreter(SqlRepository(Settings("hive"), NoOptions()), SqlEngine(workers=0))
        memory, schemas, found = SqlMemory(), {}, {}
        for fact in facts:
            claims = interpreter.read(fact, memory, schemas.get).claims if isinstance(fact, Observation) else ()
            for lineage in (claim.lineage for claim in claims):
                if lineage.kind is Kind.CREATE:
                    schemas[lineage.target] = lineage.schema
                else:
                    found[lineage.target] = lineage
        return found

    return read
