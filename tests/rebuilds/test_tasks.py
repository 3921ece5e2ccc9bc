"""What has changed above a task reaches the readers of its output, once the task has run."""

import sys

import pytest

from tests.rebuilds.scenes import NEW, define, model, pairs, rebuilt
from tests.site import everywhere, pair_table
from tests.swap.scenes import approve, roll_back, stops
from tests.versions.scenes import api

READER = model(f"select id, n from m where {NEW}")
WHOLE = {"source": {"sql": "select * from m"}}
TIMES_TEN = "select id, n * 10 as n from t"


def filling(query="select * from t", table="m"):
    return {"sql": [f"delete from {table}", f"insert into {table} {query}"], "destructive": True}


def run(site, *steps, **options):
    for name in steps:
        (site.perform if name in site.project.tasks else site.publish)(name, **options)


@pytest.fixture(autouse=True)
def rows(site, db):
    db.execute(*(f"create table {name} (id integer, n integer)" for name in "km"))
    site.write("t.csv", "id,n\n1,1\n2,2\n")


@everywhere
def test_an_edit_of_a_task_rebuilds_its_reader_once_it_has_run(site, db):
    define(site, READER, tasks={"fill": filling()}), run(site, "t", "fill", "b")
    define(site, READER, tasks={"fill": filling("SELECT * FROM t -- all")}), run(site, "fill", "b")
    assert not rebuilt(site)
    define(site, READER, tasks={"fill": filling(TIMES_TEN)}), run(site, "b", "fill", "b")
    assert pairs(db) == [(1, 10), (2, 20)]
    assert rebuilt(site) == "the output of the task fill was rebuilt"
    run(site, "t", "fill", "b")
    assert not rebuilt(site)


@pytest.mark.parametrize(("query", "n"), [("select * from t", 0), (TIMES_TEN, 1)])
def test_a_renamed_task_counts_only_if_it_is_edited_too(site, query, n):
    define(site, READER, tasks={"fill": filling()}), run(site, "t", "fill", "b")
    define(site, READER, tasks={"other": filling(query)}), run(site, "other", "b")
    assert bool(rebuilt(site)) == n


def test_a_task_that_is_added_or_removed_rebuilds_the_reader(site, db):
    tasks = {"fill": filling()}
    scale = {"scale": {"sql": "update m set n = n * 10", "after": ["fill"]}}
    define(site, READER, tasks=tasks), run(site, "t", "fill", "b")
    define(site, READER, tasks=tasks | scale), run(site, "b", "fill", "scale", "b")
    assert pairs(db) == [(1, 10), (2, 20)]
    run(site, "fill", "scale", "b")
    assert not rebuilt(site)
    define(site, READER, tasks=tasks), run(site, "b")
    assert rebuilt(site) == "it no longer reads the output of the task scale"
    run(site, "fill", "b")
    assert pairs(db) == [(1, 1), (2, 2)]


def test_a_task_that_has_run_before_records_were_kept_is_not_new(site, db):
    define(site, READER, tasks={"fill": filling()}), run(site, "t", "fill")
    db.execute("update _etl_tasks set record = null")
    run(site, "b", "fill", "b")
    assert not rebuilt(site)


def test_forward_only_covers_an_edit_that_reads_the_output_of_another_task(site, db):
    tasks = {"fill": filling(), "other": filling(TIMES_TEN, "k")}
    define(site, READER, tasks=tasks), run(site, "t", "fill", "other", "b")
    edited = model(f"select id, n from k where {NEW}") | {"forward_only": True}
    site.write("t.csv", "id,n\n1,1\n2,2\n3,3\n")
    define(site, edited, tasks=tasks), run(site, "t", "other", "b")
    assert pairs(db) == [(1, 1), (2, 2), (3, 30)] and not rebuilt(site)


def test_a_tasks_var_counts_as_a_tables_does(site, db):
    tasks = {"fill": filling("select id, n * :k from t")}
    define(site, READER, tasks=tasks, vars={"k": 1}), run(site, "t", "fill", "b")
    run(site, "fill", "b", vars={"k": "5"})
    assert pairs(db) == [(1, 5), (2, 10)]
    run(site, "fill", "b")
    assert pairs(db) == [(1, 1), (2, 2)]
    run(site, "fill", "b")
    assert not rebuilt(site)


def test_only_a_var_that_a_function_has_read_counts(site):
    site.write("filler.py", "def fill(context):\n context.vars['k']")
    tasks = {"fill": {"python": "filler:fill", "writes": ["m"]}}
    define(site, READER | {"allow_empty": True}, tasks=tasks, vars={"k": 1, "other": 1})
    run(site, "fill", "b"), run(site, "fill", "b", vars={"other": "2"})
    assert not rebuilt(site)
    run(site, "fill", "b", vars={"k": "2"})
    assert rebuilt(site)


