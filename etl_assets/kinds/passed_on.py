"""The columns that a table makes from those of others, and the masks that come with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec

from etl_assets.engines import connect
from etl_assets.engines.catalog import StoredColumn, name_to_read
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.inputs import Inputs, ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.masking import masks_of
from etl_assets.project.model.masks import Action
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.types import Name
from etl_assets.run import Run

_LIKE_A_HASH = "_" * 64
Origins = dict[str, list[tuple[str, str]]]
"""For each column, the project's tables and their columns that it is made from."""


def unchanged_columns(run: Run, table: Table, names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Map each such column to the project's table that it comes from, and to its name there."""
    traced = _origins(run, table, names, only_unchanged=True)
    return {name: parents[0] for name, parents in traced.items() if parents}


def _origins(run: Run, table: Table, names: Iterable[str], *, only_unchanged: bool) -> Origins:
    """Trace these columns one step up. One that cannot be traced is left out."""
    from etl_assets.project.sql.column_lineage import origins  # sqlglot is slow to import

    project, source = run.project, table.source
    if not isinstance(source, SqlSource | TableSource):
        return {}
    database = source.connection or project.connection_of(table)
    specs, found = table.columns or table.types, {}
    with (
        ignoring(EtlError, during="tracing columns"),
        connect(project, database, read_only=True) as engine,
    ):

        def columns_of(name: Name) -> list[str]:
            described = engine.catalog.describe_source(name_to_read(engine.catalog, name))
            return list(described.columns) if described else []

        if isinstance(source, TableSource):
            found = {column.lower(): [(source.name, column)] for column in columns_of(source.name)}
        else:
            sql, dialect = project.sql_text(source.sql), project.dialect_of(database)
            found = origins(sql, dialect, columns_of, only_unchanged=only_unchanged)
    dependencies, traced = run.whole.dependencies, {}
    for name in names:
        parents = found.get(((name in specs and specs[name].from_) or name).lower())
        if parents is not None and not (only_unchanged and len(parents) > 1):
            traced[name] = [
                (parent.name, theirs)
                for relation, theirs in parents
                if (parent := dependencies.tables.get(dependencies.object(database, relation)))
            ]
    return traced


def inherited_masks(target: Target) -> dict[str, Action]:
    """Find the columns that have clear values, though they are now masked upstream.

    Only a history's past and other periods can have those. A rebuild replaces all else.
    """
    if not (target.table.write_mode.keeps_versions or target.table.period):
        return {}
    current, record = target.current, target.record
    if not (current and record and record.inputs):
        return {}
    if not any(cause.purges for cause in Inputs(target).restatements(record)):
        return {}
    masks = _masks_upstream(target.run, target.table, current.columns)
    return {
        name: action
        for name, action in masks.items()
        if _has_clear_values(target, current.columns[name], action)
    }


def note_computed_columns(target: Target, load: Load) -> None:
    """Tell the check `rebuild` what a history's past has computed from newly masked columns."""
    run, table, ledger, record = target.run, target.table, target.ledger, target.record
    if not (table.write_mode.keeps_versions and target.rebuilds and target.current and record):
        return
    rebuilt, masked = ledger.facts.of(load.id).rebuilt, _newly_masked(target, record)
    if not (rebuilt and rebuilt.keeps_past and masked):
        return
    inherited = _masks_upstream(run, table, target.current.columns)
    others = [n for n in target.current.columns if n not in (*inherited, *table.added_columns)]
    if masked <= run.whole.ancestors(table.name, of_rows=True):
        unmasked = tuple(_made_from_masked(run, table, others, masked))
    else:  # Its past was made by another definition, from a table that it no longer reads.
        unmasked = tuple(others)
    ledger.facts.store(load.id, Facts(rebuilt=msgspec.structs.replace(rebuilt, unmasked=unmasked)))


def _newly_masked(target: Target, record: Provenance) -> set[str]:
    """Name the tables above this one whose rows were masked since it was last built whole."""
    project, found = target.run.project, set()
    built = record.restated and target.ledger.loads.get(record.restated.load).started_at
    above = target.run.whole.ancestors(target.table.name, of_rows=True) | record.inputs.keys()
    for name in above & project.tables.keys():
        with ledger_of(target, project.tables[name], production=False) as (ledger, stored):
            for each in ledger.publications.history(stored) if ledger else ():
                if each.action == "mask" and not (built and each.published_at < built):
                    found.add(name)
    return found


def _made_from_masked(run: Run, table: Table, names: Sequence[str], masked: set[str]) -> list[str]:
    """List those of the columns that are, or may be, made from a masked one of these tables."""
    own = masks_of(run.project, table).among(names) if table.name in masked else {}
    if masked.isdisjoint(run.whole.ancestors(table.name, of_rows=True)):
        return list(own)
    traced, wanted = _origins(run, table, names, only_unchanged=False), defaultdict(set)
    for parent, theirs in chain.from_iterable(traced.values()):
        wanted[parent].add(theirs)
    above = {
        (parent, theirs)
        for parent, columns in wanted.items()
        if parent != table.name
        for theirs in _made_from_masked(run, run.project.tables[parent], list(columns), masked)
    }
    return [n for n in names if n in own or n not in traced or above.intersection(traced[n])]


def require_erased_known(target: Target, erased: Sequence[Erased]) -> None:
    """Stop if a mask upstream has blanked a column by which rows were erased from this table."""
    if not erased:
        return
    name, columns = target.table.name, {each.column for each in erased}
    for column, action in _masks_upstream(target.run, target.table, columns).items():
        if action == "blank":
            raise EtlError.value_free(
                f"rows were erased from it by {column}, which is now blank in what it reads, so "
                "they could come back. Erase them there, and then: "
                f"etl-assets erase {name} --lift {column} --reason TEXT"
            )


def _masks_upstream(run: Run, table: Table, names: Iterable[str]) -> dict[str, Action]:
    found = {}
    for name, (parent_name, theirs) in unchanged_columns(run, table, names).items():
        if (parent := run.project.tables[parent_name]) is table:
            continue
        masks = masks_of(run.project, parent).among([theirs])
        if action := (masks or _masks_upstream(run, parent, [theirs])).get(theirs):
            found[name] = action
    return found


def _has_clear_values(target: Target, column: StoredColumn, action: Action) -> bool:
    session = target.engine.session
    name = f"t.{session.quote(column.name)}"
    if action == "hash" and column.type and column.type.is_text:
        return bool(session.count(target.name, f"{name} not like :hash", {"hash": _LIKE_A_HASH}))
    return bool(session.count(target.name, f"{name} is not null"))
