{{ config(materialized='incremental', unique_key='id', full_refresh=false) }}
select id, {{ gross('net') }} as amount from {{ ref('stg_orders') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
