"""A table is found in a hook or a test however it is written, and nothing else is taken for it."""

import pytest

from etl_assets.features.dbt.mentions import redirected


def lead(mention):
    is_bare = mention.parts == ("t",) and mention.is_table
    return ("new", "t") if is_bare or mention.parts[-2:] == ("s", "t") else None


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('delete from "s" . T where s.t.id = 1', "delete from new where new.id = 1"),
        ("update only t set t = t.a", 'update only new as "t" set t = t.a'),
        (
            "select t.a from u join v on f(t, 1), t",
            'select t.a from u join v on f(t, 1), new as "t"',
        ),
        ("select u, t from (t x join u using (t))", "select u, t from (new x join u using (t))"),
        ("truncate u, t", "truncate u, new"),
        ("with t as (from s.t) from t", "with t as (from new) from t"),
        ("select extract(day from t), 1 is distinct from t, 'from t' from r.t, \"T\"", None),
        ("create temp table t as select 1 from u order by a, t", None),
    ],
)
def test_only_the_table_is_led_elsewhere(sql, expected):
    assert redirected(sql, lead, case_matters=True) == (expected or sql)
