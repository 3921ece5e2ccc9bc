"""A file that can be read but looks cut holds its load, and a sender's habits do not."""

import gzip

import pytest

from tests.site import everywhere
from tests.sources.workbooks import archive

PAIR = {"id": "integer", "n": "integer"}
SPANS = {"id": {"type": "integer", "at": [1, 2]}, "n": {"type": "integer", "at": [3, 6]}}
WHOLE = {
    "csv": "id,n\n1,1000\n2,2000\n",
    "json": '{"id": 1, "n": 1000}\n{"id": 2, "n": 2000}\n',
    "fixed": "011000\n022000\n",
}
CLOSED, OPEN = WHOLE["csv"], WHOLE["csv"].strip()
APPROVED = {"accept": {"t.cut_short"}}


def define(site, kind="csv", path="in/*", table=(), **options):
    columns = SPANS if kind == "fixed" else PAIR
    site.define(
        tables={"t": {"source": {kind: path, **options}, "columns": columns, **dict(table)}}
    )


def is_held(site, files=(), **options):
    for name, content in dict(files).items():
        site.write(f"in/{name}", content)
    outcome = site.publish(**options)
    assert set(outcome.failed) <= {"cut_short"}
    return outcome.verdicts["cut_short"].blocks


@everywhere
def test_a_file_cut_in_its_last_field_leaves_the_table_as_it_was(site, db):
    define(site)
    assert not is_held(site, {"a": CLOSED})
    assert is_held(site, {"a": CLOSED[:-3]}) and is_held(site)
    assert db.rows("select n from t order by id") == [(1000,), (2000,)]


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.parametrize("suffix", ["", ".gz", ".zip"])
def test_a_lost_line_break_is_held_until_it_is_approved_as_a_habit(site, kind, suffix):
    def packed(text):
        forms = {"": text, ".gz": gzip.compress(text.encode()), ".zip": archive({"m": text})}
        return {f"a{suffix}": forms[suffix]}

    define(site, kind, members="*")
    closed, cut = packed(WHOLE[kind]), packed(WHOLE[kind].strip())
    assert [is_held(site, each) for each in (cut, cut, closed, cut)] == [False, False, False, True]
    assert not is_held(site, **APPROVED)
    assert [is_held(site, each) for each in (cut, closed, cut)] == [False, False, True]


@pytest.mark.parametrize(
    ("texts", "held"),
    [([CLOSED, OPEN], True), ([OPEN, CLOSED, CLOSED], True), ([OPEN, OPEN, CLOSED], False)],
)
def test_in_a_first_load_the_other_files_show_the_habit(site, texts, held):
    define(site)
    assert is_held(site, enumerate(texts)) == held


@pytest.mark.parametrize("names", ["a", "ab"])
@pytest.mark.parametrize(
    ("values", "held"),
    [
        ("1000 2000 3000 4000 5000 20", True),
        ("1.50 22.00 3.25 400.10 5.00 20.0", True),
        ("1.50 22.00 3.25 400.10 5.00 6.00", False),
        ("1000 200 3000 40 5000 2", False),
        ("1000 20", False),
    ],
)
def test_a_first_file_is_held_if_its_last_field_falls_short_of_all_others(
    site, names, values, held
):
    define(site, table={"columns": {"id": "integer", "n": "double"}})
    text = "\n".join(["id;n", *(f"1;{value}" for value in values.split())])
    assert is_held(site, dict.fromkeys(names, text)) == held


def test_each_sender_of_a_feed_has_its_own_habit(site):
    define(site, only_new=True, table={"mode": "append"})
    assert not is_held(site, {"north_1": "id,n\n1,1\n"})
    assert not is_held(site, {"south_1": "id,n\n1,2"}, **APPROVED)
    assert not is_held(site, {"north_2": "id,n\n2,1\n"})
    assert not is_held(site, {"south_2": "id,n\n2,2"})
    assert is_held(site, {"north_3": "id,n\n3,1"})


def test_one_approved_file_excuses_no_other(site):
    define(site)
    assert not is_held(site, {"p_1": CLOSED, "p_2": OPEN, "p_3": CLOSED}, **APPROVED)
    assert not is_held(site)
    assert is_held(site, {"p_4": OPEN})
    assert is_held(site, {"p_4": CLOSED, "p_1": OPEN})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("csv", "json", "fixed", "excel", "parquet")),
        ("csv", {"header": False}),
        ("json", {"records": "data"}),
    ],
)
def test_a_file_of_no_bytes_is_held_until_that_file_is_approved(site, kind, options):
    define(site, kind, table={"allow_empty": True}, **options)
    assert is_held(site, {"p_1": ""})
    assert not is_held(site, **APPROVED) and not is_held(site)
    assert is_held(site, {"p_2": ""})


@pytest.mark.parametrize(
    "files", [{"a.gz": gzip.compress(b"")}, {"a.zip": archive({"1": WHOLE["json"], "2": ""})}]
)
def test_an_archive_that_unpacks_to_no_bytes_is_held(site, files):
    define(site, "json", members="*", table={"allow_empty": True})
    assert is_held(site, files)


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("011000\n0220", True),
        ("011000  \n022000  \n033000", True),
        ("0110", True),
        ("011000\n0220\n", False),
        ("011000\n022000", False),
        ("011000\n0220\n\x1a", False),
        ("011\n02200\n0330", False),
    ],
)
def test_a_short_last_line_with_no_end_is_held_from_the_first_load(site, text, held):
    define(site, "fixed")
    assert is_held(site, {"a": text}) == held
    assert not is_held(site, **APPROVED) and not is_held(site)


def test_a_short_last_line_is_held_although_rejects_are_allowed(site):
    define(site, "fixed", width=6, table={"max_rejects": 5})
    assert is_held(site, {"a": "011000\n0220"})


@pytest.mark.parametrize("kind", ["csv", "fixed"])
def test_a_trailer_takes_the_place_of_the_check(site, db, kind):
    define(site, kind, trailer="END {rows}")
    for end in ("END 2\n", "END 2"):
        site.write("in/a", WHOLE[kind] + end)
        outcome = site.publish()
        assert outcome.publication and "cut_short" not in outcome.verdicts
    for end in ("", "END 3\n"):
        site.write("in/a", WHOLE[kind] + end)
        assert site.publish().failed == ["trailer"]
    assert db.value("select count(*) from t") == 2


def test_a_cut_file_is_set_aside_until_it_is_accepted(site, db):
    define(site, only_new=True, bad_files="set_aside", table={"mode": "append"})
    files = {"p_1": "id,n\n1,1\n", "p_2": "id,n\n2,2", "p_3": "", "p_4": "id,n\n4,4\n"}
    assert not is_held(site, files, warn=(warnings := []).append)
    assert db.rows("select id from t order by id") == [(1,), (4,)]
    assert len(warnings) == 2 and "--accept t.cut_short" in warnings[0]
    assert not is_held(site, **APPROVED)
    assert not is_held(site, {"p_5": "id,n\n5,5"})
    assert db.rows("select id from t order by id") == [(1,), (2,), (4,), (5,)]
