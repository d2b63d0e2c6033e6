import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.secrets import mask

SECRETS = [
    "CREATE USER u IDENTIFIED BY '§'",
    "COPY t FROM 's3://b/k' CREDENTIALS 'aws_access_key_id=AK;aws_secret_access_key=§'",
    "COPY INTO t FROM @s CREDENTIALS = (AWS_SECRET_KEY = '§')",
    "CREATE TABLE t (a int) WITH ('user' = 'u', 'password' = '§')",
    'CREATE TABLE t USING jdbc OPTIONS (user "u",\npassword "§")',
    "select 1;\nSET fs.s3a.secret.key=§;\nselect 2",
    "SET hivevar:db_password = §;",
    "jdbc:mysql://h/db?user=u&password=§&ssl=true",
    "postgresql://u:§@h:5432/db",
    '{"spark.hadoop.fs.azure.account.key.x.dfs.core.windows.net": "§", "n": 1}',
    '.option("password", "§")',
    "Authorization: Bearer §",
    "password=§",
    "connecting with password=§ to h",
    "export PGPASSWORD=§",
    "sqoop import --username u --password § --table t",
    "<name>javax.jdo.option.ConnectionPassword</name><value>§</value>",
    "SELECT aes_encrypt(phone, '§') FROM t WHERE a = 'b'",
    'SELECT base64(AES_DECRYPT (unbase64(concat(a, b)),\n"§")), "c" FROM t',
    "SELECT try_aes_decrypt(a, unhex('§')), 'c' FROM t",
    """SELECT pgp_sym_encrypt("Phone"::text, '§'), encrypt("a", "key column") FROM t""",
    "SELECT DECRYPT_RAW(a, to_binary('§'), iv), hmac_sha256(to_utf8(a), to_utf8('§')) FROM t",
    'SELECT AEAD.ENCRYPT(FROM_BASE64("§"), a, b), KEYS.ADD_KEY_FROM_RAW_BYTES(k, kind, b"§") FROM t',
    "SELECT EncryptByPassPhrase(N'§', a), crypt('§', salt) FROM t",
    "ALTER USER u SET PASSWORD = $$§$$",
    "ALTER ROLE u PASSWORD E'§'",
    "SET hivevar:aes_key=§;",
    "EXECUTE IMMEDIATE 'SELECT encrypt(a, ''§'') FROM t'",
    "EXECUTE IMMEDIATE 'ALTER USER u SET PASSWORD = \\'§\\''",
    "SELECT * FROM dblink('password=§ host=h', 'q')",
    '[{"name": "DB_PASSWORD", "value": "§"}, {"name": "HOME", "value": "x"}]',
    "beeline -u url -n etl -p '§' -f x.sql",
    "/bin/mysql -uetl -p§ shop",
    "curl -s -u etl:§ url",
    "select 1;\nexport PGPASSWORD=§",
    "at a.B.c(B.java:1)\n" * 30 + "Cannot log in with password=§",
    "/w/t/source=s3a%3A%2F%2Fetl%3A§@lake/part-0",
    "Driver=x;Pwd=§;Uid=u",
    "https://§§§@git.example.com/r.git",
    "wasbs://c@a.blob.core.windows.net/x?sv=1&sig=§&se=2",
    "-----BEGIN RSA PRIVATE KEY-----\n§-----END RSA PRIVATE KEY-----",
    "SET PASSWORD FOR 'loader'@'%' = '§' REPLACE '§'",
    "SET PASSWORD FOR loader = PASSWORD('§')",
    "SET PASSWORD = PASSWORD('§')",
    "ALTER USER u IDENTIFIED BY '§' REPLACE '§'",
    "CREATE DATABASE LINK l CONNECT TO u IDENTIFIED BY § USING 'db'",
    "SET spark.redis.auth=§ ; SELECT 1",
    "UPDATE u SET name = 'n', [password] = N'§', `api_key` = '§', password_hash = md5('§') WHERE id = 1",
    "SELECT a FROM u WHERE token IN ('§', '§') OR u.secret <> '§' OR pwd LIKE '§' OR pwd == '§' OR b = 'c'",
    "INSERT INTO u (id, password, note, `api_key`) VALUES (f(1, 2), '§', 'a, (b', '§'),\n(2, md5('§'), '', '§')",
    'INSERT INTO u ("id", "password") VALUES (ARRAY[1, 2], \'§\')',
    "INSERT INTO u (id, token) SELECT 'a', '§' FROM t WHERE b IN ('c', 'd')",
    "MERGE INTO u USING s ON a = b WHEN NOT MATCHED THEN INSERT (id, secret) VALUES (s.id, '§')",
    "ALTER TABLE t SET TBLPROPERTIES ('es.net.http.auth.pass' = '§', 'a' = 'b')",
    '["sqoop", "--password", "§", "--table", "t"]',
    "run(['job', '--api-key', '§'])",
    '["beeline", "-n", "etl", "-p", "§"]',
    '["mysql", "-uetl", "-p§"]',
    '["curl", "-u", "etl:§"]',
    "curl -H 'X-Api-Key: §' -H 'X-Auth-Token:§' -H 'Accept: text/csv' url",
    "GET /\nOcp-Apim-Subscription-Key: §\nHost: h",
    '[{"value": "x", "name": "HOME"}, {"value": "§", "name": "DB_PASSWORD"}]',
    '[{"Key": "api.token", "type": "text", "Value": "§"}, {"Key": "a", "Value": "b"}]',
    "env=[{'value': '§', 'hidden': True, 'key': 'secret'}]",
    "SELECT a FROM mysql('h:3306', 'db', 't', '§', '§') WHERE b = 'c'",
    "CREATE DATABASE d ENGINE = PostgreSQL ('h', 'db', 'u', '§')",
    "SELECT a FROM remoteSecure('h', db.t, 'u', '§')",
    "SELECT a FROM s3('https://b/k', '§', '§', 'CSVWithNames', 'a Int8')",
    "SELECT a FROM s3Cluster('c', 'https://b/k', '§', '§', '§', 'Parquet')",
    "SELECT a FROM azureBlobStorage('https://a', 'box', 'k', 'account', '§', 'CSV')",
    "SELECT a FROM OPENROWSET('SQLOLEDB', 'h'; 'u'; '§', 'SELECT a FROM t')",
    "SELECT a FROM OPENROWSET('MSOLEDBSQL', 'Server=h;UID=u;PWD=§;', 'SELECT a FROM t')",
    "SELECT a FROM dblink('host=h port=5432 password=§', 'q') t(a int)",
    "EXEC sp_addlinkedsrvlogin 'h', 'false', NULL, 'u', '§'",
]
HARMLESS = [
    "SELECT token, password FROM t JOIN u ON password = u.password WHERE token=u.token",
    "UPDATE t\nSET password = other, token=next_token WHERE id = 1",
    "SELECT a FROM t WHERE kind IN ('password', 'token') AND partition_key = 'x'",
    "SELECT CASE WHEN kind = 'token' THEN 'a' END, 'secret' \"b\" FROM t",
    "SELECT token \"t\", secret 's' FROM t WHERE a=1 AND token=b",
    "MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN UPDATE SET token=u.token",
    '{"name": "password", "token": null, "secret": 5, "fields": ["token", "id"]}',
    "abfss://box@account.dfs.core.windows.net/x hdfs://h:8020/a@b",
    "SET password=${secret}",
    '{"table": "orders", "authorization": "etl"}',
    "SELECT is_encrypted('a'), encrypt(a, key_column), 'b', encryption('c') FROM script WHERE d = 'e'",
    '{"sources": [["app.access_token","id"]]}',
    "SELECT a FROM t WHERE token = '' AND b = 'c' OR password <> ''",
    "beeline -n etl -p $PASSWORD; mysql -p shop",
    "UPDATE t SET " + "a=b, " * 100 + "token=u.token",
    '{"@class": "a", "keys.x": "b", "password": "", "c": "d"}',
    "INSERT INTO u (id, password) SELECT 'a', password FROM t WHERE b IN ('c', 'd')",
    "INSERT INTO u (id, token) VALUES ('a', (SELECT t FROM read_csv('/in/t.csv')))",
    'UPDATE t SET user=u.name, token=u.token, password = "u"."password" WHERE token IN (SELECT \'a\')',
    "SELECT a FROM s3('https://b/k', 'CSV', 'a Int8') JOIN s3('https://b/l', NOSIGN, 'TSV') ON author = 'x'",
    "SELECT a FROM OPENROWSET(BULK 'f.csv', FORMAT = 'CSV') r; SELECT 'a'; SELECT 'b'",
    '["job", "--ask-password", "--table", "t"]',
    '[{"name": "password", "type": "string"}, {"value": "x", "name": "id"}]',
]


