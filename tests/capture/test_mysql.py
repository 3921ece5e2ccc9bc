"""The binary log of MariaDB and MySQL: its formats, and the changes that it does not show."""

import re
import threading
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from etl_assets.errors import EtlError
from tests import servers
from tests.capture.scenes import (
    MYSQLS,
    Mirror,
    create_shop,
    from_each,
    from_mariadb,
    logging_mariadb,
    new_user,
    slow,
)

from_both = from_each(*MYSQLS)


@contextmanager
def set_globally(erp, name, value):
    before = erp.value(f"select @@global.{name}")
    erp.execute(f"set global {name} = {value!r}")
    try:
        yield
    finally:
        erp.execute(f"set global {name} = {before!r}")


@from_both
def test_a_key_is_found_behind_columns_of_every_type_in_every_format(mirror, erp, origin):
    samples = {
        "tinyint": "1", "mediumint": "-2", "bigint": "3", "float": "1.5", "double": "2.5",
        "decimal(30,11)": "-1.5", "bit(9)": "257", "year": "2026", "date": "'2026-01-02'",
        "time(3)": "'01:02:03.4'", "datetime(5)": "'2026-01-02 03:04'",
        "timestamp(1) null": "'2026-01-02 03:04'", "char(3)": "'a'", "char(100)": "'b'",
        "varchar(9)": "'c'", "varchar(300)": "repeat('d', 300)", "tinyblob": "'e'",
        "longtext": "repeat('f', 999)", "enum('x', 'y')": "'y'", "set('x', 'y')": "'x,y'",
        "integer": "null", "json": """'{"a": 1, "b": "some more text"}'""",
    }  # fmt: skip
    columns = ", ".join(f"c{n} {type}" for n, type in enumerate(samples))
    erp.execute(f"create table a ({columns}, id integer primary key, v integer)")
    mirror.define().run()
    json, formats = (
        f"c{len(samples) - 1}",
        [f"binlog_row_image = {i}" for i in ("minimal", "noblob")],
    )
    if origin == "mysql":
        formats += [
            "binlog_row_value_options = partial_json",
            "binlog_transaction_compression = on",
        ]
    else:
        formats += ["global log_bin_compress = on"]
    for number, setting in enumerate(["binlog_row_image = full", *formats], 1):
        rows = ", ".join(f"({', '.join(samples.values())}, {number}{n}, 0)" for n in range(4))
        erp.execute(f"set {setting}", f"insert into a values {rows}")
        assert mirror.run().extracted == {"a": 4}, setting
        erp.execute(
            f"set {setting}",
            f"delete from a where id = {number}0",
            f"update a set id = -id where id = {number}1",
            f"update a set {json} = json_set({json}, '$.a', 2) where id > {number}1",
        )
        report = mirror.run()
        assert (report.extracted, report.read_whole) == ({"a": 3}, {}), setting
    erp.execute("set global binlog_checksum = none", "update a set v = 1 where id = 12")
    erp.execute("set global binlog_checksum = crc32", "delete from a where id = 13")
    assert mirror.run().extracted == {"a": 1}
    erp.execute(*["set global log_bin_compress = off"] * (origin != "mysql"))
    mirror.require_verified()


@from_mariadb
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@slow
def test_keys_of_any_type_come_back_from_the_log_as_they_are(mirror, erp, origin, zone):
    samples = {
        "timestamp(2)": ["'2026-10-25 00:30:00.01'", "'2026-10-25 01:30'"],
        "datetime(6)": ["'1000-01-01 00:00:00.000001'", "'9999-12-31 23:59:59'"],
    }
    if zone == "UTC":
        samples |= {
            "bigint unsigned": ["18446744073709551615", "0"],
            "mediumint": ["-8388608", "8388607"],
            "decimal(22,10)": ["-123456789012.0000000001", "0.5"],
            "date": ["'2026-01-31'", "'1999-12-01'"],
            "varchar(9) character set latin1": ["'é€'", "''", "'a\\\\\"'"],
            "char(70) character set utf8mb4": ["'😀 '", "' b'"],
            "char(3) character set utf16": ["'a'", "'é '"],
            "binary(4)": ["x'6100'", "x'00ff0020'"],
        }
        samples |= (
            {"uuid": ["uuid()", "'123e4567-e89b-42d3-a456-426614170000'"]}
            if origin != "mysql"
            else {}
        )
    for number, (type, values) in enumerate(samples.items()):
        rows = ", ".join(f"({n}, {value}, 0)" for value in values for n in (1, 2, 3))
        erp.execute(
            f"create table t{number} (n integer, k {type} not null, v integer, primary key (n, k))",
            f"insert into t{number} values {rows}",
        )
    mirror.define({"timezone": zone}).run()
    for number in range(len(samples)):
        erp.execute(f"delete from t{number} where n = 1", f"update t{number} set v = 1 where n = 2")
    report = mirror.run()
    assert not report.read_whole
    assert report.extracted == {f"t{n}": len(values) for n, values in enumerate(samples.values())}
    mirror.require_verified()


@from_mariadb
def test_a_key_that_is_only_respelled_takes_the_old_ones_place(mirror, erp):
    erp.execute(
        "create table a (k varchar(9) collate utf8mb4_general_ci primary key)",
        "insert into a values ('x'), ('y'), ('z')",
    )
    mirror.define().run()
    respelled = "update a set k = 'X ' where k = 'x'", "insert into a values ('é')"
    assert mirror.follow(*respelled).extracted == {"a": 2}


