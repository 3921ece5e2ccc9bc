select c.country, p.category, count(*) as orders, sum(o.amount) as amount
from orders o
join customers c on c.customer_id = o.customer_id
join products p on p.sku = o.sku
where o.status <> 'cancelled'
group by c.country, p.category
