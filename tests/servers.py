"""Throwaway database servers, started from the installed binaries."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql", "mssql": "mssql+pymssql"}
DRIVERS["duckdb"] = "duckdb+tests"
sa.dialects.registry.register("duckdb.tests", "tests.duckdb_client", "Dialect")
FILES = {"sqlite": "db", "duckdb": "duckdb"}
"""The engines that need no server, each with the ending of its files."""
# Preparing TLS would cost more than most statements do.
_CONNECT_ARGS = {"sqlite": {"timeout": 30}, "mysql": {"ssl_disabled": True}}
_UNSYNCED = [
    "innodb-flush-log-at-trx-commit=0",
    "loose-innodb-flush-method=nosync",
    "loose-debug-no-sync",
    "innodb-doublewrite=0",
    "loose-innodb-log-writer-threads=0",
]
_FAST_POSTGRES = ["fsync=off", "full_page_writes=off", "jit=off", "wal_level=logical"]
_MYSQLD = Path(os.environ.get("ETL_TEST_MYSQLD", Path(__file__).parents[1] / ".mysql/bin/mysqld"))
_SESSIONS = {
    "postgresql": (
        "select pid from pg_stat_activity where datname = current_database()",
        "select pg_terminate_backend({})",
    ),
    "mysql": ("select id from information_schema.processlist where db = database()", "kill {}"),
    "mssql": ("select session_id from sys.dm_exec_sessions where database_id = db_id()", "kill {}"),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(probe, seconds=60):
    """The first true answer of `probe`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if answer := probe():
            return answer
        time.sleep(0.03)
    raise AssertionError(f"still not so after {seconds} s")


def program(name, package, *folders):
    """A program's path. Without it the test is skipped, which CI does not allow."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if found := shutil.which(name, path=path):
        return Path(found)
    return missing(f"{name} is not installed. On Debian or Ubuntu: sudo apt-get install {package}")


def missing(advice):
    return pytest.fail(advice) if os.environ.get("CI") else pytest.skip(advice)


class Database:
    """The tests' own way into a database, which shares no code with the product's."""

    def __init__(self, url):
        self.url = url
        parsed = sa.make_url(url)
        self.kind = parsed.get_backend_name()
        self.engine = sa.create_engine(
            parsed.set(drivername=DRIVERS.get(parsed.drivername, parsed.drivername)),
            poolclass=sa.NullPool,
            connect_args=_CONNECT_ARGS.get(self.kind, {}),
        )

    def execute(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def rows(self, query):
        with self.engine.connect() as connection:
            result = connection.exec_driver_sql(query, execution_options={"no_parameters": True})
            return list(map(tuple, result))

    def column(self, query):
        return [row[0] for row in self.rows(query)]

    def value(self, query):
        (only,) = self.column(query)
        return only

    def tables(self, schema=None):
        return sorted(sa.inspect(self.engine).get_table_names(schema))

    def work_tables(self):
        """Staging tables and previous copies."""
        names = self.tables()
        if self.kind == "mysql" and self.private in sa.inspect(self.engine).get_schema_names():
            names += self.tables(self.private)
        return [name for name in names if name.startswith("_etl_") and name[5].isdigit()]

    def on_delete(self, action="cascade"):
        """The end of a foreign key that has this action. DuckDB has none."""
        return "" if self.kind == "duckdb" else f"on delete {action}"

    @property
    def private(self):
        """The database in which MariaDB and MySQL have this one's unpublished rows."""
        return f"_etl_{sa.make_url(self.url).database}"

    def work_table(self, name):
        """The name by which SQL reaches a staging table, a previous copy, rejects or verdicts."""
        return f"{self.private}.{name}" if self.kind == "mysql" else name

    def on(self, server):
        """The same database on a standby, once it has arrived there."""
        copy = Database(str(sa.make_url(self.url).set(port=sa.make_url(server.admin.url).port)))
        eventually(copy.is_up)
        return copy

    def end_other_sessions(self):
        listing, ending = _SESSIONS[self.kind]
        for id in self.column(listing):
            with suppress(sa.exc.DBAPIError):  # The one that listed them has gone by itself.
                self.execute(ending.format(id))

    def is_up(self):
        try:
            return bool(self.rows("select 1"))
        except sa.exc.DBAPIError:
            return False


def file_database(engine, folder, name="warehouse"):
    return Database(f"{engine}:///{folder / name}.{FILES[engine]}")


class Host:
    """Somewhere to make databases."""

    def __init__(self, url):
        self.admin, self.made = Database(url), []

    def administer(self, statement):
        with self.admin.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(statement)

    def database(self, name=None):
        self.made.append(name := name or f"test_{uuid.uuid4().hex[:12]}")
        options = " character set utf8mb4" if self.admin.kind == "mysql" else ""
        self.administer(f"create database {name}{options}")
        url = sa.make_url(self.admin.url).set(database=name)
        return Database(url.render_as_string(hide_password=False))

    def drop(self, db):
        """Whatever a test has left in the way, the end of the server removes."""
        with suppress(sa.exc.DBAPIError):
            db.end_other_sessions()
            self.administer(f"drop database {sa.make_url(db.url).database}")
            if db.kind == "mysql":
                self.administer(f"drop database if exists {db.private}")


