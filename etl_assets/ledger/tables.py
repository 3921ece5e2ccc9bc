"""The ledger's stored format. A change here needs a new step in `migrations`."""

from functools import cache

import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql

from etl_assets.engines.names import PREFIX

NO_HOUR = "-"
"""The `run_hour` of a verdict on a day or a longer period. A key cannot be NULL."""

_MYSQL = ("mysql", "mariadb")
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NAME = sa.Unicode(255)
_WORD = sa.String(64)
_TEXT = sa.UnicodeText().with_variant(mysql.LONGTEXT(), *_MYSQL)
_UTC = (
    sa.DateTime()
    .with_variant(mysql.DATETIME(fsp=6), *_MYSQL)
    .with_variant(mssql.DATETIME2(), "mssql")
)


class Tables:
    """The ledger's tables. Columns that hold lists or mappings hold them as JSON text.

    Those in `private` may hold values of unpublished rows. They are in `private_schema`, and are
    closed to readers. No other may hold such a value.
    """

    def __init__(self, schema: str | None, private_schema: str | None) -> None:
        self.metadata, self.private_schema = sa.MetaData(schema=schema), private_schema
        self.loads = self._table(
            "loads",
            sa.Column("id", _ID, primary_key=True),  # the token: a later load has a greater one
            sa.Column("table_name", _NAME, nullable=False),
            sa.Column("period", sa.Date),
            sa.Column("run_id", _WORD, nullable=False),
            sa.Column("run_date", sa.Date, nullable=False),
            sa.Column("fingerprint", _WORD, nullable=False),
            sa.Column("trial", sa.Boolean, nullable=False),
            sa.Column("state", _WORD, nullable=False),
            sa.Column("staging_schema", _NAME),
            sa.Column("staging_table", _NAME),  # NULL once it is gone
            sa.Column("streamed", sa.Boolean),
            sa.Column("dated", sa.Boolean),  # whether the source used the run date
            sa.Column("started_at", _UTC, nullable=False),
            sa.Column("extracted", sa.BigInteger),
            sa.Column("written", sa.BigInteger),
            sa.Column("rejected", sa.BigInteger),
            sa.Column("verdicts", _TEXT),  # NULL since format 3, which has them in private_facts
            sa.Column("accepted", _TEXT),
            sa.Index(f"{PREFIX}loads_by_table", "table_name", "id"),
            # Since format 2, so that a run costs no more after a year than on the first day:
            sa.Index(f"{PREFIX}loads_by_run", "run_id", "table_name"),
            sa.Index(f"{PREFIX}loads_by_staging", "table_name", "staging_table"),
            sa.Index(f"{PREFIX}loads_by_rejected", "table_name", "rejected"),
        )
        self.publications = self._table(
            "publications",
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("table_name", _NAME, nullable=False),
            sa.Column("period", sa.Date),
            sa.Column("together_id", _ID, nullable=False),
            sa.Column("run_id", _WORD, nullable=False),
            sa.Column("run_date", sa.Date),
            sa.Column("action", _WORD, nullable=False),
            sa.Column("method", _WORD, nullable=False),
            sa.Column("reason", _TEXT, nullable=False),
            sa.Column("published_at", _UTC, nullable=False),
            sa.Column("row_count", sa.BigInteger, nullable=False),
            sa.Column("accepted", _TEXT, nullable=False),
            sa.Column("owned", _TEXT, nullable=False),
            sa.Column("previous_schema", _NAME),
            sa.Column("previous_table", _NAME),  # NULL if there is none, or once it is gone
            sa.Index(f"{PREFIX}publications_by_table", "table_name", "load_id"),
            sa.Index(f"{PREFIX}publications_by_time", "table_name", "published_at", "load_id"),
            sa.Index(f"{PREFIX}publications_by_previous", "table_name", "previous_table"),
        )
        self.rejects = self._table(
            "rejects",
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
            sa.Column("source", _TEXT, nullable=False),
            sa.Column("line", sa.BigInteger, nullable=False),
            sa.Column("column_name", _TEXT),
            sa.Column("reason", _TEXT, nullable=False),
            sa.Column("row_text", _TEXT, nullable=False),
            schema=private_schema,
        )
        self.verdicts = self._table(
            "verdicts",
            sa.Column("table_name", _NAME, primary_key=True),
            sa.Column("check_name", _NAME, primary_key=True),
            sa.Column("run_date", sa.Date, primary_key=True),
            sa.Column(
                "run_hour", _WORD, primary_key=True, server_default=NO_HOUR
            ),  # since format 3
            sa.Column("run_id", _WORD, nullable=False),
            sa.Column("checked_at", _UTC, nullable=False),
            sa.Column("executions", sa.Integer, nullable=False),
            sa.Column("passed", sa.Boolean, nullable=False),
            sa.Column("level", _WORD, nullable=False),
            sa.Column("value", _TEXT, nullable=False),
            sa.Column("failing_rows", sa.BigInteger),
            sa.Column("message", _TEXT, nullable=False),
            sa.Column("sample", _TEXT, nullable=False),
            schema=private_schema,
        )
        self.tasks = self._table(
            "tasks",
            sa.Column("id", _ID, primary_key=True),
            sa.Column("task_name", _NAME, nullable=False),
            sa.Column("run_id", _WORD, nullable=False),
            sa.Column("run_date", sa.Date, nullable=False),
            sa.Column("state", _WORD, nullable=False),
            sa.Column("started_at", _UTC, nullable=False),
            sa.Column("rows_affected", sa.BigInteger),
            sa.Column("record", _TEXT),  # since format 5, of a task that writes tables
            sa.Index(f"{PREFIX}tasks_by_name", "task_name", "id"),
        )
        self.facts = self._facts("facts", schema)  # since format 2
        self.private_facts = self._facts("private_facts", private_schema)  # since format 3
        self.files = self._table(  # since format 2
            "files",
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
            sa.Column("path", _TEXT, nullable=False),
            sa.Column("digest", _WORD, nullable=False),
            sa.Column("version", _TEXT, nullable=False),
            sa.Column("row_count", sa.BigInteger, nullable=False),
            sa.Column("supersedes", _ID),
            sa.Column("replaces", sa.Integer, nullable=False),  # 0 or 1, alike in every dialect
            sa.Column("is_first", sa.Boolean, nullable=False),
            sa.Column("archived_to", _TEXT),
        )
        self.periods = self._table(  # since format 2, for a load that has a period or an hour
            "periods",
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("every", _WORD),
            sa.Column("run_hour", _WORD),  # as 2026-10-25T02:00+0100
            sa.Column("failed_at", _UTC),
        )
        self.provenance = self._table(  # since format 3
            "provenance",
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("origin", _ID),
            sa.Column("previous", _ID),
            sa.Column("is_first", sa.Boolean, nullable=False),
            sa.Column("record", _TEXT, nullable=False),
        )
        self.erasures = self._table(  # since format 3
            "erasures",
            sa.Column("table_name", _NAME, primary_key=True),
            sa.Column("column_name", _NAME, primary_key=True),
            sa.Column("digest", _WORD, primary_key=True),
            sa.Column("salt", _WORD, nullable=False),
            # Since format 4:
            sa.Column("hashed_by", _WORD),
            sa.Column("kind", _WORD),
            sa.Column("source", _WORD),
            sa.Column("field", _NAME),
            sa.Column("settled_load", sa.BigInteger),  # the table's last load when it was settled
        )
        made, records = self.publications.c, self.provenance.c
        self.published_provenance = (
            sa.select(made.table_name, made.published_at, made.load_id, records.record)
            .where(made.load_id == records.load_id)
            .subquery("standing")
        )
        self.format = self._table(
            "format", sa.Column("version", sa.Integer, primary_key=True, autoincrement=False)
        )
        self.version = sa.select(sa.func.max(self.format.c.version))
        self.private = [self.rejects, self.verdicts, self.private_facts]

    def _facts(self, name: str, schema: str | None) -> sa.Table:
        return self._table(
            name,
            sa.Column("load_id", _ID, primary_key=True, autoincrement=False),
            sa.Column("name", _WORD, primary_key=True),
            sa.Column("value", _TEXT, nullable=False),
            schema=schema,
        )

    def _table(
        self, name: str, *parts: sa.schema.SchemaItem, schema: str | None = None
    ) -> sa.Table:
        return sa.Table(
            f"{PREFIX}{name}",
            self.metadata,
            *parts,
            schema=schema,
            sqlite_autoincrement=name == "loads",  # or a token could be given twice
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
            mysql_collate="utf8mb4_bin",
        )


@cache
def tables_in(schema: str | None, private_schema: str | None) -> Tables:
    return Tables(schema, private_schema)
