-- depends_on: {{ ref('order_log') }}, {{ ref('orders') }}
select '{{ toolbox.tables_like("%order%") | join(" ") }}'::text as names
