{{ config(materialized='incremental', incremental_strategy='merge', unique_key=['id'],
          merge_exclude_columns=['first_name']) }}
select id, name, name as first_name, region from {{ ref('stg_customers') }}
