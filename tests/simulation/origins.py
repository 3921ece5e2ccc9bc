"""The sources of the table `a`. Each knows, in plain Python, which rows a rebuild would give."""

import datetime as dt
import itertools
from contextlib import ExitStack

import sqlalchemy as sa

from tests.servers import FILES

FAILS_CHECK, IS_REJECTED, POISON = 666, 99999, 100_000
"""Two values, and the first id of the rows that pass every check and are then taken back."""
COLUMNS = {"id": "integer", "v": "smallint"}


class Origin:
    """What all sources have. `column` is the one of `v` and `w` that the definition reads."""

    cursor = None
    """A column of `a` that rises with each change."""

    def __init__(self, site):
        self.site, self.column, self.serial = site, "v", itertools.count(1)
        self.dropped = set()
        """The ids that the source has had, and that the table may keep by design."""
        self.is_faulty = False

    def close(self):
        pass

    def columns(self, **more):
        return COLUMNS | {"v": {"type": "smallint", "from": self.column}} | more

    def values(self, random):
        return {"v": random.randrange(100), "w": random.randrange(100, 200)}

    def pairs(self, rows):
        return sorted((row["id"], row[self.column]) for row in rows)


class Database(Origin):
    """A table of another database, whose transactions may commit late."""

    def __init__(self, site, erp, random):
        super().__init__(site)
        self.erp, self.rows, self.open, self.faults = erp, {}, {}, []
        self.kind = random.choice(["table", "sql"])
        self.mode = random.choice(["replace", "append", "keyless", "merge", "merge", "history"])
        self.cursor = random.choice(["seq", "stamp"])
        deletes = [None, "when", *["missing"] * (self.kind == "table" and self.cursor == "stamp")]
        self.deletes = random.choice(deletes) if self.mode in ("merge", "history") else None
        stamp = "datetime(6)" if erp.kind == "mysql" else "timestamp"
        erp.execute(
            "create table src (id integer primary key, v integer, w integer, gone integer, "
            f"seq integer, stamp {stamp})"
        )
        self._write(self._new(0, random))

    def __str__(self):
        return f"{self.kind} source, {self.mode} by {self.cursor}, deletes {self.deletes}"

    def close(self):
        for stack, _ in self.open.values():
            stack.close()

    def table(self, *, whole=False):
        source = {"table": "src"}
        is_whole = whole or self.mode == "replace"
        if self.kind == "sql":
            new = "" if is_whole else f" where :cursor is null or {self.cursor} > :cursor"
            source = {"sql": f"select * from src{new}"}
        table = {
            "source": source | {"connection": "erp"},
            "columns": self.columns(gone="integer", seq="integer", stamp="timestamp"),
            "key": [] if self.mode == "keyless" else ["id"],
        }
        if is_whole:
            return table
        deletes = {"when": {"when": "gone = 1"}, "missing": {"missing": True}}.get(self.deletes)
        mode = self.mode.replace("keyless", "append")
        return (
            table
            | {"mode": mode, "cursor": self.cursor}
            | ({"deletes": deletes} if deletes else {})
        )

    def expected(self):
        return self.pairs(row for row in self.rows.values() if not row["gone"])

    def _new(self, id, random, late=dt.timedelta(0)):
        stamp = dt.datetime.now(dt.UTC).replace(tzinfo=None) - late
        return {"id": id, "gone": 0, "seq": next(self.serial), "stamp": stamp} | self.values(random)

    def _write(self, row, connection=None):
        with ExitStack() as stack:
            writing = connection or stack.enter_context(self.erp.engine.begin())
            sets = "v = :v, w = :w, gone = :gone, seq = :seq, stamp = :stamp"
            statement = f"update src set {sets} where id = :id"
            if row["id"] not in self.rows:
                statement = "insert into src values (:id, :v, :w, :gone, :seq, :stamp)"
            writing.execute(sa.text(statement), row | {"stamp": f"{row['stamp']:%F %T.%f}"})
        if not connection:
            self.rows[row["id"]] = row

    def _delete(self, id):
        self.erp.execute(f"delete from src where id = {id}")
        del self.rows[id]

    def _some_id(self, random):
        busy = {*self.open, *self.faults}
        if self.mode in ("append", "keyless"):
            busy |= {*self.rows, *self.dropped}
        return random.choice([id for id in range(1, 1000) if id not in busy][:8])

    def change(self, random):
        id = self._some_id(random)
        if id not in self.rows or random.random() < 0.7:
            self._write(self._new(id, random))
        elif self.deletes == "when":
            self._write(self._new(id, random) | {"gone": 1})
        else:
            self._delete(id)
            if self.deletes != "missing" and self.mode != "replace":
                self.dropped.add(id)

    def commit_late(self, random):
        """Begin a transaction or end one. A file has no other writer, so there a clock lags."""
        if self.open and random.random() < 0.6:
            self._commit(random.choice(list(self.open)))
        elif self.erp.kind not in FILES:
            row, stack = self._new(self._some_id(random), random), ExitStack()
            connection = stack.enter_context(self.erp.engine.connect())
            connection = connection.execution_options(isolation_level="READ COMMITTED")
            stack.enter_context(connection.begin())
            self._write(row, connection)
            self.open[row["id"]] = stack, row
        elif self.cursor == "stamp":
            self._write(self._new(self._some_id(random), random, dt.timedelta(minutes=20)))

    def _commit(self, id):
        stack, self.rows[id] = self.open.pop(id)
        stack.close()

    def spoil(self, random, value):
        self.faults.append(id := 1000 + next(self.serial))
        self._write(self._new(id, random) | {"v": value, "w": value})
        self.is_faulty = True

    def mend(self, random):
        """Correct the bad rows, and leave their cursor as it is."""
        for id in self.faults:
            self._write(self.rows[id] | self.values(random))
        self.faults, self.is_faulty = [], False

    def poison(self, random):
        self._write(self._new(POISON + next(self.serial), random))

    def withdraw_poison(self):
        for id in [id for id in self.rows if id >= POISON]:
            self._delete(id)


