"""Which masks hold for a table, and which of them its definition cannot work with."""

import hashlib
import hmac
import re
from collections.abc import Iterable, Iterator, Mapping

from etl_assets.errors import EtlError
from etl_assets.project.model.checks import Pattern
from etl_assets.project.model.masks import Action, Masks
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.values import Mistake, Place
from etl_assets.secrets import protect


def masks_of(project: ProjectSpec, table: Table) -> Masks:
    """Gather a table's rules. The project's hold only for rows from outside the database."""
    if project.is_made_at_home(table):
        return Masks()
    levels, source = [table.mask], table.source
    if copy := project.copies.get(project.origin.copied.get(table.name, "")):
        levels += [copy.each_mask, copy.mask]
    home = project.connection_of(table)
    if not (isinstance(source, TableSource) and source.connection in (None, home)):
        levels.append(project.mask)
    specs = (table.columns or table.types).items()
    return Masks(list(filter(None, levels)), {n: spec.from_ for n, spec in specs if spec.from_})


def mask_key(project: ProjectSpec) -> bytes:
    """Give the key as it is set now. From here on it is never shown."""
    if not (key := project.resolve(project.mask_key or "")):
        raise EtlError.value_free("`mask_key` is empty, and a hash needs it.")
    protect(key)
    return key.encode()


def key_sign(project: ProjectSpec) -> str:
    """Give a text that tells this `mask_key` from others, and does not give it away."""
    return hmac.digest(mask_key(project), b"\0which key", hashlib.sha256).hex()[:16]


def noted_masks(project: ProjectSpec, actions: Mapping[str, Action]) -> dict[str, str]:
    """Spell these columns' masks as a table's record keeps them: a hash with a sign of its key."""
    if "hash" not in actions.values():
        return dict(actions)
    sign = key_sign(project)
    return {
        name: f"hash {sign}" if action == "hash" else action for name, action in actions.items()
    }


def conflict(table: Table, actions: Mapping[str, Action]) -> str | None:
    """Say why the table cannot work with these columns masked, if so."""
    for column, action in actions.items():
        if user := next(iter(_needing(table, column, action)), None):
            return (
                f"its mask would {action} {column}, which {user} needs as it is. "
                f"Change that, or exempt the column with mask: {{{column}: keep}}."
            )
    return None


def _needing(table: Table, column: str, action: Action) -> Iterable[str]:
    """Name the parts of a table's definition that this action would break."""
    period = table.period.column if table.period else None
    file = table.file_column if table.source.yields_only_new else None
    by_value = {"cursor": table.cursor, "latest": table.latest, "period": period, "only_new": file}
    yield from (f"`{key}`" for key, name in by_value.items() if name == column)
    when = (table.deletes and table.deletes.when) or ""
    if re.search(rf"(?<![\w']){re.escape(column)}(?![\w'])", when, re.IGNORECASE):
        yield "`deletes`"
    for name, check in table.checks.items():
        compares = check.literals() or isinstance(check, Pattern)
        if column in check.columns() and (compares or action == "drop"):
            yield f"the check {name}"
    if action == "hash":
        return
    spec = (table.columns or table.types).get(column)
    if action == "blank" and spec and spec.not_null:
        yield "`not null`"
    for name, place in table.named_columns():
        if name == column and (action == "drop" or place[0] in ("key", "deletes")):
            yield f"`{place[0]}`"


def mask_mistakes(project: ProjectSpec) -> Iterator[Mistake]:
    """Yield each hash with no key, mask that nothing would apply, and mask that breaks a table."""
    stated: dict[Place, Mapping[str, Action]] = {(): project.mask}
    for name, copy in project.copies.items():
        stated |= {("copies", name): copy.mask, ("copies", name, "each"): copy.each_mask}
    for name, table in project.tables.items():
        stated["tables", name] = table.mask
        named = [*table.columns, *table.types, *(column for column, _ in table.named_columns())]
        if project.is_made_at_home(table) and Masks([table.mask]):
            message = (
                "masks apply as rows come from outside the database, and this table is made "
                "inside it. Put the mask on the table that loads those rows, or on the project."
            )
            yield Mistake(message, "tables", name, "mask")
        elif why := conflict(table, masks_of(project, table).among(named)):
            yield Mistake(why, "tables", name, "mask")
    hashing = [place for place, rules in stated.items() if "hash" in rules.values()]
    if hashing and not project.mask_key:
        message = "a hash needs a secret. Give the project mask_key: ${MASK_KEY}."
        yield Mistake(message, *hashing[0], "mask")
