"""The checks on how many rows a load would take from its table."""

import sqlalchemy as sa

from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import Verdict, verdict_of
from etl_assets.engines.catalog import StoredTable
from etl_assets.errors import counted, value_free
from etl_assets.project.model.checks import SHRINK, SHRINK_FROM_ROWS, MaxShrink


def max_shrink(name: str, check: MaxShrink, staged: Staged) -> Verdict:
    before, after = 0, staged.rows
    if current := staged.published:
        before, after = _replaced_and_arriving(staged, current)
        if not staged.table.write_mode.replaces:
            before, after = _of_the_whole(_live_rows(staged, current), before, after)
    lost = max(0, before - after)
    share = lost / before if before else 0.0
    finding = (
        f"it has {counted(after, 'row')} against {before:,} published"
        f"{f', {share:.1%} fewer' if lost else ''}; max_shrink is {check.max_shrink}."
    )
    value = share if check.max_shrink.is_share else lost
    return verdict_of(
        name, check, check.max_shrink.allows(lost, before), value_free(finding), value
    )


def shrink(staged: Staged) -> Verdict:
    """Give the verdict of the built-in check that a load leaves half of its table or period."""
    passing = verdict_of(SHRINK, None, True, "it leaves at least half of the rows.")
    if not (staged.scope.may_remove and (current := staged.published)):
        return passing
    before, after = _replaced_and_arriving(staged, current)
    if not staged.scope.keeps_copy:
        if (lost := before - after) <= 0:
            return passing
        # Counting no further than is needed keeps the cost in step with the load.
        before, after = _of_the_whole(_live_rows(staged, current, 2 * lost), before, after)
    if 2 * after >= before:
        return passing
    if before < SHRINK_FROM_ROWS:
        return verdict_of(SHRINK, None, True, f"there are fewer than {SHRINK_FROM_ROWS} rows.")
    advice = " If that may happen again, give the table a `max_shrink` check."
    table = staged.table
    finding = (
        f"it would leave {after:,} of the {counted(before, 'row')} published, less than half."
        f"{advice if table.write_mode.deletes or table.deletes or table.within else ''}"
    )
    return verdict_of(SHRINK, None, False, value_free(finding), 1 - after / before)


def _replaced_and_arriving(staged: Staged, current: StoredTable) -> tuple[int, int]:
    """Count the published rows that give way to the load, and the rows that take their place."""
    session, scope = staged.engine.session, staged.scope
    live = scope.live(session, "t", list(current.columns))
    giving_way = f"{live} and {scope.replaced(session, staged.name)}"
    replaced = session.count(staged.target, giving_way, staged.binds)
    if not staged.table.is_incremental:
        return replaced, staged.rows
    arriving = f"{scope.arriving(session, staged.name)} s"
    return replaced, staged.value(f"select count(*) from {arriving} where {staged.live('s')}")


def _of_the_whole(rows: int, replaced: int, arriving: int) -> tuple[int, int]:
    """Give the rows before and after an incremental load, which names only its changes."""
    return rows, rows - replaced + arriving


def _live_rows(staged: Staged, current: StoredTable, most: int | None = None) -> int:
    """Count the published rows that are neither marked as deleted nor old versions."""
    name, one = staged.target, sa.literal_column("1", sa.Integer).label("one")
    table = sa.Table(name.table, sa.MetaData(), schema=name.schema, quote=True, quote_schema=True)
    ends = (sa.quoted_name(end, True) for end in staged.scope.ended_by if end in current.columns)
    is_live = (sa.column(end).is_(None) for end in ends)
    live = sa.select(one).select_from(table).where(*is_live).limit(most)
    return int(staged.engine.session.value(sa.select(sa.func.count()).select_from(live.subquery())))
