"""The built-in check that a rebuild loses nothing which the table has kept."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import Verdict, verdict_of
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.conditions import among, by_value, columns_of, digest, same
from etl_assets.engines.scope import operation
from etl_assets.errors import counted, value_free
from etl_assets.ledger.facts import Rebuilding
from etl_assets.project.model.checks import REBUILD
from etl_assets.project.types import Name


class UndoneRows(NamedTuple):
    """The rows that the table's last load inserted, from an input that was then rolled back."""

    change_set: Name
    key: Sequence[str]
    inserted: int


def rebuild(
    staged: Staged, key: Sequence[str], cause: Rebuilding | None, undone: UndoneRows | None = None
) -> Verdict:
    """Fail a rebuild that would lose a key or, with no key, leave fewer rows, or that lacks a file.

    One that a person has asked for may lose rows, but not all. A history's also fails if its past
    may show what a new mask hides.
    """
    current, name = staged.published if cause else None, staged.table.name
    if not (cause and current):
        return verdict_of(REBUILD, None, True, "no published row gives way to a rebuild.")
    if cause.unmasked:
        finding = (
            f"its earlier rows keep {', '.join(cause.unmasked)}, which it has computed from values "
            f"that are now masked. Approve it to keep them, and clear in {name} what must go. Or "
            "drop the table, with its past, and run it again."
        )
        return verdict_of(REBUILD, None, False, value_free(finding))
    if cause.is_asked and (staged.rows or staged.table.allow_empty):
        return verdict_of(REBUILD, None, True, f"it is rebuilt because {cause.reason}.")
    lost, rows = _lost(staged, current, key, undone)
    if cause.is_of_vars and not (lost or key or staged.table.cursor):
        # The var may pick each run's rows, and one day's can outnumber all the earlier ones.
        lost, rows = staged.failing_where(_rows_with_no_equal(staged, current))
    finding = f"it is rebuilt because {cause.reason}, and would lose {counted(lost, 'row')}"
    if lost:
        finding += " that its source no longer gives."
    elif cause.lacks and not cause.is_asked and staged.engine.session.has_rows(staged.target):
        finding = f"it is rebuilt because {cause.reason}, without {cause.lacks}, which is gone."
    else:
        return verdict_of(REBUILD, None, True, value_free(f"{finding}."), 0)
    if cause.undoes:
        finding += f" If only its last load is wrong: etl-assets rollback {name}."
    if cause.purges:
        finding += " Until it is approved, the table may hold values that were masked or erased."
    elif not cause.is_asked:
        finding += f" To keep its rows as they are: etl-assets run {name} --forward-only"
    return verdict_of(REBUILD, None, False, value_free(finding), lost, lost, rows)


def _lost(
    staged: Staged, current: StoredTable, key: Sequence[str], undone: UndoneRows | None
) -> tuple[int, list[dict[str, Any]]]:
    """Count and sample the rows that would go. With no key, the cursor tells some of them."""
    if key and _can_match(staged, current, key):
        return staged.failing_where(_lost_keys(staged, current, key, _rebuilt_rows(staged), undone))
    session, cursor = staged.engine.session, staged.table.cursor
    after = staged.value(f"select count(*) from {_rebuilt_rows(staged)} n")
    fewer = session.count(staged.target) - after - (undone.inserted if undone else 0)
    if fewer > 0 or not (cursor and _can_match(staged, current, [cursor])):
        return max(0, fewer), []
    values = f"(select distinct {session.quote(cursor)} from {_rebuilt_rows(staged)} r)"
    undone = undone and undone._replace(key=[cursor])
    return staged.failing_where(_lost_keys(staged, current, [cursor], values, undone))


def _rows_with_no_equal(staged: Staged, current: StoredTable) -> str:
    """Give a FROM clause for the published rows, called s, that the rebuild lacks as they are."""
    session, new = staged.engine.session, staged.engine.catalog.describe(staged.name)
    assert new
    common = [name for name in current.columns if name in new.columns]

    def row(table: StoredTable, alias: str) -> str:
        values = [
            by_value(session, table.columns[name], f"{alias}.{session.quote(name)}")
            for name in common
        ]
        return digest(session, values)

    digests = f"select distinct {row(new, 'r')} as d from {_rebuilt_rows(staged)} r"
    return (
        f"{session.table(staged.target)} s left join ({digests}) n "
        f"on n.d = {row(current, 's')} where n.d is null"
    )


def _rebuilt_rows(staged: Staged) -> str:
    session, scope = staged.engine.session, staged.scope
    if scope.is_whole:
        return scope.arriving(session, staged.name)
    return scope.offered(session, staged.name)  # A history's outcome has only what changes.


def _can_match(staged: Staged, current: StoredTable, key: Sequence[str]) -> bool:
    """Whether the published rows have the key's columns, in types that compare with the new."""
    new = staged.engine.catalog.describe(staged.name)
    if not (new and current.columns.keys() & new.columns.keys() >= set(key)):
        return False
    pairs = ((current.columns[name].type, new.columns[name].type) for name in key)
    return not staged.engine.capabilities.enforces_types or all(
        a == b or (a and b and ((a.is_number and b.is_number) or (a.is_text and b.is_text)))
        for a, b in pairs
    )


def _lost_keys(
    staged: Staged, current: StoredTable, key: Sequence[str], new: str, undone: UndoneRows | None
) -> str:
    """Give a FROM clause for the published rows, called s, whose key the rebuild lacks."""
    session, scope = staged.engine.session, staged.scope
    staged.engine.staging.collate_like(staged.name, staged.target, key)
    conditions = [f"n.{session.quote(key[0])} is null", f"s.{session.quote(key[0])} is not null"]
    if not scope.is_whole:
        conditions.append(scope.live(session, "s", list(current.columns)))
    if undone and undone.key:
        values, was_inserted = columns_of(session, "s", undone.key), operation(session, "k")
        was_inserted += " = 'I'"
        is_undone = among(session, values, undone.change_set, undone.key, was_inserted)
        conditions.append(f"not ({is_undone})")
    return (
        f"{session.table(staged.target)} s left join {new} n "
        f"on {same(session, 'n', 's', key)} where {' and '.join(conditions)}"
    )
