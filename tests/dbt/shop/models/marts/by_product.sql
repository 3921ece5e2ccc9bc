{% set query %} select distinct product from {{ ref('orders') }} order by 1 {% endset %}
select count(*) as n, {{ toolbox.cents('sum(amount)') }} as cents
{% for product in (run_query(query).columns[0] if execute else []) %}
  , sum(amount) filter (where product = {{ product }}) as product_{{ product }}
{% endfor %}
from {{ ref('orders') }}
