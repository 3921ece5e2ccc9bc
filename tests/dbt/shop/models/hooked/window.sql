{{ config(materialized='incremental',
  pre_hook="{% if is_incremental() %} delete from {{ this }} where day = (select max(day) from {{ this }}) {% endif %}",
  post_hook="create index if not exists window_day on {{ this }} (day)") }}
select id, day, net from {{ ref('stg_orders') }}
{% if is_incremental() %} where day > (select coalesce(max(day), '2000-01-01') from {{ this }}) {% endif %}
