"""The columns of a table that declares none, or only some under `types`."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import pyarrow as pa

from etl_assets.engines import arrow, connect
from etl_assets.errors import SourceError, suggestion
from etl_assets.project.model.steps import Table
from etl_assets.project.types import MAX_PRECISION, Column, ColumnType
from etl_assets.sources.request import Request
from etl_assets.sources.typed.conversion import Origin

HELD_ROWS = 100_000
HELD_BYTES = 64 << 20

_DIGITS = {"smallint": 5, "integer": 10, "bigint": 19}
_Types = dict[str, ColumnType | None]


@dataclass(frozen=True)
class Part:
    """A batch, as its origin gave it."""

    origin: Origin
    rows: pa.RecordBatch
    is_sparse: bool = False
    """Whether a column that it lacks is NULL, as a key that a dict lacks is."""

    def type_of(self, position: int) -> ColumnType | None:
        """Return a column's type, or None if nothing tells it yet or we have none for it."""
        return None if self._is_blank(position) else arrow.type_of(self.rows.field(position))

    def _is_blank(self, position: int) -> bool:
        type, values = self.rows.field(position).type, self.rows.column(position)
        if arrow.is_list(type) and pa.types.is_null(type.value_type):
            return True
        may_be_any = self.origin.is_inferred and pa.types.is_floating(type)
        return values.null_count == len(values) and (may_be_any or pa.types.is_null(type))

    def require_types(self, declared: Collection[str]) -> None:
        """Stop at a column for which we have no type, unless it is `declared`."""
        odd = [
            f'column "{field.name}" holds {arrow.foreign_type(field) or field.type}'
            for position, field in enumerate(self.rows.schema)
            if not (field.name in declared or self._is_blank(position) or arrow.type_of(field))
        ]
        if odd:
            raise SourceError(
                f"{self.origin.name}: {'; '.join(odd)}. There is no exact type for that here. "
                "Convert it or leave it out in the source, or declare its type under `types`."
            )

    def require_distinct_names(self) -> None:
        if repeated := [n for n, count in Counter(self.rows.schema.names).items() if count > 1]:
            raise SourceError(
                f"{self.origin.name} has two columns named {listed(repeated)}. Rename one."
            )


def listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def source_names(table: Table) -> dict[str, str]:
    """Return what the source calls each column under `types`."""
    return {name: spec.from_ or name for name, spec in table.types.items()}


def require_named(table: Table, names: Collection[str], place: str) -> None:
    """Stop if the source lacks a column under `types` that is not `missing_ok`."""
    absent = [
        theirs
        for name, theirs in source_names(table).items()
        if theirs not in names and not table.types[name].missing_ok
    ]
    if absent:
        raise SourceError(
            f"`types` names {listed(absent)}, which {place} does not have. "
            f"{suggestion(absent[0], names)}"
        )


def first_parts(parts: Iterator[Part], table: Table) -> list[Part]:
    """Take as many parts as show a value in each undeclared column, within reason."""
    held, names = [], set[str]()
    typed = set(source_names(table).values())
    rows = size = 0
    for part in parts:
        held.append(part)
        part.require_types(source_names(table).values())
        own = part.rows.schema.names
        names.update(own)
        typed.update(name for position, name in enumerate(own) if part.type_of(position))
        rows, size = rows + max(len(part.rows), 10), size + part.rows.nbytes
        if names and (names <= typed or rows >= HELD_ROWS or size >= HELD_BYTES):
            break
    return held


