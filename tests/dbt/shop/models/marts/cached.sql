{{ config(materialized='materialized_view' if target.type == 'postgres' else 'external') }}
select count(*) as n from {{ ref('orders') }}
