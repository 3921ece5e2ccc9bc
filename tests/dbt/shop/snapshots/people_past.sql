{% snapshot people_past %}
{{ config(unique_key='id', strategy='timestamp', updated_at='changed', hard_deletes='invalidate') }}
select * from {{ source('raw', 'people') }}
{% endsnapshot %}
