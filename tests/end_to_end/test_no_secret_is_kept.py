"""Plants a secret wherever users have one, and looks for it in all that linemon keeps or shows."""

import csv
import json
import re

import httpx
import msgspec
import pytest
from sqlalchemy import select

from collectors.framing.compression import zstd
from monitor.config import load_config
from monitor.service.backend import Backend
from monitor.store import Store, schema
from tests.collectors.test_secrets import SECRETS
from tests.support.receivers import refusing_address
from tests.support.seeds import SEEDS, format_of, run
from tests.support.serving import ANY_PORT, HOOK, eventually, records, running
from tests.support.site import Site
from tests.support.world import at, event
from tests.tui.driving import dashboard

SECRET = "Hunter2xHunter2x"
PATH = f"s3a://etl:{SECRET}@lake/orders"
JDBC = f"jdbc:mysql://db/shop?user=etl&password={SECRET}"
SQL = {
    "hive": [
        f"SET fs.s3a.secret.key={SECRET}",
        f"INSERT INTO dw.a PARTITION (source='{PATH}', token='{SECRET}') "
        f"SELECT aes_encrypt(x, '{SECRET}') x FROM ods.a",
        f"LOAD DATA INPATH '{PATH}' INTO TABLE dw.a",
        f"CREATE EXTERNAL TABLE dw.e (x int) LOCATION '{PATH}/e' TBLPROPERTIES ('hive.sql.dbcp.password'='{SECRET}')",
        "INSERT INTO dw.v_${env} SELECT aes_decrypt(x, '${k}') x FROM dw.a",
        "INSERT OVERWRITE DIRECTORY '${place}' SELECT x FROM dw.a",
    ],
    "spark": [
        f'CREATE TEMPORARY VIEW j USING jdbc OPTIONS (url "{JDBC}", dbtable "t", password "{SECRET}")',
        f'INSERT INTO dw.b SELECT aes_decrypt(x, "{SECRET}", "GCM") x FROM j JOIN parquet.`{PATH}` p',
    ],
    "trino": [f"CREATE TABLE dw.c WITH (location = '{PATH}/c') AS SELECT hmac_md5(x, to_utf8('{SECRET}')) x FROM dw.a"],
    "flink": [f"CREATE TABLE k (x INT) WITH ('properties.sasl.jaas.config' = 'Login required password=\"{SECRET}\";')"],
    "bigquery": [f"CREATE TABLE dw.d AS SELECT AEAD.ENCRYPT(FROM_BASE64('{SECRET}'), x, '') x FROM dw.a"],
    "snowflake": [
        f"COPY INTO dw.f FROM 's3://b/f' CREDENTIALS = (AWS_KEY_ID = 'id' AWS_SECRET_KEY = '{SECRET}')",
        f"INSERT INTO dw.f SELECT ENCRYPT(x, '{SECRET}') FROM dw.a",
        f"EXECUTE IMMEDIATE 'INSERT INTO dw.f SELECT ENCRYPT(x, ''{SECRET}'') FROM dw.a'",
        f"EXECUTE IMMEDIATE 'ALTER USER u SET PASSWORD = \\'{SECRET}\\''",
    ],
    "redshift": [f"UNLOAD ('SELECT x FROM dw.a') TO 's3://b/u' ACCESS_KEY_ID 'id' SECRET_ACCESS_KEY '{SECRET}'"],
    "postgres": [
        f"INSERT INTO dw.g SELECT pgp_sym_encrypt(x, '{SECRET}') FROM dblink('password={SECRET}', 'q') t(x text)",
        *(text.replace("§", SECRET) for text in SECRETS if "\n" not in text),
    ],
}
VARS = {"env": "prod", "k": SECRET, "db_password": SECRET, "place": PATH}
PROGRAMS = {
    "job.py": f"spark.sql(\"INSERT INTO dw.p SELECT aes_encrypt(x, '{SECRET}') FROM dw.a\")\n",
    "broken.py": f"password = '{SECRET}'\nprint 'INSERT INTO dw.p SELECT 1'\n",
    "job.sh": f"beeline -n etl -p {SECRET} --hivevar k={SECRET} "
    f"-e 'INSERT INTO dw.s SELECT aes_encrypt(x, \"${{k}}\") FROM dw.a'",
    "broken.sh": f"mysql -uetl -p{SECRET} -h db\nbeeline -n etl -p '{SECRET}' -e \"INSERT INTO dw.s SELECT 1",
}
COMMANDS = [
    *([name, *flag] for name in ("status", "tables", "gaps", "failures", "alerts") for flag in ([], ["--json"])),
    *(["report", "--format", kind] for kind in ("html", "md", "csv", "json")),
    *(["export", kind] for kind in ("openlineage", "prov")),
    *(["doctor"], ["check"], ["alerts", "test"], ["failures", "retry"]),
]


