"""PostgreSQL's slot and publication, and the changes that its log does not show."""

import os
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest
import sqlalchemy as sa

from etl_assets.api.project import Project
from etl_assets.errors import EtlError
from tests import servers
from tests.capture.scenes import (
    POSTGRES,
    Mirror,
    create_shop,
    from_each,
    from_postgres,
    new_user,
    open_transaction,
    publications_of,
    slots_of,
    slow,
)
from tests.simulation.runs import Runner
from tests.site import Site

SLOT_STANDS = (
    "select confirmed_flush_lsn from pg_replication_slots where database = current_database()"
)


@from_each("postgres18", thorough=POSTGRES)
def test_each_replica_identity_is_followed_or_left_out_and_no_write_fails(mirror, erp):
    columns = "id integer primary key, code integer not null unique, v integer"
    tables = dict.fromkeys(["plain", "all_old", "indexed", "nothing", "unlogged"], columns) | {
        "deferred": columns.replace("primary key", "primary key deferrable"),
        "computed": f"{columns}, w integer generated always as (v + 1) stored",
    }
    for name, definition in tables.items():
        erp.execute(
            f'create table "{name}" ({definition})',
            f'insert into "{name}" select n, n, 0 from generate_series(1, 9) n',
        )
    erp.execute(
        "alter table all_old replica identity full",
        "alter table computed replica identity full",
        "alter table indexed replica identity using index indexed_code_key",
        "alter table nothing replica identity nothing",
        'alter table "unlogged" set unlogged',
    )
    mirror.define().run()
    changes = ("delete from {} where id = 1", "update {} set id = 20 where id = 2")
    changes += ("update {} set code = 30 where id = 3", "update {} set v = 1 where id = 4")
    erp.execute(*(change.format(f'"{name}"') for name in tables for change in changes))
    report = mirror.run()
    assert report.read_whole.keys() - {"computed"} == {"nothing", "unlogged", "deferred"}
    assert [report.extracted[name] for name in ("plain", "all_old", "indexed")] == [3, 3, 3]
    mirror.require_verified()


@from_postgres
@slow
def test_keys_of_any_type_come_back_from_the_log_as_they_are(mirror, erp):
    large = "(select string_agg(md5(n::text), '') from generate_series(1, 70) n)"
    samples = {
        "text": ["''", "'NULL'", "E'a\"\\\\ ,{é😀\\n'", large],
        "char(4)": ["'a'", "' b'"],
        "numeric": ["1.50", "2"],
        "float8": ["0.1::float8 + 0.2", "1e300"],
        "timestamptz": ["'2026-10-25 00:30:00.000001+00'", "'2026-10-25 01:30+00'"],
        "date": ["'2026-01-02'", "'2026-02-01'"],
        "bytea": ["'\\x00ff'", "'\\x'"],
        "uuid": ["gen_random_uuid()", "gen_random_uuid()"],
        "strict_mood": ["'good'", "'bad'"],
        "interval": ["'-1 day 2 hours'", "'1 month'"],
    }
    database = sa.make_url(erp.url).database
    erp.execute(
        "create type mood as enum ('good', 'bad')",
        "create domain strict_mood as mood not null",
        f"alter database {database} set datestyle = 'SQL, DMY'",
        f"alter database {database} set extra_float_digits = 0",
    )
    for number, (type, values) in enumerate(samples.items()):
        rows = ", ".join(f"({value}, {n}, 0)" for value in values for n in (1, 2, 3))
        erp.execute(
            f"create table t{number} (k {type}, n integer, v integer, primary key (k, n))",
            f"insert into t{number} values {rows}",
        )
    mirror.define({"timezone": "Europe/Berlin"}).run()
    for number in range(len(samples)):
        erp.execute(f"delete from t{number} where n = 1", f"update t{number} set v = 1 where n = 2")
    report = mirror.run()
    assert not report.read_whole
    assert report.extracted == {f"t{n}": len(values) for n, values in enumerate(samples.values())}
    mirror.require_verified()


