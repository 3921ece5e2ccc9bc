"""Plans a swap without making it, for a trial and for `doctor`."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from etl_assets.engines import Engine
from etl_assets.engines.catalog import NotATable, StoredTable
from etl_assets.engines.changes import Owned
from etl_assets.engines.names import require_short
from etl_assets.engines.plan import PublishPlan
from etl_assets.ledger import Ledger
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.situation import definition_of, whole_situation
from etl_assets.pipeline.target import Target, added_columns, request_of
from etl_assets.planning.decisions import Decision, Situation, decide
from etl_assets.project.masking import masks_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Column, ColumnType
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.planning import objections, plan_one
from etl_assets.registry import registry


def swap_objections(target: Target, load: Load, staged: StoredTable) -> Iterator[str]:
    """Yield what would stop the swap of a trial's load, whose columns are known by now."""
    engine = target.engine
    for reason in objections(engine, plan_one(engine, target.request(load), staged)):
        yield f"{target.table.name} would stop at its swap: {reason}"


def plan_declared(
    project: ProjectSpec, engine: Engine, ledger: Ledger | None, table: Table
) -> PublishPlan:
    """Plan the swap from the table's `columns` or, without them, its present ones."""
    name = engine.catalog.resolve(table.relation)
    basis = ModeContext(
        table, table.period_of(project.today()), dt.datetime.now(project.zone), name, name
    )
    scope = registry().modes[table.write_mode.name].work(basis)
    request = request_of(
        table,
        name,
        ledger.publications.owned(name) if ledger else Owned(),
        staged=name,
        previous=name,
        scope=scope,
        streamed=not project.builds_inside(table),
        alter=False,
    )
    current = engine.catalog.describe_relation(name)
    if table.source.defines_table:  # It takes the place of whatever has its name.
        owned = request.owned.with_all_of(current)
        request = replace(request, owned=owned, key=table.key or owned.key, alter=table.view)
    if project.is_view(table):
        columns_now = current.columns if current else {}
        return plan_one(engine, replace(request, view="?"), StoredTable(name, columns_now))
    if current and current.is_view:
        latest = ledger and ledger.publications.latest(name)
        if not (table.source.defines_table or (latest and latest.method == "view")):
            raise NotATable(name, "view")
        current = None
    key = table.key or request.owned.existing_primary_key(current)
    masks, declared = masks_of(project, table), []
    for label, spec in table.columns.items():
        type = ColumnType("text") if masks.action(label) == "hash" else spec.column_type
        if masks.action(label) != "drop":
            declared.append(Column(label, type, spec.not_null or label in key))
    declared += added_columns(table, declared) if declared else []
    columns = engine.staging.columns(declared, key)
    require_short(engine.session, *table.columns)
    if current:
        # As a load does, for a table that someone else made.
        places = {label: place for place, label in enumerate(current.columns)}
        columns.sort(key=lambda column: places.get(column.name, len(places)))
        columns = columns or [c for c in current.loadable if c.name not in table.keep]
    return plan_one(engine, request, StoredTable(name, {column.name: column for column in columns}))


def situation_now(target: Target) -> Situation:
    """Gather what the planner would know of a load now."""
    definition, inputs = definition_of(target.run, target.table), Inputs(target)
    return whole_situation(target, definition, inputs, inputs.recipe(definition))


def preview(target: Target) -> Decision:
    """Ask the planner what a load would do now."""
    situation = situation_now(target)
    return decide(situation, target.extractor.preview(situation.comparable))