class Server(Host):
    def __init__(self, command, url, ending, options):
        super().__init__(url)
        self._command, self._ending, self._options = command, ending, options

    def start(self):
        self.process = subprocess.Popen(self._command, **self._options)
        eventually(lambda: self.process.poll() is not None or self.admin.is_up())
        assert self.process.poll() is None, f"{self._command[0]} did not start"

    def stop(self):
        self.process.send_signal(self._ending)
        self.process.wait()

    def kill(self):
        """End the server and the processes that it has started, as a crash would."""
        if self.process.poll() is not None:
            return
        self.process.send_signal(signal.SIGSTOP)  # so that it starts no more
        children = _children(self.process.pid)
        for id in (*children, self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(id, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not any(map(_is_running, children)))


def _children(id):
    """PostgreSQL's each have a process group of their own, so Linux is asked for them."""
    with suppress(OSError):
        return list(map(int, Path(f"/proc/{id}/task/{id}/children").read_text().split()))
    return []


def _is_running(id):
    with suppress(OSError):
        return Path(f"/proc/{id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextmanager
def external(url):
    """Someone's own server, which keeps none of the databases that the tests make."""
    host = Host(url)
    try:
        yield host
    finally:
        for name in host.made:
            host.administer(f"drop database if exists {name}")


def folder_in_memory():
    """Where files need no syncing to a disk, if that has room."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 2 << 30 else None


@contextmanager
def _home(account, on_disk, within=None):
    """A folder, and how to run a program in it. PostgreSQL and MariaDB refuse to run as root."""
    parent = within or (None if on_disk else folder_in_memory())
    with tempfile.TemporaryDirectory(prefix="etl-assets-", dir=parent) as folder:
        user = account if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        yield Path(folder), {"user": user, "cwd": folder, **quiet}


@contextmanager
def _running(server):
    server.start()
    try:
        yield server
    finally:
        server.stop()


def postgres_program(name, version=None):
    """Debian's, or that of a version from conda-forge."""
    if not version:
        folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        return program("initdb", "postgresql", *folders).resolve().with_name(name)
    if not (path := Path(__file__).parents[1] / f".postgres{version}/bin/{name}").exists():
        missing(f"PostgreSQL {version} is not installed. With micromamba: make servers")
    return path


@contextmanager
def postgres(*settings, version=None, standby_of=None, within=None, initdb=()):
    """By default it does not sync to disk. A benchmark passes its own settings."""
    port = free_port()
    with _home("postgres", bool(settings), within) as (home, options):
        if standby_of:
            making = ["-d", standby_of.admin.url, "--write-recovery-conf", "--checkpoint=fast"]
        else:
            making = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
            making += initdb
        maker = postgres_program("pg_basebackup" if standby_of else "initdb", version)
        subprocess.run([maker, *making, "--no-sync", "-D", home / "data"], check=True, **options)
        command = [maker.with_name("postgres"), "-D", home / "data", "-k", home, "-p", str(port)]
        command += ["--listen_addresses=127.0.0.1", "--timezone=UTC"]
        command += [f"--{setting}" for setting in settings or _FAST_POSTGRES]
        command += ["--hot_standby_feedback=on"]  # or replay would end a test's old snapshot
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        with _running(Server(command, url, signal.SIGINT, options)) as server:
            server.version = version
            yield server


@contextmanager
def pgbouncer(db, mode):
    """A way into this database through a pooler, in `session` or `transaction` mode."""
    daemon, port, url = (
        program("pgbouncer", "pgbouncer", "/usr/sbin"),
        free_port(),
        sa.make_url(db.url),
    )
    with _home("postgres", on_disk=False) as (home, options):
        (home / "users").write_text(f'"{url.username}" ""\n')
        (home / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={url.port}\n[pgbouncer]\npool_mode = {mode}\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\n"
        )
        pooled = Server([daemon, "pool.ini"], str(url.set(port=port)), signal.SIGTERM, options)
        with _running(pooled):
            yield pooled.admin


@contextmanager
def mariadb(*settings, within=None):
    daemon = program("mariadbd", "mariadb-server", "/usr/sbin")
    with _home("mysql", bool(settings), within) as (home, options):
        common = ["--no-defaults", f"--datadir={home / 'data'}", f"--tmpdir={home}"]
        install = [program("mariadb-install-db", "mariadb-server"), *common, "--skip-test-db"]
        subprocess.run(
            [*install, "--auth-root-authentication-method=normal"], check=True, **options
        )
        with _mysql_like([daemon, *common], settings or _UNSYNCED, home, options) as server:
            yield server


@contextmanager
def mysql(*settings, within=None):
    """Debian has no MySQL, and its `mysqld` is MariaDB's."""
    if not _MYSQLD.exists():
        missing("MySQL is not installed. With micromamba: make servers")
    with _home(None, bool(settings), within) as (home, options):
        command = [_MYSQLD, "--no-defaults", f"--datadir={home / 'data'}", f"--tmpdir={home}"]
        command += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([*command, "--initialize-insecure"], check=True, **options)
        settings = ["mysqlx=off", *(settings or [*_UNSYNCED, "sync-binlog=0", "tls-version="])]
        with _mysql_like(command, settings, home, options) as server:
            yield server


def _mysql_like(command, settings, home, options):
    port = free_port()
    settings = [f"socket={home / 'socket'}", f"port={port}", "bind-address=127.0.0.1", *settings]
    command = [*command, *(f"--{setting}" for setting in settings)]
    return _running(
        Server(command, f"mysql://root@127.0.0.1:{port}/mysql", signal.SIGTERM, options)
    )
