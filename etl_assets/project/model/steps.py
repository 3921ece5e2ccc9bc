"""What every step has, and the table, as the project file states them."""

import datetime as dt
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, PrivateAttr, model_validator

from etl_assets.errors import suggestion, with_article
from etl_assets.project.model.checks import (
    BUILT_IN,
    REBUILD,
    REVIEW,
    SHRINK,
    AnyCheck,
    BuiltIn,
    MaxShrink,
    literal,
)
from etl_assets.project.model.columns import AnyColumn, ColumnSpec
from etl_assets.project.model.masks import MaskRules
from etl_assets.project.model.modes import (
    MERGE,
    NO_WAY_TO_DELETE,
    REPLACE,
    VALID_FROM,
    VALID_TO,
    Deletes,
    Mode,
)
from etl_assets.project.model.sources import (
    FIRST_FEED,
    LATE_FILE,
    REPEATED_FILE,
    AnySource,
    SqlSource,
)
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.versions import Versions
from etl_assets.project.periods import PeriodSpec
from etl_assets.project.types import Name
from etl_assets.project.values import (
    Duration,
    Limit,
    Mistake,
    Names,
    RowLimit,
    Scalar,
    Spec,
    one_of,
    parse_duration,
)
from etl_assets.registry import registry


def _stated_modes() -> list[str]:
    return [name for name, kind in registry().modes.items() if kind.model.is_stated]


class Retry(Spec):
    """How a step tries again after a transient error."""

    attempts: PositiveInt = 3
    """How often to try in all."""
    delay: Duration = dt.timedelta(seconds=10)
    """The pause between attempts."""


class Step(Spec):
    """What tables and tasks both have."""

    role: ClassVar[Literal["table", "task"]]
    _name: str = PrivateAttr("")
    _home: str = PrivateAttr("")
    """The connection that it writes to."""

    description: str | None = None
    """Shown in the asset graph. A table's is also its comment in the database."""
    group: str = "default"
    """The asset group. Readers prefer the writers of their own group."""
    tags: Names = Field(default_factory=list)
    """Words by which `tag:NAME` selects it."""
    owners: Names = Field(default_factory=list)
    """Who looks after it: mail addresses, or team:NAME. Shown in the UI and in alerts."""
    connection: str | None = None
    """Where it writes. By default, the project's target."""
    after: Names = Field(default_factory=list)
    """Steps that must succeed first."""
    reads: Names = Field(default_factory=list)
    """Tables that it reads, beyond those that its SQL shows."""
    ignore: Names = Field(default_factory=list)
    """Tables whose writers it does not wait for."""
    retry: Retry | None = None
    """Try again after a transient error."""
    timeout: Duration | None = None
    """Stop and fail after this long."""

    @property
    def name(self) -> str:
        return self._name

    @property
    def runs_others_code(self) -> bool:
        """Whether it runs a user's function or a plug-in."""
        parts = [self.source, *self.checks.values()] if isinstance(self, Table) else [self]
        is_ours = (type(part).__module__.startswith("etl_assets.") for part in parts)
        return not all(is_ours) or any(hasattr(part, "python") for part in parts)


