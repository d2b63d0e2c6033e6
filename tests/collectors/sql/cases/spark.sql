-- case: hints, time travel and files
INSERT INTO spark_catalog.d.t (a, b) SELECT /*+ BROADCAST(p) */ s.a, p.b FROM s VERSION AS OF 3 JOIN parquet.`/p/q` p ON s.k = p.k;
-- > insert t < /p/q s | a=s.a b=/p/q.b
-- case: by name and replace where
INSERT INTO t BY NAME SELECT b, a FROM s;
INSERT INTO t REPLACE WHERE dt IN (1, 2) SELECT b FROM s TIMESTAMP AS OF '2024-01-01';
-- > insert t < s | b=s.b a=s.a
-- > insert t < s
-- case: a variable as a name
DECLARE OR REPLACE VARIABLE n STRING DEFAULT 's';
INSERT INTO IDENTIFIER('x.' || 't') (a) SELECT b FROM IDENTIFIER(n);
-- > insert x.t < s | a=s.b
-- case: a global temporary view over files
CREATE TEMPORARY VIEW f USING csv OPTIONS (path '/in/f');
CREATE GLOBAL TEMP VIEW g AS SELECT a FROM f;
CREATE TABLE t USING delta AS SELECT * FROM global_temp.g;
-- > ctas t < /in/f | a=/in/f.a
-- case: merge with every kind of branch
MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT k, v FROM s) x ON t.k = x.k
WHEN MATCHED AND CASE WHEN v THEN 1 END = 1 THEN DELETE WHEN NOT MATCHED BY TARGET THEN INSERT (k) VALUES (k)
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET t.gone = true;
-- > merge t < s | k=s.k gone=
-- case: lambdas, stack and a semi join
CREATE TABLE t AS SELECT transform(xs, x -> x + n) AS ys, stack(2, 'a', a, 'b', b) AS (k, v) FROM s LEFT SEMI JOIN u ON s.i = u.i;
-- > ctas t < s u | ys=s.n+s.xs k= v=s.a+s.b
-- case: a lateral view without aliases, then a join
CREATE TABLE t AS SELECT e.col, u.z FROM s LATERAL VIEW OUTER explode(s.xs) e JOIN u ON u.k = e.col;
-- > ctas t < s u | col=s.xs z=u.z
-- case: pipe syntax
CREATE TABLE t AS FROM s |> WHERE a > 1 |> SELECT a, b, c |> SET a = b |> DROP c;
-- > ctas t < s | a=s.b b=s.b
-- case: clones and change feeds
CREATE OR REPLACE TABLE t SHALLOW CLONE s;
INSERT INTO u (a) SELECT a FROM table_changes('s', 2);
INSERT INTO v TABLE s;
INSERT INTO w FROM s SELECT a;
-- > ctas t < s
-- > insert u < s | a=s.a
-- > insert v < s
-- > insert w < s | a=s.a
-- case: a CTE shadows a table only after it is defined
INSERT INTO t (a) WITH s AS (SELECT b AS a FROM s) SELECT a FROM s;
-- > insert t < s | a=s.b
-- case: a table addressed by its path
MERGE INTO delta.`/lake/t` t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET v = s.v;
-- > merge /lake/t < s | v=s.v
-- case: a path into a variant
CREATE TABLE t AS SELECT a:b.c::string AS x FROM s;
-- > ctas t < s | x=s.a
-- case: a table from a query, without AS
CREATE TABLE t WITH c AS (SELECT a FROM s) SELECT a FROM c;
CREATE TABLE u USING delta FROM s SELECT a;
-- > ctas t < s | a=s.a
-- > ctas u < s | a=s.a
-- case: a clone of an earlier version
CREATE TABLE t SHALLOW CLONE s VERSION AS OF 3;
-- > ctas t < s
-- case: a lateral view without AS, and a lenient cast
INSERT INTO t SELECT p, q?::int AS q FROM s LATERAL VIEW OUTER inline(pairs) x p, q WHERE p > 0;
-- > insert t < s | p=s.pairs q=s.pairs
-- case: a pipeline's own tables and flows
-- schema: feed id v op n
CREATE LIVE TABLE a AS SELECT id FROM s;
CREATE FLOW f AS INSERT INTO b BY NAME SELECT id FROM STREAM(LIVE.a);
APPLY CHANGES INTO LIVE.c FROM STREAM(feed) KEYS (id) APPLY AS DELETE WHEN op = 'D' SEQUENCE BY n
COLUMNS * EXCEPT (op, n) STORED AS SCD TYPE 2;
CREATE FLOW g AS AUTO CDC INTO e FROM STREAM(feed) KEYS (id) SEQUENCE BY n COLUMNS (id, op);
-- > ctas a < s | id=s.id
-- > insert b < a | id=a.id
-- > merge c < feed | id=feed.id v=feed.v
-- > merge e < feed | id=feed.id op=feed.op
-- case: outside a pipeline, live is a schema
CONVERT TO DELTA s; GENERATE symlink_format_manifest FOR TABLE s; INSERT INTO t SELECT a FROM live.s;
-- > insert t < live.s | a=live.s.a
