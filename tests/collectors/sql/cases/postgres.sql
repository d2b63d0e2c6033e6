-- case: rows moved by a writable CTE
WITH m AS (DELETE FROM s WHERE old RETURNING *) INSERT INTO t (a) SELECT b FROM m;
-- > delete s
-- > insert t < s | a=s.b
-- case: an upsert
INSERT INTO t AS x (k, v) SELECT a, b FROM s ON CONFLICT (k) DO UPDATE SET w = EXCLUDED.v + 1 WHERE x.v IS DISTINCT FROM EXCLUDED.v RETURNING k;
-- > insert t < s | k=s.a v=s.b w=s.b
-- case: psql commands and inline data
\set src s
COPY u (a) FROM stdin;
it's; data
\.
\copy (SELECT a FROM s) TO '/tmp/o.csv' CSV
CREATE TEMP TABLE m ON COMMIT DROP AS SELECT a::int FROM :src WHERE b = :'x';
CREATE UNLOGGED TABLE "T" AS TABLE m;
-- > load u
-- > insert /tmp/o.csv < s
-- > ctas T < s | a=s.a
-- case: an anonymous block
DO $do$ <<main>> DECLARE r record; n int := 0; BEGIN
FOR r IN SELECT x FROM z LOOP EXECUTE format('INSERT INTO %I (a) SELECT b FROM s', 't_' || r.x); END LOOP;
IF NOT FOUND THEN RAISE NOTICE 'a;b'; ELSE UPDATE u SET (a, b) = (SELECT p, q FROM s WHERE s.k = u.k); END IF; END $do$;
-- > insert t_* < s | a=s.b
-- > update u < s | a=s.p b=s.q
-- case: functions in FROM
CREATE TABLE t AS SELECT DISTINCT ON (s.k) e.key, g, x.a, el->>'n' AS n, w FROM ONLY s, LATERAL jsonb_each(s.doc) e, generate_series(1, s.n) g,
jsonb_to_recordset(s.rs) AS x(a int), jsonb_array_elements(s.els) el, unnest(s.ws) w;
-- > ctas t < s | key=s.doc g=s.n a=s.rs n=s.els w=s.ws
-- case: recursive columns that feed one another
CREATE TABLE t AS WITH RECURSIVE r (a, b, c) AS (SELECT x, y, z FROM s UNION ALL SELECT b, c, c FROM r) CYCLE a SET seen USING trail SELECT a FROM r;
-- > ctas t < s | a=s.x+s.y+s.z
-- case: a function's body and a self-join in an update
CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ UPDATE t SET a = o.b FROM t o JOIN s USING (k) WHERE o.k = t.p $$;
SELECT f();
-- > update t < s t | a=t.b
-- > update t < s t | a=t.b
-- case: ordered sets, named windows and rows from
CREATE TABLE t AS SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a) m, sum(b) OVER w AS n, z.p FROM s, ROWS FROM (unnest(s.x), unnest(s.y)) z (p, q) WINDOW w AS (PARTITION BY k) ;
-- > ctas t < s | m=s.a n=s.b p=s.x
-- case: no data and a rename
CREATE TABLE x.t AS SELECT a FROM s WITH NO DATA; ALTER TABLE x.t RENAME TO u; DROP TABLE a, b CASCADE;
-- > create x.t
-- > rename x.u < x.t
-- > drop a
-- > drop b
-- case: a temporary table does not hide a qualified one
CREATE TEMP TABLE t (LIKE d.t); INSERT INTO t (a) SELECT b FROM s; INSERT INTO d.t (a) SELECT a FROM t;
-- > insert t < s | a=s.b
-- case: a trigger function's assignments
CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN NEW.b := 1; n = 3; INSERT INTO t (a) SELECT b FROM s; RETURN NEW; END $$ LANGUAGE plpgsql;
CREATE TRIGGER g BEFORE INSERT ON s FOR EACH ROW EXECUTE FUNCTION f();
-- > insert t < s | a=s.b
-- case: rows returned by an update
WITH u AS (UPDATE s SET f = true FROM q WHERE q.k = s.k RETURNING s.a, q.b) INSERT INTO t (a, b) SELECT a, b FROM u;
-- > update s < q | f=
-- > insert t < q s | a=s.a b=q.b
-- case: a temporary table that failed is not taken for a permanent one
CREATE TEMP TABLE m AS SELECT a b c FROM s; INSERT INTO t (a) SELECT a FROM m;
-- > error syntax
-- > insert t < * |
-- case: altered columns change where an insert's values go
CREATE TABLE m (a int, b int); ALTER TABLE m ADD UNIQUE (b), DROP COLUMN a, ADD COLUMN c int; ALTER TABLE m RENAME b TO z;
INSERT INTO m SELECT x, y FROM s;
-- > create m
-- > alter m
-- > alter m
-- > insert m < s | z=s.x c=s.y
-- case: an extension's operators
CREATE TABLE t AS SELECT a <#> b AS near, c |>> e AS above FROM s WHERE name <% 'x' ORDER BY a USING <;
-- > ctas t < s | near=s.a+s.b above=s.c+s.e
-- case: grouped digits and continued strings
CREATE TABLE t AS SELECT a * 1_000.000_1 AS a, E'one '
'two' AS b FROM s \crosstabview
ANALYSE t; UNLISTEN *; SECURITY LABEL ON TABLE t IS NULL;
-- > ctas t < s | a=s.a b=
-- > alter t
-- case: a write inside a CTE of a new table needs no semicolon
CREATE TABLE t AS WITH moved AS (INSERT INTO u SELECT a FROM s RETURNING a) SELECT a FROM moved;
-- > insert u < s
-- > ctas t < s | a=s.a
-- case: names with combining marks are read whole
CREATE TABLE dw.बिक्री AS SELECT ที่1 AS a FROM dw.informações;
-- > ctas dw.बिक्री < dw.informações | a=dw.informações.ที่1