def in_json(text, depth):
    return in_json(json.dumps({"sql": text, "n": "x"}), depth - 1) if depth else text


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked_once_and_nothing_else_changes(text, depth):
    masked = mask(in_json(text.replace("§", "Hunter2x"), depth))
    assert "Hunter2x" not in masked
    assert mask(masked) == masked
    if "CREDENTIALS '" not in text:
        assert masked == in_json(re.sub("§+", "***", text), depth)


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked_in_a_csv_cell_and_in_json_that_was_cut_off(text):
    text = text.replace("§", "Hunter2x")
    assert "Hunter2x" not in mask('1,"' + text.replace('"', '""') + '",ok')
    assert "Hunter2x" not in mask(in_json(text, 1)[:-3])


def test_a_url_is_masked_where_json_escapes_its_slashes():
    assert json.loads(mask(r'{"url": "mysql:\/\/u:Hunter2x@h\/db"}')) == {"url": "mysql://u:***@h/db"}


def test_calls_that_never_close_do_not_each_search_all_the_others():
    assert mask("encrypt(a, " * 20_000 + "'Hunter2x'").endswith("'***'")


def test_a_number_stays_a_number():
    sql = "INSERT INTO u (id, passcode) VALUES (12345, {0}); UPDATE u SET a = 12345, password = {0} WHERE token={0}"
    assert mask(sql.format(987654)) == sql.format("000")


