"""A file's table, `t`, and the incremental model `b` that is built from it."""

from etl_assets.operations.verify import verify
from tests.site import pair_table

NEW = "(:cursor is null or id > :cursor)"


def model(sql=f"select id, n from t where {NEW}", **keys):
    return {"source": {"sql": sql}, "mode": "merge", "key": "id", "cursor": "id"} | keys


def define(site, b=None, t=None, **keys):
    site.define(tables={"t": t or pair_table(), "b": b or model()} | keys.pop("more", {}), **keys)


def run_both(site, *lines, **options):
    """Load these lines into t, and then b. Returns the outcome of b."""
    site.write("t.csv", "\n".join(["id,n", *lines, ""]))
    site.publish()
    return site.publish("b", **options)


def pairs(db, table="b"):
    return db.rows(f"select id, n from {table} order by id, n")


def rebuilt(site, name="b"):
    """Why the table's last load was a rebuild, or None."""
    cause = site.ledger(lambda it, table: it.facts.of(it.loads.latest(table).id).rebuilt, name)
    return cause and cause.reason


def verified(site, name="b"):
    """What a rebuild would add, remove and change, and the rows that are kept by design."""
    run = site.run()
    found = verify(run, run.project.tables[name])
    return found.added, found.removed, found.changed, found.kept
