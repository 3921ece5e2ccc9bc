"""Shows a data test the database as it would be after publication, or says that it cannot.

In a test, a staged table has its own name and schema, and only renders as the staged rows. So SQL
that spells the name out is led to those rows, and the catalog lists them under that name. Only
names, kinds and column types are known so early: indexes, grants and the like come with the swap.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from etl_assets.engines.names import PREFIX
from etl_assets.errors import EtlError
from etl_assets.features.dbt.backend import Backend
from etl_assets.features.dbt.mentions import Mention, mentions, redirected
from etl_assets.features.dbt.routines import BUILDS_SQL, Routines, texts_in
from etl_assets.project.types import Name


class StandIn(NamedTuple):
    """The table or view that has the rows of an unpublished one."""

    rows: Name
    is_view: bool
    """Whether the one that it stands for is a view."""


_PLACE = ("table_catalog", "table_schema", "table_name")
_TYPE = (
    *("column_name", "data_type", "character_maximum_length"),
    *("numeric_precision", "numeric_precision_radix", "numeric_scale"),
)
_KNOWN_EARLY: Mapping[str, Sequence[str]] = {
    "information_schema.tables": (*_PLACE, "table_type"),
    "information_schema.columns": (
        *(*_PLACE, "ordinal_position", *_TYPE, "character_octet_length", "datetime_precision"),
        *("interval_type", "collation_name", "domain_name", "udt_schema", "udt_name"),
    ),
    "duckdb_columns": ("database_name", "schema_name", "table_name", "column_index", *_TYPE),
    "pg_class": ("oid", "relnamespace", "relname", "relkind"),
}
"""The catalog's views that a test may read before publication, with those of their columns."""
_ABOUT_TABLES = {
    "table_name": r"information_schema\.(tables|columns|views|\w*(table|column)_\w+)"
    r"|duckdb_(tables|columns|indexes|constraints)",
    "tablename": r"pg_(tables|indexes|policies|stats|rules)",
    "relname": r"pg_(class|stat(io)?_(user|all)_\w+)",
    "viewname": r"pg_views",
    "view_name": r"duckdb_views",
    "": r"information_schema\.(?!schemata|routines|parameters)\w+|sqlite_(master|schema)"
    r"|pg_(index|constraint|description|attrdef|trigger|policy|depend|rewrite|matviews|sequences?)"
    r"|pg_(get_(view|index|constraint|trigger)def|get_serial_sequence|\w*(relation|table)_size)"
    r"|pg_indexes_size|(obj|col)_description|has_(table|(any_)?column)_privilege"
    r"|duckdb_(dependencies|sequences)|pragma_(storage_info|show)",
}
"""All that describes tables in the catalog, by the column that has a table's name."""
_ABOUT_COLUMNS = {*_KNOWN_EARLY, "pg_attribute", "describe", "pragma_table_info"}
_RENDERED = rf"'[^']*(?:{PREFIX}|pg_temp_)[^']*'"
_FINDS_BY_TEXT = re.compile(
    rf"{_RENDERED}\s*(?:::|as)\s*regclass"
    rf"|\b((?:to_)?regclass|pragma_table_info|query_table|query(?=\s*\()|pg_\w+(?=\s*\(\s*'))\b"
    rf"(?!\s*\(\s*{_RENDERED})",
    re.IGNORECASE,
)
"""Its group is what looks a table up by a text, unless that is a stand-in as it renders."""
_RENDERED_AS_TEXT = re.compile(
    rf"(?:regclass|pragma_table_info|query_table|cast)\s*\(\s*{_RENDERED}"
    rf"|{_RENDERED}\s*::\s*regclass|({_RENDERED})|'[^']*'",
    re.IGNORECASE,
)
"""Its group is a stand-in's name that is not looked up, so that it may be compared with others."""
_SET_BY_SWAP = re.compile(
    r"\b(is_(nullable|identity|generated|updatable|insertable_into)|column_default|\w*comment|pk"
    r"|att(notnull|hasdef|identity|generated|acl)|notnull|dflt_value|key|identity_\w+"
    r"|rel(has\w+|tuples|pages|acl|owner|options|persistence|rowsecurity|ispartition))\b"
    r'|"(null|default)"',
    re.IGNORECASE,
)
_SHOW = re.compile(r"(^|\()\s*(show\s+(all\s+)?tables|pragma\s+(show|table)\w+)\b", re.IGNORECASE)
_MAY_ASK_CATALOG = re.compile(
    r"information_schema|\b(pg|duckdb|sqlite)_|regclass|_description|_privilege|describe|pragma"
    r"|\bshow\b|\bquery(_table)?\s*\(",
    re.IGNORECASE,
)


