-- case: a stream, a task, a pipe and a dynamic table
CREATE STAGE st URL = 's3://b/in/';
CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO s FROM (SELECT $1:a FROM @st/x);
CREATE STREAM ch ON TABLE s APPEND_ONLY = TRUE;
CREATE TASK k WAREHOUSE = w AFTER j WHEN SYSTEM$STREAM_HAS_DATA('ch') AS INSERT INTO t (a) SELECT a FROM ch WHERE METADATA$ACTION = 'INSERT';
CREATE DYNAMIC TABLE u TARGET_LAG = '1 minute' WAREHOUSE = w AS SELECT a FROM t AT (OFFSET => -60) x;
-- > load s < s3://b/in/x
-- > view ch < s
-- > insert t < ch | a=ch.a
-- > ctas u < t | a=t.a
-- case: a procedure
CREATE PROCEDURE p(n VARCHAR) RETURNS VARCHAR LANGUAGE SQL EXECUTE AS CALLER AS $$
DECLARE c INT DEFAULT 0; q VARCHAR; cur CURSOR FOR SELECT a FROM z;
BEGIN
  SELECT count(*) INTO :c FROM z;
  q := 'INSERT INTO t (a) SELECT b FROM ' || 's';
  IF (c > 0) THEN EXECUTE IMMEDIATE :q; END IF;
  FOR r IN cur DO UPDATE u SET a = :c; END FOR;
  RETURN 'ok';
EXCEPTION WHEN OTHER THEN RAISE;
END $$;
-- > insert t < s | a=s.b
-- > update u
-- case: session variables and names
USE DATABASE db; USE SCHEMA x; USE WAREHOUSE w; SET (src, n) = ('s', 1);
INSERT OVERWRITE INTO "Mixed" ("A", "b") SELECT a, $n FROM IDENTIFIER($src) UNION ALL SELECT a, 1 FROM TABLE('o..u');
-- > insert db.x.Mixed < db.x.s o.public.u | a=db.x.s.a+o.public.u.a b=
-- case: star modifiers
-- schema: s a b c
CREATE TABLE t COPY GRANTS AS SELECT * EXCLUDE a RENAME b AS z FROM s SAMPLE (10);
-- > ctas t < s | z=s.b c=s.c
-- case: a swap and an unload
ALTER TABLE a SWAP WITH b;
COPY INTO 's3://b/o/' FROM (SELECT a FROM s) HEADER = TRUE;
PUT file:///tmp/*.csv @st;
CREATE TABLE c CLONE a AT (OFFSET => -1);
-- > rename a < b
-- > rename b < a
-- > insert s3://b/o < s
-- > ctas c < a
-- case: changes, hierarchies and as-of joins
CREATE TABLE t AS SELECT a FROM s CHANGES (INFORMATION => DEFAULT) AT (TIMESTAMP => $x);
CREATE TABLE u AS SELECT SYS_CONNECT_BY_PATH(n, '/') p, LEVEL l FROM s START WITH m IS NULL CONNECT BY m = PRIOR i;
CREATE TABLE v AS SELECT q.p FROM s ASOF JOIN q MATCH_CONDITION (s.ts >= q.ts) ON s.k = q.k;
-- > ctas t < s | a=s.a
-- > ctas u < s | p=s.n l=
-- > ctas v < q s | p=q.p
-- case: nested flattening, and a pivot with named columns
CREATE TABLE t AS SELECT g.value:n::int AS n, id FROM s, LATERAL FLATTEN(input => doc) f, LATERAL FLATTEN(input => f.value:xs) g;
CREATE TABLE u AS SELECT * FROM (SELECT k, m, v FROM s) PIVOT (SUM(v) FOR m IN ('a', 'b')) AS p (k, a, b);
-- > ctas t < s | n=s.doc id=s.id
-- > ctas u < s | k=s.k a=s.v b=s.v
-- case: a procedure in JavaScript is a failure
CREATE PROCEDURE p() RETURNS INT LANGUAGE JAVASCRIPT AS $$ snowflake.execute({sqlText: q}); $$;
-- > error unsupported
-- case: a task whose body is a block
CREATE TASK k SCHEDULE = '5 MINUTE' AS BEGIN
CREATE TEMP TABLE m LIKE s; INSERT INTO m (a) SELECT b FROM s; INSERT INTO t (a) SELECT a FROM m; END;
-- > insert t < s | a=s.b
-- case: EXECUTE AS does not end a header
CREATE DYNAMIC TABLE t TARGET_LAG = '1 hour' WAREHOUSE = w EXECUTE AS USER etl AS SELECT a FROM s;
CREATE TASK k EXECUTE AS USER etl AS INSERT INTO u SELECT a FROM s;
CREATE PROCEDURE p() RETURNS int LANGUAGE PYTHON IMPORTS = ('@code/p.py') HANDLER = 'p.run' EXECUTE AS OWNER;
-- > ctas t < s | a=s.a
-- > insert u < s | a=s.a
-- > error unsupported | a procedure in a language other than SQL is not understood
-- case: objects that hold no rows, and one that might
CREATE STREAMLIT app MAIN_FILE = 'app.py'; CREATE STAGE inbound URL = $bucket;
CREATE GADGET g AS SELECT a FROM s;
DEFINE VIEW v AS SELECT a FROM s;
-- > error unsupported | this kind of CREATE is not understood
-- > view v < s | a=s.a
