{{ config(materialized='materialized_view' if target.type == 'postgres' else 'external',
          location=target.get('path') ~ '.parquet') }}
select * from {{ ref('stock') }}
