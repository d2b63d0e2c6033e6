"""Spline messages in the shape that the agent's source gives them. They are written here, not captured."""

NOON = 1_798_200_000_000  # 2026-12-25T12:00:00Z


def table_params(table):
    database, name = table.split(".")
    return {"table": {"identifier": {"table": name, "database": database}, "storage": "Storage()"}}


def location(table):
    return "hdfs://nn:8020/warehouse/{}.db/{}".format(*table.split("."))


def read(id, table, output):
    return {"id": id, "inputSources": [location(table)], "output": output, "params": table_params(table)}


def attribute(id, name, *children):
    return {"id": id, "name": name, "childRefs": [ref(child) for child in children]}


def ref(id):
    return {"__exprId" if id.startswith("expr") else "__attrId": id}


def plan(id="p1", target="dws.totals", **write):
    """SELECT o.id, o.amount * 2 AS total, 'x' AS tag FROM ods.orders o JOIN ods.users u ON o.id = u.uid"""
    return {
        "id": id,
        "name": "totals 2026-12-25",
        "operations": {
            "write": {
                "id": "op-0",
                "name": "InsertIntoHiveTable",
                "outputSource": location(target),
                "append": False,
                "childIds": ["op-1"],
                "params": table_params(target),
                **write,
            },
            "reads": [read("op-4", "ods.orders", ["attr-0", "attr-1"]), read("op-5", "ods.users", ["attr-2"])],
            "other": [
                {"id": "op-3", "name": "Join", "childIds": ["op-4", "op-5"], "params": {"condition": ref("expr-2")}},
                {"id": "op-2", "name": "Project", "childIds": ["op-3"], "output": ["attr-0", "attr-3", "attr-4"]},
                {"id": "op-1", "name": "Repartition", "childIds": ["op-2"]},
            ],
        },
        "attributes": [
            attribute("attr-0", "id"),
            attribute("attr-1", "Amount"),
            attribute("attr-2", "uid"),
            attribute("attr-3", "total", "expr-0"),
            attribute("attr-4", "tag", "expr-1"),
        ],
        "expressions": {
            "functions": [
                attribute("expr-0", "multiply", "attr-1", "expr-1"),
                attribute("expr-2", "equalto", "attr-0", "attr-2"),
            ],
            "constants": [{"id": "expr-1", "value": 2}],
        },
        "systemInfo": {"name": "spark", "version": "3.5.3"},
        "agentInfo": {"name": "spline", "version": "2.2.0"},
        "extraInfo": {"appName": "totals", "dataTypes": [{"name": "bulky"}], "originQuery": "insert into t select 1"},
    }


def event(plan_id="p1", at=NOON, **fields):
    extra = {"appId": "application_1_0001", "user": "etl"}
    return {"planId": plan_id, "timestamp": at, "durationNs": 5 * 10**9, "extra": extra, **fields}
