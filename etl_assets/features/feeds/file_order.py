"""Keeps an earlier file that comes late, or is corrected, from overwriting a later one's rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etl_assets.engines.conditions import same
from etl_assets.errors import counted, value_free
from etl_assets.features.feeds.earlier_files import Delivery, EarlierFiles, is_reused
from etl_assets.ledger.files import FileRecord
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.hold import diff_of
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.project.model.modes import VALID_TO
from etl_assets.project.model.steps import Table
from etl_assets.project.natural_order import natural_order
from etl_assets.publish.outcome import flagged_rows
from etl_assets.publish.tombstones import tombstone_tables
from etl_assets.sources.request import Report
from etl_assets.stores import StoredFile


class Replay(NamedTuple):
    """What a load reads beside its new files."""

    deliveries: list[Delivery]
    unread: list[str]
    """The later files that it does not read again."""
    correction: str | None = None
    """Why it reads all, if it does."""


def is_ordered(table: Table) -> bool:
    """Whether each of its files changes some rows, so that the later file must win."""
    return "latest" in table.write_mode.takes and not (table.deletes and table.deletes.missing)


def later_files(held: Mapping[str, FileRecord], paths: Sequence[str]) -> list[str]:
    """Name the table's other files that have rows, and come after the first of these."""
    first, own = min(map(natural_order, paths)), set(paths)
    others = (path for path, record in held.items() if record.row_count and path not in own)
    return sorted((path for path in others if natural_order(path) > first), key=natural_order)


def to_replay(
    table: Table,
    new: Sequence[Delivery],
    held: Mapping[str, FileRecord],
    listed: Mapping[str, StoredFile],
    earlier: EarlierFiles,
) -> Replay:
    """Find the loaded files that must be read again after these.

    Where `latest` ranks the rows, a late file can only tie with them, so they are left alone.
    """
    paths = [each.path for each in new]
    later = later_files(held, paths)
    corrected = [p for p in paths if p in held and not is_reused(earlier.source, p)]
    if _ranks_rows(table) and not corrected:
        return Replay([], later)
    if corrected:  # What its earlier version has overwritten or deleted may count again.
        others = [path for path in held if path not in paths and held[path].row_count]
        every = [earlier.of(path, listed.get(path)) for path in others]
        if all(every):
            deliveries = [each for versions in every for each in versions]
            return Replay(deliveries, [], f"{corrected[0]} is corrected")
    replayed: list[Delivery] = []
    while later and (versions := earlier.of(later[-1], listed.get(later[-1]))):
        replayed += versions
        later.pop()
    return Replay(replayed, later)


def _ranks_rows(table: Table) -> bool:
    return bool(table.latest_column) and not table.within


def late_file_report(target: Target, load: Load, unread: Sequence[str]) -> Report:
    """Report whether the load changes rows that may be from later files, which it has not read."""
    table, doubtful = target.table, len(unread)
    if not unread:
        return Report(True, "no file comes out of its order.", 0)
    if table.period:
        finding = f"{unread[0]} of this period is gone from the archive, and its rows would go too."
        return Report(False, value_free(finding), doubtful)
    found = diff_of(target, load, sampled=False)
    doubtful = found.changed + found.removed + (found.added if table.deletes or table.within else 0)
    way_on = "Put it back, or approve the load."
    if _ranks_rows(table):
        newer = sum(found.columns.get(name, 0) for name in (table.latest_column or "", VALID_TO))
        doubtful = max(0, found.changed - newer) + _ties_with_deletes(target, load)
        way_on = f"To read all files in their order: etl-assets run {table.name} --full"
    if not doubtful:
        return Report(True, "its files are late, but change nothing that a later one decides.", 0)
    finding = (
        f"it would change {counted(doubtful, 'row')} that a later file, such as {unread[-1]}, may "
        f"have decided, and cannot read that again. {way_on}"
    )
    return Report(False, value_free(finding), doubtful)


def _ties_with_deletes(target: Target, load: Load) -> int:
    """Count the staged deletes that tie with a live row, and the rows that tie with a delete."""
    table, session, current = target.table, target.engine.session, target.current
    tie = [*table.key, table.latest_column or ""]
    if not (table.deletes and table.deletes.when and current and tie[-1] in current.columns):
        return 0
    staged, when, mark = session.table(staging_of(load)), table.deletes.when, table.deletes.mark
    rows, deletes = (flagged_rows(session, staged, when, flag) for flag in (0, 1))
    match = same(session, "s", "t", tie)
    is_live = f"t.{session.quote(mark)} is null" if mark and mark in current.columns else "1 = 1"
    joins = [f"{deletes} s join {session.table(target.name)} t on {match} where {is_live}"]
    for name, kept in tombstone_tables(target.engine, target.ledger, target.name).items():
        if kept.natives.keys() == set(tie):
            joins.append(f"{rows} s join {session.table(name)} t on {match}")
    return sum(session.value(f"select count(*) from {join}") for join in joins)