@from_each("postgres14", "postgres18", thorough=POSTGRES)
def test_a_partitioned_table_follows_moved_rows_and_partitions_that_come_and_go(mirror, erp):
    erp.execute(
        "create table a (id integer primary key, v integer) partition by range (id)",
        "create table low partition of a for values from (0) to (10)",
        "create table high (v integer, id integer primary key)",
        "alter table a attach partition high for values from (10) to (20)",
        "insert into a values (1, 0), (2, 0), (11, 0), (12, 0)",
    )
    mirror.define().run()
    moves = "update a set id = 13 where id = 1", "delete from high where id = 11"
    assert mirror.follow(*moves).extracted == {"a": 1}
    mirror.follow("truncate low")
    mirror.follow(
        "alter table a detach partition high",
        "update high set v = 5",
        "alter table a attach partition high for values from (10) to (20)",
    )
    mirror.follow("alter table a detach partition high")


@from_postgres
@pytest.mark.parametrize(
    "hidden",
    [
        ["alter table a alter v type integer using v + 5"],
        ["alter type mood rename value 'good' to 'fine'"],
        [
            "alter table a rename v to x",
            "alter table a rename w to v",
            "alter table a rename x to w",
        ],
        ["alter table a rename to old", "create table a (like old including all)"],
        [
            "alter publication {} drop table a",
            "update a set v = 9",
            "alter publication {} add table a",
        ],
        [
            "alter publication {} set (publish = 'insert')",
            "update a set v = 9",
            "alter publication {} set (publish = 'insert, update, delete, truncate')",
        ],
        ["alter publication {} set (publish = 'insert')", "update a set v = 9"],
        ["drop publication {}", "update a set v = 9", "create publication {} for table a"],
    ],
    ids=["rewrite", "label", "swap", "replaced", "left", "muted", "still muted", "made anew"],
)
def test_a_change_that_the_log_does_not_show_is_not_missed(mirror, erp, hidden):
    erp.execute(
        "create type mood as enum ('good', 'bad')",
        "create table a (id integer primary key, v integer, w integer, m mood)",
        "insert into a values (1, 1, 2, 'good')",
    )
    mirror.define().run()
    (publication,) = publications_of(erp)
    for statement in hidden:
        erp.execute(statement.format(publication))
    assert mirror.run().read_whole.keys() == {"a"}
    mirror.require_verified()
    erp.execute("insert into a values (2, 0, 0, 'bad')")
    assert (mirror.run().extracted, len(slots_of(erp))) == ({"a": 1}, 1)


def test_rows_that_a_policy_hid_arrive_once_it_is_gone(mirror, erp):
    create_shop(erp)
    user = new_user()
    erp.execute(
        f"create role {user} login replication",
        f"grant create on database {sa.make_url(erp.url).database} to {user}",
        f"alter table orders owner to {user}, enable row level security, force row level security",
        "create policy few on orders using (id < 3)",
    )
    url = str(sa.make_url(erp.url).set(username=user))
    mirror.define(url=url, include="orders", each={"source": {"where": "true"}}).run()
    now = erp.value("select pg_current_wal_insert_lsn()")
    assert mirror.run().extracted == {"orders": 2}
    assert erp.value(f"select ({SLOT_STANDS}) >= '{now}'")
    mirror.follow("alter table orders disable row level security")


@from_postgres
def test_a_table_that_loses_its_key_leaves_the_publication(shop, erp):
    shop.follow("alter table items drop constraint items_pkey")
    assert shop.follow("update items set order_id = 0").extracted["items"] == 3


@from_postgres
def test_each_run_frees_the_log_up_to_the_table_that_is_furthest_behind(mirror, erp):
    create_shop(erp)
    mirror.define(together=False, include=["orders", "items"]).run()
    erp.execute("create table busy as select generate_series(1, 1000) n")
    before, now = erp.value(SLOT_STANDS), erp.value("select pg_current_wal_insert_lsn()")
    assert mirror.run("orders").skipped == {"orders"}
    assert erp.value(f"select ({SLOT_STANDS}) < '{now}'")
    mirror.run(trial=True)
    assert erp.value(f"select ({SLOT_STANDS}) between '{before}' and '{now}'")
    assert mirror.run().skipped == {"orders", "items"}
    assert erp.value(f"select ({SLOT_STANDS}) >= '{now}'")


