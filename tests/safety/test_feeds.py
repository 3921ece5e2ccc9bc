"""A feed doubles no row, and loses none to its archive."""

import datetime as dt
import os
import time

import pytest

from etl_assets.sources import settling
from etl_assets.stopping import Stop
from tests import store_servers
from tests.feeds.drops import drop_table, values
from tests.site import everywhere
from tests.swap.scenes import approve, stops

ARCHIVED = {"archive": "done"}


@pytest.fixture
def sleeps(monkeypatch):
    """The waits of a run, which take no time. Each calls the next of `meanwhile`."""

    class Sleeps(list):
        meanwhile = iter(())

    class Clock:
        time = staticmethod(lambda: time.time() + sum(waits))
        monotonic = staticmethod(lambda: sum(waits))

    def sleep(self, seconds):
        waits.append(seconds)
        next(waits.meanwhile, lambda: None)()

    waits = Sleeps()
    monkeypatch.setattr(settling, "time", Clock)
    monkeypatch.setattr(Stop, "sleep", sleep)
    return waits


def feed(**source):
    table = drop_table(source=source)
    if "settle" not in source:
        del table["source"]["settle"]
    return table


@everywhere
@pytest.mark.parametrize("named", [False, True])
def test_files_are_added_to_rows_of_unknown_files_only_by_approval(site, db, named):
    db.execute(f"create table t (v integer{', file text' * named})", "insert into t (v) values (1)")
    site.define(tables={"t": drop_table(named=named)})
    site.write("s_0.csv", "v\n")
    assert site.publish().failed == []
    site.write("s_1.csv", "v\n2\n")
    assert (site.publish().failed, values(db)) == (["first_feed"], [1])
    approve(site)
    site.write("s_2.csv", "v\n3\n")
    assert (site.publish().failed, values(db)) == ([], [1, 2, 3])


def test_rows_that_name_their_file_need_no_approval(site, db):
    site.write("s_1.csv", "v\n1\n")
    site.define(tables={"t": drop_table(mode="replace", source={"only_new": False})})
    site.publish()
    site.define(tables={"t": drop_table()})
    assert (site.publish().failed, values(db)) == ([], [1])


def load_whole(site, named=True, **source):
    source = {"only_new": False} | source
    site.define(tables={"t": drop_table(named=named, mode="replace", source=source)})
    site.publish()
    site.define(tables={"t": drop_table(named=named, source=source | {"only_new": True})})


@everywhere
@pytest.mark.parametrize("named", [False, True])
def test_a_feed_that_was_loaded_whole_meanwhile_doubles_no_file(site, db, named):
    site.define(tables={"t": drop_table(named=named)})
    site.write("s_1.csv", "v\n1\n")
    site.publish()
    site.write("s_2.csv", "v\n2\n")
    load_whole(site, named)
    assert (site.publish().failed, values(db)) == ([], [1, 2])


@pytest.mark.parametrize("source", [{}, ARCHIVED])
def test_a_file_whose_rows_a_whole_load_removed_is_new_again(site, db, source):
    site.define(tables={"t": drop_table(source=source)})
    site.write("s_1.csv", "v\n1\n")
    site.publish()
    (site.folder / "s_1.csv").unlink(missing_ok=True)
    site.write("s_2.csv", "v\n2\n")
    load_whole(site, **source)
    site.write("s_3.csv", "v\n3\n")
    site.publish()
    site.write("s_1.csv", "v\n1\n")
    assert (site.publish().failed, values(db)) == ([], [1, 2, 3])


def test_a_file_that_a_whole_load_read_replaces_its_rows_whenever_it_returns(site, db):
    site.write("s_1.csv", "v\n1\n")
    site.write("s_2.csv", "v\n2\n")
    load_whole(site)
    (site.folder / "s_1.csv").unlink()
    site.publish()
    site.write("s_1.csv", "v\n1\n")
    assert (site.publish().failed, values(db)) == ([], [1, 2])


@pytest.mark.parametrize(("source", "waits"), [({}, 0), (ARCHIVED, 1), ({"settle": "3s"}, 1)])
def test_only_a_source_that_archives_or_states_settle_waits(site, sleeps, source, waits):
    site.define(tables={"t": feed(**source)})
    site.write("s_1.csv", "v\n1\n")
    assert site.publish().publication and len(sleeps) == waits


