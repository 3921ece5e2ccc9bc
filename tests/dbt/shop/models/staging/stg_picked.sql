select id, day from {{ ref('stg_orders') }} where id = {{ var('tax') }}