def columns(request: Request, parts: Sequence[Part]) -> list[Column]:
    """Infer the table's columns from the parts, and from what `types` declares.

    What they leave open comes from the published table, so a day with no values changes no column.
    """
    table, declared = request.table, source_names(request.table)
    published = cache(lambda: _published(request))
    found = _found(parts, declared.values(), published)
    if found and not any(part.is_sparse for part in parts):
        require_named(table, found, parts[0].origin.name)
    found = found or published()
    if not found:
        raise SourceError.value_free(
            "its source gave no rows, so its columns are not known. Declare them under `columns`."
        )
    if parts and (taken := [n for n in declared if n in found and n not in declared.values()]):
        raise SourceError.value_free(
            f"`types` fills {listed(taken)} from another column, but the source has that name too."
        )
    types: dict[str, ColumnType] = {}
    for theirs, type in found.items():
        for name in [name for name in declared if declared[name] == theirs] or [theirs]:
            types[name] = type or ColumnType("text")
    types |= {name: spec.column_type for name, spec in table.types.items()}
    required = {*request.required, *(name for name, spec in table.types.items() if spec.not_null)}
    return [Column(name, type, name in required) for name, type in types.items()]


def _found(
    parts: Sequence[Part], declared: Collection[str], published: Callable[[], _Types]
) -> _Types:
    found: _Types = {}
    fields: dict[str, pa.Field] = {}
    for part in parts:
        part.require_distinct_names()
        part.require_types(declared)
        new = {}
        for position, field in enumerate(part.rows.schema):
            fields[field.name] = field
            found.setdefault(field.name)
            if field.name not in declared and (type := part.type_of(position)):
                new[field.name] = type
        found |= widest_of(found, new, part)
    return {
        name: None if name in declared else _beside_published(fields[name], type, published)
        for name, type in found.items()
    }


def _beside_published(
    field: pa.Field, type: ColumnType | None, published: Callable[[], _Types]
) -> ColumnType | None:
    """Prefer a column's published type where the source's is open, or fits it too.

    A column published as json and not jsonb, or in the field's `former_type`, stays so: another
    type would change what its readers get.
    """
    if not type:
        usual = ColumnType("double") if pa.types.is_floating(field.type) else None
        usual = ColumnType("text").array if arrow.is_list(field.type) else usual
        return published().get(field.name) or usual
    if type.is_jsonb and field.name in published():
        return replace(type, is_jsonb=(published()[field.name] or type).is_jsonb)
    former = arrow.former_type(field)
    return former if former and published().get(field.name) == former else type


def widest_of(
    known: Mapping[str, ColumnType | None], new: Mapping[str, ColumnType], part: Part
) -> dict[str, ColumnType]:
    """Return the type that holds each column's values in this part and the earlier ones."""
    wide = {name: _widest(known.get(name) or type, type) for name, type in new.items()}
    clashes = [
        f'column "{name}" is {new[name]} after rows that made it {known[name]}'
        for name, type in wide.items()
        if not type
    ]
    if clashes:
        raise SourceError(
            f"{part.origin.name}: {'; '.join(clashes)}. "
            "Declare its type under `types` or `columns`."
        )
    return {name: type for name, type in wide.items() if type}


def _widest(known: ColumnType, new: ColumnType) -> ColumnType | None:
    pair, names = (known, new), {known.name, new.name}
    if known == new:
        return known
    if known.is_array and new.is_array:
        element = _widest(known.element, new.element)
        return element.array if element else None
    if known.is_integer and new.is_integer:
        return max(pair, key=lambda type: _DIGITS[type.name])
    if known.is_text and new.is_text:
        return ColumnType("text")
    if names == {"date", "timestamp"}:
        return ColumnType("timestamp")
    if names <= {*_DIGITS, "double"}:
        return ColumnType("double")
    if names <= {*_DIGITS, "decimal"}:
        scale = max(known.scale, new.scale)
        whole = max(_DIGITS.get(type.name, type.size) - type.scale for type in pair)
        return ColumnType("decimal", min(whole + scale, MAX_PRECISION), scale)
    if names <= {*_DIGITS, "decimal", "numeric"}:
        return ColumnType("numeric")
    return None


def _published(request: Request) -> _Types:
    project, table = request.project, request.table
    home, run_id = project.connection_of(table), request.context.run_id
    with connect(project, home, request.stop, read_only=True, run_id=run_id) as engine:
        current = engine.catalog.describe(engine.catalog.resolve(table.relation))
    return {column.name: column.type for column in current.loadable} if current else {}