def test_forward_only_keeps_a_tasks_changes_from_its_readers_for_good(site, db):
    define(site, READER, tasks={"fill": filling()}, vars={"k": 1}), run(site, "t", "fill", "b")
    edited = filling("select id, n * :k from t")
    define(site, READER, tasks={"fill": edited | {"forward_only": True}}, vars={"k": 1})
    run(site, "fill", "b", vars={"k": "5"})
    assert pairs(db) == [(1, 1), (2, 2)]
    run(site, "fill", "b")
    define(site, READER, tasks={"fill": edited}, vars={"k": 1}), run(site, "fill", "b")
    assert not rebuilt(site)


def test_an_edited_task_that_writes_and_then_fails_counts_and_so_does_its_next_run(site):
    tasks = {"fill": {"python": "filler:fill", "writes": ["m"]}}
    site.write("filler.py", "import os\ndef fill(context):\n pass")
    define(site, READER | {"allow_empty": True}, tasks=tasks), run(site, "fill", "b")
    site.write("filler.py", f"import os\ndef fill(context):\n os.stat({str(site.folder / 'go')!r})")
    with stops("go"):
        run(site, "fill")
    run(site, "b")
    assert rebuilt(site)
    site.write("go", ""), run(site, "fill", "b")
    assert rebuilt(site)


@pytest.mark.parametrize(
    ("task", "code"),
    [
        ({"python": "filler:fill"}, "def fill(context):\n return 1"),
        ({"shell": [sys.executable, "filler.py"]}, "print(1)"),
        ({"shell": [sys.executable, "-m", "filler"]}, "print(1)"),
        ({"shell": ["sh", "-c", f"true && {sys.executable} filler.py"]}, "print(1)"),
        ({"shell": ["sh", "outer.sh"]}, "print(1)"),
    ],
)
def test_the_code_of_a_function_or_program_counts(site, task, code):
    define(site, READER | {"allow_empty": True}, tasks={"fill": task | {"writes": ["m"]}})
    site.write("outer.sh", f"{sys.executable} 'filler.py'")
    site.write("filler.py", code), run(site, "fill", "b")
    site.write("filler.py", code.replace("1", "22")), run(site, "fill", "b")
    assert rebuilt(site) == "the output of the task fill was rebuilt"


def test_a_file_that_a_program_writes_is_not_its_code(site):
    tasks = {
        "fill": {"shell": ["sh", "-c", "echo more >> dump.sql; cat dump.sql"], "writes": ["m"]}
    }
    define(site, READER | {"allow_empty": True}, tasks=tasks), run(site, "fill", "b", "fill", "b")
    assert not rebuilt(site)


def test_a_rollback_is_not_used_up_on_earlier_output_along_a_chain_of_tasks(site, db):
    tasks = {"first": filling(table="k"), "second": filling("select * from k")}
    define(site, READER, tasks=tasks), run(site, "t")
    site.write("t.csv", "id,n\n1,7\n2,7\n"), run(site, "t", "first", "second", "b")
    roll_back(site), run(site, "b", "second", "b", "first", "b", "second", "b")
    assert pairs(db) == [(1, 1), (2, 2)]


def test_an_erasure_is_left_to_do_behind_a_task_and_its_next_run_completes_it(site, db):
    define(site, READER, tasks={"fill": filling()}, more={"r": WHOLE})
    run(site, "t", "fill", "b", "r")
    report = api(site).erase("t", "id", 2, reason="asked")
    assert report.rebuilt == [] and all("run fill+" in report.pending[name] for name in "br")
    run(site, "fill", "r")
    assert site.publish("b").failed == ["rebuild"]  # Nothing tells whose the lost key is.
    assert "forward-only" not in str(api(site).checks("b"))
    approve(site, "b")
    assert pairs(db) == pairs(db, "r") == [(1, 1)]
    with stops("went with a mask or an erasure"):
        roll_back(site, "r")
    assert pairs(db, "r") == [(1, 1)]


def test_an_erasure_is_complete_behind_a_task_that_makes_a_view_or_edits_the_table(site, db):
    tasks = {"view": {"sql": "create view v as select * from t"}}
    tasks["edit"] = {"sql": "update t set n = (select max(n) from t)"}
    define(site, {"source": {"sql": "select * from v"}}, tasks=tasks)
    run(site, "t", "edit", "view", "b")
    assert api(site).erase("t", "id", 2, reason="asked").pending == {} and pairs(db) == [(1, 2)]


def test_an_erasure_names_a_table_that_may_load_an_export_of_the_rows(site):
    b = pair_table() | {"source": {"csv": "out.csv"}, "after": ["out"]}
    define(site, b, tasks={"out": {"export": {"table": "t", "to": "out.csv"}}}), run(site, "t")
    report = api(site).erase("t", "id", 2, reason="asked")
    assert "b, if it loads what out writes: erase from it too" in report.not_reached


def test_a_held_load_is_void_once_the_task_has_taken_its_rows_back(site):
    b = READER | {"review": "always"}
    define(site, b, tasks={"fill": filling()}), run(site, "t", "fill", "b")
    define(site, b, tasks={"fill": filling(TIMES_TEN)}), run(site, "fill")
    with stops("the output of the task fill was rebuilt since"):
        approve(site, "b")
