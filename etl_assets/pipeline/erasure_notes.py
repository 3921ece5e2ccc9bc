"""The run history's copy of each table's erasures, which shows when a ledger lacks some.

That happens after a backup is restored, or a table moves to a database that cannot reach its
former one. Such a load stops. It does not just use the copy, since one run history may serve
several databases, in which an id names different people.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from etl_assets.errors import EtlError, counted
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, beyond, digests_in, values_in
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import source_digest
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run


class Note(msgspec.Struct):
    """Values that were erased from one table by one column."""

    project: str
    folder: str
    table: str
    erased: Erased
    times: list[float]
    """When each of its digests was noted."""

    def is_of(self, project: ProjectSpec, table: Table) -> bool:
        """Whether it is this table's, also from before the project was renamed."""
        is_named = self.project == project.scoped_name or self.has_source_of(project, table)
        return self.table == table.name and is_named

    def binds(self, project: ProjectSpec, table: Table) -> bool:
        """Whether it is this table's, or that of a table with its source which has left."""
        is_alias = self.has_left(project) and self.has_source_of(project, table)
        return is_alias or self.is_of(project, table)

    def may_concern(self, project: ProjectSpec, table: Table) -> bool:
        """Whether it could stop this table. `concerning` asks the ledger too, and knows better."""
        is_near = self.has_source_of(project, table) or self.has_left(project)
        return is_near or self.is_of(project, table)

    def has_source_of(self, project: ProjectSpec, table: Table) -> bool:
        is_near = self.project == project.scoped_name or self.folder == _folder(project)
        return is_near and self.erased.source == source_digest(project, table)

    def has_left(self, project: ProjectSpec) -> bool:
        return self.project == project.scoped_name and self.table not in project.tables


def _folder(project: ProjectSpec) -> str:
    return str(project.folder.resolve())


def read(run: Run) -> list[Note]:
    return msgspec.convert(run.erasure_notes.read(), list[Note])


def _amend(run: Run, change: Callable[[list[Note]], list[Note]]) -> None:
    def in_place(stored: list[Any]) -> None:
        stored[:] = msgspec.to_builtins(change(msgspec.convert(stored, list[Note])))

    run.erasure_notes.amend(in_place)


def note(target: Target, erased: Sequence[Erased]) -> None:
    """Note those of a table's erasures that are new, in place of its former name's notes."""
    project, table = target.run.project, target.table

    def completed(notes: list[Note]) -> list[Note]:
        kept = [n for n in notes if not n.has_left(project) or beyond([n.erased], erased)]
        own = [each for each in kept if each.is_of(project, table)]
        for each in beyond(erased, (noted.erased for noted in own)):
            bare = each._replace(digests=[])
            if not (to := next((n for n in own if n.erased._replace(digests=[]) == bare), None)):
                kept.append(to := Note(project.scoped_name, _folder(project), table.name, bare, []))
            to.erased = each._replace(digests=[*to.erased.digests, *each.digests])
            to.times += [time.time()] * len(each.digests)
        return kept

    if erased:
        _amend(target.run, completed)


def forget(run: Run, is_over: Callable[[Note], bool]) -> None:
    _amend(run, lambda notes: [each for each in notes if not is_over(each)])


def lifts_of(ledger: Ledger, own: Name) -> dict[str, float]:
    """Give the time at which a table's erasures by each column were last lifted or retired."""
    facts = (ledger.facts.of(load.id) for load in ledger.loads.ask(table_name=str(own)).value)
    lifts = (
        (each.signature.at.timestamp(), each.erasure.column)
        for each in facts
        if each.erasure and each.erasure.is_lifted and each.signature and each.signature.at
    )
    return {column: at for at, column in sorted(lifts)}


def lacking(
    notes: Iterable[Note], ledger: Ledger | None, own: Name, held: Iterable[Erased]
) -> list[tuple[str, Erased]]:
    """List what these notes have beyond `held`, by table, unless the ledger has lifted it since."""
    known = digests_in(held)
    if not (notes := [each for each in notes if not known.issuperset(each.erased.digests)]):
        return []
    lifts, found = lifts_of(ledger, own) if ledger else {}, []
    for each in notes:
        lifted = lifts.get(each.erased.column, 0)
        noted = zip(each.erased.digests, each.times, strict=True)
        if digests := [digest for digest, at in noted if digest not in known and at > lifted]:
            found.append((each.table, each.erased._replace(digests=digests)))
    return found


def concerning(target: Target, ledger: Ledger | None, *, is_new: bool) -> list[Note]:
    """List a table's notes. A new one may also load another's source, or be its successor."""
    project, table, notes = target.run.project, target.table, read(target.run)

    def may_precede(each: Note) -> bool:
        if not each.has_left(project):
            return False
        if any(each.has_source_of(project, other) for other in project.tables.values()):
            return False
        # The ledger's own rule is for those that it knows.
        names = ledger.erasures.ask_tables().value if ledger else []
        known = (erased for name in names if ledger for erased in ledger.erasures.of(name))
        return bool(beyond([each.erased], known))

    return [
        each
        for each in notes
        if each.binds(project, table)
        or (is_new and (each.has_source_of(project, table) or may_precede(each)))
    ]


def require_known(
    target: Target, ledger: Ledger | None, own: Name, held: Sequence[Erased], *, is_new: bool
) -> None:
    """Stop if the run history knows of erasures that this table's rows would ignore."""
    if missed := lacking(concerning(target, ledger, is_new=is_new), ledger, own, held):
        raise stop_for(target.table, missed, is_new=is_new)


def require_known_since(target: Target) -> None:
    """Stop before rows that were staged earlier are published, if they may hold erased ones."""
    if not target.run.project.environment:  # Its ledger has only the erasures since it began.
        own = [each for each in read(target.run) if each.binds(target.run.project, target.table)]
        if own and (missed := lacking(own, target.ledger, target.name, target.erased)):
            raise stop_for(target.table, missed, is_new=False)
        require_known_above(target)


def require_known_above(target: Target) -> None:
    """Stop if a table from which this one is built may have erased rows again."""
    project, notes = target.run.project, read(target.run)
    above = target.run.whole.ancestors(target.table.name, of_rows=True) if notes else set()
    for table in (project.tables[name] for name in sorted(above & project.tables.keys())):
        if not (own := [each for each in notes if each.binds(project, table)]):
            continue
        with ledger_of(target, table, production=bool(project.environment)) as (ledger, name):
            is_published = ledger and ledger.publications.latest(name)
            held = ledger.erasures.of(name) if ledger else []
            if is_published and (missed := lacking(own, ledger, name, held)):
                raise stop_for(table, missed, is_new=False)


def stop_for(table: Table, missed: Sequence[tuple[str, Erased]], *, is_new: bool) -> EtlError:
    """Word the error. A table that has been published may hold the rows, so it cannot inherit."""
    formers = list(dict.fromkeys(name for name, _ in missed))
    erase, rest = f"etl-assets erase {table.name}", f"{formers[0]} --reason TEXT"
    remedy = f"To keep them out: {erase} --inherit {rest}" if is_new else "Repeat each erase"
    return EtlError.value_free(
        f"the record of {table.name} in its database lacks "
        f"{counted(values_in(each for _, each in missed), 'value')} erased from "
        f"{', '.join(formers)}, whose rows could come back. {remedy}. If they do not apply here: "
        f"{erase} --retire {rest}"
    )
