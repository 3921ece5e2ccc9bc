"""Decides how tables are published, and refuses what would lose something."""

from collections.abc import Sequence
from dataclasses import replace

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredColumn, StoredTable, free_index_name
from etl_assets.engines.changes import Changes, Owned
from etl_assets.engines.plan import PublishPlan, PublishRequest, Refusal
from etl_assets.engines.scope import OPERATION
from etl_assets.errors import counted, value_free
from etl_assets.project.types import Column
from etl_assets.publish.schema_changes import compare, widens


def plan_one(engine: Engine, request: PublishRequest, staged: StoredTable) -> PublishPlan:
    """Plan one request from the catalog alone. `staged` may be a table that is yet to be loaded."""
    return _plan(engine, request, staged, engine.catalog.describe_relation(request.target))


def _plan(
    engine: Engine, request: PublishRequest, staged: StoredTable, current: StoredTable | None
) -> PublishPlan:
    if request.view:
        return _plan_view(request, staged, current)
    if current and current.is_view:  # It gives way, if it is ours.
        current = None
    if request.undoes and current:
        request, staged = _within(current, request, staged)

    staged = staged.with_types(request.text_types)

    def grows(old: StoredColumn, new: StoredColumn) -> bool:
        is_ours = request.owned.has(old) and not request.undoes
        if not (is_ours and old.type and new.type):
            return False
        natives = engine.catalog.natives(new.type)
        is_respelled = old.type == new.type and len(natives) > 1
        return (widens(old.type, new.type) or is_respelled) and new.native in natives

    def keeps_type(old: StoredColumn, new: StoredColumn) -> bool:
        if not request.scope.is_whole and old.native == _as_in_key(engine, request, staged, new):
            return True
        declared = request.declared or new.name in request.typed
        if request.owned.has(old) and (declared or request.scope.is_whole or request.alter):
            return False
        if not declared and grows(old, new):
            is_retyped = old.type != new.type
            return is_retyped and bool(engine.catalog.views_needing(request.target, [old.name]))
        return not declared or engine.catalog.holds(old, new)

    named: set[str] = set()

    def name_index(columns: Sequence[str]) -> str:
        """Name an index, also where (a_b) and (a, b) would have one name."""
        stem = "_".join(columns)
        while (name := free_index_name(engine.catalog, request.target, f"{stem}_idx")) in named:
            stem += "_"
        named.add(name)
        return name

    changes = compare(
        current,
        staged,
        request.owned,
        key=request.key,
        indexes=request.indexes,
        keep=request.keep,
        keeps_type=keeps_type,
        name_index=name_index,
    )
    if request.restores:
        changes.owned = changes.owned.within(request.restores)
    obstacles = []
    if current and not request.scope.is_whole:
        obstacles = ["only some of its rows are replaced"]
    elif current and request.method == "in_place":
        obstacles = ["it says publish: in_place"]
    elif changes.kept:
        obstacles = [f"it keeps {', '.join(column.name for column in changes.kept)}"]
    elif current:
        obstacles = engine.publisher.obstacles(current)
        obstacles += [f"{c.name} keeps its type, {c.native}" for c in changes.converted]
        if not obstacles and _reorders(current, staged, request):
            obstacles = ["it keeps the order of its columns"]
    if not current:
        return PublishPlan(request, staged, current, changes, obstacles)
    widened = [c.name for c in changes.retyped if grows(current.columns[c.name], c)]
    previous = current.loadable
    if not request.scope.keeps_copy:
        after = current.columns | {c.name: c for c in changes.added + changes.retyped}
        staying = (c for c in after.values() if not (c.generated or c in changes.dropped))
        previous = [*map(engine.catalog.nullable, staying), OPERATION]
    return PublishPlan(request, staged, current, changes, obstacles, previous, widened)


def _as_in_key(
    engine: Engine, request: PublishRequest, staged: StoredTable, column: StoredColumn
) -> str | None:
    """Give the type of a staged text in the table's key, which may leave it less room.

    A history's key has one more column than that of its staged rows.
    """
    if not (column.name in request.key and column.type and column.type.is_text):
        return None
    key = [Column(c.name, c.type) for c in staged.loadable if c.name in request.key and c.type]
    return next(c.native for c in engine.staging.columns(key, request.key) if c.name == column.name)


def _plan_view(
    request: PublishRequest, staged: StoredTable, current: StoredTable | None
) -> PublishPlan:
    """Plan a view against its last load's types, as a catalog may type views otherwise."""
    before, owned = current.columns if current else {}, request.owned.columns
    if current and current.is_view:
        before = {n: replace(c, native=owned.get(n, c.native)) for n, c in before.items()}
        current = replace(current, columns=before)
    changes = Changes(
        added=[column for column in staged.loadable if column.name not in before],
        dropped=[column for column in before.values() if column.name not in staged.columns],
        retyped=[c for c in staged.loadable if c.native != before.get(c.name, c).native],
        owned=Owned({column.name: column.native for column in staged.loadable}),
    )
    return PublishPlan(request, staged, current, changes, [])


def _within(
    current: StoredTable, request: PublishRequest, kept: StoredTable
) -> tuple[PublishRequest, StoredTable]:
    """Describe an undo's rows as if they had been loaded to suit the present columns."""
    columns = {
        column.name: replace(kept.columns[column.name], required=column.required)
        for column in current.loadable
        if column.name in kept.columns
    }
    others = [name for name in current.columns if name not in columns]
    return replace(request, keep=others), replace(kept, columns=columns)


