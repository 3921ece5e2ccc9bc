"""People in `a`, its model `m` and an incremental one `b`, with versions, a mask and erasures."""

import itertools
from contextlib import suppress

from etl_assets.errors import EtlError
from etl_assets.operations.erase import erase
from etl_assets.operations.erase.lifting import lift
from etl_assets.operations.history import history_of
from etl_assets.operations.rollback import rollback
from etl_assets.operations.versions import rollback_to
from tests.simulation.runs import Runner, cut_at, failed_checks, records
from tests.versions.scenes import KEY, exported, hashed, holding

MARK, TOO_LARGE = "@marked.example", 666


class People:
    """Each kept state is the one that was seen, and a marked value that must be gone is nowhere."""

    STEPS = (
        *["change"] * 12, *["run_all"] * 6, "hold", "approve", "roll_back", "go_back", "go_back",
        "look_back", "erase", "lift", "mask", "kill",
    )  # fmt: skip

    def __init__(self, site, random):
        self.site, self.db, self.serial = site, site.db, itertools.count(1)
        self.mode = random.choice(["replace", "merge", "history"])
        self.key, self.is_together = random.choice(["id", "email"]), random.random() < 0.3
        self.source = {id: (f"p{id}{MARK}", 0) for id in range(4)}
        self.erased, self.is_masked, self.states = set(), False, {}
        self.deliver()
        self.define()
        self.run_all(random)

    def __str__(self):
        return f"people; {self.mode} by {self.key}, together {self.is_together}"

    def define(self):
        people = {
            "source": {"csv": "a.csv"},
            "columns": {"id": "integer", "email": "text", "v": "integer"},
            "key": self.key,
            "mode": self.mode,
            "checks": {"small": {"range": "v", "max": 500}},
        }
        people |= {} if self.mode == "replace" else {"deletes": {"missing": True}}
        current = " where valid_to is null" * (self.mode == "history")
        tables = {
            "a": people,
            "m": {"source": {"sql": f"select id, email, v from a{current}"}},
            "b": {
                "source": {"sql": "select * from m"},
                "key": "id",
                "mode": "merge",
                "deletes": {"missing": True},
            },
        }
        masks = {"mask": {"*mail": "hash"}, "mask_key": KEY} if self.is_masked else {}
        together = [["a", "m"]] if self.is_together else []
        self.site.define(tables=tables, versions=4, together=together, **masks)
        self.runner = Runner(self.site.folder)
        self.table, self.units = self.runner.project.tables["a"], self.runner.plan.units

    def deliver(self, more=0):
        rows = (f"{id},{email},{v + more}\n" for id, (email, v) in self.source.items())
        self.site.write("a.csv", "".join(["id,email,v\n", *rows]))

    # What the tables hold, and should

    def rows(self, name):
        found = (row for row in records(self.db, name) if row.get("valid_to") is None)
        return sorted((row["id"], row["email"], row["v"]) for row in found)

    def without_erased(self, rows):
        gone = self.erased | set(map(hashed, self.erased))
        return sorted(row for row in rows if row[1] not in gone)

    def kept(self):
        return [each.load for each in history_of(self.runner.run(), self.table) if each.kept]

    def remember(self):
        self.states[self.kept()[0]] = self.rows("a")

    def require_gone(self):
        for email in self.erased:
            assert not (found := holding(self.site, email) + holding(self.site, hashed(email))), (
                found
            )

    # The steps

    def change(self, random):
        """Change anyone but the first, so that no table is left empty."""
        id, choice = random.randrange(1, 6), random.random()
        if choice < 0.2:
            self.source.pop(id, None)
        elif choice < 0.5 or id not in self.source:
            self.source[id] = (f"p{id}.{next(self.serial)}{MARK}", 0)
        else:
            self.source[id] = (self.source[id][0], random.randrange(100))
        self.deliver()

    def run_all(self, random):
        for unit in self.units:
            failed = failed_checks(self.runner.stage(run := self.runner.run(), unit))
            assert failed <= {"rebuild"}
            self.runner.approve(unit) if failed else self.runner.publish(run, unit)
        spell = hashed if self.is_masked else str
        rows = ((id, spell(email), v) for id, (email, v) in self.source.items())
        assert self.rows("a") == self.rows("m") == self.rows("b") == self.without_erased(rows)
        self.remember()
        if self.is_masked:
            assert not (found := holding(self.site, MARK, in_files=False)), found

    def hold(self, random):
        self.deliver(more=TOO_LARGE)
        assert "small" in failed_checks(self.runner.stage(self.runner.run(), self.units[0]))
        self.deliver()

    def approve(self, random):
        with suppress(EtlError):
            self.runner.approve(self.units[0])
        self.remember()
        assert self.rows("a") == self.without_erased(self.rows("a"))

    def roll_back(self, random):
        with suppress(EtlError):
            rollback(self.runner.run(), self.table)
        self.remember()
        assert self.rows("a") == self.without_erased(self.rows("a"))

    def go_back(self, random):
        if not (loads := [load for load in self.kept()[1:] if load in self.states]):
            return
        try:
            rollback_to(self.runner.run(), self.table, load := random.choice(loads))
        except EtlError as error:
            assert self.is_together and "the state of m" in str(error)
            return
        assert self.rows("a") == self.without_erased(self.states[load])
        self.remember()

    def look_back(self, random):
        for load in self.states.keys() & set(self.kept()):
            rows = (row for row in exported(self.site, load, "a")[1] if not any(row[4:]))
            found = sorted((int(id), email, int(v)) for id, email, v, *_ in rows)
            assert found == self.without_erased(self.states[load])

    def erase(self, random):
        """Erase someone who is there or has been, perhaps after an attempt that is cut off."""
        seen = {
            email for rows in self.states.values() for id, email, _ in rows if id and MARK in email
        }
        if not (known := sorted(seen | {email for id, (email, _) in self.source.items() if id})):
            return
        email = random.choice(known)
        if random.random() < 0.4:
            with suppress(Exception), cut_at(random.randrange(500)):
                erase(self.runner.run(), self.table, "email", email, dry_run=False)
        report = erase(self.runner.run(), self.table, "email", email, dry_run=False)
        self.erased.add(email)
        for name, why in report.pending.items():  # It has rows that `a` had lost before.
            assert "failed rebuild" in why or "waits for" in why, why
            if "failed rebuild" in why:  # It may be its partner's that is held.
                self.runner.approve(self.runner.project.partners(name))
        self.remember()
        self.require_gone()

    def lift(self, random):
        """Let the erased load again. The kept states have lost them for good."""
        if self.erased and random.random() < 0.5:
            lift(self.runner.run(), self.table, "email")
            self.states = {load: self.without_erased(rows) for load, rows in self.states.items()}
            self.erased.clear()

    def mask(self, random):
        if random.random() < 0.5:
            self.is_masked = True
            self.define()

    def kill(self, random):
        unit, run = random.choice(self.units), self.runner.run()
        with suppress(Exception), cut_at(random.randrange(100 * len(unit))):
            if not failed_checks(self.runner.stage(run, unit)):
                self.runner.publish(run, unit)

    def settle(self, random):
        self.run_all(random)
        self.look_back(random)
        self.require_gone()
