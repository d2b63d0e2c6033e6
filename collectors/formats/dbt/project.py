"""A dbt project, as its manifest and catalog describe it."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from collectors.formats.dbt.artifacts import Catalog, Hook, Manifest, Node, read_artifact
from collectors.formats.dbt.names import catalog_of, table_of
from collectors.model.facts import Basis, Fact, Failure, Kind, Lineage, Method, Observation, Skip, Sql, Write
from collectors.model.format import STATIC_CAPABILITY, Format, Framing, NoOptions
from collectors.model.records import EVIDENCE_LENGTH, BadRecord, Record
from collectors.secrets import excerpt
from collectors.sql.stored_names import stored_name

_SAME_NAME = (
    "athena bigquery clickhouse databricks doris dremio duckdb exasol fabric hive materialize mysql oracle "
    "postgres presto redshift risingwave snowflake spark sqlite starrocks teradata trino"
)
_DIALECTS = {name: name for name in _SAME_NAME.split()} | {
    "glue": "spark",
    "fabricspark": "spark",
    "impala": "hive",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "greenplum": "postgres",
    "alloydb": "postgres",
}

_MOVES_DATA = re.compile(
    r"\b(?:insert\s+(?:into|overwrite)|merge\s+into|delete\s+from|copy\s+into|unload\s*\("
    r"|(?:update|copy)\s+(?:\{\{[^}]*\}\}|\S+)\s+(?:(?:as\s+)?\w+\s+)?(?:set|from|to)\b"
    r"|create\s+(?:\w+\s+){0,3}(?:table|view)\s[^;]*?\b(?:as|clone)\b)",
    re.IGNORECASE,
)
_EXPRESSION = re.compile(r"\{\{-?([^{}]*?)-?\}\}")
_REFERENCE = re.compile(r"""(ref|source)\(\s*(?:['"]([^'"]+)['"]\s*,\s*)?['"]([^'"]+)['"]\s*\)""")
_NOT_A_PROJECT = re.compile(r"(?:^|/)(?:dbt_packages|dbt_modules|node_modules|site-packages)/")


class Artifacts(Struct):
    """The files of this pass, by path. Empty between passes."""

    texts: dict[str, str] = {}


class DbtProject(Format[NoOptions, Artifacts]):
    method = Method.STATIC
    capability = STATIC_CAPABILITY
    default_dialect = "postgres"
    state_type = Artifacts
    transports = ("path",)
    framing = Framing.WHOLE
    file_patterns = ("manifest.json", "catalog.json")
    together = True

    def decode(self, record: Record, state: Artifacts) -> Iterable[Fact]:
        if _NOT_A_PROJECT.search(record.where):
            return [Skip("file of an installed package")]
        state.texts[record.where] = record.text
        return ()

    def pause(self, state: Artifacts) -> Iterable[Fact]:
        texts, state.texts = state.texts, {}
        catalogs = sorted(path for path in texts if path.endswith("catalog.json"))
        manifests = sorted(texts.keys() - catalogs)
        columns: list[Fact] = []
        others: list[Fact] = []
        dialect = self.settings.dialect
        for path in manifests + catalogs:
            try:
                if not manifests:
                    raise BadRecord("no_manifest", "there is no manifest.json with it: run `dbt compile`")
                if path in catalogs:
                    columns += _columns(path, read_artifact(texts[path], Catalog), dialect)
                else:
                    manifest = read_artifact(texts[path], Manifest)
                    dialect = dialect_of_adapter(manifest.metadata.adapter_type or "") or self.settings.dialect
                    others += _Project(path, manifest, dialect).facts()
            except BadRecord as error:
                raw = excerpt(texts[path], EVIDENCE_LENGTH)
                others.append(Failure(raw=raw, where=path, error=error.error, message=str(error)))
        # Columns go first, for the SQL that reads them.
        return columns + others


def dialect_of_adapter(adapter: str) -> str:
    """Gives the dialect of a dbt adapter, or "" if the adapter is not known."""
    return _DIALECTS.get(adapter, "")


def _columns(path: str, catalog: Catalog, dialect: str) -> Iterator[Observation]:
    for unique_id, entry in (catalog.sources | catalog.nodes).items():
        parts = (entry.metadata.database, entry.metadata.schema, entry.metadata.name)
        name = ".".join(stored_name(part, dialect) for part in parts if part)
        ordered = sorted(entry.columns.values(), key=lambda column: column.index)
        # A field of a record is listed too, after the column that holds it.
        columns = tuple(
            stored_name(column.name, dialect)
            for column in ordered
            if "." not in column.name or column.name.partition(".")[0] not in entry.columns
        )
        yield Observation(
            raw=f"{name} ({', '.join(columns)})",
            where=path,
            basis=Basis.DECLARED,
            job=unique_id,
            producer=unique_id.partition(".")[2].partition(".")[0],
            writes=(Write(Lineage(name, Kind.CREATE, schema=columns)),),
        )


class _Project:
    def __init__(self, path: str, manifest: Manifest, dialect: str) -> None:
        self._path = path
        self._manifest = manifest
        self._nodes = manifest.sources | manifest.nodes
        self._dialect = dialect

    def facts(self) -> Iterator[Fact]:
        for unique_id, node in self._manifest.nodes.items():
            if node.config.enabled is False:
                yield Skip("disabled node")
            elif node.resource_type == "operation":
                code = node.compiled_code or node.compiled_sql or node.raw_code or node.raw_sql or ""
                yield from self._hooks(unique_id, node, [code])
            elif node.resource_type not in ("model", "snapshot", "seed"):
                yield Skip("node that builds no table")
            elif node.config.materialized == "ephemeral":
                yield Skip("ephemeral model")
            else:
                yield from self._hooks(unique_id, node, node.config.pre_hook or [])
                yield self._build(unique_id, node)
                yield from self._hooks(unique_id, node, node.config.post_hook or [])

    def _build(self, unique_id: str, node: Node) -> Observation:
        is_view = node.is_view
        kind = Kind.LOAD if node.resource_type == "seed" else Kind.VIEW if is_view else Kind.CTAS
        declared = Lineage(table_of(node, self._dialect), kind, self._upstreams(node))
        code = node.compiled_code or node.compiled_sql
        if code and node.language in ("sql", None):
            text = f"CREATE {'VIEW' if is_view else 'TABLE'} {self._relation(node)} AS {code}"
            return self._observation(unique_id, node, text, self._sql(node, text), declared)
        origin = ", ".join(declared.inputs) or node.original_file_path
        raw = f"{unique_id} builds {declared.target} from {origin}"
        return self._observation(unique_id, node, raw, None, declared)

    def _hooks(self, unique_id: str, node: Node, hooks: Iterable[Hook | str]) -> Iterator[Fact]:
        for hook in hooks:
            code = hook if isinstance(hook, str) else hook.sql
            if _MOVES_DATA.search(code):
                text = _EXPRESSION.sub(lambda match: self._evaluated(match[1].strip(), node) or match[0], code)
                yield self._observation(unique_id, node, text, self._sql(node, text))
            else:
                yield Skip("hook that moves no data")

    def _evaluated(self, expression: str, node: Node) -> str | None:
        """dbt renders a model's hooks only as it runs them. This knows the expressions that name tables."""
        if reference := _REFERENCE.fullmatch(expression):
            function, scope, name = reference.groups()
            found = [
                other
                for other in (self._manifest.nodes if function == "ref" else self._manifest.sources).values()
                if other.name == name and scope in (None, other.source_name or other.package_name)
            ]
            return self._relation(found[0]) if len(found) == 1 else None
        own = node.alias or node.name
        return {
            "this": self._relation(node),
            "this.database": node.database,
            "this.schema": node.schema,
            **dict.fromkeys(("this.name", "this.identifier", "this.table"), own),
        }.get(expression)

    def _observation(self, unique_id: str, node: Node, raw: str, sql: Sql | None, *own: Lineage) -> Observation:
        return Observation(
            raw=raw,
            where=node.original_file_path.removeprefix("./") or self._path,
            basis=Basis.DECLARED,
            producer=self._manifest.metadata.project_name or node.package_name,
            job=unique_id,
            sql=sql,
            writes=tuple(map(Write, own)),
            owner=node.owner if own else "",
        )

    def _sql(self, node: Node, text: str) -> Sql:
        return Sql(text, dialect=self._dialect, default_catalog=catalog_of(node, self._dialect))

    def _upstreams(self, node: Node) -> tuple[str, ...]:
        tables, seen, waiting = set(), set(), list(node.depends_on.nodes)
        while waiting:
            unique_id = waiting.pop()
            parent = self._nodes.get(unique_id)
            if parent is None or unique_id in seen:
                continue
            seen.add(unique_id)
            if parent.config.materialized == "ephemeral":
                waiting += parent.depends_on.nodes
            else:
                tables.add(table_of(parent, self._dialect))
        return tuple(sorted(tables))

    def _relation(self, node: Node) -> str:
        return node.relation_name or table_of(node, self._dialect)
