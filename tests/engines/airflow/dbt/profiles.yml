shop:
  target: prod
  outputs:
    prod:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('WAREHOUSE_PORT') | int }}"
      user: etl
      password: etl
      dbname: wh
      schema: mart
