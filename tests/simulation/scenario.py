"""A chain of tables from one source, and the steps that a history of it is made of.

`a` is loaded from the source, `m` is a plain model of `a`, and `b` an incremental one. Each step
takes all its choices from its own `random`, so a history stays valid when others are left out.
"""

import uuid
from contextlib import suppress

from etl_assets.errors import EtlError
from etl_assets.operations.history import history_of
from etl_assets.operations.rollback import rollback
from etl_assets.operations.verify import verify
from etl_assets.operations.versions import rollback_to
from tests import servers
from tests.simulation.origins import FAILS_CHECK, IS_REJECTED, POISON
from tests.simulation.runs import Runner, cut_at, failed_checks, records


class Scenario:
    """One project, with what its tables should hold."""

    STEPS = (
        *["change"] * 150, *["commit_late"] * 40, *["run_all"] * 7, *["run_one"] * 2,
        "spoil", "mend", "mend", "redefine", "reword", "load_whole", "run_with_option",
        "roll_back", "roll_back", "undo_poison", "drop", "empty", "stage", "stage", "resume",
        "resume", "kill", "decide", "run_in_environment", "verify", "go_back",
    )  # fmt: skip

    def __init__(self, site, origin, connections, random):
        self.site, self.db, self.origin, self.connections = site, site.db, origin, connections
        self.has_model, self.is_together = random.random() < 0.4, random.random() < 0.3
        self.skips, self.factor, self.comment = random.random() < 0.3, 1, ""
        self.versions = random.choice([1, 4])
        self.environment = f"dev_{uuid.uuid4().hex[:8]}"
        self.waiting = []
        """The runs that have staged a unit, and not published it."""
        self.seen = set()
        """The ids that `a` has had, which `b` may keep."""
        self.states = {}
        """The rows of `a` after each load that has been looked at."""
        self.is_calm = False
        """Whether nothing but ordinary changes has happened since all was last run."""
        self.define()

    def __str__(self):
        traits = [name for name in ("has_model", "is_together", "skips") if getattr(self, name)]
        return f"{self.origin}; {traits}, versions {self.versions}"

    def define(self, *, whole=False):
        cursor, first = self.origin.cursor, self.origin.table(whole=whole)
        first["checks"] = {"small": {"range": "v", "max": 500}}
        current = "valid_to is null" if first.get("mode") == "history" else "1 = 1"
        rows = f"(select id, v, {cursor} from a where {current})"
        if not first.get("key"):
            rows = f"(select id, max(v) as v, max({cursor}) as {cursor} from a group by id)"
        tables = {"a": first}
        if self.has_model:
            tables["m"], rows = {"source": {"sql": f"select * from {rows} r"}}, "m"
            tables["m"]["allow_empty"] = True
        sql = (
            f"{self.comment}select id, v * {self.factor} as v, {cursor} from {rows} r "
            f"where :cursor is null or {cursor} > :cursor"
        )
        tables["b"] = {"source": {"sql": sql}, "mode": "merge", "key": ["id"], "cursor": cursor}
        for table in tables.values():
            table["skip_unchanged"] = self.skips
        self.site.define(
            self.connections,
            tables=tables,
            versions=self.versions,
            together=[list(tables)] if self.is_together else [],
            environments={"dev": {"schema": self.environment}},
        )
        self.runner = Runner(self.site.folder)
        self.units = self.runner.plan.units

    # What the tables hold, and should

    def rows(self, name, db=None, prefix=""):
        if (found := records(db or self.db, prefix + name)) is None:
            return None
        return sorted((row["id"], row["v"]) for row in found if row.get("valid_to") is None)

    def require_right(self, name, db=None, prefix=""):
        """A table equals its rebuild, but for the rows that it may keep by design."""
        found = self.rows(name, db, prefix) or []
        if name == "a":
            expected, may_keep = self.origin.expected(), self.origin.dropped
        else:
            source = "m" if name == "b" and self.has_model else "a"
            factor = self.factor if name == "b" else 1
            greatest = dict(self.rows(source, db, prefix))
            expected = [(id, v * factor) for id, v in greatest.items()]
            may_keep = {id for id in self.seen if id < POISON} if name == "b" else set()
        kept = may_keep - dict(expected).keys()
        assert [row for row in found if row[0] not in kept] == expected, (name, found, expected)

    def note(self, name, db=None, prefix=""):
        if name == "a":
            self.seen |= dict(self.rows("a", db, prefix) or ()).keys()

    # Running

    def load(self, unit, random, **options):
        """Run one unit, and decide on a hold as a person would. Returns whether it is published."""
        before = {name: self.rows(name) for name in unit}
        results = self.runner.stage(run := self.runner.run(**options), unit)
        if self.is_calm and not options:
            assert not any(each.rebuilt for each in results), [each.rebuilt for each in results]
        failed = failed_checks(results)
        allowed = {"rebuild", "shrink", "late_file", *["small", "rejects"] * self.origin.is_faulty}
        assert failed <= allowed, [v for each in results for v in each.verdicts if v.blocks]
        if failed:
            assert {name: self.rows(name) for name in unit} == before
        if "late_file" in failed and not options:
            return self.load(unit, random, full=True)
        if failed - {"rebuild", "shrink", "rejects"} or (
            failed and random and random.random() < 0.3
        ):
            return False
        self.runner.approve(unit) if failed else self.runner.publish(run, unit)
        for name in self.runner.plan.in_order(unit):
            self.note(name)
            if not (name == "a" and self.origin.is_faulty):
                self.require_right(name)
        return True

    def run_all(self, random, **options):
        is_done = all(self.load(unit, random, **options) for unit in self.units)
        self.is_calm = is_done
        if is_done and (kept := self.kept()):
            self.states[kept[0]] = self.rows("a")
        return is_done

    def can_run(self, unit):
        read = {"m": "a", "b": "m" if self.has_model else "a"}
        has_versions = " where valid_to is null" * (self.origin.mode == "history")
        outside = {read[name] for name in unit if name != "a"} - set(unit)
        ids = [id for id, _ in self.rows("a") or ()]
        if "a" in outside and self.origin.table().get("key") and len(set(ids)) < len(ids):
            return False  # It was loaded whole, with no key. A tie's winner is then not defined.
        if self.skips and any(self.rows(name) == [] for name in outside):
            return False  # Only its own run sees that someone has emptied it.
        queries = (name + has_versions * (name == "a") for name in outside)
        return all(records(self.db, query) is not None for query in queries)

    def run_one(self, random):
        if self.can_run(unit := random.choice(self.units)):
            self.load(unit, random)

    def run_with_option(self, random):
        self.is_calm = False
        names = [random.choice(list(self.runner.project.tables))]
        self.run_all(random, **random.choice([{"full": True}, {"rebuild": names}]))

    def stage(self, random):
        """Leave a load waiting, to be published by its own run or by another."""
        if self.can_run(unit := random.choice(self.units)):
            results = self.runner.stage(run := self.runner.run(), unit)
            if not failed_checks(results):
                self.waiting.append((self.runner, run, unit))

    def resume(self, random):
        if not self.waiting:
            return
        runner, run, unit = self.waiting.pop(random.randrange(len(self.waiting)))
        if random.random() < 0.4:
            runner, run = self.runner, self.runner.run()
        self.is_calm = False
        with suppress(EtlError):  # It may be void. If not, the next run must make up for it.
            runner.publish(run, unit, finishes=random.random() < 0.7)
        self.note("a")

    def decide(self, random):
        """Approve or discard what has been held for a while, unless its rows are bad."""
        unit, self.is_calm = random.choice(self.units), False
        with suppress(EtlError):
            held = self.runner.held(unit)
            if held and held <= {"rebuild"} and random.random() < 0.7:
                self.runner.approve(unit)
            else:
                self.runner.discard(unit)
        self.note("a")

    def kill(self, random):
        unit, run, self.is_calm = random.choice(self.units), self.runner.run(), False
        with suppress(Exception), cut_at(random.randrange(70 * len(unit))):
            if not failed_checks(self.runner.stage(run, unit)):
                self.runner.publish(run, unit)
        self.note("a")

    def run_in_environment(self, random):
        runner, before = Runner(self.site.folder, "dev"), [self.rows(name) for name in "ab"]
        db, prefix = self.db, f"{self.environment}."
        if db.kind == "sqlite":
            db, prefix = servers.Database(db.url.replace(".db", f".{self.environment}.db")), ""
        for unit in [] if self.origin.is_faulty else self.units:
            failed = failed_checks(runner.stage(run := runner.run(), unit))
            if failed - {"rebuild"}:
                break
            runner.approve(unit) if failed else runner.publish(run, unit)
            for name in runner.plan.in_order(unit):
                self.note(name, db, prefix)
                self.require_right(name, db, prefix)
        assert [self.rows(name) for name in "ab"] == before

    def verify(self, random):
        if self.run_all(random) and not self.origin.is_faulty:
            for table in self.runner.project.tables.values():
                found = verify(self.runner.run(), table)
                assert not found.differs, (table.name, found)

    def settle(self, random):
        """End a history: with the source mended, one run must bring every table right."""
        self.origin.mend(random)
        assert self.run_all(None)

    # The source, and the definitions

    def change(self, random):
        self.origin.change(random)

    def commit_late(self, random):
        self.origin.commit_late(random)

    def spoil(self, random):
        self.origin.spoil(random, random.choice([FAILS_CHECK, IS_REJECTED]))

    def mend(self, random):
        self.origin.mend(random)

    def redefine(self, random):
        if random.random() < 0.5:
            self.factor = random.choice([factor for factor in (1, 2, 3) if factor != self.factor])
        else:
            self.origin.column = "w" if self.origin.column == "v" else "v"
        self.is_calm = False
        self.define()

    def reword(self, random):
        self.comment = f"-- {random.random()}\n"
        self.define()

    def load_whole(self, random):
        """Load `a` once with `mode: replace`."""
        if self.origin.is_faulty or self.is_together:
            return
        self.is_calm = False
        self.define(whole=True)
        with suppress(EtlError):  # Its files may all be in the archive.
            if not failed_checks(self.runner.stage(run := self.runner.run(), ["a"])):
                self.runner.publish(run, ["a"])
        self.note("a")
        self.define()

    # What people do to the tables

    def roll_back(self, random):
        name, self.is_calm = random.choice(list(self.runner.project.tables)), False
        with suppress(EtlError):
            rollback(self.runner.run(alter=[name]), self.runner.project.tables[name])
        self.note("a")

    def kept(self):
        history = history_of(self.runner.run(), self.runner.project.tables["a"])
        return [each.load for each in history if each.kept]

    def go_back(self, random):
        """Publish any kept state of `a` that has no row which was taken back."""
        known = (load for load in self.kept()[1:] if load in self.states)
        if not (loads := [n for n in known if all(id < POISON for id, _ in self.states[n])]):
            return
        load, self.is_calm = random.choice(loads), False
        try:
            rollback_to(self.runner.run(alter=["a"]), self.runner.project.tables["a"], load)
        except EtlError as error:
            assert self.is_together and ("not kept" in str(error) or "not been" in str(error))
            return
        assert self.rows("a") == self.states[load]

    def undo_poison(self, random):
        """Publish a bad row, roll that back, take it from the source, and mend what follows."""
        if self.origin.is_faulty or not self.run_all(None):
            return
        before = self.rows("a")
        self.origin.poison(random)
        assert self.run_all(None)
        self.is_calm = False
        rollback(self.runner.run(), self.runner.project.tables["a"])
        assert self.rows("a") == before
        self.origin.withdraw_poison()
        for unit in [] if self.is_together else self.units[1:]:
            assert self.load(unit, None)
        self.origin.change(random)  # Or the next rollback would bring that row back, as it should.
        assert self.run_all(None)

    def drop(self, random):
        self.is_calm = False
        self.db.execute(f"drop table if exists {random.choice('ab')}")

    def empty(self, random):
        self.is_calm = False
        if self.rows(name := random.choice("ab")) is not None:
            self.db.execute(f"delete from {name}")
