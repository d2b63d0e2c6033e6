-- case: branches, loops and handlers
DECLARE n INT64 DEFAULT (SELECT max(a) FROM z);
IF EXISTS (SELECT 1 FROM z) THEN INSERT t (a) SELECT a FROM x.s; ELSEIF n > 1 THEN BEGIN TRANSACTION; DELETE t WHERE true; COMMIT TRANSACTION;
ELSE outer_loop: WHILE n < 3 DO SET n = n + 1; INSERT u (a, b) SELECT a, n FROM x.s; END WHILE; END IF;
BEGIN SELECT 1; EXCEPTION WHEN ERROR THEN INSERT e (m) VALUES (@@error.message); END;
-- > insert t < x.s | a=x.s.a
-- > delete t
-- > insert u < x.s | a=x.s.a
-- > insert e
-- case: a procedure and dynamic SQL
CREATE OR REPLACE PROCEDURE x.p(IN day STRING) OPTIONS (strict_mode = false) BEGIN
EXECUTE IMMEDIATE FORMAT("""INSERT x.t (a) SELECT b FROM x.s_%s""", day); END;
CALL x.p('1');
-- > insert x.t < x.s_* | a=x.s_*.b
-- > insert x.t < x.s_* | a=x.s_*.b
-- case: wildcards, decorators and dashes
CREATE TABLE my-project.x.t PARTITION BY DATE(ts) CLUSTER BY a OPTIONS (description = 'AS SELECT') AS
SELECT a FROM `p.x.ev_*` WHERE _TABLE_SUFFIX > '1' UNION ALL SELECT b FROM `p`.x.`s$20240101` FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP();
-- > ctas my-project.x.t < p.x.ev_* p.x.s | a=p.x.ev_*.a+p.x.s.b
-- case: arrays and structs
CREATE TABLE t AS SELECT (SELECT value.int_value FROM UNNEST(params) WHERE key = 'a') AS a, ARRAY(SELECT AS STRUCT i.p, o.q FROM o.items i) AS b,
STRUCT(c AS z) AS c, DATE_TRUNC(ts, WEEK(MONDAY)) AS w, SAFE.PARSE_DATE('%F', e) AS e, NET.HOST(h) AS h FROM x.s o;
-- > ctas t < x.s | a=x.s.params b=x.s.items+x.s.q c=x.s.c w=x.s.ts e=x.s.e h=x.s.h
-- case: a model is no table
CREATE TABLE t AS SELECT * FROM ML.PREDICT(MODEL `x.m`, (SELECT a FROM x.s));
CREATE TABLE u AS SELECT a FROM APPENDS(TABLE x.s, NULL, NULL);
-- > ctas t < x.s
-- > ctas u < x.s | a=x.s.a
-- case: pipe syntax
CREATE TABLE t AS FROM x.s AS s |> JOIN x.u AS u ON s.k = u.k |> WHERE s.a > 1 |> AGGREGATE SUM(s.a) AS n GROUP BY u.g |> RENAME g AS h |> ORDER BY n;
-- > ctas t < x.s x.u | h=x.u.g n=x.s.a
-- case: copies, exports and loads
CREATE SNAPSHOT TABLE t CLONE x.s; CREATE TABLE u COPY x.s; CREATE TABLE v LIKE x.s;
EXPORT DATA OPTIONS (uri = 'gs://b/o/*.csv', format = 'CSV') AS SELECT a FROM x.s;
LOAD DATA OVERWRITE w FROM FILES (format = 'CSV', uris = ['gs://b/i']);
-- > ctas t < x.s
-- > ctas u < x.s
-- > create v
-- > insert gs://b/o/*.csv < x.s
-- > load w < gs://b/i
-- case: insert row, and a whole row as a value
-- schema: x.s a b
-- schema: t p q
MERGE t USING x.s ON FALSE WHEN NOT MATCHED THEN INSERT ROW WHEN NOT MATCHED BY SOURCE THEN DELETE;
CREATE TABLE u AS SELECT * REPLACE (b AS a), TO_JSON_STRING(r) AS j FROM x.s r;
-- > merge t < x.s | p=x.s.a q=x.s.b
-- > ctas u < x.s | a=x.s.b b=x.s.b j=x.s.a+x.s.b
-- case: a pivot and a union by name
CREATE TABLE t AS SELECT * FROM (SELECT k, q, v FROM x.s) PIVOT (SUM(v) AS n FOR q IN ('Q1'));
CREATE TABLE u AS SELECT a, b FROM x.s FULL OUTER UNION ALL BY NAME SELECT b, c FROM x.v;
-- > ctas t < x.s | k=x.s.k n_q1=x.s.v
-- > ctas u < x.s x.v | a=x.s.a b=x.s.b+x.v.b c=x.v.c
-- case: a struct as the whole row
CREATE TABLE t AS SELECT AS VALUE STRUCT(a AS p) FROM x.s;
-- > ctas t < x.s | p=x.s.a
-- case: a bare name is the table's before an aliased array's
CREATE TABLE t AS SELECT id, tag FROM x.s, UNNEST(tags) AS tag;
-- > ctas t < x.s | id=x.s.id tag=x.s.tags
-- case: a federated query reads tables that are not named
CREATE TABLE t AS SELECT a FROM EXTERNAL_QUERY('c', 'SELECT a FROM s');
-- > ctas t < * |
-- case: the latest row of each group
-- schema: x.s k ts
CREATE TABLE t AS SELECT AS VALUE ARRAY_AGG(r ORDER BY ts DESC LIMIT 1)[OFFSET(0)] FROM x.s r GROUP BY k;
-- > ctas t < x.s | k=x.s.k ts=x.s.ts
-- case: a snapshot of an earlier time
CREATE SNAPSHOT TABLE t CLONE s FOR SYSTEM_TIME AS OF TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 DAY);
-- > ctas t < s
