{% macro generate_schema_name(custom, node) -%}
  {{ (custom or target.schema) | trim }}
{%- endmacro %}

{% macro gross(column) %}{{ column }} * {{ var('tax') }}{% endmacro %}

{% macro note_results(results) %}
  {% if execute %}
    insert into {{ target.schema }}.audit
    values ('end {{ results | selectattr("node.name", "in", ["orders", "cached"]) | map(attribute="status") | join }}'),
      ('view {{ (results | selectattr("node.name", "eq", "stg_orders") | list or [{"adapter_response": {}}])[0].adapter_response.get("rows_affected") }}')
  {% endif %}
{% endmacro %}

{% macro forget_zeros(table) %}
  {% if execute %}
    {% set names = adapter.get_columns_in_relation(table) | map(attribute='name') | list %}
    {% do run_query('delete from ' ~ table ~ ' where ' ~ names[-1] ~ ' = 0') %}
  {% endif %}
{% endmacro %}

{% macro get_incremental_newest_two_sql(arguments) %}
  insert into {{ arguments.target_relation }} select * from {{ arguments.temp_relation }};
  delete from {{ arguments.target_relation }}
  where id not in (select id from {{ arguments.target_relation }} order by id desc limit 2)
{% endmacro %}
