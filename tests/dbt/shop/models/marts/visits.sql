{{ config(materialized='incremental', incremental_strategy='microbatch',
          unique_key='id' if target.type == 'postgres' else none,
          event_time='seen', batch_size='day', begin=var('begin')) }}
select id, seen, page from {{ source('raw', 'visits') }}
