"""JSON that differs only in the order of its members or in spacing is equal."""

import csv
import io

import pytest

from etl_assets.api.project import Project
from tests.site import everywhere

DOCUMENT = r'{"w": 3, "h": {"b": [1, "x: 2, \"y\\"], "a": 0.12345678901234567890123}, "é": null}'
RESPELLED = r'{"é":null,"h":{"a":0.12345678901234567890123,"b":[1,"x: 2, \"y\\"]},  "w":3}'
OTHERS = [
    RESPELLED.replace("890123", "890124"),
    RESPELLED.replace('"w":3', '"w":"3"'),
    RESPELLED.replace("x: 2", "x:2"),
    RESPELLED.replace("x: 2", "X: 2"),
    '{"deep": ' + "[" * 40 + "1e99999" + "]" * 40 + "}",
]


def write(site, *rows, **keys):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "at", "doc"), *rows])
    site.write("t.csv", text.getvalue())
    columns = {"id": "integer", "at": "integer", "doc": "json"}
    site.define(tables={"t": {"source": {"csv": "t.csv"}, "columns": columns, **keys}})


@pytest.mark.on("sqlite", "postgres", "mariadb", "generic-mysql", "generic-postgres", "duckdb")
def test_a_merge_updates_only_documents_whose_values_differ(site):
    write(site, *((id, 1, DOCUMENT) for id in range(6)), mode="merge", key="id")
    site.publish()
    rows = [(id, 1, text) for id, text in enumerate([RESPELLED, *OTHERS])]
    write(site, *rows, mode="merge", key="id")
    assert site.publish().publication.counts["updated"] == len(OTHERS)


@everywhere
def test_another_spelling_makes_no_version_also_within_one_load(site, db):
    keys = {"mode": "history", "key": "id", "latest": "at", "track": ["doc"]}
    write(site, (1, 1, DOCUMENT), (1, 2, RESPELLED), **keys)
    site.publish()
    write(site, (1, 3, DOCUMENT), (1, 4, OTHERS[0]), **keys)
    site.publish()
    assert db.column("select valid_from from t order by 1") == [1, 4]


def test_an_append_with_no_key_knows_a_row_that_it_reads_again(site, db):
    for text in (DOCUMENT, RESPELLED):
        write(site, (1, 1, text), mode="append", cursor="at")
        site.publish()
    assert db.value("select count(*) from t") == 1


@pytest.mark.on("sqlite", "postgres", "mariadb", "duckdb")
@pytest.mark.parametrize("key", [["id"], []])
def test_a_diff_sees_no_change(site, key):
    write(site, (1, 1, DOCUMENT), (2, 1, DOCUMENT), key=key)
    site.publish()
    write(site, (1, 1, RESPELLED), (2, 1, OTHERS[0]), key=key, review="always")
    site.publish()
    assert Project.load(site.folder).diff("t").unchanged == 1
