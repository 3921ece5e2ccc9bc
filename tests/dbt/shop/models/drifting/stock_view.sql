{{ config(materialized='view') }}
select * from {{ ref('stock') }}
