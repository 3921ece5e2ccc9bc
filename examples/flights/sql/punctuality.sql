select
  a.name as airline,
  count(*) as flights,
  count(case when f.arr_delay > 15 then 1 end) as late
from flights f
join airlines a on a.carrier = f.carrier
group by a.name
