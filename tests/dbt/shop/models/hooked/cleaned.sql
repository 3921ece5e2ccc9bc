{% set is_postgres = target.type == 'postgres' %}
{{ config(
  pre_hook=["set local work_mem = '12MB'" if is_postgres else "set variable memory = '12MB'",
            "create temporary table bonus as select 5 as n"],
  post_hook=[
    "insert into {{ target.schema }}.audit select '{{ this.name }} ' || count(*) from {{ this }} where net = 0",
    "update {{ this }} set net = net + 1 where net > 0",
    "update cleaned set net = cleaned.net + (select count(*) from {{ ref('stg_orders') }} o, cleaned c where o.id = c.id)"
      ~ " where {{ target.schema }}.cleaned.id = 3",
    "{{ forget_zeros(this) }}",
    "alter table {{ this }} add primary key (id)",
    "create index " ~ ("" if is_postgres else "cleaned_net") ~ " on {{ this }} (net)",
    "grant select on {{ this }} to shop_reader" if is_postgres else "",
    "drop table bonus",
    after_commit("create index " ~ ("concurrently" if is_postgres else "cleaned_memory") ~ " on {{ this }} (memory)"),
  ]) }}
select id, {{ "current_setting('work_mem')" if is_postgres else "getvariable('memory')" }} as memory,
  net * (select n from bonus) as net
from {{ ref('stg_orders') }}
