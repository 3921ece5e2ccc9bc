{% macro cents(column) %}{{ return(adapter.dispatch('cents', 'toolbox')(column)) }}{% endmacro %}
{% macro default__cents(column) %}{{ column }}{% endmacro %}
{% macro postgres__cents(column) %}({{ column }} * 100)::bigint{% endmacro %}

{% macro tables_like(pattern) %}
  {% set query %}
    select table_schema, table_name from information_schema.tables
    where table_schema = '{{ target.schema }}' and table_name like '{{ pattern }}' order by 2
  {% endset %}
  {{ return(run_query(query).columns[1].values() if execute else []) }}
{% endmacro %}

{% test has_columns(model, names) %}
  {% set found = adapter.get_columns_in_relation(model) | map(attribute='name') | list %}
  select 1 where {{ found != names }}
{% endtest %}

{% test is_listed(model, place, kind, n) %}
  {% set found = adapter.get_relation(model.database, model.schema, model.identifier) %}
  {% set is_model %}(table_schema, table_name) = ('{{ model.schema }}', '{{ model.name }}'){% endset %}
  select 1 where '{{ model.schema }}.{{ model.identifier }} {{ found.type }}' <> '{{ place }} {{ kind }}'
    or {{ n }} <> (select count(*) from information_schema.columns where {{ is_model }})
    or not exists (select 1 from information_schema.tables t
                   where {{ is_model }} and t.table_type ilike '%{{ kind }}')
    or exists (select 1 from information_schema.tables where starts_with(tables.table_name, '_etl'))
    or (select count({{ model.name }}.id) from {{ model }})
       <> (select count(*) from {{ model.schema }}.{{ model.name }})
  {% if target.type == 'postgres' %}
    or {{ n }} <> (select count(*) from pg_attribute where attrelid = '{{ model }}'::regclass and attnum > 0)
    or {{ n }} <> (select count(*) from pg_catalog.pg_class c join pg_attribute on attrelid = c.oid
                   join pg_namespace n on n.oid = relnamespace
                   where (nspname || '.' || relname, relkind) = ('{{ place }}', '{{ "v" if kind == "view" else "r" }}') and attnum > 0)
  {% else %}
    or {{ n }} <> (select count(*) from duckdb_columns() where schema_name || '.' || table_name = '{{ place }}')
  {% endif %}
{% endtest %}

{% test has_index(model) %}
  select 1 where not exists (
    select 1 from {{ 'pg_indexes where tablename' if target.type == 'postgres' else 'duckdb_indexes() where table_name' }} = '{{ model.name }}')
{% endtest %}

{% test as_many_rows(model, other) %}
  {{ config(fail_calc='coalesce(sum(gap), 0)') }}
  select abs((select count(*) from {{ model }}) - (select count(*) from {{ other }})) as gap
{% endtest %}
