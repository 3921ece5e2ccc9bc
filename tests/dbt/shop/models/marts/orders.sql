{{ config(materialized='incremental', unique_key='id', indexes=[{'columns': ['day']}]) }}
select * from {{ ref('priced') }}
{% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}