@from_postgres
@pytest.mark.parametrize(
    "loss",
    ["pg_drop_replication_slot(slot_name)", "pg_replication_slot_advance(slot_name, 'FF/0')"],
)
def test_a_slot_that_is_dropped_or_moved_has_all_rows_read_with_a_warning(shop, erp, loss):
    erp.execute("delete from orders where id = 7")
    erp.execute(f"select {loss} from pg_replication_slots where database = current_database()")
    assert len(shop.follow().warnings) == 2
    assert not shop.follow("delete from orders where id = 8").read_whole


def test_a_commit_that_is_not_on_disk_yet_is_not_missed(shop):
    for v in (2, 3):
        hasty = "set synchronous_commit = off", f"update orders set v = {v} where id = 1"
        assert shop.follow(*hasty).extracted["orders"] == 1


def test_a_transaction_from_before_a_table_joined_the_publication_is_not_missed(mirror, erp):
    create_shop(erp)
    mirror.define(include="orders", each={"lock_wait": "0s"}).run()
    with open_transaction(erp, "update items set order_id = 9 where id = 1"):
        mirror.define(each={"lock_wait": "0s"}).follow()
    assert "was open" in mirror.follow().read_whole["items"]
    assert not mirror.follow("delete from items where id = 2").read_whole


@slow
def test_a_first_run_does_not_wait_for_ever_for_an_open_transaction(mirror, erp):
    create_shop(erp)
    mirror.define(include="orders", each={"lock_wait": "1s"})
    with open_transaction(erp, "update orders set v = 2 where id = 1"):
        assert "no slot could be made" in mirror.follow().warnings[0]
    mirror.follow()
    assert mirror.follow("update orders set v = 3 where id = 1").extracted == {"orders": 1}


def test_a_first_run_that_fails_or_is_killed_leaves_no_slot(mirror, erp):
    create_shop(erp)
    mirror.define(each={"checks": {"many": {"min_rows": 100}}})
    assert mirror.run().failed == {"many"}
    assert not slots_of(erp)
    mirror.define()
    if not (child := os.fork()):
        try:
            with mirror.running() as (run, report):
                mirror.stage(run, report, ["orders", "items"])
                if slots_of(erp):
                    os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    servers.eventually(lambda: not slots_of(erp))
    mirror.follow()
    assert [name[:13] for name in slots_of(erp)] == ["etl_test_erp_"]


def test_a_copy_whose_every_load_is_reviewed_follows_the_log(mirror, erp):
    create_shop(erp)
    mirror.define(each={"review": "always"}, include="orders")
    for fetched in (50, 1):
        erp.execute("update orders set v = v + 1 where id = 1")
        assert mirror.run().extracted == {"orders": fetched}
        mirror.approve("orders")
    mirror.require_equal()


def test_a_trial_and_an_environment_create_nothing(mirror, erp, site):
    create_shop(erp)
    mirror.define({"environments": {"dev": {"schema": "dev"}}})
    assert mirror.run(trial=True).extracted["orders"] == 50
    mirror.runner = Runner(site.folder, "dev")
    mirror.run()
    erp.execute("delete from orders where id = 1")
    assert mirror.run().extracted["orders"] == 49
    assert (slots_of(erp), publications_of(erp)) == ([], [])


