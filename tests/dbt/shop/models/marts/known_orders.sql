{{ config(materialized='incremental', unique_key='id',
          incremental_predicates=['id > 0 or customer is null']) }}
select id, customer from {{ ref('stg_orders') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