def found_in(text):
    return re.findall(rf".{{0,120}}{SECRET[:8]}", text, re.IGNORECASE | re.DOTALL)


def opened(value):
    """Any cell as text, with what it holds compressed unpacked."""
    if not isinstance(value, bytes | memoryview):
        return str(value)
    value = bytes(value)
    while value.startswith(b"\x28\xb5\x2f\xfd"):
        value = zstd.ZstdDecompressor().decompress(value)
    return value.decode("latin-1")


def all_stored(site):
    with Store(site.url) as store, store.read() as db:
        tables = schema.sources.metadata.sorted_tables
        return "\n".join(f"{t.name}: {opened(cell)}" for t in tables for row in db.execute(select(t)) for cell in row)


def hook_event(hours):
    one = event(hours, ["ods.a", {"namespace": JDBC, "name": "shop.t"}], ["dw.h"], job=f"load {JDBC}", producer=PATH)
    one["outputs"].append({"namespace": f"s3a://etl:{SECRET}@lake", "name": "/out"})
    one["run"]["facets"] = {
        "spark_properties": {"properties": {"spark.hadoop.fs.s3a.secret.key": SECRET}},
        "environmentVariables": {"environmentVariables": [{"name": "DB_PASSWORD", "value": SECRET}]},
        "errorMessage": {"message": f"cannot connect to {JDBC}"},
    }
    return one