def test_prune_drops_the_slot_of_a_copy_that_has_left_and_not_another_projects(shop, erp, site):
    (folder := site.folder / "other").mkdir()
    other = Mirror(Site(folder, servers.Database(f"sqlite:///{folder}/w.db")), erp).define()
    other.run()
    assert Project.load(site.folder).prune(orphans=True).slots == []
    site.define({"erp": erp.url}, tables={"t": {"source": {"sql": "select 1 as n"}}})
    (orphan,) = Project.load(site.folder).prune().slots
    assert "prune --orphans" in str(orphan) and len(slots_of(erp)) == 2
    assert str(orphan) in Project.load(site.folder).doctor()[0].warnings
    assert Project.load(site.folder).prune(orphans=True).slots[0].dropped
    assert (len(slots_of(erp)), len(publications_of(erp))) == (1, 1)
    assert not other.follow("delete from orders where id = 1").read_whole


def test_a_copy_that_stops_following_the_log_drops_its_slot(shop, erp):
    shop.define(changes=None).run()
    assert (slots_of(erp), publications_of(erp)) == ([], [])


@from_each("postgres14", "postgres", thorough=POSTGRES)
def test_a_user_with_the_least_rights_is_given_each_statement(mirror, erp):
    create_shop(erp)
    user = new_user()
    erp.execute(f"create role {user} login", f"grant select on orders, items to {user}")
    mirror.define(url=str(sa.make_url(erp.url).set(username=user)))
    for lacking in ("alter role", "create publication"):
        with pytest.raises(EtlError, match=lacking) as stop:
            mirror.run()
        assert lacking in mirror.doctor()
        erp.execute(*re.findall(r"^  (.*);$", str(stop.value), re.MULTILINE))
    assert not mirror.doctor()
    mirror.follow()
    report = mirror.follow("update orders set v = 2 where id = 1")
    assert (report.extracted["orders"], report.warnings) == (1, [])


@pytest.fixture
def own_server():
    with servers.postgres(*servers._FAST_POSTGRES) as server:
        yield server


def test_a_lagging_standby_a_restart_and_a_restore_lose_no_change(own_server, site):
    """A standby that never answers keeps a commit in the log, and invisible."""
    erp = own_server.database()
    create_shop(erp)
    mirror = Mirror(site, erp).define()
    mirror.run()

    def name_standbys(names):
        own_server.administer(f"alter system set synchronous_standby_names = '{names}'")
        erp.execute("select pg_reload_conf()")
        servers.eventually(lambda: erp.value("show synchronous_standby_names") == names)

    name_standbys("absent")
    late = threading.Thread(target=erp.execute, args=["update orders set v = 2 where id = 1"])
    late.start()
    servers.eventually(
        lambda: erp.rows("select 1 from pg_stat_activity where wait_event = 'SyncRep'")
    )
    hasty = "set synchronous_commit = local", "update orders set v = 3 where id = 2"
    assert mirror.follow(*hasty).extracted["orders"] == 1
    name_standbys("")
    late.join()
    assert mirror.follow().extracted["orders"] == 1

    data = Path(erp.value("show data_directory"))
    own_server.stop()
    shutil.copytree(data, backup := data.with_name("backup"))
    own_server.start()
    assert not mirror.follow("update orders set v = 4 where id = 3").read_whole
    own_server.stop()
    owner = data.stat()
    shutil.rmtree(data)
    for path in [backup.rename(data), *data.rglob("*")]:
        os.chown(path, owner.st_uid, owner.st_gid)
    own_server.start()
    for n in range(20):  # Its log and its ids pass those that we have seen.
        erp.execute(f"insert into items select {n} * 99 + n, 0 from generate_series(10, 99) n")
    assert "earlier state" in mirror.follow().warnings[0]
    mirror.follow()
    assert not mirror.follow("delete from orders where id = 4").read_whole

    own_server.administer("alter system set max_slot_wal_keep_size = 0")
    erp.execute("select pg_reload_conf()", "delete from orders where id = 5")
    for _ in range(3):
        erp.execute(
            "update items set order_id = order_id + 1 where id = 1", "select pg_switch_wal()"
        )
        erp.execute("checkpoint")
    assert "slot that kept its changes is gone" in mirror.doctor()
    assert mirror.follow().warnings and len(slots_of(erp)) == 1
