{{ config(materialized='incremental', unique_key="customer || '-' || product") }}
select customer, product, count(*) as n from {{ ref('stg_orders') }} group by 1, 2
