"""An earlier version of a table or a view, which a rollback publishes as a load of its own."""

import datetime as dt
from dataclasses import dataclass, replace

import msgspec

from etl_assets.engines.changes import Owned
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import EtlError
from etl_assets.kinds.versions import Version, as_it_was, stage_version
from etl_assets.kinds.view import stage_columns
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline.situation import was_emptied
from etl_assets.pipeline.target import Target
from etl_assets.project.types import Name
from etl_assets.publish import undo


@dataclass(frozen=True)
class RestoredTable:
    """The rows that a table's last publication kept."""

    target: Target
    record: Provenance
    kept: Name
    undone: Publication
    earlier: Publication | None
    """None if the rows are older than the ledger."""

    @property
    def date(self) -> dt.date | None:
        if self.undone.period:
            return self.undone.run_date
        return self.earlier.run_date if self.earlier else None

    def as_load(self) -> Load:
        """Record the rollback as a new load, so that loads begun before it cannot publish.

        It does not own the kept table, so a failure does not drop that.
        """
        opened, rows = _open(self), self.target.engine.session.count(self.kept)
        loads, period = self.target.ledger.loads, self.undone.period
        return loads.advance(opened, State.RESTORING, written=rows, period=period)

    def request(self, load: Load) -> PublishRequest:
        """Ask for a whole table's earlier types, key and indexes, whatever is declared now.

        After a partial publication the table keeps those that it has.
        """
        target, load = self.target, replace(load, staging=self.kept)
        if not (changes := target.ledger.facts.of(self.undone.load_id).changes):
            return as_it_was(target, load, self.earlier.owned if self.earlier else Owned())
        scope = undo.scope_of(target.engine, changes, self.kept, target.current)
        return replace(
            target.request(load, scope),
            key=self.undone.owned.key,
            indexes=list(self.undone.owned.indexes.values()),
            refill="",
            stamps=(),
            declared=False,
            typed=(),
            undoes=True,
            method="auto",
        )


@dataclass(frozen=True)
class RestoredCopy:
    """Any kept state of a table. It is staged anew, so that all that is kept stays as it is."""

    target: Target
    record: Provenance
    version: Version
    earlier: Publication | None
    """The publication that left it. None if the rows are older than the ledger."""

    @property
    def date(self) -> dt.date | None:
        return self.earlier.run_date if self.earlier else None

    def as_load(self) -> Load:
        target, loads, opened = self.target, self.target.ledger.loads, _open(self)
        staging = target.work_name(opened, "new")
        with target.engine.session.lock(opened.lock):
            loading = loads.advance(opened, State.LOADING, staging=staging, period=None)
            rows = stage_version(target, self.version, staging)
            return loads.advance(loading, State.RESTORING, written=rows)

    def request(self, load: Load) -> PublishRequest:
        return as_it_was(self.target, load, self.earlier.owned if self.earlier else Owned())


@dataclass(frozen=True)
class RestoredView:
    """The SELECT that a view had before its last publication."""

    target: Target
    record: Provenance
    select: str
    date: dt.date | None

    def as_load(self) -> Load:
        target, loads, opened = self.target, self.target.ledger.loads, _open(self)
        staging = target.work_name(opened, "new")
        with target.engine.session.lock(opened.lock):
            loading = loads.advance(opened, State.LOADING, staging=staging)
            rows = stage_columns(target.engine, staging, self.select)
            return loads.advance(loading, State.RESTORING, written=rows)

    def request(self, load: Load) -> PublishRequest:
        return replace(self.target.request(load), view=self.select)


Restored = RestoredTable | RestoredCopy | RestoredView


def _open(restored: Restored) -> Load:
    """Open a load with the earlier record, so that the source goes on from where it was then."""
    opened = restored.target.open_load(restored.date)
    record = msgspec.structs.replace(restored.record, last_rollback=opened.id)
    record = record.with_purges_of(restored.target.record or record)
    restored.target.ledger.provenance.store(opened.id, record)
    return opened


def restored_version(target: Target, publication: Publication, version: Version) -> Restored:
    """Give what publishes one of the `kept_versions` again."""
    record = target.ledger.provenance.of(publication.load_id) or Provenance()
    if record.view and not version.base:
        return RestoredView(target, record, record.view, publication.run_date)
    _require_table(target)
    return RestoredCopy(target, record, version, publication)


def _require_table(target: Target) -> None:
    if target.run.project.is_view(target.table):
        raise EtlError.value_free(
            f"that state of {target.table.name} is still a table. Take `view` off it, to roll back."
        )


def previous_version(target: Target) -> Restored:
    """Find what a rollback of this table would publish. Call it under the table's lock."""
    name, ledger, catalog = target.table.name, target.ledger, target.engine.catalog
    latest, *older = ledger.publications.history(target.name, 2)
    earlier = next(iter(older), None)
    record = (earlier and ledger.provenance.of(earlier.load_id)) or Provenance()
    if latest.method == "view":
        if not (earlier and record.view):
            raise EtlError.value_free(f"there is no previous view of {name}.")
        return RestoredView(target, record, record.view, earlier.run_date)
    _require_table(target)
    if target.record and latest.load_id <= (target.record.kept_since or 0):
        raise EtlError.value_free(f"the previous data of {name} went with a mask or an erasure.")
    if not (latest.previous and catalog.describe(latest.previous)):
        raise EtlError.value_free(f"there is no previous data of {name}.")
    catalog.require_visible(latest.previous)
    facts = ledger.facts.of(latest.load_id)
    if facts.changes and was_emptied(target):
        raise EtlError.value_free(
            f"{name} has been emptied, and only its last changes were kept. A run rebuilds it."
        )
    if facts.kept and facts.kept > target.engine.session.count(latest.previous):
        raise EtlError.value_free(f"a crash of the server has emptied the previous data of {name}.")
    if target.keeps_several_versions and not facts.changes:  # A rename would use the copy up.
        return RestoredCopy(target, record, Version(latest.previous), earlier)
    return RestoredTable(target, record, latest.previous, latest, earlier)
