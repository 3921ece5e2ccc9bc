{{ config(materialized='incremental', unique_key=['day', 'customer'],
          incremental_predicates=[('DBT_INTERNAL_DEST.' if target.type == 'postgres' else '') ~ 'product <> 3']) }}
select day, customer, product, amount from {{ ref('priced') }}
{% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}
