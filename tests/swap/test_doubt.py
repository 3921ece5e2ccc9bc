"""After a fault in a swap, what is said of the table is true, or is said to be unknown."""

from contextlib import contextmanager

import pytest

from etl_assets.engines.mariadb import locks, publisher
from etl_assets.errors import DatabaseError, SwapInDoubt
from etl_assets.pipeline import publish
from etl_assets.pipeline.messages import cause_of, readers_see
from etl_assets.publish.swap import LedgerSwap
from etl_assets.stopping import Stopped
from tests.site import pair_table
from tests.swap.scenes import count_min_max, define, publish_rows, stops

on_mariadb = pytest.mark.on("mariadb")


@contextmanager
def journal_stuck(db):
    """No note can be finished, as on a full disk."""
    db.execute(
        "create trigger full_disk before delete on _etl_pending for each row "
        "signal sqlstate 'HY000' set mysql_errno = 1114, message_text = 'The table is full'"
    )
    yield
    db.execute("drop trigger full_disk")


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@on_mariadb
def test_nobody_is_told_of_the_old_rows_while_a_rename_cannot_be_recorded(site, db):
    define(site)
    publish_rows(site, count=1, n=1)
    run = site.run()
    with journal_stuck(db):
        with pytest.raises(SwapInDoubt, match="table is full"):
            publish_rows(site, count=2, n=2)
        assert count_min_max(db) == (2, 2, 2)
        assert "1 row" not in readers_see(run, run.project.tables["t"])
        with stops("may lack the last swap.*table is full"):
            site.history()
    assert "the 2 rows" in readers_see(run, run.project.tables["t"])


@on_mariadb
def test_a_full_disk_is_not_blamed_on_the_rows(site, monkeypatch):
    def fill_disk(session, *_):
        session.execute(
            "signal sqlstate 'HY000' set mysql_errno = 1005, "
            "message_text = 'Cannot create table (errno: 135 No more room in record file)'"
        )

    monkeypatch.setattr(publisher, "clone_definition", fill_disk)
    define(site)
    with stops("^Cannot create table") as stop:
        publish_rows(site, count=1, n=1)
    assert cause_of(stop.value).endswith("Make room on the database server's disk.")


@on_mariadb
def test_a_view_that_was_not_renamed_is_not_recorded_later(site, db, monkeypatch):
    def publish_view(n):
        site.define(tables={"t": {"source": {"sql": f"select {n} as n"}, "view": True}})
        site.publish()

    publish_view(1)
    with journal_stuck(db), monkeypatch.context() as patch, stops("no room"):
        patch.setattr(locks, "rename", raising(DatabaseError("no room")))
        publish_view(2)
    assert (len(site.history()), db.column("select n from t")) == (1, [1])


@pytest.mark.parametrize("error", [Stopped(), DatabaseError("no room")])
def test_any_fault_in_a_swap_is_in_doubt_if_the_database_then_goes(site, monkeypatch, error):
    def commit_and_fail(swap):
        carry_out(swap)
        monkeypatch.setattr(publish, "targets", raising(DatabaseError("it is gone")))
        raise error

    carry_out = LedgerSwap.carry_out
    monkeypatch.setattr(LedgerSwap, "carry_out", commit_and_fail)
    define(site)
    with pytest.raises(SwapInDoubt):
        publish_rows(site, count=1, n=1)


def test_a_new_mask_whose_reply_is_lost_counts_as_published(site, db, monkeypatch):
    def lose_reply(swap):
        carry_out(swap)
        if swap.action == "mask":
            raise DatabaseError("the connection was lost.", transient=True)

    define(site)
    publish_rows(site, count=1, n=1)
    carry_out = LedgerSwap.carry_out
    monkeypatch.setattr(LedgerSwap, "carry_out", lose_reply)
    site.define(tables={"t": pair_table(mask={"n": "blank"})})
    publish_rows(site, count=2, n=2)
    assert [each.action for each in site.history()] == ["publish", "mask", "publish"]
