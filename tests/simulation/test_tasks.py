"""Seeded histories of a chain that leads through tasks. A whole run must leave its end right."""

import random
from contextlib import suppress

import pytest

from etl_assets.errors import EtlError
from tests.rebuilds.scenes import NEW, model, pairs, rebuilt
from tests.site import THOROUGH, pair_table
from tests.swap.scenes import approve, roll_back


class Chain:
    """t, the model a, the tasks first, second and perhaps third, and the incremental table b."""

    def __init__(self, site, chance):
        self.site, self.chance, self.count = site, chance, 0
        self.terms = {"a": 0, "first": 0, "second": 0, "var": 0}
        self.has_third = False
        site.db.execute(*(f"create table {name} (id integer, n integer)" for name in "km"))
        self.define(), self.add_row(), self.run_all()

    def define(self):
        def filling(table, term, source):
            insert = f"insert into {table} select id, n + {term} from {source}"
            return {"sql": [f"delete from {table}", insert], "destructive": True}

        terms = self.terms
        tasks = {
            "first": filling("k", f"{terms['first']} + :v", "a"),
            "second": filling("m", terms["second"], "k"),
        }
        if self.has_third:
            tasks["third"] = {"sql": "update m set n = n + 1000", "after": ["second"]}
        tables = {
            "t": pair_table(),
            "a": {"source": {"sql": f"select id, n + {terms['a']} as n from t"}},
            "b": model(f"select id, n from m where {NEW}"),
        }
        self.site.define(tables=tables, tasks=tasks, vars={"v": terms["var"]})

    def run(self, name, **options):
        if name in self.site.project.tasks:
            self.site.perform(name, **options)
        elif self.site.publish(name, **options).failed:
            approve(self.site, name)

    def add_row(self):
        self.count += 1
        self.site.write("t.csv", "id,n\n" + "".join(f"{n},{n}\n" for n in range(self.count)))

    def edit(self):
        self.terms[self.chance.choice(list(self.terms))] = self.chance.randrange(3)
        self.define()

    def add_or_remove_task(self):
        self.has_third = not self.has_third
        self.define()

    def run_one(self):
        name = self.chance.choice(["t", "a", "first", "second", "b", "b"])
        self.run(name)
        if name == "second" and self.has_third:  # It is not safe to repeat or to leave out.
            self.run("third")

    def run_with_var(self):
        self.run("first", vars={"v": "50"})

    def roll_back(self):
        with suppress(EtlError):  # It may have no earlier version.
            roll_back(self.site, self.chance.choice("ab"))

    def run_all(self):
        for name in ("t", "a", "first", "second", *["third"] * self.has_third, "b"):
            self.run(name)
        added = sum(self.terms.values()) + 1000 * self.has_third
        assert pairs(self.site.db) == [(n, n + added) for n in range(self.count)]


@pytest.mark.parametrize("seed", range(80 if THOROUGH else 3))
def test_a_table_behind_tasks_equals_its_rebuild(site, seed):
    chain = Chain(site, chance := random.Random(seed))
    steps = ["add_row", "edit", "add_or_remove_task", "run_with_var", "roll_back", "run_all"]
    for step in chance.choices([*steps, *["run_one"] * 8], k=30):
        getattr(chain, step)()
    chain.run_all(), chain.run_all()
    assert not rebuilt(site)
