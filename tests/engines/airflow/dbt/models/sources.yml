sources: [{name: stg, tables: [{name: orders}, {name: customers}]}]