@pytest.mark.parametrize(
    "piece", ["(password) values (", "mysql('a', ", "token in (", '"value":"a","name":"token",', "sp_addlogin 1, "]
)
def test_lists_that_never_close_do_not_each_search_all_the_others(piece):
    assert mask(piece * 5_000 + "; password='Hunter2x'").endswith("'***'")


def test_a_secret_that_begins_like_the_mask_is_masked():
    assert mask("PASSWORD '*Hunter2x'") == "PASSWORD '***'"


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("secret", ["it''s", "it\\'s", 'a"b', "a b;c"])
def test_quotes_inside_a_secret_do_not_end_it(secret, depth):
    assert mask(in_json(f"(password '{secret}', a 'b')", depth)) == in_json("(password '***', a 'b')", depth)


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("text", HARMLESS)
def test_columns_and_names_are_left_alone(text, depth):
    assert mask(in_json(text, depth)) == in_json(text, depth)


PIECES = [
    "password",
    "set ",
    "encrypt(",
    "(token) values (",
    "s3(",
    "-",
    "value",
    "identified by ",
    "a://u:",
    "@h",
    "=",
    ":",
    ",",
    " ",
    "'",
    '"',
    "\\",
    "\n",
    "x",
    ";",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=9).map("".join)


@settings(max_examples=1000)
@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS, max_size=2), max_size=3))
def test_masked_json_keeps_its_shape(document):
    masked = mask(json.dumps(document))
    assert len(json.loads(masked, object_pairs_hook=list)) == len(document)
    assert mask(masked) == masked
