-- case: a window function's bounds come from its time column
INSERT INTO t (w, n) SELECT window_start, SUM(v) FROM TABLE(TUMBLE(DATA => TABLE s, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '1' DAY)) GROUP BY window_start;
INSERT INTO t (w) SELECT window_end FROM TABLE(SESSION(TABLE s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTES));
INSERT INTO t (w) SELECT x.v FROM CUMULATE(TABLE s, DESCRIPTOR(ts), INTERVAL '5' MINUTES, INTERVAL '1' HOUR) x;
-- > insert t < s | w=s.ts n=s.v
-- > insert t < s | w=s.ts
-- > insert t < s | w=s.v
-- case: computed columns take no value
CREATE TABLE t (a INT, p AS PROCTIME(), m MAP<STRING, INT>, WATERMARK FOR a AS a, PRIMARY KEY (a) NOT ENFORCED) WITH ('connector' = 'print');
BEGIN STATEMENT SET;
INSERT INTO t /*+ OPTIONS('a'='b') */ SELECT x, y FROM s /*+ OPTIONS('c'='d') */;
END;
-- > create t
-- > insert t < s | a=s.x m=s.y p=
-- case: a lateral table function and a catalog
USE CATALOG c;
USE x;
INSERT INTO t (w) SELECT word FROM s LEFT JOIN LATERAL TABLE(split_words(line)) AS f(word) ON TRUE;
-- > insert c.x.t < c.x.s | w=c.x.s.line
-- case: pattern matching
INSERT INTO t (k, p) SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES LAST(A.price) AS p
ONE ROW PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B) WITHIN INTERVAL '1' HOUR DEFINE A AS A.price > 1) m;
-- > insert t < s | k=s.k p=s.price
-- case: Calcite's expressions
INSERT INTO t (a, b, c, e, f, g) SELECT TIMESTAMPDIFF(SECOND, x, y), MAP['k', v], CAST(r AS ROW<a INT>), FLOOR(ts TO HOUR),
JSON_OBJECT(KEY 'a' VALUE j), JSON_VALUE(z, '$.a' RETURNING INT) FROM s CROSS JOIN UNNEST(xs) AS u (i);
-- > insert t < s | a=s.x+s.y b=s.v c=s.r e=s.ts f=s.j g=s.z
-- case: group windows and a materialized table
CREATE MATERIALIZED TABLE t FRESHNESS = INTERVAL '1' HOUR AS SELECT TUMBLE_START(ts, INTERVAL '1' HOUR) AS h FROM s GROUP BY TUMBLE(ts, INTERVAL '1' HOUR);
-- > ctas t < s | h=s.ts
-- case: a join of two windows
INSERT INTO t (a, b) SELECT l.a, r.b FROM (SELECT * FROM TABLE(TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '5' MINUTES))) l
FULL JOIN TABLE(TUMBLE((SELECT * FROM u), DESCRIPTOR(ts), INTERVAL '5' MINUTES)) AS r ON l.window_start = r.window_start;
-- > insert t < s u | a=s.a b=u.b
-- case: a column named model is a column
INSERT INTO t (a) SELECT IF(model IS NULL, 'x', model) FROM s;
INSERT INTO t SELECT * FROM ML_PREDICT(TABLE s, MODEL m, DESCRIPTOR(a));
-- > insert t < s | a=s.model
-- > insert t < s
