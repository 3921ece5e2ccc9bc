"""What a MariaDB or MySQL server must allow, and how far its log has got."""

import datetime as dt
from collections.abc import Iterator, Mapping
from typing import Any

from etl_assets.engines.mariadb import rights
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.engines.waiting import attempts
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.features.capture.mysql.events import Point
from etl_assets.project.types import Name

_SETTINGS = ("log_bin", "binlog_format", "log_slave_updates", "log_replica_updates", "wsrep_on")
_BAD_SYNTAX = "1064"
_COMMIT_WAIT = dt.timedelta(seconds=10)
_COMMITTING = (
    "select id from information_schema.processlist where id <> connection_id() and ("
    "state like '%handler commit%' or state like '%semi-sync ack%' or state like '%commit ticket%' "
    "or state like '%preceding transaction%' or info like 'commit%' or info like 'xa commit%')"
)


def require_settings(session: MariadbSession) -> None:
    """Stop unless the server logs the rows of every change, and our user may read that."""
    if session.is_mariadb and (session.connection.dialect.server_version_info or ()) < (10, 6):
        raise EtlError.value_free("changes: log needs MariaDB 10.6 or later, for JSON_TABLE.")
    listed = session.rows(f"show global variables where variable_name in {_SETTINGS}")
    settings = {name: value for name, value in listed}  # noqa: C416
    lacks = [*_lacking_settings(settings), *_lacking_rights(session)]
    if lacks := lacks or list(_hiding_settings(session, settings)):
        start = f"the log of {session.settings.name} cannot be followed."
        raise EtlError.value_free("\n".join([start, *lacks]))


def _lacking_settings(settings: Mapping[str, str]) -> Iterator[str]:
    if settings["log_bin"] != "ON":
        yield (
            "It keeps no binary log. Put these under [mysqld], and restart the server:\n"
            "  log_bin = binlog\n  binlog_format = ROW\n  server_id = 1\n"
            "On RDS turn on automated backups, on Aurora set binlog_format in the cluster's "
            "parameter group, and on Cloud SQL turn on point-in-time recovery."
        )
    elif settings.get("binlog_format", "ROW") != "ROW":
        yield (
            f"Its binlog_format is {settings['binlog_format']}, which does not name the rows. Set "
            "it in the server's options or parameter group, and run:\n"
            "  set global binlog_format = 'ROW';"
        )


def _lacking_rights(session: MariadbSession) -> Iterator[str]:
    """Name the grant. MariaDB lists REPLICATION CLIENT under another name."""
    monitor = "binlog monitor" if session.is_mariadb else "replication client"
    needed = ["replication slave", monitor, *([] if session.is_mariadb else ["process"])]
    if lacked := rights.lacking(session, Name(None, ""), needed):
        user, _, host = session.value("select current_user()").rpartition("@")
        listed = ", ".join(lacked).replace("binlog monitor", "replication client")
        yield f"Our user may not read the log. Run:\n  grant {listed} on *.* to '{user}'@'{host}';"


def _hiding_settings(session: MariadbSession, settings: Mapping[str, str]) -> Iterator[str]:
    _, _, only, ignored, *_ = _status(session)
    if only or ignored:
        option = "binlog_do_db" if only else "binlog_ignore_db"
        yield (
            f"Its {option} leaves changes out, such as a TRUNCATE from another default database. "
            "Remove it from the server's options, and restart the server."
        )
    passes_on = "ON" in (settings.get("log_slave_updates"), settings.get("log_replica_updates"))
    if not passes_on and (settings.get("wsrep_on") == "ON" or _is_replica(session)):
        option = "log_slave_updates" if session.is_mariadb else "log_replica_updates"
        yield (
            "It does not log the changes that it gets from other servers. Put this under [mysqld], "
            f"and restart the server:\n  {option} = ON"
        )


def _is_replica(session: MariadbSession) -> bool:
    """MariaDB lists its sources only for a further right, but counts what came from them."""
    if not session.is_mariadb:
        return bool(session.rows("show replica status"))
    running = session.rows("show global status like 'Slaves_running'")
    has_applied = session.value("select @@global.gtid_slave_pos")
    is_read_only = session.value("select @@global.read_only") not in (0, "OFF")
    return any(int(count) for _, count in running) or bool(has_applied and is_read_only)


def _status(session: MariadbSession) -> Any:
    if not session.is_mariadb:
        try:
            return session.rows("show binary log status")[0]
        except DatabaseError as error:  # It is older than 8.2.
            if error.code != _BAD_SYNTAX:
                raise
    return session.rows("show master status")[0]


def end_of_log(session: MariadbSession) -> Point:
    """Give a point before which lies every change that an earlier snapshot sees."""
    return Point.of(*_status(session)[:2])


def visible_end(session: MariadbSession) -> Point | None:
    """Give a point before which a later snapshot sees every change.

    A commit is logged first, and becomes visible afterwards. MariaDB tells how far that has got.
    On MySQL we wait for those that are committing, and give None if one of them stays so.
    """
    end = end_of_log(session)
    if session.is_mariadb:
        shown = {n.lower(): v for n, v in session.rows("show status like 'binlog_snapshot_%'")}
        return min(end, Point.of(shown["binlog_snapshot_file"], shown["binlog_snapshot_position"]))
    waiting: set[int] | None = None
    for _ in attempts(session.stop, _COMMIT_WAIT, pause=0.003):
        committing = {id for (id,) in session.rows(_COMMITTING)}
        waiting = committing if waiting is None else waiting & committing
        if not waiting:
            return end
    return None


def unread_since(session: MariadbSession, point: Point) -> int | None:
    """Count the log's bytes after a point. None if its file is gone."""
    sizes = {Point.of(row[0], 0): int(row[1]) for row in session.rows("show binary logs")}
    if (start := point._replace(offset=0)) not in sizes:
        return None
    return sum(size for file, size in sizes.items() if file >= start) - point.offset
