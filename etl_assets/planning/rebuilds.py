"""Whether a table's published rows can still be built upon, and if not, why."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from etl_assets.ledger.provenance import Definition, Input, Provenance
from etl_assets.project.row_definition import COLUMN_OPTIONS


@dataclass(frozen=True)
class Cause:
    """Why the published rows are not those that the table's definition gives."""

    reason: str
    """Completes "because …"."""
    undoes: bool = False
    """Whether it all goes back to a rollback."""
    is_asked: bool = False
    """Whether it is only a person's wish."""
    purges: bool = False
    """Whether the rows may hold values that have since been masked or erased."""
    is_of_types: bool = False
    """Whether columns were only added, dropped or given other types."""
    is_of_vars: bool = False
    """Whether a var or a variable has changed, here or above. It may pick each run's rows."""
    is_of_key: bool = False
    """Whether keys are hashed otherwise now, so that no new row would match a published one."""
    is_of_reads: bool = False
    """Whether an input was only gained or lost, as by an edit of the table itself."""


ASKED = Cause("--rebuild asks for it", is_asked=True)
DROPPED = Cause("it was dropped")
EMPTIED = Cause("it was emptied")
LIFTED = Cause("rows that were erased from it may load again")


def redefinition(record: Provenance, now: Definition, vars: Mapping[str, str]) -> Cause | None:
    """Say what has changed of all that decided a record's rows. `vars` are digests too."""
    then = record.definition
    if not then:
        return None
    if then.rows is None:  # An earlier release kept one digest of all its keys.
        is_same = (then.keys, then.vars) == (now.keys, now.vars)
        return None if is_same else Cause("its definition has changed")
    rows = now.rows or {}
    parts = [part for part in rows | then.rows if rows.get(part) != then.rows.get(part)]
    parts += [f"var {name}" for name, digest in record.vars.items() if vars.get(name) != digest]
    if not parts:
        return None
    is_of_types, parts = parts == ["columns"], [part for part in parts if part != COLUMN_OPTIONS]
    is_plural = len(parts) > 1 or parts == ["columns"]
    reason = f"its {' and '.join(parts)} {'have' if is_plural else 'has'} changed"
    is_of_vars = any(part.startswith(("var ", "variable ")) for part in parts)
    return Cause(reason, is_of_types=is_of_types, is_of_vars=is_of_vars)


def of_new_input(cause: Cause) -> Cause:
    """Weaken a cause whose input the published rows were not made from."""
    return replace(cause, purges=False, is_of_reads=True)


def restatement(
    name: str, read: Input | None, now: Input, stands: Callable[[int], bool]
) -> Cause | None:
    """Say how an input has taken back rows since it was `read`, as no ordinary load does.

    `stands` tells whether one of its loads is in its lineage. A rollback of a load that nobody
    has read concerns nobody.
    """
    then = read or Input("", now.load)
    was_rolled_back = now.last_rollback != then.last_rollback
    if (then.load < 0) != (now.load < 0):
        return Cause(f"it has read {name} in another environment")
    if now.last_purge and now.last_purge != then.last_purge:
        return Cause(f"values of {name} were masked or erased", purges=True)
    if was_rolled_back and (not read or (read.origin and not stands(read.origin))):
        return Cause(f"{name} was rolled back", undoes=True)
    if now.restated == then.restated:
        return None
    return Cause(
        f"{name} was rebuilt",
        undoes=bool(now.restated and now.restated.undoes),
        is_of_vars=bool(now.restated and now.restated.is_of_vars),
    )
