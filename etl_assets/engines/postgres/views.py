"""Makes views, and keeps what hangs on a relation that has to be dropped for that."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.plan import PublishPlan, Refusal
from etl_assets.engines.postgres import locks
from etl_assets.engines.postgres.catalog import PostgresCatalog, Records
from etl_assets.engines.postgres.clone_definition import as_written
from etl_assets.engines.postgres.rename import granting
from etl_assets.engines.postgres.rights import revoking
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Name

_OTHER_COLUMNS = "42P16"
# The relation, then the views that read it however indirectly, each after all that it reads.
_FAMILY = """
with recursive reader(oid, depth) as (
  select cast(@table as oid), 0
  union
  select r.ev_class, depth + 1 from reader
  join pg_depend d on d.refobjid = reader.oid and d.refclassid = 'pg_class'::regclass
  join pg_rewrite r on r.oid = d.objid and d.classid = 'pg_rewrite'::regclass
  where r.ev_class <> reader.oid and r.rulename = '_RETURN' and depth < 100
)
select n.nspname as schema, c.relname as name, c.relkind as kind,
  pg_get_viewdef(c.oid) as definition, c.relkind = 'v' and (
    exists (select from pg_trigger where tgrelid = c.oid)
    or exists (select from pg_attrdef where adrelid = c.oid)
    or exists (select from pg_rewrite where ev_class = c.oid and rulename <> '_RETURN')
  ) as is_special
from (select oid, max(depth) as depth from reader group by oid) f
join pg_class c using (oid) join pg_namespace n on n.oid = c.relnamespace order by depth
"""


class SavedRelation:
    """A relation's owner, grants and comments, for what takes its name."""

    def __init__(self, catalog: PostgresCatalog, name: Name) -> None:
        self._catalog, self._name = catalog, name
        (self._details,) = catalog.table_details(name)
        self._grants = catalog.grants(name)
        self._comments = {c.name: c.comment for c in catalog.column_details(name) if c.comment}
        found = catalog.find(name)
        self._options = self._details.options if found and found.relkind == "v" else None

    def creating(self, select: str, verb: str = "create") -> str:
        """Write the CREATE VIEW, with the options, such as security_barrier, that it had."""
        options = f" with ({', '.join(self._options)})" if self._options else ""
        return f"{verb} view {self._catalog.session.table(self._name)}{options} as\n{select}\n"

    def restore(self) -> None:
        catalog, name, session = self._catalog, self._name, self._catalog.session
        table, new = session.table(name), catalog.describe_relation(name)
        assert new
        statements = [f"alter table {table} owner to {self._details.owner}"]
        session.run_all([*statements, *revoking(table, catalog.grants(name))])
        session.run_all(granting(catalog, table, self._grants, new.columns))
        comment(catalog, new, self._details.comment, self._comments)


def publish(catalog: PostgresCatalog, plan: PublishPlan, moment: float) -> None:
    session, name, select = catalog.session, plan.request.target, plan.request.view
    if not plan.current:
        locks.take(session, [f"create view {session.table(name)} as\n{select}\n"], moment)
        return
    own = SavedRelation(catalog, name)
    if plan.current.is_view:
        try:
            with session.savepoint():
                locks.take(session, [own.creating(select, "create or replace")], moment)
            return
        except DatabaseError as error:
            if error.code != _OTHER_COLUMNS:  # It takes only more columns, at the end.
                raise
    with dropped(catalog, name, moment):
        session.execute(own.creating(select))


def family_of(catalog: PostgresCatalog, name: Name, expendable: Collection[Name] = ()) -> Records:
    """List a relation and the views that read it.

    Refuse what we could not put back, apart from the materialized views that are `expendable`.
    """
    family = catalog.ask(name, _FAMILY)
    for each in family:
        dropping = f"that takes dropping {Name(each.schema, each.name)}"
        if each.kind == "m" and Name(each.schema, each.name) not in expendable:
            raise Refusal(name, f"{dropping}, which is a materialized view.")
        if each.is_special:
            raise Refusal(name, f"{dropping}, which has a trigger, rule or default.")
    return family


@contextmanager
def dropped(catalog: PostgresCatalog, name: Name, moment: float) -> Iterator[None]:
    """Drop a relation in a transaction, and give its grants and views to its successor."""
    session, family = catalog.session, family_of(catalog, name)
    names = [Name(each.schema, each.name) for each in family]
    saved = [SavedRelation(catalog, each) for each in names]
    drops = (
        f"drop {'view' if each.kind == 'v' else 'table'} {session.table(label)}"
        for each, label in zip(family, names, strict=True)
    )
    locks.take(session, list(drops)[::-1], moment)  # in the order in which readers lock them
    yield
    saved[0].restore()
    for each, view in zip(family[1:], saved[1:], strict=True):
        try:
            session.execute(view.creating(as_written(each.definition)))
        except DatabaseError as error:
            if error.transient:
                raise
            raise Refusal(name, f"the view {each.name} would no longer work: {error}") from None
        view.restore()


def comment(
    catalog: PostgresCatalog, table: StoredTable, text: str | None, columns: Mapping[str, str]
) -> None:
    session, found = catalog.session, catalog.describe_source(table.name)
    name, wanted = session.table(table.name), {}
    if found and text and text != found.comment:
        wanted[f"{'view' if table.is_view else 'table'} {name}"] = text
    for column, words in columns.items():
        if found and column in found.columns and words != found.comments.get(column):
            wanted[f"column {name}.{session.quote(column)}"] = words
    session.run_all([f"comment on {on} is {session.literal(said)}" for on, said in wanted.items()])