def _reorders(current: StoredTable, staged: StoredTable, request: PublishRequest) -> bool:
    """Whether a rename would shuffle the columns of a table that someone else made."""
    before = [name for name in current.columns if name in staged.columns]
    after = [name for name in staged.columns if name in current.columns]
    return before != after and not all(map(request.owned.has, current.loadable))


def plan_first(engine: Engine, request: PublishRequest, staged: StoredTable) -> PublishPlan:
    """Plan the request as if its table did not exist."""
    return _plan(engine, request, staged, None)


def plan_all(engine: Engine, requests: Sequence[PublishRequest]) -> list[PublishPlan]:
    """Plan the requests of one publication, and raise a Refusal for the first that may not be."""
    plans = []
    for request in requests:
        keeps_rows = not request.scope.is_whole
        engine.staging.store_like(request.staged, request.target, keeps_rows=keeps_rows)
        with engine.session.batch():
            staged = engine.catalog.ask_relation(request.staged)
            current = engine.catalog.ask_relation(request.target)
        if not staged.value:
            raise Refusal(
                request.target,
                value_free(f"its staged rows, {request.staged}, are gone. Load it again."),
            )
        plans.append(_plan(engine, request, staged.value, current.value))
    if not requests[0].view:
        engine.publisher.share_obstacles(plans)
    for plan in plans:
        if plan.current and plan.current.may_hide_rows:
            engine.catalog.require_visible(plan.request.target)
        if reason := next(iter(objections(engine, plan)), None):
            raise Refusal(plan.request.target, value_free(reason))
        _require_exact(engine, plan)
    return plans


def objections(engine: Engine, plan: PublishPlan) -> list[str]:
    """Say why the table stops, as far as its definition tells."""
    request = plan.request
    if request.view:
        return _view_objections(engine, plan)
    found = column_objections(engine, plan)
    if request.method == "rename" and plan.obstacles:
        found.append(f"it says publish: rename, but {plan.reason}. Use auto or in_place.")
    if not request.alter and (notice := engine.publisher.notice(plan)):
        found.append(f"{notice} Then go ahead with --alter {request.label or request.target}.")
    return found + engine.publisher.objections(plan)


def column_objections(engine: Engine, plan: PublishPlan) -> list[str]:
    """Say why the table's columns may not change as planned."""
    request, current, found = plan.request, plan.current, []
    is_guarded = request.rebuilds and not request.drops_columns
    guarded = {column.name for column in plan.changes.dropped if is_guarded}
    if current and not request.alter:
        losses = [
            loss
            for name, loss in plan.changes.losses(current).items()
            if name not in plan.widened
            and (
                name in guarded
                or not (request.scope.is_whole and request.owned.has(current.columns[name]))
            )
        ]
        if losses:
            keeping = "list under `keep` what the database fills, " if plan.changes.dropped else ""
            found.append(
                f"{'; '.join(losses)}. Make `columns` match the table, {keeping}"
                f"or allow the change once with --alter {request.label or request.target}."
            )
    return found + needed_by_views(engine, plan)


def _view_objections(engine: Engine, plan: PublishPlan) -> list[str]:
    request, current = plan.request, plan.current
    if current and not current.is_view:
        if referrers := engine.catalog.referrers(request.target):
            return [f"it is a table, and {referrers[0].table} references it."]
        if not request.alter:
            return [
                "it is a table, which the view would replace for good, with its rows and indexes. "
                f"Allow that once with --alter {request.label}."
            ]
    return needed_by_views(engine, plan)


def needed_by_views(engine: Engine, plan: PublishPlan) -> list[str]:
    """Give the objection of the views that need a column as it is, if there are any."""
    request, current = plan.request, plan.current
    at_risk = [column.name for column in plan.changes.dropped]
    if engine.capabilities.views_pin_types and not request.view:
        at_risk += [column.name for column in plan.changes.retyped]
    if not at_risk or request.moves_views:
        return []
    fates = plan.changes.losses(current) if current else {}
    views = engine.catalog.views_needing(request.target, at_risk)
    needed = "; ".join(f"{fates[column]}, and the view {view} needs it" for view, column in views)
    own = "" if request.alter else f" The project's own are made anew by --alter {request.label}."
    return [f"{needed}. Change or drop the view first.{own}"] if needed else []


def warnings(engine: Engine, plan: PublishPlan) -> list[str]:
    """Say what the user should know once the table is published."""
    request = plan.request
    if request.view:
        return []
    found = [str(notice)] if request.alter and (notice := engine.publisher.notice(plan)) else []
    added = [column.name for column in plan.changes.added if column.name not in request.derived]
    if added and plan.current and request.refill:
        found.append(
            f"{request.label} has gained {', '.join(added)}, which is NULL in the older rows. "
            f"{request.refill}"
        )
    return found


def _require_exact(engine: Engine, plan: PublishPlan) -> None:
    staged = plan.staged
    for column in plan.changes.converted:
        where = engine.publisher.changed_by_conversion(staged.columns[column.name], column)
        if where and (changed := engine.session.count(staged.name, where)):
            raise Refusal(
                plan.request.target,
                value_free(
                    f"{column.name} is {column.native} in the table, which would change "
                    f"{counted(changed, 'value')}. Widen the column, or declare the type that it "
                    "has."
                ),
            )
