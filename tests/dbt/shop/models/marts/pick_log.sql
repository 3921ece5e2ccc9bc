{{ config(materialized='incremental') }}
select id, day from {{ ref('stg_picked') }}
{% if is_incremental() %} where id not in (select id from {{ this }}) {% endif %}