@dataclass
class AsPublished:
    """The tables of one test. With no stand-in, it only hides our own tables from the catalog."""

    backend: Backend
    test: str
    stand_ins: Mapping[Name, StandIn]
    is_compiling: bool = False
    """Whether Jinja gets the rows, and so could ask them for a column that they lack."""

    def __post_init__(self) -> None:
        self._session, self._case_matters = self.backend.session, self.backend.case_matters
        self._routines = Routines(self._session)
        # DuckDB has several schemas of one name, which its pg_class does not tell apart.
        is_duckdb = self.backend.manifest.adapter == "duckdb"
        self._known_early = _KNOWN_EARLY.keys() - ({"pg_class"} if is_duckdb else set())

    def rewritten(self, statement: str) -> str:
        """Give a statement of the test, which has no comments, as it is to run."""
        if self.stand_ins:
            self._require_no_routine_reads(statement)
        asks_catalog = _MAY_ASK_CATALOG.search(statement)
        if not (asks_catalog or self._names_a_table(statement)):
            return statement
        if asks_catalog and self.stand_ins:
            self._require_known_early(statement)
        return redirected(statement, self._lead, case_matters=self._case_matters)

    def _names_a_table(self, sql: str) -> bool:
        names = (re.escape(name.table) for name in self.stand_ins)
        return any(re.search(rf"(?<!\w){name}(?!\w)", sql, re.IGNORECASE) for name in names)

    def _require_known_early(self, statement: str) -> None:
        found = list(mentions(statement, case_matters=self._case_matters))
        names = {_catalog_name(each) for each in found}
        unknown = sorted(
            _catalog_name(each)
            for each in found
            if (each.is_table or statement[each.end :].lstrip().startswith("("))
            and _name_column(_catalog_name(each)) is not None
            and _catalog_name(each) not in self._known_early
        )
        if shown := _SHOW.search(statement):
            unknown.append(shown[2])
        if names & _ABOUT_COLUMNS:
            code = re.sub(r"'[^']*'", "", statement)
            unknown += [each[0] for each in _SET_BY_SWAP.finditer(code)]
        if self._names_a_table(texts_in(statement)):
            unknown += filter(None, _FINDS_BY_TEXT.findall(statement))
        takes_all = self.is_compiling and re.search(r"(select|[,.])\s*\*", statement, re.IGNORECASE)
        if takes_all or any(_RENDERED_AS_TEXT.findall(statement)):
            unknown += sorted(names & self._known_early)
        if unknown:
            self._refuse(f"reads {unknown[0]}, which describes")

    def _require_no_routine_reads(self, statement: str) -> None:
        """Refuse a routine that names a table, or that is given its name and may look it up."""
        is_given = self._names_a_table(re.sub(_RENDERED, "", texts_in(statement)))
        for name, text in self._routines.behind(statement):
            looks_up = BUILDS_SQL.search(text) or _MAY_ASK_CATALOG.search(text)
            if self._names_a_table(text) or (is_given and looks_up):
                self._refuse(f"calls {name}(), which sees the new")

    def _refuse(self, what: str) -> NoReturn:
        raise EtlError.value_free(
            f"{self.test} {what} {next(iter(self.stand_ins))} only once that is published. To run "
            f"it then, as dbt does, add {self.test} to `unchecked` under `dbt`."
        )

    def _lead(self, mention: Mention) -> tuple[str, str] | None:
        for name, (rows, _) in self.stand_ins.items():
            is_rendered = mention.parts[-1] == rows.table and rows.table.startswith(PREFIX)
            if is_rendered or self.backend.is_named(name, mention):
                return self._session.table(rows), name.table
        view = _catalog_name(mention)
        column = _name_column(view)
        is_read = mention.is_table or len(mention.parts) > 1
        if not (column and is_read) or (self.stand_ins and view not in self._known_early):
            return None
        source = f"{view}()" if view.startswith("duckdb_") else view
        others = f"from {source} where not starts_with({column}, {self._text(PREFIX)})"
        select = self._with_stand_ins(view, source, others) if self.stand_ins else f"* {others}"
        return f"(select {select})", mention.parts[-1]

    def _with_stand_ins(self, view: str, source: str, others: str) -> str:
        """Write what follows SELECT for a view of the catalog that lists the stand-ins."""
        columns, text = _KNOWN_EARLY[view], self._text
        schema, table = columns[1:3]
        place, selects = f"({schema}, {table})", []

        def in_schema(name: str | None) -> str:
            known = text(name or "main")
            by_number = f"(select min(oid) from pg_namespace where nspname = {known})"
            return by_number if view == "pg_class" else known

        for name, (rows, is_view) in self.stand_ins.items():
            own = dict.fromkeys(("table_catalog", "database_name"), "current_database()") | {
                schema: in_schema(name.schema),
                table: text(name.table),
                "table_type": text("VIEW" if is_view else "BASE TABLE"),
                "relkind": text("v" if is_view else "r"),
            }
            is_rows = f"{place} = ({in_schema(rows.schema)}, {text(rows.table)})"
            others += f" and {place} <> ({own[schema]}, {own[table]}) and not {is_rows}"
            values = ", ".join(own.get(column, column) for column in columns)
            selects.append(f"{values} from {source} where {is_rows}")
        return " union all select ".join([f"{', '.join(columns)} {others}", *selects])

    def _text(self, value: str | None) -> str:
        return self.backend.literal(value)


def _catalog_name(mention: Mention) -> str:
    """Give a name as this module lists the catalog's views and functions."""
    *schemas, name = mention.parts
    if schemas[-1:] == ["information_schema"]:
        return f"information_schema.{name}"
    return name if set(schemas[-1:]) <= {"pg_catalog", "system", "main"} else ""


def _name_column(view: str) -> str | None:
    """Give the column in which a view of the catalog names tables, or None if it describes none."""
    return next((key for key, views in _ABOUT_TABLES.items() if re.fullmatch(views, view)), None)