@from_mariadb
def test_cascades_are_followed_through_tables_that_are_not_copied(mirror, erp):
    erp.execute(
        "create table shops (id integer primary key, code integer unique, v integer)",
        "create table orders (id integer primary key, shop integer, foreign key (shop) "
        "references shops (code) on delete cascade on update set null)",
        "create table items (id integer primary key, order_id integer, foreign key (order_id) "
        "references orders (id) on delete cascade)",
        "create table tree (id integer primary key, up integer, foreign key (up) "
        "references tree (id) on delete cascade)",
        "insert into shops values (1, 1, 0), (2, 2, 0), (3, 3, 0)",
        "insert into orders values (1, 1), (2, 2), (3, 3)",
        "insert into items values (1, 1), (2, 2), (3, 3)",
        "insert into tree values (1, null), (2, 1), (3, null)",
    )
    mirror.define(exclude="shops").run()
    harmless = "update shops set v = 1", "insert into shops values (4, 4, 0)"
    assert mirror.follow(*harmless).skipped == {"orders", "items", "tree"}
    mirror.follow("delete from shops where id = 1", "delete from tree where id = 1")
    mirror.follow("set binlog_row_image = minimal", "update shops set code = 9 where id = 2")


@from_each("logging_mariadb")
def test_a_swap_on_the_sources_server_hides_no_change(shop, erp):
    swap = "set statement max_statement_time = 0.2 for rename table other to another"
    report = shop.follow("create table other (n integer)", swap, "drop table another")
    assert (report.skipped, report.warnings) == ({"orders", "items"}, [])


@from_mariadb
def test_a_statement_in_the_log_and_a_prepared_transaction_have_all_rows_read(shop, erp):
    report = shop.follow("set binlog_format = statement", "update orders set v = 2 where id = 1")
    assert "binlog_format" in report.warnings[0]
    with erp.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for sql in (
            "xa start 'a'",
            "delete from items where id = 1",
            "xa end 'a'",
            "xa prepare 'a'",
        ):
            connection.exec_driver_sql(sql)
        shop.follow()
        connection.exec_driver_sql("xa commit 'a'")
    shop.follow()
    assert not shop.follow("delete from items where id = 2").read_whole


@from_mariadb
def test_a_rotated_log_is_followed_and_a_purged_or_reset_one_is_noticed(shop, erp, origin):
    for id in (1, 2):
        erp.execute(f"update orders set v = 2 where id = {id}")
        erp.execute("flush binary logs")
    assert shop.follow().extracted["orders"] == 2
    erp.execute("delete from orders where id = 3")
    erp.execute("flush binary logs")

    def purged():
        erp.execute(f"purge binary logs to '{erp.column('show binary logs')[-1]}'")
        return len(erp.rows("show binary logs")) == 1

    servers.eventually(purged)
    assert "cannot be read on" in shop.doctor()
    assert "cannot be read on" in shop.follow().warnings[0]
    for id in (4, 5):  # The second log has the name of the first, and grows longer.
        erp.execute(f"delete from orders where id = {id}")
        erp.execute("reset binary logs and gtids" if origin == "mysql" else "reset master")
        erp.execute(f"update orders set note = repeat('x', {id}) where id > 10")
        assert shop.follow().warnings
    assert not shop.follow("delete from orders where id = 6").read_whole


@from_each("mysql")
def test_a_commit_that_is_logged_and_not_yet_visible_is_not_missed(shop, erp, server):
    end = erp.rows("show binary log status")
    update = f"update {sa.make_url(erp.url).database}.orders set v = 2 where id = 1"
    late = threading.Thread(target=server.administer, args=[update])
    with set_globally(erp, "binlog_group_commit_sync_delay", 1_000_000):
        late.start()
        servers.eventually(lambda: erp.rows("show binary log status") != end)
        assert erp.value("select v from orders where id = 1") == 1
        shop.run()
        late.join()
    assert not shop.follow().read_whole


@from_both
def test_a_user_with_the_least_rights_is_given_the_grant(mirror, erp):
    create_shop(erp)
    erp.execute(
        "alter table items add foreign key (order_id) references orders (id) on delete cascade"
    )
    user, url = new_user(), sa.make_url(erp.url)
    erp.execute(f"create user {user}", f"grant select on {url.database}.* to {user}")
    mirror.define(url=str(url.set(username=user)))
    with pytest.raises(EtlError, match="grant replication slave") as stop:
        mirror.run()
    assert "grant replication slave" in mirror.doctor()
    erp.execute(*re.findall(r"^  (.*);$", str(stop.value), re.MULTILINE))
    mirror.follow()
    report = mirror.follow("delete from orders where id = 1")
    assert (report.extracted, report.warnings) == ({"orders": 0, "items": 2}, [])


@from_mariadb
def test_a_format_that_names_no_rows_stops_the_run(shop, erp):
    with set_globally(erp, "binlog_format", "MIXED"), pytest.raises(EtlError, match="= 'ROW'"):
        shop.run()


@pytest.mark.xdist_group("mariadb")
def test_a_server_with_no_log_says_what_to_set(site, mariadb):
    create_shop(erp := mariadb.database())
    with pytest.raises(EtlError, match="log_bin"):
        Mirror(site, erp).define().run()


@slow
def test_a_restart_is_followed_a_crash_has_all_rows_read_and_a_filter_stops(site):
    with logging_mariadb("innodb-flush-log-at-trx-commit=2") as server:
        create_shop(erp := server.database())
        mirror = Mirror(site, erp).define()
        mirror.run()
        erp.execute("update orders set v = 2 where id = 1")
        server.stop()
        server.start()
        assert mirror.follow("update orders set v = 2 where id = 2").extracted["orders"] == 2
        server.process.kill()
        server.process.wait()
        server.start()
        assert "crash" in mirror.follow().warnings[0]
        server.stop()
        server._command.append("--binlog-ignore-db=other")
        server.start()
        with pytest.raises(EtlError, match="binlog_ignore_db"):
            mirror.run()
