{{ config(materialized='incremental', incremental_strategy='microbatch',
          unique_key='id' if target.type == 'postgres' else none,
          event_time='seen', batch_size='day', begin=var('begin'),
          concurrent_batches=false) }}
{# With one thread, dbt 1.10 would wait for ever on DuckDB's concurrent batches. #}
select id, seen, page from {{ source('raw', 'visits') }}
