-- case: a materialized view with options
CREATE MATERIALIZED VIEW v GRACE PERIOD INTERVAL '1' HOUR COMMENT 'x' WITH (format = 'ORC') AS SELECT a FROM s FOR VERSION AS OF 1;
CREATE VIEW w SECURITY INVOKER AS SELECT a FROM "S";
-- > ctas v < s | a=s.a
-- > view w < s | a=s.a
-- case: arrays are unnested side by side
USE c.x;
CREATE TABLE t (p, q) AS SELECT i, j FROM s CROSS JOIN UNNEST(a, b) WITH ORDINALITY u (i, j, n) WITH DATA;
-- > ctas c.x.t < c.x.s | p=c.x.s.a q=c.x.s.b
-- case: a prepared statement writes when it is executed
PREPARE p FROM INSERT INTO t (a) SELECT b FROM s WHERE c = ?;
EXECUTE p USING 1;
CALL system.sync_partition_metadata('a', 'b', 'FULL');
-- > insert t < s | a=s.b
-- case: a table function over a table
CREATE TABLE t AS SELECT a FROM TABLE(exclude_columns(input => TABLE(s), columns => DESCRIPTOR(b)));
-- > ctas t < s | a=s.a
-- case: an inline function
INSERT INTO t (a) WITH FUNCTION f(x int) RETURNS int RETURN x * 2 SELECT f(b) FROM s;
-- > insert t < s | a=s.b
-- case: aggregates with filters and order
CREATE TABLE t AS SELECT sum(a) FILTER (WHERE b) x, listagg(c, ',') WITHIN GROUP (ORDER BY e) y, reduce(f, 0, (p, q) -> p + q, p -> p) z FROM s;
-- > ctas t < s | x=s.a y=s.c z=s.f
-- case: merge with values by position
-- schema: t k v
MERGE INTO t USING s ON t.k = s.k WHEN NOT MATCHED THEN INSERT VALUES (s.k, w);
-- > merge t < s | k=s.k v=s.w
-- case: a lateral subquery and JSON_TABLE
CREATE TABLE t AS SELECT l.m, j.n FROM s, LATERAL (SELECT max(u.v) + s.a AS m FROM u) l, JSON_TABLE(s.doc, 'lax $' COLUMNS (n int PATH 'lax $.n')) j;
-- > ctas t < s u | m=s.a+u.v n=s.doc
-- case: Athena's external functions
USING EXTERNAL FUNCTION f(x VARCHAR) RETURNS VARCHAR LAMBDA 'fn' INSERT INTO t SELECT f(a) AS a FROM s WHERE n > 10_000;
-- > insert t < s | a=s.a
