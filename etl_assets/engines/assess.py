"""Decides how tables are published, and refuses what would lose something."""

from collections.abc import Sequence

from etl_assets.engines.base import Engine
from etl_assets.engines.catalog import Stored, StoredColumn
from etl_assets.engines.changes import compare
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.errors import counted


def assess(engine: Engine, move: Move, staged: Stored) -> Assessment:
    """Reads the catalog only, so `staged` may describe a table that is yet to be loaded."""
    current = engine.describe(move.target)

    def keeps_type(old: StoredColumn, new: StoredColumn) -> bool:
        if move.owned.has(old) and (move.declared or move.scope.is_whole or move.alter):
            return False
        return not move.declared or engine.holds(old, new)

    named: set[str] = set()

    def name_index(columns: Sequence[str]) -> str:
        """(a_b) and (a, b) would have one name."""
        stem = "_".join(columns)
        while (name := engine.free_name(move.target, f"{stem}_idx")) in named:
            stem += "_"
        named.add(name)
        return name

    changes = compare(
        current,
        staged,
        move.owned,
        key=move.key,
        indexes=move.indexes,
        keep=move.keep,
        keeps_type=keeps_type,
        name_index=name_index,
    )
    if move.restores:
        changes.owned = changes.owned.within(move.restores)
    obstacles = []
    if current and not move.scope.is_whole:
        obstacles = ["only some of its rows are replaced"]
    elif current and move.method == "in_place":
        obstacles = ["it says publish: in_place"]
    elif changes.kept:
        obstacles = [f"it keeps {', '.join(column.name for column in changes.kept)}"]
    elif current:
        obstacles = engine.obstacles(current, changes)
        obstacles += [f"{c.name} keeps its type, {c.native}" for c in changes.converted]
        if not obstacles and _reorders(current, staged, move):
            obstacles = ["it keeps the order of its columns"]
    return Assessment(move, staged, current, changes, obstacles)


def _reorders(current: Stored, staged: Stored, move: Move) -> bool:
    """Whether a rename would shuffle the columns of a table that someone else made."""
    before = [name for name in current.columns if name in staged.columns]
    after = [name for name in staged.columns if name in current.columns]
    return before != after and not all(map(move.owned.has, current.loadable))


def assess_all(engine: Engine, moves: Sequence[Move]) -> list[Assessment]:
    """Assess the moves of one publication, and raise a Refusal for the first that may not be."""
    assessments = []
    for move in moves:
        if not (staged := engine.describe(move.staged)):
            raise Refusal(move.target, f"its staged rows, {move.staged}, are gone. Load it again.")
        assessments.append(assess(engine, move, staged))
    spread(engine, assessments)
    for assessment in assessments:
        if assessment.current:
            engine.require_visible(assessment.move.target)
        if reason := next(iter(objections(engine, assessment)), None):
            raise Refusal(assessment.move.target, reason)
        _require_exact(engine, assessment)
    return assessments


def spread(engine: Engine, assessments: Sequence[Assessment]) -> None:
    """If one table of a list is published in place, all that exist are."""
    if first := next((a for a in assessments if a.obstacles), None):
        for assessment in assessments:
            if assessment.current and not assessment.obstacles:
                assessment.obstacles.append(f"{first.move.target.table} is published in place")
    elif len(assessments) > 1:
        shared = engine.list_obstacles(assessments)
        for assessment in assessments:
            assessment.obstacles += shared


def objections(engine: Engine, assessment: Assessment) -> list[str]:
    """Why the table stops, as far as its definition tells."""
    move, current = assessment.move, assessment.current
    found = []
    if current and not move.alter:
        losses = [
            loss
            for name, loss in assessment.changes.losses(current).items()
            if not (move.scope.is_whole and move.owned.has(current.columns[name]))
        ]
        if losses:
            keeping = "list under `keep` what the database fills, " * bool(
                assessment.changes.dropped
            )
            found.append(
                f"{'; '.join(losses)}. Make `columns` match the table, {keeping}"
                f"or allow the change once with --alter {move.label or move.target}."
            )
    if move.method == "rename" and assessment.obstacles:
        found.append(f"it says publish: rename, but {assessment.reason}. Use auto or in_place.")
    if needed := engine.needed_by_views(assessment):
        found.append(f"{'; '.join(needed)}. Change or drop the view first.")
    return found + engine.objections(assessment)


def _require_exact(engine: Engine, assessment: Assessment) -> None:
    staged = assessment.staged
    for column in assessment.changes.converted:
        where = engine.changed_by_conversion(staged.columns[column.name], column)
        if where and (changed := engine.count(staged.name, where)):
            raise Refusal(
                assessment.move.target,
                f"{column.name} is {column.native} in the table, which would change "
                f"{counted(changed, 'value')}. Widen the column, or declare the type that it has.",
            )
