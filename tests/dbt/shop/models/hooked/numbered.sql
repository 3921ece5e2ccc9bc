{{ config(enabled=target.type == 'postgres', unlogged=true,
  materialized='incremental', unique_key='id', on_schema_change='append_new_columns',
  post_hook="{% if not is_incremental() %} alter table {{ this }} add n int generated always as identity {% endif %}") }}
select id, net, {{ model.config.unlogged }} as said from {{ source('raw', 'orders') }} order by id
