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

{% test is_named(model, word) %}
  select 1 where '{{ model.identifier }}' <> '{{ word }}'
{% endtest %}

{% test as_many_rows(model, other) %}
  {{ config(fail_calc='coalesce(sum(gap), 0)') }}
  select abs((select count(*) from {{ model }}) - (select count(*) from {{ other }})) as gap
{% endtest %}
