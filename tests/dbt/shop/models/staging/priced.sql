{{ config(materialized='ephemeral') }}
select id, customer, product, day, {{ gross('net') }} as amount from {{ ref('stg_orders') }}
