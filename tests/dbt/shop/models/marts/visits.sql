{{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
          event_time='at', batch_size='day', begin=var('begin')) }}
select id, at, page from {{ source('raw', 'visits') }}
