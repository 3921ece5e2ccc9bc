{{ config(materialized='incremental', unique_key='id') }}
select * from {{ source('raw', 'more_things') }}
