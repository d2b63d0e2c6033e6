{{ config(materialized='incremental', unique_key='country') }}
select country, sum(amount) as amount from {{ ref('customer_orders') }} group by 1