def test_rows_written_during_the_wait_are_loaded(site, db, sleeps):
    def upload():
        site.write("s_1.csv", "v\n1\n2\n")

    site.define(tables={"t": feed(**ARCHIVED)})
    site.write("s_1.csv", "v\n1\n")
    sleeps.meanwhile = iter([upload])
    site.publish()
    assert (values(db), (site.folder / "done/s_1.csv").read_text()) == ([1, 2], "v\n1\n2\n")


@pytest.mark.parametrize("hours", [-0.1, 24])
def test_a_file_on_sftp_is_watched_whatever_the_servers_clock_says(site, db, sleeps, hours):
    with store_servers.sftp(site.folder / "server") as store:
        site.define(tables={"t": feed(store="far")}, stores={"far": store.entry})
        store.put("s_1.csv", b"v\n1\n")
        (file,) = (site.folder / "server").rglob("s_1.csv")

        def write(text):
            file.write_text(text)
            os.utime(file, (time.time() + hours * 3600,) * 2)

        write("v\n1\n")
        sleeps.meanwhile = iter([lambda: write("v\n1\n2\n")])
        site.publish()
    assert (values(db), sum(sleeps)) == ([1, 2], 20)


def test_a_file_that_never_settles_stops_its_table(site, sleeps, monkeypatch):
    monkeypatch.setattr(settling.time, "time", lambda: time.time())
    monkeypatch.setattr(settling, "LONGEST_WAIT", dt.timedelta(minutes=1))
    site.define(tables={"t": feed(**ARCHIVED)})
    site.write("s_1.csv", "v\n")
    sleeps.meanwhile = (lambda n=n: site.write("s_1.csv", "v\n" + "1\n" * n) for n in range(1, 99))
    with stops("s_1.csv is still being written"):
        site.publish()


def test_rows_that_a_sender_writes_into_the_archive_stop_the_next_run(site, db):
    site.define(tables={"t": drop_table(source=ARCHIVED)})
    with (site.folder / "s_1.csv").open("w", buffering=1) as upload:
        upload.write("v\n1\n")
        site.publish()
        assert site.publish().failed == []
        upload.write("2\n")
    with stops("done/s_1.csv has changed since it was loaded.*move it back to s_1.csv"):
        site.publish()
    (site.folder / "done/s_1.csv").rename(site.folder / "s_1.csv")
    site.publish()
    assert values(db) == [1, 2]


@pytest.mark.parametrize("pattern", ["in/s_*.csv", "./in", "**/s_%Y%m%d.csv", "{}/in/s_2*"])
def test_a_file_is_archived_only_when_each_table_that_matches_it_holds_it(site, db, pattern):
    tables = {"t": drop_table("in/*.csv", source=ARCHIVED)}
    site.define(tables=tables | {"u": drop_table(pattern.format(site.folder))})
    site.write("in/s_20260301.csv", "v\n1\n")
    site.publish()
    assert not (site.folder / "done").exists()
    site.publish("u"), site.publish()
    assert values(db) == values(db, "u") == [1] and (site.folder / "done/s_20260301.csv").exists()


def test_the_next_delivery_under_a_fixed_name_does_not_replace_the_last(site, db):
    site.define(tables={"t": drop_table("sales.csv", source=ARCHIVED)})
    for number in (1, 2):
        site.write("sales.csv", f"v\n{number}\n")
        outcome = site.publish()
    assert (outcome.failed, values(db)) == (["repeated_file"], [1])


def test_a_file_stays_for_a_table_that_reads_it_in_every_run(site):
    whole = drop_table("s_1.csv", mode="replace", source={"only_new": False})
    site.define(tables={"t": drop_table(source=ARCHIVED), "u": whole})
    for number in (1, 2):
        site.write(f"s_{number}.csv", f"v\n{number}\n")
    site.publish("u"), site.publish()
    assert [file.name for file in (site.folder / "done").iterdir()] == ["s_2.csv"]


def test_a_delivery_that_was_not_archived_is_not_loaded_beside_the_next(site, db):
    site.define(tables={"t": drop_table(mode="replace", source={"only_new": False, **ARCHIVED})})
    in_the_way = site.write("done", "not a folder")
    for number in (1, 2):
        site.write(f"s_{number}.csv", f"v\n{number}\n")
        site.publish()
    assert values(db) == [2]
    in_the_way.unlink()
    site.write("s_3.csv", "v\n3\n")
    site.publish()
    assert (values(db), len(list((site.folder / "done").iterdir()))) == ([3], 3)
