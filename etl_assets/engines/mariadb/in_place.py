"""Publishing in place, where no DDL may run inside the transaction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from etl_assets.engines import scopes
from etl_assets.engines.in_place import copy_previous, replace_rows
from etl_assets.engines.mariadb import catalog, locks, rights
from etl_assets.engines.mariadb.definition import definition_of
from etl_assets.engines.mariadb.twin import index_over
from etl_assets.engines.moves import Assessment, Refusal
from etl_assets.errors import DatabaseError, counted

if TYPE_CHECKING:
    from etl_assets.engines.mariadb.engine import Mariadb


def objections(engine: "Mariadb", assessment: Assessment) -> list[str]:
    changes, current, target = assessment.changes, assessment.current, assessment.move.target
    if not current:
        return []
    found, quote = [], engine.quote
    actions = [f"add {quote(column.name)} {engine.column_type(column)}" for column in changes.added]
    actions += [f"modify {quote(c.name)} {engine.column_type(c)}" for c in changes.retyped]
    actions += [f"drop {quote(column.name)}" for column in changes.dropped]
    if current.key and current.key != changes.key:
        actions.append("drop primary key")
    if actions:
        found.append(
            f"it is published in place, since {assessment.reason}, and MariaDB and MySQL cannot "
            "change columns or a key atomically in place. Change the table first: "
            f"alter table {engine.table(target)} {', '.join(actions)}"
        )
    if (storage := catalog.storage_engine(engine, target)) != "InnoDB":
        found.append(
            f"it is published in place, since {assessment.reason}, and {storage} has no "
            f"transactions. Convert it first: alter table {engine.table(target)} engine InnoDB"
        )
    return found


def prepare(engine: "Mariadb", assessment: Assessment) -> None:
    """The DDL that must come before the rows."""
    move, current = assessment.move, assessment.current
    if not current:
        return
    _collate_like_target(engine, assessment)
    if assessment.keeps_previous:
        engine.drop(move.previous)
        engine.create(move.previous, current.loadable)
    key = [name for name in assessment.changes.key if name in assessment.staged.columns]
    if key and not (assessment.staged.key or assessment.staged.indexes):
        index = index_over(engine, "by_key", [assessment.staged.columns[name] for name in key])
        engine.execute(f"alter table {engine.table(move.staged)} add {index}")
    _redefine(engine, assessment, _requiring(engine, assessment, assessment.loosened, False))


def _collate_like_target(engine: "Mariadb", assessment: Assessment) -> None:
    """Keys then match as the table's own index matches them, and that index can be used."""
    move = assessment.move
    theirs, ours = catalog.collations(engine, move.target), catalog.collations(engine, move.staged)
    compared = {*assessment.changes.key, *move.scope.merge_key}
    compared.update(name for r in engine.referrers(move.target) for name in r.parent_columns)
    compared.update(name for _, r in catalog.parents(engine, move.target) for name in r.columns)
    differing = [
        name for name in compared & set(ours) if theirs.get(name, ours[name]) != ours[name]
    ]
    if not differing:
        return
    columns = definition_of(engine, move.staged).columns
    actions = (
        f"modify {engine.quote(n)} {replace(columns[n], collation=theirs[n])}" for n in differing
    )
    try:
        engine.execute(f"alter table {engine.table(move.staged)} {', '.join(actions)}")
    except DatabaseError as error:
        if error.transient:
            raise
        raise Refusal(move.target, f"its rows do not fit the table's collation: {error}") from None


def move_rows(engine: "Mariadb", assessments: Sequence[Assessment]) -> None:
    """Within the caller's transaction."""
    nested = False
    for assessment in assessments:
        move = assessment.move
        if referrers := engine.referrers(move.target):
            nested |= any(referrer.table == move.target for referrer in referrers)
            _lock_rows(engine, assessment)
        if assessment.keeps_previous:
            copy_previous(engine, assessment)
    if not nested:
        replace_rows(engine, assessments)
        return
    # InnoDB checks each row as it comes, and a row may come before the one that it references.
    with engine.variables(foreign_key_checks=0):
        replace_rows(engine, assessments)
    for assessment in assessments:
        _require_parents(engine, assessment)


def _lock_rows(engine: "Mariadb", assessment: Assessment) -> None:
    """So that nobody adds a reference to a row between our looking and its going.

    A reference locks its row in the index that it points at, which may not be the primary one.
    """
    move, current = assessment.move, assessment.current
    if move.scope.merge_key or not current:
        return
    where = scopes.replaced(engine, move.scope, move.staged)
    wanted = {referrer.parent_columns for referrer in engine.referrers(move.target)}
    for index, columns in {"PRIMARY": current.key, **current.indexes}.items():
        if any(columns[: len(parents)] == parents for parents in wanted):
            hint = f"force index ({engine.quote(index)})" * move.scope.is_whole
            sql = f"select count(*) from {engine.table(move.target)} t {hint} where {where}"
            engine.execute(f"{sql} for update", move.scope.binds)


def _require_parents(engine: "Mariadb", assessment: Assessment) -> None:
    target = assessment.move.target
    for parent, key in catalog.parents(engine, target):
        given = " and ".join(f"t.{engine.quote(name)} is not null" for name in key.columns)
        match = scopes.same(engine, "t", "p", key.columns, key.parent_columns)
        found = f"select 1 from {engine.table(parent)} p where {match} lock in share mode"
        if orphans := engine.count(target, f"{given} and not exists ({found})"):
            raise Refusal(
                target,
                f"{counted(orphans, 'row')} would have a value of {', '.join(key.columns)} "
                f"that is not in {parent}.",
            )


def constrain(engine: "Mariadb", assessment: Assessment) -> None:
    changes, current = assessment.changes, assessment.current
    if not current:
        return
    actions = [f"drop index {engine.quote(name)}" for name in changes.old_indexes]
    for name, columns in changes.new_indexes.items():
        actions.append(f"add {index_over(engine, name, [current.columns[c] for c in columns])}")
    _redefine(engine, assessment, actions)
    _redefine(engine, assessment, _requiring(engine, assessment, assessment.tightened, True))
    if changes.key and not current.key:
        _redefine(engine, assessment, [f"add primary key ({engine.quote(*changes.key)})"])


def _requiring(
    engine: "Mariadb", assessment: Assessment, names: Sequence[str], required: bool
) -> list[str]:
    columns = definition_of(engine, assessment.move.target).columns if names else {}
    return [f"modify {engine.quote(name)} {columns[name].requiring(required)}" for name in names]


def _redefine(engine: "Mariadb", assessment: Assessment, actions: Sequence[str]) -> None:
    """A table that we may not alter is left as it is."""
    move = assessment.move
    if not actions or rights.lacking(engine, move.target, ["alter"]):
        return

    def attempt() -> None:
        with engine.waiting(locks.SECOND):
            engine.execute(f"alter table {engine.table(move.target)} {', '.join(actions)}")

    locks.insist(engine, [move], attempt)
