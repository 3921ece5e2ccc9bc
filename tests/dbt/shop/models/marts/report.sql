{{ config(alias='Sales Report', schema='Reports', grants={'select': ['shop_reader']},
          persist_docs={'relation': true, 'columns': true}) }}
select o.id as "Order Id", p.name, o.day::timestamptz::text as zoned
from {{ ref('orders') }} o join {{ ref('products') }} p on p.id = o.product
