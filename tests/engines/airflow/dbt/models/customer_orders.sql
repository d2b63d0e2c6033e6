{{ config(materialized='table') }}
select c.country, o.amount
from {{ source('stg', 'orders') }} o join {{ source('stg', 'customers') }} c on c.id = o.customer_id
