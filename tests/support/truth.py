"""Reads the `truth.json` of a Hive or Spark capture as linemon tells it, with its scratch table passed through."""

SCRATCH = "dws.tmp_user_rank"


def true_upstreams(truth):
    tables = truth["tables"]
    return {
        name: sorted(
            one for each in table["upstreams"] for one in (tables[each]["upstreams"] if each == SCRATCH else [each])
        )
        for name, table in tables.items()
        if table["exists_at_end"]
    }


def true_column_edges(truth):
    edges = {
        (source, target.replace("ads_top_user_new", "ads_top_user"))
        for statement in truth["statements"]
        if statement["status"] == "success"
        for target, sources in statement["columns"].items()
        for source in sources
    }
    edges |= {(source, far) for source, near in edges for via, far in edges if via == near and SCRATCH in via}
    return {edge for edge in edges if SCRATCH not in edge[0]}