def log_sources(folder):
    for dialect, statements in SQL.items():
        # Each once as it is, and once such that it fails.
        texts = [*statements, *(f"{text} ((" for text in statements)]
        rows = [{"end_time": at(1), "user": "etl", "job": f"from {PATH}", "sql": text} for text in texts]
        rows += [rows[0] | {"end_time": "never"}, rows[0] | {"end_time": f"password={SECRET}"}]
        (folder / f"{dialect}.jsonl").write_text(
            "".join(f"{json.dumps(row)}\n{json.dumps(row)[:-1]}\n" for row in rows)
        )
        with (folder / f"{dialect}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        (folder / f"{dialect}.sql").write_text(";\n".join(statements))
        common = {"dialect": dialect, "vars": VARS}
        yield {"name": f"{dialect}-log", "type": "query-log", "path": f"{dialect}.[cj]s*", **common}
        yield {"name": f"{dialect}-git", "type": "sql", "path": f"{dialect}.sql", **common}


def other_sources(folder, address):
    (folder / "jobs").mkdir()
    for name, text in PROGRAMS.items():
        (folder / "jobs" / name).write_text(text)
    (folder / "events.jsonl").write_text(f"{json.dumps(hook_event(1))}\n{json.dumps(hook_event(2))[:-1]}\n")
    # The statement never ends, and so stays in the decoder's state.
    (folder / "hive.log").write_text(
        f"2026-12-25T10:00:00,000  INFO [main] ql.Driver: Compiling command(queryId=q): "
        f"select aes_encrypt(x,\n'{SECRET}')\n"
    )
    (folder / "views.csv").write_text(f"table_name,view_definition\ndw.w,\"SELECT encrypt(x, '{SECRET}') FROM dw.a\"\n")
    login = f"etl:{SECRET}@{address}"
    return [
        {"name": "jobs", "type": "sql", "path": "jobs"},
        {"name": "events", "type": "openlineage", "path": "events.jsonl"},
        {"name": "posted", "type": "openlineage", "http": True},
        {"name": "server", "type": "hiveserver2-log", "path": "hive.log"},
        {"name": "views", "type": "information-schema", "path": "views.csv", "tables": ["dw.w"]},
        {"name": "metastore", "type": "hive-metastore", "url": f"postgresql://{login}/hive?sslpassword={SECRET}"},
        {"name": "catalog", "type": "marquez", "url": f"http://{login}", "token": SECRET},
        {"name": "remote", "type": "query-log", "path": f"ftp://{login}/log.csv"},
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    with refusing_address() as address:
        site = Site(
            folder,
            *log_sources(folder),
            *other_sources(folder, address),
            window="1000d",
            server=ANY_PORT | {"token": SECRET},
            route=[
                {"webhook": f"http://etl:{SECRET}@{address}/{SECRET}"},
                {"alertmanager": f"http://{address}/{SECRET}"},
            ],
        )
        site.collected = site.run("collect")
        yield site


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_lineage_is_whole_without_the_secrets(site):
    assert sorted(re.findall(r"source (\S+):", site.collected.err)) == ["catalog", "metastore", "remote"]
    tables = site.tables()
    assert [tables[name]["upstreams"] for name in ("dw.v_prod", "dw.d")] == [["dw.a"], ["dw.a"]]
    assert ["dw.a.x", "dw.c.x"] in site.json("table", "dw.c")["columns"]
    # These are only in a raw record, a failure and a decoder's state, so the search does see inside those.
    stored = all_stored(site)
    for text in (json.dumps(hook_event(1)).replace(SECRET, "***"), "print 'INSERT INTO dw.p", "sql_lines"):
        assert text in stored
    assert found_in(stored) == []


@pytest.mark.parametrize("command", [["status"], ["doctor"], ["collect"], ["db", "backup", "copy.db"]])
def test_a_store_that_cannot_be_reached_is_named_without_its_password(tmp_path, command):
    with refusing_address() as address:
        url = f"postgresql://etl:{SECRET}@{address}/db?sslpassword={SECRET}"
        ran = Site(tmp_path, HOOK, store={"url": url}).run(*command)
    assert ran.status != 0
    assert found_in(ran.out + ran.err) == []


def test_no_command_shows_one(site):
    commands = [*COMMANDS, *([verb, name, "--json"] for name in site.tables() for verb in ("table", "lineage"))]
    commands.append(["parse", *site.folder.glob("*.sql"), site.folder / "jobs", "--var", f"k={SECRET}"])
    for command, ran in [("collect", site.collected), *((command, site.run(*command)) for command in commands)]:
        assert ran.status in (0, 1) and ran.out + ran.err, (command, ran.err)
        assert found_in(ran.out + ran.err) == [], command


def test_the_service_logs_serves_and_stores_none(site):
    with running(site) as process, httpx.Client(base_url=process.url, trust_env=False, timeout=60) as client:
        client.headers["Authorization"] = f"Bearer {SECRET}"
        for body in (json.dumps(hook_event(3)), json.dumps(hook_event(4))[:-1]):
            assert found_in(client.post("/sources/posted", content=body).text + all_stored(site)) == []
        eventually(lambda: records(site)["posted"])
        assert found_in(client.get("/metrics").text + client.get("/healthz").text) == []
    assert found_in(process.log.read_text()) == []
    assert found_in(all_stored(site)) == []


@pytest.mark.anyio
async def test_the_dashboard_shows_none(site):
    with Backend(load_config(site.config)) as backend:
        async with dashboard(backend, (250, 60)) as user:
            for key in "12345":
                for pressed in (key, "enter", "escape"):
                    await user.press(pressed)
                    assert found_in("\n".join(user.lines)) == []


@pytest.mark.parametrize("type_name", sorted(SEEDS))
def test_no_decoder_carries_a_url_past_the_masking(type_name):
    """Each name, path and value of each record in turn becomes a URL with a password."""
    format = format_of(type_name)
    for seed in SEEDS[type_name]:
        for index, (where, text) in enumerate(seed):
            for place in list(re.finditer(r'(?<=")[\w./:@-]+(?=\\?"[^:])|\w+://[\w./:-]+|(?<==)[\w-]+', text))[:60]:
                # These decoders take a table's name apart, and their engines allow no URL there.
                if re.search(r'(?:relation_name|_id|Id|_table)\\?": ?[\\"\w.]*$', text[: place.start()][-60:], re.I):
                    continue
                changed = where, text[: place.start()] + PATH + text[place.end() :]
                kept = run(format, [*seed[:index], changed, *seed[index + 1 :]])
                assert found_in(msgspec.json.encode(kept).decode()) == []
