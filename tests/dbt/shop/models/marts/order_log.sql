{{ config(materialized='incremental', incremental_strategy='append') }}
select id, day, {{ is_incremental() }} as was_added from {{ ref('stg_orders') }}
{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}
