{{ config(materialized='view') }}
select * from {{ ref('by_product') }}
