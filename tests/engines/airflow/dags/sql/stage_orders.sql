CREATE TABLE IF NOT EXISTS stg.orders_{{ ds_nodash }} PARTITION OF stg.orders
  FOR VALUES FROM ('{{ ds }}') TO ('{{ macros.ds_add(ds, 1) }}');
DELETE FROM stg.orders WHERE day = '{{ ds }}';
INSERT INTO stg.orders SELECT * FROM {{ params.schema }}.orders WHERE day = '{{ ds }}';
