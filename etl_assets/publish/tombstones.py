"""Tombstones: what was deleted, each with its `latest`, so that no older row brings it back.

They lie in a work table that each load's facts hand on to the next. A load writes its own before
the swap, under its id, and only those of the loads in the table's lineage count. So they take
effect with the publication, and a rollback takes them back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.conditions import delete_from
from etl_assets.engines.names import work_name
from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import Facts, TombstoneTable
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.publish.outcome import Outcome

_LOAD = "_etl_load"


class Tombstones:
    """The tombstones, called g, of one table's keys or groups, while a load is worked out."""

    def __init__(self, outcome: Outcome, role: str, key: Sequence[str], latest: str) -> None:
        basis = outcome.basis
        assert basis.ledger, "only a load derives an outcome"
        self._outcome, self._engine, self._session = outcome, outcome.engine, outcome.session
        self._ledger, self._load, self._target = (
            basis.ledger,
            basis.load,
            outcome.plan.request.target,
        )
        self._role, self._key, self._latest = role, key, latest
        self._natives = {name: outcome.columns[name].native for name in (*key, latest)}
        self._own = self._ledger.facts.of(self._load).tombstones or {}
        if earlier := self._own.pop(role, None):  # The load is worked out again.
            _withdraw(self._engine, self._target, self._load, role, earlier)
            self._ledger.facts.store(self._load, Facts(tombstones=self._own))
        self._kept = self._inherited()
        self._note(has_written=False)
        if self._kept and self._kept.natives != self._natives:
            self._convert(self._name)

    @property
    def _name(self) -> Name:
        assert self._kept
        return _name_of(self._engine, self._target, self._role, self._kept)

    def counting(self, rows: str) -> str | None:
        """Give SQL for the tombstones that count, unless none has the key of one of these rows."""
        if not self._kept:
            return None
        table, load = self._session.table(self._name), self._session.quote(_LOAD)
        keys = f"(select distinct {self._session.quote(*self._key)} from {rows} s)"
        sql = f"select distinct g.{load} from {keys} s join {table} g on {self._match()}"
        if not (loads := {int(id) for (id,) in self._session.rows(sql)}):
            return None
        # Publications follow the order of their ids, so older ones need not be read.
        since = max(self._load - min(loads), 0) + 1
        loads &= {
            each.load_id for each in self._ledger.provenance.lineage(self._target, limit=since)
        }
        if not loads:
            return None
        return f"(select * from {table} g where g.{load} in ({', '.join(map(str, sorted(loads)))}))"

    def _match(self) -> str:
        """Write that a tombstone has the key of the staged row."""
        quote, loaded = self._session.quote, self._outcome.loaded
        return " and ".join(f"g.{quote(name)} = {loaded(name)}" for name in self._key)

    def is_later(self, counting: str) -> str:
        """Write that one of these tombstones is later than the staged row."""
        outcome, latest = self._outcome, self._latest
        theirs = outcome.ordered(latest, f"g.{self._session.quote(latest)}")
        ours = outcome.ordered(latest, outcome.loaded(latest))
        later = f"({ours} is null or {theirs} > {ours})"
        return f"exists (select 1 from {counting} g where {self._match()} and {later})"

    def add(self, rows: str, counting: str | None) -> None:
        """Give each of these staged rows a tombstone, unless `counting` has that very one."""
        outcome, session = self._outcome, self._session
        theirs, ours = f"g.{session.quote(self._latest)}", outcome.loaded(self._latest)
        source = f"{rows} s where {ours} is not null"
        if counting:
            source = (
                f"{rows} s left join {counting} g on {self._match()} and {theirs} = {ours} "
                f"where {ours} is not null and {theirs} is null"
            )
        if not session.value(f"select count(*) from {source}"):
            return
        if not self._kept:
            self._create()
        self._note(has_written=True)
        values = {name: outcome.loaded(name) for name in self._natives} | {_LOAD: f"{self._load:d}"}
        self._insert(values, source)

    def _insert(self, values: Mapping[str, str], source: str) -> None:
        session = self._session
        session.execute(
            f"insert into {session.table(self._name)} ({session.quote(*values)}) "
            f"select distinct {', '.join(values.values())} from {source}"
        )
        self._engine.staging.analyze(self._name, whole=False)

    def _inherited(self) -> TombstoneTable | None:
        """Find the table of the load that stands, unless this one begins anew."""
        basis, ledger = self._outcome.basis, self._ledger
        record = (
            None if basis.is_first or basis.rebuilds else ledger.provenance.standing(self._target)
        )
        if not (record and record.load):
            return None
        kept = (ledger.facts.of(record.load).tombstones or {}).get(self._role)
        if not kept or kept.is_erased or kept.natives.keys() != self._natives.keys():
            return None
        if self._has_rows(_name_of(self._engine, self._target, self._role, kept)):
            return kept
        if basis.full:
            return None
        raise EtlError.value_free(
            "its record of deleted keys is gone, so older rows could bring them back. "
            f"Make that anew: etl-assets run {basis.table.name} --rebuild"
        )

    def _has_rows(self, name: Name) -> bool:
        """Tell a table from one that a crash of the server has emptied, or that a backup lacked."""
        if not self._engine.catalog.is_taken(name):
            return False
        self._engine.catalog.require_visible(name)
        return self._session.has_rows(name)

    def _create(self) -> None:
        """Make this load's own table, which each loader may use as it may the ledger's rejects."""
        staging, rejects = self._engine.staging, self._ledger.tables.rejects
        drop_tombstones(self._engine, self._ledger, self._target, spared=2)
        self._kept = TombstoneTable(self._load, self._natives)
        self._note(has_written=True)
        key = [*self._natives, _LOAD]
        staging.drop(self._name)
        with self._session.transaction():
            staging.create(self._name, self._columns(), key)
            staging.reset_grants(self._name, like=Name(rejects.schema, rejects.name))
            staging.close_to_readers(self._name, admit_writers=True)
        if self._outcome.plan.current:
            staging.collate_like(self._name, self._target, self._key)

    def _columns(self) -> list[StoredColumn]:
        """Give the table's columns. Its texts share the room that the engine has in a key."""
        columns = {n: replace(self._outcome.columns[n], required=True) for n in self._natives}
        unfitted = [Column(_LOAD, ColumnType("bigint"), True)]
        for name, column in columns.items():
            if column.type and column.type.is_text:
                unfitted.append(Column(name, column.type, True))
        fitted = self._engine.staging.columns(unfitted, [*columns, _LOAD])
        return list((columns | {column.name: column for column in fitted}).values())

    def _convert(self, old: Name) -> None:
        """Copy the tombstones into the columns' new types. The old table stays for a rollback."""
        quote, converted = self._session.quote, self._engine.publisher.converted
        self._create()
        values = {n: converted(f"g.{quote(n)}", self._outcome.columns[n]) for n in self._natives}
        self._insert(values | {_LOAD: f"g.{quote(_LOAD)}"}, f"{self._session.table(old)} g")

    def _note(self, *, has_written: bool) -> None:
        if self._kept:
            own = TombstoneTable(self._kept.made_by, self._kept.natives, has_written)
            self._ledger.facts.store(self._load, Facts(tombstones=self._own | {self._role: own}))


