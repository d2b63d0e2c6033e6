-- case: staging through a temporary table
-- schema: t k v
CREATE TEMP TABLE st (LIKE t); INSERT INTO st SELECT a, b FROM s;
BEGIN; DELETE FROM t USING st WHERE t.k = st.k; INSERT INTO t SELECT * FROM st; END;
-- > delete t < s |
-- > insert t < s | k=s.a v=s.b
-- case: a table whose name makes it temporary
SELECT TOP 5 a INTO #m FROM s; CREATE TABLE #n DISTKEY (a) AS SELECT a FROM #m;
CREATE VIEW v AS SELECT a FROM #n WITH NO SCHEMA BINDING;
-- > view v < s | a=s.a
-- case: unload and append
UNLOAD ('SELECT a FROM s WHERE b = ''x''') TO 's3://b/o_' IAM_ROLE default;
ALTER TABLE t APPEND FROM s IGNOREEXTRA;
-- > insert s3://b/o_ < s | a=s.a
-- > load t < s
-- case: nested data
CREATE MATERIALIZED VIEW v AUTO REFRESH YES AS SELECT o.price, c.id FROM s c, c.orders o;
CREATE TABLE t AS SELECT val, o.p FROM s c, c.orders AS o AT i, UNPIVOT c.attrs AS val AT k;
-- > ctas v < s | price=s.orders id=s.id
-- > ctas t < s | val=s.attrs p=s.orders
-- case: a procedure and the short merge
-- schema: s k v
-- schema: t k w
CREATE PROCEDURE p(n int) AS $$ DECLARE c int; BEGIN SELECT INTO c count(*) FROM s;
MERGE INTO t USING s ON t.k = s.k REMOVE DUPLICATES; GET DIAGNOSTICS c := ROW_COUNT; END; $$ LANGUAGE plpgsql;
-- > merge t < s | k=s.k w=s.v
-- case: the search path
-- schema: y.s a
SET search_path TO '$user', x, y; CREATE TABLE t AS SELECT DATEADD(day, 1, a) AS a, SYSDATE AS b FROM s;
-- > ctas x.t < y.s | a=y.s.a b=
-- case: types that the parser does not know
ATTACH RLS POLICY p ON s TO PUBLIC; CREATE VIEW v AS SELECT a::pg_catalog.name, b::mood AS c FROM s WHERE acl = '{}'::aclitem[];
-- > view v < s | a=s.a c=s.b
