"""What the tests of versions, masks and erasure share."""

import csv
import hashlib
import hmac

from etl_assets import Project
from etl_assets.operations.versions import rollback_to

KEY = "a key for the tests"
ANN, BO = "ann.marked@example.org", "bo@example.org"
PEOPLE = {"id": "integer", "email": "text", "n": "integer"}


def api(site):
    return Project.load(site.folder)


def kept(site, name="t"):
    return [entry.kept for entry in api(site).history(name)]


def go_to(site, load, name="t"):
    run = site.run()
    return rollback_to(run, run.project.tables[name], load)


def exported(site, as_of=None, name="t"):
    """The header and the sorted rows of a kept state."""
    api(site).export(name, as_of=as_of, to="out.csv")
    header, *rows = csv.reader((site.folder / "out.csv").read_text().splitlines())
    return header, sorted(rows)


def hashed(text, key=KEY):
    return hmac.new(key.encode(), text.encode(), hashlib.sha256).hexdigest()


def people(**keys):
    return {"source": {"csv": "t.csv"}, "columns": PEOPLE, "key": "id"} | keys


def publish_people(site, *rows, **options):
    site.write("t.csv", "".join(f"{row}\n" for row in ("id,email,n", *rows)))
    return site.publish(**options)


def holding(site, text, *, in_files=True):
    """The tables of the database, and our own files, in which a text is found."""
    db = site.db
    names = db.tables()
    if db.kind == "mysql":
        names += map(db.work_table, db.tables(db.private))
    found = [name for name in names if text in str(db.rows(f"select * from {name}"))]
    files = [*site.folder.glob("warehouse*.db*"), *(site.folder / ".etl-assets").rglob("*")]
    return found + [
        f.name for f in files if in_files and f.is_file() and text.encode() in f.read_bytes()
    ]