def _name_of(engine: Engine, target: Name, role: str, kept: TombstoneTable) -> Name:
    return work_name(engine.session, f"{kept.made_by}_{role}_{target.table}", target)


def withdraw_tombstones(engine: Engine, target: Name, load: int, facts: Facts) -> None:
    """Remove what a load has written that will never be published."""
    for role, kept in (facts.tombstones or {}).items():
        _withdraw(engine, target, load, role, kept)


def _withdraw(engine: Engine, target: Name, load: int, role: str, kept: TombstoneTable) -> None:
    session, name = engine.session, _name_of(engine, target, role, kept)
    if kept.made_by == load:
        engine.staging.drop(name)
    elif kept.has_written and engine.catalog.is_taken(name):
        session.execute(delete_from(session, name, f"t.{session.quote(_LOAD)} = {load:d}"))


def drop_tombstones(engine: Engine, ledger: Ledger, target: Name, *, spared: int) -> None:
    """Drop a table's tombstones, but for those of its last `spared` publications.

    Unless that is 0, those of all the states that a rollback may bring back are spared too.
    """
    history = ledger.publications.history(target)
    loads = [publication.load_id for publication in history]
    if spared:
        spared = max([spared, *(place + 2 for place, each in enumerate(history) if each.previous)])
    names = {
        load: {_name_of(engine, target, *pair) for pair in (facts.tombstones or {}).items()}
        for load, facts in ledger.facts.having("tombstones", loads).items()
    }
    unused = set[Name]().union(*names.values())
    for record in map(ledger.provenance.of, loads[:spared] if names else ()):
        if record and record.load:  # That of a rollback names the load which it restored.
            unused -= names.get(record.load, set())
    for name in unused:
        engine.staging.drop(name)


def tombstone_tables(engine: Engine, ledger: Ledger, target: Name) -> dict[Name, TombstoneTable]:
    """Find those that exist, of the table's publications and of its staged loads."""
    found = {
        _name_of(engine, target, role, kept): kept
        for facts in _with_tombstones(ledger, target).values()
        for role, kept in (facts.tombstones or {}).items()
    }
    return {name: kept for name, kept in found.items() if engine.catalog.is_taken(name)}


def forget_empty_tombstones(engine: Engine, ledger: Ledger, target: Name) -> None:
    """Note which of them an erasure has emptied, or a load would take them for lost."""
    tables = tombstone_tables(engine, ledger, target)
    empty = {name for name in tables if not engine.session.has_rows(name)}
    for load, facts in _with_tombstones(ledger, target).items() if empty else ():
        noted = {
            role: msgspec.structs.replace(kept, is_erased=True)
            if _name_of(engine, target, role, kept) in empty
            else kept
            for role, kept in (facts.tombstones or {}).items()
        }
        ledger.facts.store(load, Facts(tombstones=noted))


def _with_tombstones(ledger: Ledger, target: Name) -> dict[int, Facts]:
    loads = [publication.load_id for publication in ledger.publications.history(target)]
    loads += [load.id for load in ledger.loads.with_staging(target)]
    return ledger.facts.having("tombstones", loads)