class Table(Step):
    """A table that is loaded, checked and published."""

    role = "table"
    _stated: "Table | None" = PrivateAttr(None)

    source: AnySource
    """One of csv, json, fixed, excel, parquet, sql, table and python, beside its options."""
    columns: dict[str, AnyColumn] = Field(default_factory=dict)
    """Name to type. Required for csv, json, fixed and excel."""
    types: dict[str, AnyColumn] = Field(default_factory=dict)
    """In place of columns: the types of some columns of a source that describes itself."""
    descriptions: dict[str, str] = Field(default_factory=dict)
    """Column to what it holds, for a table that declares no columns."""
    mask: MaskRules = Field(default_factory=dict)
    """Column name or pattern to hash, blank, drop or keep."""
    view: bool = False
    """Publish its SQL as a view, once the rows have passed their checks."""
    skip_unchanged: bool = False
    """Load it only if its definition, its files or the tables that it reads have changed."""
    key: Names = Field(default_factory=list)
    """The primary key."""
    indexes: list[Annotated[Names, Field(min_length=1)]] = Field(default_factory=list)
    """Further indexes, each a list of columns."""
    keep: Names = Field(default_factory=list)
    """Columns of an existing table that are not loaded, such as a surrogate key."""
    max_rejects: RowLimit = Limit()
    """The count or share of bad rows that may be left out."""
    allow_empty: bool | None = None
    """Publish a source with no rows. By default only an incremental table does."""
    optional: bool = False
    """Its failure makes the run partial, not failed."""
    lock_wait: Duration = dt.timedelta(minutes=5)
    """How long the swap keeps trying while others hold the table."""
    publish: Literal["auto", "rename", "in_place"] = "auto"
    """auto renames unless that would lose something."""
    streams: Annotated[int, Field(ge=1, le=16)] | None = None
    """How many connections write its rows. By default 1, or 2 to MariaDB and MySQL."""
    mode: Annotated[str, one_of(_stated_modes)] = "replace"
    """append adds rows, merge inserts or updates by key, and history keeps every version."""
    cursor: str | None = None
    """Binds :cursor to this column's greatest published value, held back for late commits."""
    lookback: Scalar | None = None
    """Taken off the cursor: a number or a duration."""
    latest: str | None = None
    """Of the rows with one key, the greatest in this column wins. By default, the cursor."""
    deletes: Deletes | None = None
    """How a merge or a history learns that a key is gone."""
    track: Names = Field(default_factory=list)
    """With history: the columns whose change makes a version. By default, all."""
    forward_only: bool = False
    """A new definition reaches new rows only, and rebuilds nothing."""
    drift: Literal["follow", "stop"] = "follow"
    """With stop, any change of a source table's definition stops this one until --alter."""
    period: PeriodSpec | None = None
    """A run replaces only the rows of its date's period."""
    hold: Duration | None = None
    """How long a load that checks have stopped is kept for approval. By default, the project's."""
    versions: Versions | None = None
    """How many earlier states are kept, or for how long. By default, the project's."""
    review: Literal["always", "stopped"] = "stopped"
    """always holds every load for approval, also one that passed."""
    checks: dict[str, AnyCheck] = Field(default_factory=dict)
    """Name to check."""

    @property
    def write_mode(self) -> Mode:
        return registry().modes[self.source.fixed_mode or self.mode].model

    @property
    def relation(self) -> Name:
        """Its name in the database."""
        return self.source.fixed_name or Name.parse(self.name)

    @property
    def stated(self) -> "Table":
        """The table as the project states it, without a key that a catalog gave."""
        return self._stated or self

    @property
    def takes_source_key(self) -> bool:
        return isinstance(self.source, TableSource) and "key" not in self.stated.model_fields_set

    def with_source_key(self, key: list[str], *, is_whole: bool = False) -> "Table":
        """Give it its source's key. One that `may_lack_key` is replaced if it `is_whole`."""
        is_replaced = self.may_lack_key and is_whole
        mode = {"mode": REPLACE.name, "deletes": None} if is_replaced else {}
        keyed = self.stated.model_copy(update={"key": key, **mode})
        keyed._stated = self.stated
        return keyed

    @property
    def follows_log(self) -> bool:
        return isinstance(self.source, TableSource) and bool(self.source.changes)

    @property
    def may_lack_key(self) -> bool:
        """Whether its merge only mirrors its source, so that replacing it gives the same rows."""
        stated = self.stated
        is_plain = stated.mode == MERGE.name and stated.deletes == Deletes(missing=True)
        return self.follows_log and is_plain

    @property
    def needs_key(self) -> bool:
        """Whether it matches rows by key. A merge may replace whole groups instead."""
        deletes = self.deletes
        if self.mode == MERGE.name and deletes and deletes.within:
            return bool(deletes.when or deletes.mark or self.latest)
        return self.write_mode.needs_key

    @property
    def lists_keys(self) -> bool:
        """Whether the source's keys are read apart from its rows, to tell which are missing."""
        is_partial = bool(self.cursor) and isinstance(self.source, TableSource)
        return is_partial and bool(self.deletes and self.deletes.missing)

    @property
    def is_whole(self) -> bool:
        """Whether a load replaces all the rows."""
        return self.write_mode.replaces and not self.period

    @property
    def is_incremental(self) -> bool:
        """Whether its mode builds on the published rows."""
        return not self.write_mode.replaces

    @property
    def may_be_empty(self) -> bool:
        is_list = self.write_mode.deletes or bool(self.deletes and self.deletes.missing)
        return not is_list if self.allow_empty is None else self.allow_empty

    @property
    def latest_column(self) -> str | None:
        if self.within and not (self.key or self.takes_source_key):
            return None
        if self.takes_source_key and not (self.latest or self.write_mode.keeps_versions):
            return None  # The source has each key once, and its row is right whatever its cursor.
        return (self.latest or self.cursor) if "latest" in self.write_mode.takes else None

    @property
    def gives_current_state(self) -> bool:
        """Whether a key's row is a database's present one, which beats any that is published."""
        return isinstance(self.source, SqlSource | TableSource) and not self.latest

    def is_outside_array(self, column: str) -> bool:
        """Whether the source explodes an array, and the column is the same for all its members."""
        array, spec = getattr(self.source, "explode", None), self.columns.get(column)
        if not (array and spec and not spec.meta):
            return bool(array)
        return not f"{spec.from_ or column}.".startswith(f"{array}.")

    @property
    def within(self) -> list[str]:
        """The columns of the groups that a load gives whole, so that it deletes what it lacks."""
        deletes = self.deletes
        if deletes and (deletes.within is not None or deletes.missing):
            return deletes.within or []
        return list(filter(self.is_outside_array, self.key)) if self.mode == MERGE.name else []

    @property
    def latest_of_groups(self) -> str | None:
        """`latest`, if each group is one exploded record and that column is the record's."""
        latest, within = self.latest_column, set(self.within)
        is_record = within and within == set(filter(self.is_outside_array, self.key))
        return latest if latest and is_record and self.is_outside_array(latest) else None

    @property
    def delivery_columns(self) -> list[str]:
        """The columns that tell one delivery of a group from another."""
        return list(dict.fromkeys(filter(None, [*self.within, self.latest_of_groups])))

    @property
    def primary_key(self) -> list[str]:
        return [*self.key, VALID_FROM] if self.write_mode.keeps_versions else self.key

    @property
    def added_columns(self) -> list[str]:
        """The columns that its mode adds after the loaded ones."""
        added = [VALID_FROM, VALID_TO] if self.write_mode.keeps_versions else []
        return [*added, self.deletes.mark] if self.deletes and self.deletes.mark else added

    @property
    def merges_passing_files(self) -> bool:
        """Whether each load merges all the files that are there, and earlier ones are not kept."""
        return self.write_mode.needs_key and self.source.has_files and not self.source.is_recorded

    @property
    def stamps(self) -> list[str]:
        """The columns that tell of the load, not of the row. Equal rows may differ in them."""
        kinds = {"loaded_at", "run_date", "modified"}
        kinds |= {"file", "line", "sheet"} if self.write_mode.keeps_versions else set()
        telling = (*self.key, self.latest_column, *self.track)
        return [n for n, c in self.meta_columns.items() if c.meta in kinds and n not in telling]

    @property
    def positions(self) -> dict[str, int]:
        """Each column's place among a row's fields, from 1, in a file that has no header."""
        if getattr(self.source, "header", True):
            return {}
        read = (name for name, spec in self.columns.items() if not spec.meta)
        return {name.lower(): place for place, name in enumerate(read, 1)}

    @property
    def meta_columns(self) -> dict[str, ColumnSpec]:
        return {name: spec for name, spec in (self.columns or self.types).items() if spec.meta}

    @property
    def column_descriptions(self) -> dict[str, str]:
        specs = (self.columns or self.types).items()
        return {name: c.description for name, c in specs if c.description} | self.descriptions

    @property
    def file_column(self) -> str | None:
        """The column that holds the whole name of each row's file."""
        whole = (
            name
            for name, spec in self.meta_columns.items()
            if spec.meta == "file" and not spec.regex and spec.column_type.is_text
        )
        return next(whole, None)

    @property
    def is_guarded_from_shrinking(self) -> bool:
        """Whether it is loaded from outside its database, and no key says how many rows may go."""
        if self.allow_empty or any(isinstance(c, MaxShrink) for c in self.checks.values()):
            return False
        source = self.source
        is_query = isinstance(source, SqlSource | TableSource) or source.defines_table
        return not is_query or getattr(source, "connection", None) not in (None, self._home)

    def built_in_checks(self) -> dict[str, BuiltIn]:
        """List the checks that the table has without naming them."""
        applies = {"not_empty": not self.may_be_empty, "period": bool(self.period)}
        own = {name: check for name, check in BUILT_IN.items() if applies.get(name, True)}
        replaceable = dict(self.source.built_in_checks())  # by a check of the same name
        if getattr(self.source, "only_new", False):
            own[REPEATED_FILE] = BuiltIn("No new file has the content of another.")
            if self.write_mode.needs_new_rows and not self.key:
                replaceable[FIRST_FEED] = BuiltIn("No file is added to rows of unknown files.")
        is_ordered = "latest" in self.write_mode.takes or self.period
        if self.source.is_recorded and is_ordered:
            replaceable[LATE_FILE] = BuiltIn("No file overwrites rows of one that is gone.")
        if self.stated.is_incremental and not self.source.keeps_past:
            replaceable[REBUILD] = BuiltIn("A rebuild loses no row that the table has kept.")
        if self.is_guarded_from_shrinking:
            replaceable[SHRINK] = BuiltIn("At least half of the rows are left.")
        own |= {"review": REVIEW} if self.review == "always" else {}
        return own | {name: check for name, check in replaceable.items() if name not in self.checks}

    def period_of(self, date: dt.date) -> tuple[dt.date, dt.date]:
        return self.period.bounds(date) if self.period else (date, date + dt.timedelta(days=1))

    def named_columns(self) -> list[tuple[str, tuple[str | int, ...]]]:
        """List each column that a key other than `columns` names, with that key's place."""
        named: list[tuple[str, tuple[str | int, ...]]] = [(c, ("key",)) for c in self.key]
        indexed = ((c, i) for i, index in enumerate(self.indexes) for c in index)
        named += [(c, ("indexes", i)) for c, i in indexed if c not in self.added_columns]
        named += [(self.cursor, ("cursor",))] if self.cursor else []
        named += [(self.latest, ("latest",))] if self.latest else []
        named += [(c, ("deletes", "within")) for c in self.within if c not in self.key]
        named += [(c, ("track",)) for c in self.track]
        named += [(self.period.column, ("period",))] if self.period else []
        return named + [(c, ("checks", n)) for n, k in self.checks.items() for c in k.columns()]

    @model_validator(mode="before")
    @classmethod
    def _merges_what_a_log_names(cls, data: Any) -> Any:
        """Let `changes` imply a merge that deletes."""
        source = data.get("source") if isinstance(data, dict) else None
        if not (isinstance(source, dict) and "table" in source and source.get("changes")):
            return data
        deletes = data.get("deletes") or {}
        if isinstance(deletes, dict) and "within" not in deletes:
            deletes = {"missing": True, **deletes}
        return data | {"mode": data.get("mode") or MERGE.name, "deletes": deletes}

    @model_validator(mode="after")
    def _can_follow_a_log(self) -> Self:
        if not self.follows_log:
            if getattr(self.source, "max_lag", None):
                raise Mistake("max_lag needs changes: log.", "source", "max_lag")
            return self
        if not self.write_mode.needs_key:
            raise Mistake("changes: log needs mode: merge or history.", "mode")
        for key in ("cursor", "lookback", "latest", "period"):
            if getattr(self, key) is not None:
                raise Mistake(f"with changes: log the log says what is new; remove {key}.", key)
        if not (self.deletes and self.deletes.missing):
            message = "with changes: log a row goes when the source's does. `mark` would keep it."
            raise Mistake(message, "deletes")
        return self

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        if self.source.needs_columns and not self.columns:
            raise ValueError(
                f"{with_article(self.source.kind)} source needs columns. "
                "`etl-assets inspect FILE` proposes them."
            )
        if self.types and self.columns:
            raise Mistake("columns declares every column already; move these there.", "types")
        self.source.require_suitable(
            {name: spec for name, spec in self.columns.items() if not spec.meta},
            {name: spec for name, spec in self.types.items() if not spec.meta},
        )
        folded: dict[str, str] = {}
        for name in self.columns:
            if (first := folded.setdefault(name.lower(), name)) != name:
                raise Mistake(f'"{name}" and "{first}" differ only in case.', "columns", name)
        for column, place in self.named_columns():
            if self.columns and column not in self.columns:
                raise Mistake(f'no column "{column}". {suggestion(column, self.columns)}', *place)
        known = [*self.columns, *self.keep, *self.added_columns]
        for column in self.descriptions:
            if self.columns and column not in known:
                message = f'no column "{column}". {suggestion(column, known)}'
                raise Mistake(message, "descriptions", column)
        for column in self.added_columns:
            if column.lower() in folded or self.added_columns.count(column) > 1:
                raise Mistake(
                    f'its mode adds "{column}", so no other column can have that name.', "mode"
                )
        for column in self.keep:
            if column in (*self.columns, *self.key, *self.added_columns):
                raise Mistake(f'"{column}" cannot be both loaded and kept.', "keep")
        for columns in (self.key, *self.indexes):
            if len(set(columns)) < len(columns):
                raise Mistake(
                    "a column is listed twice.", "key" if columns is self.key else "indexes"
                )
        return self

    @model_validator(mode="after")
    def _checks_can_run(self) -> Self:
        for name, check in self.checks.items():
            taken = {REPEATED_FILE: self.source.yields_only_new, "review": self.review == "always"}
            if name in BUILT_IN or taken.get(name):
                raise Mistake(f'"{name}" is a built-in check; choose another name.', "checks", name)
            may_shrink = self.write_mode.deletes or self.deletes or self.within
            if isinstance(check, MaxShrink) and not may_shrink:
                message = f"mode: {self.mode} never shrinks this table; remove max_shrink."
                raise Mistake(message, "checks", name)
            if not self.columns:
                continue
            for text in check.literals():
                try:
                    literal(text, self.columns[check.columns()[0]].column_type, dt.UTC)
                except ValueError as error:
                    raise Mistake(str(error), "checks", name) from None
        return self

    @model_validator(mode="after")
    def _mode_is_consistent(self) -> Self:
        mode = self.write_mode
        if self.needs_key and not (self.key or self.takes_source_key):
            raise Mistake(f"{self.mode} needs a key.", "mode")
        if self.period and not mode.replaces:
            other = "has its own way" if mode.deletes else "never deletes"
            raise Mistake(f"period replaces rows and {self.mode} {other}; choose one.", "period")
        if self.publish == "rename" and not self.is_whole:
            raise Mistake("a table that is loaded in part is published in place.", "publish")
        for key in ("cursor", "latest", "deletes", "track"):
            if getattr(self, key) and key not in mode.takes:
                able = (name for name, kind in registry().modes.items() if key in kind.model.takes)
                raise Mistake(f"{key} needs mode: {' or '.join(able)}.", key)
        if mode.needs_new_rows and not (self.cursor or self.source.yields_only_new):
            raise Mistake(
                f"a second run would {self.mode} the same rows again. Give the table a cursor, "
                "or its files only_new: true.",
                "mode",
            )
        if self.cursor and self.max_rejects:
            raise Mistake("the cursor could never move past rejected rows.", "max_rejects")
        if self.lookback is not None and not self.cursor:
            raise Mistake("lookback needs a cursor.", "lookback")
        if self.lookback is not None and not re.fullmatch(r"\d+(\.\d+)?", self.lookback):
            try:
                parse_duration(self.lookback)
            except ValueError:
                raise Mistake("lookback is a number or a duration.", "lookback") from None
        if self.period and self.columns:
            type = self.columns[self.period.column].column_type
            if not type.is_temporal or type.name == "time":
                raise Mistake(f"a period needs a date or timestamp column, not {type}.", "period")
        return self

    @model_validator(mode="after")
    def _deletes_can_be_told(self) -> Self:
        if not (self.deletes and self.deletes.missing):
            return self
        if (self.cursor and not self.lists_keys) or self.source.yields_only_new:
            part = "cursor" if self.cursor else "only_new"
            raise Mistake(
                f"with {part} a load has only some of the keys, and the others would all count as "
                f"missing. Remove {part}, or use `when`.",
                "deletes",
            )
        if self.max_rejects:
            raise Mistake("the key of a rejected row would count as missing.", "max_rejects")
        return self

    @model_validator(mode="after")
    def _groups_are_whole(self) -> Self:
        deletes = self.deletes
        if not deletes:
            return self
        only_opts_out = getattr(self.source, "explode", None) and not deletes.mark
        if not (deletes.when or deletes.missing or self.within or only_opts_out):
            raise Mistake(NO_WAY_TO_DELETE, "deletes")
        if not (deletes.within and self.key):
            return self
        if set(self.key) <= set(deletes.within) and not any(map(self.is_outside_array, self.key)):
            message = "each group is one key, so none could lack a row. Name fewer columns."
            raise Mistake(message, "deletes", "within")
        if self.max_rejects:
            raise Mistake("the key of a rejected row would count as missing.", "max_rejects")
        return self

    @model_validator(mode="after")
    def _suits_a_source_table(self) -> Self:
        if not isinstance(self.source, TableSource):
            if self.drift == "stop":
                raise Mistake("drift needs a table source, whose catalog tells it.", "drift")
            return self
        specs = self.columns or self.types
        for column, place in [*self.named_columns(), *((name, ("source",)) for name in specs)]:
            spec = specs.get(column)
            if ((spec and spec.from_) or column) in self.source.without:
                raise Mistake(f'"{column}" is needed here, and `without` leaves it out.', *place)
            if spec and spec.format and place[0] in ("cursor", "period"):
                raise Mistake(
                    f"the source cannot compare {column}, which is text there, with a date. "
                    "Use a sql source that does.",
                    *place,
                )
        return self
