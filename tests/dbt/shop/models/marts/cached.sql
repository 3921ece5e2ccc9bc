{{ config(materialized='materialized_view' if target.type == 'postgres' else 'external',
          location=target.get('path') ~ '.parquet') }}
select count(*) as n from {{ ref('orders') }}
