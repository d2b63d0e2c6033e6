"""The queries on Redshift's two families of system views. Both give one row for each piece of a statement's text.

The pieces are joined by linemon, as LISTAGG stops at 64 KB. The ">" before each keeps its leading blanks.
"""

SYS = """\
{select} h.query_id, h.session_id, TRIM(u.usename) AS user_name, TRIM(h.database_name) AS database_name,
  h.start_time, h.end_time, TRIM(h.status) AS status, TRIM(h.query_type) AS query_type,
  TRIM(x.status) AS transaction_status, s.steps,
  4000 AS piece_size, t.sequence, MAX(t.sequence) OVER (PARTITION BY h.query_id) AS last_sequence,
  '>' || COALESCE(t.text, h.query_text) AS piece
FROM sys_query_history h
LEFT JOIN sys_query_text t ON t.query_id = h.query_id
LEFT JOIN pg_user u ON u.usesysid = h.user_id
LEFT JOIN sys_transaction_history x ON x.transaction_id = h.transaction_id
LEFT JOIN (
  SELECT query_id, LISTAGG(step, ';') WITHIN GROUP (ORDER BY step) AS steps
  FROM (
    SELECT DISTINCT query_id, TRIM(step_name) || ' ' || TRIM(table_name) AS step
    FROM sys_query_detail
    WHERE step_name IN ('scan', 'insert', 'delete') AND TRIM(table_name) <> '' AND start_time >= {earliest}
  ) d
  GROUP BY query_id
) s ON s.query_id = h.query_id
WHERE h.user_id > 1 AND h.end_time >= {since} AND h.end_time < {until}
ORDER BY h.end_time, h.query_id, t.sequence"""

# STL_DDLTEXT has no query id, database or status. A CTAS that both views list is taken from STL_QUERY.
STL = """\
{select} h.query_id, h.pid AS session_id, TRIM(u.usename) AS user_name, h.database_name,
  h.starttime AS start_time, h.endtime AS end_time, h.aborted,
  CASE WHEN h.xid IN (SELECT xact_id_undone FROM stl_undone) THEN 'rolledback' END AS transaction_status, s.steps,
  h.piece_size, h.sequence, MAX(h.sequence) OVER (PARTITION BY h.query_id) AS last_sequence, '>' || h.text AS piece
FROM (
  SELECT q.query::VARCHAR AS query_id, q.userid, q.pid, q.xid, TRIM(q.database) AS database_name,
    q.starttime, q.endtime, q.aborted, 200 AS piece_size, t.sequence, COALESCE(t.text, q.querytxt) AS text
  FROM stl_query q
  LEFT JOIN stl_querytext t ON t.query = q.query
  UNION ALL
  SELECT 'ddl ' || d.xid::VARCHAR || ' ' || d.starttime::VARCHAR, d.userid, d.pid, d.xid, p.database_name,
    d.starttime, d.endtime, 0, 200, d.sequence, d.text
  FROM stl_ddltext d
  LEFT JOIN (
    SELECT pid, MAX(TRIM(database)) AS database_name FROM stl_query WHERE starttime >= {earliest} GROUP BY pid
  ) p ON p.pid = d.pid
  LEFT JOIN (
    SELECT DISTINCT f.xid, f.starttime
    FROM stl_ddltext f
    JOIN stl_querytext t ON t.xid = f.xid AND t.sequence = 0 AND f.sequence = 0 AND t.text = f.text
  ) twin ON twin.xid = d.xid AND twin.starttime = d.starttime
  WHERE twin.xid IS NULL
) h
LEFT JOIN pg_user u ON u.usesysid = h.userid
LEFT JOIN (
  SELECT query::VARCHAR AS query_id, LISTAGG(step, ';') WITHIN GROUP (ORDER BY step) AS steps
  FROM (
    SELECT DISTINCT e.query,
      e.verb || ' ' || COALESCE(TRIM(i.database) || '.' || TRIM(i.schema) || '.' || TRIM(i."table"), '?') AS step
    FROM (
      SELECT query, tbl, 'scan' AS verb FROM stl_scan WHERE type = 2 AND starttime >= {earliest}
      UNION SELECT query, tbl, 'insert' FROM stl_insert WHERE starttime >= {earliest}
      UNION SELECT query, tbl, 'delete' FROM stl_delete WHERE starttime >= {earliest}
    ) e
    LEFT JOIN svv_table_info i ON i.table_id = e.tbl
  ) n
  GROUP BY query
) s ON s.query_id = h.query_id
WHERE h.userid > 1 AND h.endtime >= {since} AND h.endtime < {until}
ORDER BY h.endtime, h.query_id, h.sequence"""

# A user without the right to see other users' rows gets no error, only fewer rows.
OTHER_USERS = {
    "sys": "{select} 1 AS seen FROM sys_query_history WHERE user_id <> current_user_id LIMIT 1",
    "stl": "{select} 1 AS seen FROM stl_query WHERE userid <> current_user_id LIMIT 1",
}