class Log(Database):
    """Such a table, followed through its server's log, which may be lost."""

    def __init__(self, site, erp, random):
        super().__init__(site, erp, random)
        self.kind, self.cursor, self.deletes = "table", "stamp", "missing"
        self.mode = random.choice(["merge", "history"])

    def __str__(self):
        return f"log, {self.mode}"

    def table(self, *, whole=False):
        table = super().table(whole=True)
        if whole:
            return table
        # A new slot waits for the transactions that the history keeps open.
        source = table["source"] | {"changes": "log"}
        return table | {"source": source, "mode": self.mode, "lock_wait": "1s"}

    def change(self, random):
        super().change(random)
        if random.random() > 0.02:
            return
        if self.erp.kind == "mysql":
            self.erp.execute("flush binary logs")
        else:
            own = "from pg_replication_slots where database = current_database() and not active"
            self.erp.execute(f"select pg_drop_replication_slot(slot_name) {own}")


def keeps_log(erp):
    return erp.kind == "postgresql" or (erp.kind == "mysql" and bool(erp.value("select @@log_bin")))


class Files(Origin):
    """Numbered files, which come in any order and may be corrected."""

    cursor = "loaded"
    _HEAD = ("id", "v", "w", "part", "ts", "gone", "serial")

    def __init__(self, site, random):
        super().__init__(site)
        self.files, self.faults = {}, {}
        self.mode = random.choice(["replace", "append", "append", "merge", "merge", "history"])
        self.archive = self.mode != "replace" and random.random() < 0.6
        self.is_named = random.random() < 0.5
        is_keyed = self.mode in ("merge", "history")
        self.latest = is_keyed and random.random() < 0.4
        ways = [None, "when", *["within"] * (not self.latest)]
        self.deletes = random.choice(ways) if is_keyed else None
        self._deliver(5, self._rows(random))

    def __str__(self):
        traits = [name for name in ("archive", "is_named", "latest") if getattr(self, name)]
        return f"files, {self.mode}, {traits}, deletes {self.deletes}"

    def table(self, *, whole=False):
        columns = self.columns(part="integer", ts="integer", gone="integer")
        columns["loaded"] = {"type": "timestamptz", "meta": "loaded_at"}
        columns |= {"file": {"type": "text", "meta": "file"}} if self.is_named else {}
        source = {"csv": "in/s_*.csv", "settle": "0s"}
        if whole or self.mode == "replace":
            return {"source": source, "columns": columns}
        source |= {"only_new": True} | ({"archive": "done"} if self.archive else {})
        table = {"source": source, "columns": columns, "mode": self.mode}
        table |= {} if self.mode == "append" else {"key": ["id"]}
        deletes = {"when": {"when": "gone = 1"}, "within": {"within": ["part"]}}.get(self.deletes)
        return (
            table
            | ({"latest": "ts"} if self.latest else {})
            | ({"deletes": deletes} if deletes else {})
        )

    def expected(self):
        in_order = [self.files[number] for number in sorted(self.files)]
        if self.mode in ("replace", "append"):
            return self.pairs(itertools.chain(*in_order))
        table = {}
        for rows in in_order:
            if self.deletes == "within":
                parts = {row["part"] for row in rows}
                table = {id: row for id, row in table.items() if row["part"] not in parts}
            for row in rows:
                if not self.latest or row["ts"] >= table.get(row["id"], row)["ts"]:
                    table[row["id"]] = row
        return self.pairs(row for row in table.values() if not row["gone"])

    def _rows(self, random, ids=None):
        return [
            {"id": id, "part": id // 3, "ts": random.randrange(20), "serial": next(self.serial)}
            | {"gone": int(self.deletes == "when" and 0 < id < 200 and random.random() < 0.3)}
            | self.values(random)
            for id in ids or random.sample(range(9), random.randint(1, 4))
        ]

    def _deliver(self, number, rows):
        self.files[number] = rows
        lines = [self._HEAD, *([row[name] for name in self._HEAD] for row in rows)]
        text = "".join(",".join(map(str, line)) + "\n" for line in lines)
        self.site.write(f"in/s_{number}.csv", text)

    def change(self, random):
        """Deliver the next file, or correct one where the table can tell its rows."""
        can_correct = self.mode != "append" or self.is_named
        if not (can_correct and random.random() < (0.1 if len(self.files) < 12 else 0.9)):
            self._deliver(max(self.files) + random.randint(1, 3), self._rows(random))
            return
        number = random.choice([n for n in self.files if n not in self.faults])
        before = self.files[number]
        self.dropped |= (
            {row["id"] for row in before} if self.mode in ("merge", "history") else set()
        )
        self._deliver(number, self._rows(random))

    def commit_late(self, random):
        """Deliver a file that belongs before others."""
        if gaps := [number for number in range(max(self.files)) if number not in self.files]:
            self._deliver(random.choice(gaps), self._rows(random))

    def spoil(self, random, value):
        """Deliver a bad file. One with a reject may be approved, and so needs a correction."""
        if self.mode == "append" and not self.is_named:
            value = FAILS_CHECK
        number = max(self.files) + 1
        self.faults[number] = rows = self._rows(random, [300 + 3 * next(self.serial)])
        self._deliver(number, [rows[0] | {"v": value, "w": value}])
        self.is_faulty = True

    def mend(self, random):
        for number, rows in self.faults.items():
            self._deliver(number, rows)
        self.faults, self.is_faulty = {}, False

    def poison(self, random):
        self.poisoned = max(self.files) + 1
        self._deliver(self.poisoned, self._rows(random, [POISON + 3 * next(self.serial)]))

    def withdraw_poison(self):
        for file in self.site.folder.glob(f"*/s_{self.poisoned}.csv"):
            file.unlink()
        del self.files[self.poisoned]
