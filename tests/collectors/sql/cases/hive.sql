-- case: a partitioned table function
FROM noop(ON part PARTITION BY m ORDER BY n) INSERT OVERWRITE TABLE t (a) SELECT m;
-- > insert t < part | a=part.m
-- case: an unnamed column is numbered by its place in the select list
-- schema: s k v
CREATE TABLE t AS SELECT *, k + 1 FROM s;
-- > ctas t < s | k=s.k v=s.v _c1=s.k
-- case: storage options and a regular expression column
-- schema: s k v dt
CREATE TABLE t ROW FORMAT SERDE 'x' WITH SERDEPROPERTIES ('a'=';') STORED AS INPUTFORMAT 'a' OUTPUTFORMAT 'b'
AS SELECT `(dt)?+.+` FROM s TABLESAMPLE (BUCKET 1 OUT OF 4 ON k) x;
-- > ctas t < s | k=s.k v=s.v
-- case: holes in names and for clauses
!echo it's on;
ADD JAR /opt/a.jar;
CREATE TEMPORARY FUNCTION f AS 'a.B';
INSERT INTO dw_${env}.t (a) SELECT x FROM ${src} s WHERE x IN ${list} ${more} LIMIT ${n};
-- > insert dw_*.t < * | a=*.x
-- case: both branches of a template count
INSERT INTO t (a) SELECT x FROM {% if full %} s {% else %} u_{{ ds_nodash }} {% endif %}
WHERE y = '{{ macros.ds_format(ds, '%Y;', '%m') }}';
-- > insert t < s u_* | a=s.x+u_*.x
-- case: export, import and a directory
EXPORT TABLE s PARTITION (dt='1') TO '/x/s';
IMPORT EXTERNAL TABLE t FROM '/x/s';
FROM s INSERT OVERWRITE LOCAL DIRECTORY '/o' STORED AS ORC SELECT a INSERT INTO u PARTITION (p=1) (b) SELECT a;
-- > insert /x/s < s
-- > load t < /x/s
-- > insert /o < s | a=s.a
-- > insert u < s | b=s.a p=
-- case: CTEs before a multi-insert
WITH c AS (SELECT a FROM s) FROM c INSERT INTO t (x) SELECT a INSERT INTO u (x) SELECT a WHERE a IN (SELECT b FROM v);
-- > insert t < s | x=s.a
-- > insert u < s v | x=s.a
-- case: a view with partitions and comments, and grouping sets
CREATE VIEW v (p COMMENT 'x', q) PARTITIONED ON (q) AS SELECT a, b FROM s GROUP BY a, b GROUPING SETS (a, (a, b));
-- > view v < s | p=s.a q=s.b
-- case: an ambiguous column is left out
INSERT INTO t (a, b) SELECT x, s.y FROM s JOIN u ON s.k = u.k;
-- > insert t < s u | b=s.y
-- case: a bad statement does not spoil the next
INSERT INTO t SELECT FROM WHERE (;
INSERT INTO u (a) SELECT b FROM s;
-- > error syntax
-- > insert u < s | a=s.b
-- case: a from-first subquery in a union
INSERT INTO t (a) SELECT x FROM (FROM s SELECT x WHERE y > 1 UNION ALL FROM u SELECT z) q;
-- > insert t < s u | a=s.x+u.z
-- case: a schema that does not fit the query is not used for positions
-- schema: t a b
INSERT INTO t SELECT x, y, z FROM s;
-- > insert t < s | x=s.x y=s.y z=s.z
-- case: a call that cannot be parsed costs one column
INSERT INTO t (a, b) SELECT odd(x USING y z), w FROM s;
-- > insert t < s | b=s.w
-- case: a missing semicolon is a failure, not a lost write
DROP TABLE a
CREATE TABLE a AS SELECT x FROM s;
USE d
INSERT INTO t SELECT x FROM s;
CREATE TABLE b (x int)
INSERT INTO t SELECT x FROM s;
SET hive.exec.parallel=true
INSERT OVERWRITE TABLE t SELECT x FROM s;
ADD JAR udf.jar
INSERT INTO t SELECT x FROM s;
-- > error syntax | a semicolon is missing before this statement
-- > error syntax | a semicolon is missing before this statement
-- > error syntax | a semicolon is missing before this statement
-- > error syntax | a semicolon is missing before this statement
-- > error syntax | a semicolon is missing before this statement
-- case: words of a write that begin no statement
SET hivevar:q=INSERT INTO t
SELECT x FROM s;
SHOW CREATE TABLE s;
CREATE VIEW v COMMENT 'insert into t' AS SELECT x AS `create table` FROM s; -- insert into t
-- > view v < s | create table=s.x
-- case: a scheduled query over a sample
CREATE SCHEDULED QUERY q EVERY 10 MINUTES EXECUTED AS 'etl' DEFINED AS INSERT INTO t SELECT a FROM s TABLESAMPLE (5M) x;
-- > insert t < s | a=s.a
