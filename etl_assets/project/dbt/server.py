"""Serves dbt's parser, compiler and macros. No other module touches dbt.

It is a script for the user's own interpreter, so it imports nothing of ours, and suits Python 3.9.
It starts as `dbt build` does, and then answers requests where dbt would build. dbt has no database
connection here: each of its statements goes back over the link, and the caller runs it.

Tried with dbt-core 1.10 and 1.11, and with dbt-duckdb 1.12.
"""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import contextvars
import copy
import datetime as dt
import gc
import json
import os
import pickle
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from decimal import Decimal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

VERSIONS = ("1.10", "1.11")
_IDLE_SECONDS = 300
_SHIPPED = ("dbt", "dbt_postgres", "dbt_duckdb")
"""The packages of the macros that come with dbt and its adapter."""
_DUCKDB_TEMPORARY = ("temp", "main")
_current = threading.local()
_run_starts: dict[str, dt.datetime] = {}


class Cursor:
    """A DB-API connection and cursor in one, whose statements the caller runs."""

    def __init__(self, link: Connection) -> None:
        self._link = link

    def cursor(self) -> Cursor:
        return Cursor(self._link)

    def execute(self, sql: str, bindings: Any = None) -> None:
        from dbt_common.exceptions import DbtDatabaseError

        values = None if bindings is None else [_plain(value) for value in bindings]
        _send(self._link, "sql", (str.__str__(sql), values, _current.job.is_looking_up))
        error, answer = pickle.loads(self._link.recv_bytes())
        if error:
            raise DbtDatabaseError(error)
        self.description, self._rows, self.rowcount, self.statusmessage = answer

    def fetchall(self) -> list[Any]:
        return self._rows

    def fetchmany(self, size: int) -> list[Any]:
        return self._rows[:size]

    def rollback(self) -> None:
        """Do nothing, since the caller ends its own transactions."""

    close = rollback


def _plain(value: Any) -> Any:
    """Give a seed's value in a type that needs none of dbt's libraries."""
    if isinstance(value, dt.datetime) and (offset := value.utcoffset()) is not None:
        return value.replace(tzinfo=dt.timezone(offset))
    is_standard = isinstance(value, (int, float, Decimal, dt.date, dt.timedelta))
    return value if value is None or is_standard else str(value)


def _send(link: Connection, kind: str, value: Any) -> None:
    link.send_bytes(pickle.dumps((kind, value), 4))


class Job:
    """One caller's work, mostly on one node. Its public methods are the requests.

    A table is given as its schema and name, with no schema if it is temporary.
    """

    def __init__(self, task: Any, link: Connection) -> None:
        from dbt.adapters.factory import get_adapter

        self._task, self._config, self._manifest = task, task.config, task.manifest
        self._adapter = get_adapter(task.config)
        self.link = link
        self.has_own_connection = False
        self.node: Any = None
        self._uncompiled: Any = None
        self.stand_in: Any = None
        self.unpublished: dict[tuple[str, str], tuple[Any, str]] = {}
        """The relation that has the rows of each such table, and the table's kind."""
        self.is_looking_up = False
        self._overrides: dict[str, Any] = {}
        self._context: dict[str, Any] = {}
        self._columns: list[Any] = []

    def describe(self) -> Any:
        """Give all that parsing has found, as JSON would hold it."""
        from dbt import version
        from dbt.context.configured import FQNLookup

        config, manifest, kind = self._config, self._manifest, self._adapter.type()
        projects = config.load_dependencies()
        nodes = {**manifest.sources, **manifest.nodes, **getattr(manifest, "functions", {})}

        def vars_of(package: str) -> dict[str, Any]:
            own, root = (
                p.vars.vars_for(FQNLookup(package), kind) for p in (projects[package], config)
            )
            return {**own, **root, **config.cli_vars}

        found = {
            "installed": version.__file__,
            "name": config.project_name,
            "adapter": kind,
            "target": dict(config.credentials.connection_info()),
            "profile_keys": [key for key, value in vars(config.credentials).items() if value],
            "flags": config.flags,
            "selected": sorted(self._task.selected),
            "nodes": {id: self._described(node) for id, node in nodes.items()},
            "unit_tests": {id: test.to_dict() for id, test in manifest.unit_tests.items()},
            "owners": {group.name: group.owner.email for group in manifest.groups.values()},
            "macros": [
                (macro.name, macro.macro_sql)
                for macro in manifest.macros.values()
                if macro.package_name not in _SHIPPED
            ],
            "vars": {package: vars_of(package) for package in projects},
            "variables": [*manifest.env_vars, *config.project_env_vars],
            "profile_variables": list(config.profile_env_vars),
            "packages": config.packages_install_path,
            "folders": {
                package: [project.project_root, *project.all_source_paths]
                for package, project in projects.items()
                if package not in _SHIPPED
            },
        }
        return json.loads(json.dumps(found, default=str))

    def _described(self, node: Any) -> dict[str, Any]:
        found = node.to_dict(omit_none=True)
        if node.resource_type in ("model", "seed", "snapshot"):
            macro = self._manifest.find_materialization_macro_by_name(
                self._config.project_name, node.get_materialization(), self._adapter.type()
            )
            found["is_shipped"] = bool(macro and macro.package_name in _SHIPPED)
            found["has_batches"] = self._task.get_runner_type(node).__name__.startswith("Micro")
        if node.resource_type == "source":  # The project's quoting does not hold for sources.
            quoting = {key: is_on is not False for key, is_on in node.quoting.to_dict().items()}
        else:
            quoting = self._config.quoting
        keeps_case = self._adapter.type() == "duckdb"
        found["relation"] = [
            name if keeps_case or quoting.get(part, True) else name.lower()
            for part in ("database", "schema", "identifier")
            for name in [getattr(node, part) or ""]
        ]
        return found

    def wait_until_started(self) -> None:
        """Do nothing. An answer shows that dbt has parsed its project."""

    def ask_directly(self, sql: str) -> list[str]:
        """Give a query's first row, read over the profile's own connection."""
        self.has_own_connection = True
        return [str(value) for value in self._adapter.execute(sql, fetch=True)[1].rows[0]]

    def open(self, id: str, run_id: str, aims: dict[str, Any], settings: dict[str, Any]) -> None:
        """Turn to a node, with other `settings`. `aims` leads nodes and sources to other tables."""
        from dbt.flags import get_flag_obj

        whole = self._manifest
        self._manifest = manifest = object.__new__(type(whole))
        vars(manifest).update(vars(whole), nodes=dict(whole.nodes), sources=dict(whole.sources))
        self.node = self._copy_for_compiling(id) if id else None
        for aimed, (schema, name) in aims.items():
            family = manifest.sources if aimed in manifest.sources else manifest.nodes
            node = family[aimed] = self.node if aimed == id else copy.copy(family[aimed])
            node.database, node.schema = (node.database, schema) if schema else _DUCKDB_TEMPORARY
            if family is manifest.sources:
                node.identifier, node.quoting = name, type(node.quoting)(True, True, True)
            else:
                node.alias = name
            node.relation_name = str(self._relation((schema, name)))
        for key, value in settings.items():
            self.node.config[key] = value
        flags = get_flag_obj()
        flags.FULL_REFRESH = bool(settings.get("full_refresh"))
        started = _run_starts.setdefault(run_id, dt.datetime.now(dt.timezone.utc))  # noqa: UP017
        self._overrides = {"flags": flags, "invocation_id": run_id, "run_started_at": started}

    def render_as(self, id: str, table: Any, kind: str) -> None:
        """Have a node or a source render as another table, and keep its own name and schema."""
        node = self._manifest.sources.get(id) or self._manifest.nodes[id]
        self.unpublished[node.schema, node.identifier] = self._relation(table), kind

    def _copy_for_compiling(self, id: str) -> Any:
        """Copy a node and the ephemeral models above it, since compiling changes them."""
        manifest = self._manifest
        node = copy.deepcopy(manifest.expect(id))
        if id in manifest.nodes:
            manifest.nodes[id] = node
        for parent in node.depends_on_nodes:
            found = manifest.nodes.get(parent)
            if found and found.is_ephemeral_model and found is self._task.manifest.nodes[parent]:
                self._copy_for_compiling(parent)
        return node

    def _relation(self, table: Any) -> Any:
        schema, name = table
        database = schema and self._config.credentials.database
        return self._adapter.Relation.create(database, schema, name, type="table")

    def _get(self, name: str) -> Any:
        """Look up a macro or a value, as the node's materialization would."""
        from dbt.context.providers import generate_runtime_model_context

        if not self._context:
            self._context = generate_runtime_model_context(self.node, self._config, self._manifest)
            self._context.update(self._overrides)
        return self._context[name]

    def batches(self, is_incremental: bool, last_run: dt.datetime | None) -> list[Any]:
        """List the spans of a microbatch model. They reach back to its last run, at least."""
        from dbt.materializations.incremental.microbatch import MicrobatchBuilder

        now = self._overrides["run_started_at"]
        builder = MicrobatchBuilder(self.node, is_incremental, None, None, now)
        end = builder.build_end_time()
        start = builder.build_start_time(end)
        if is_incremental and last_run:
            start = min(start, builder.truncate_timestamp(last_run, self.node.config.batch_size))
        return [tuple(map(_plain, span)) for span in builder.build_batches(start, end)]

    def compile(self, batch: Any = None) -> str:
        """Compile the node, or one batch of it, and give its SQL."""
        from dbt.materializations.incremental.microbatch import MicrobatchBuilder
        from dbt.task.run import BatchContext

        if batch:
            self._uncompiled = self._uncompiled or self.node
            self.node = node = copy.deepcopy(self._uncompiled)
            node.batch = BatchContext(
                MicrobatchBuilder.batch_id(batch[0], node.config.batch_size), *batch
            )
            node.config["__dbt_internal_microbatch_event_time_start"] = batch[0]
            node.config["__dbt_internal_microbatch_event_time_end"] = batch[1]
        self._task.compiler.compile_node(self.node, self._manifest, self._overrides, write=False)
        self._context = {}
        return str(self.node.compiled_code)

    def hook_numbers(self, key: str, in_transaction: bool) -> list[int]:
        return [n for n, hook in enumerate(self._get(key)) if hook["transaction"] == in_transaction]

    def render_hook(self, key: str, number: int) -> str:
        return str(self._get("render")(self._get(key)[number]["sql"]))

    def check_contract(self, sql: str) -> None:
        self._get("get_assert_columns_equivalent")(sql)

    def drop_foreign_keys(self) -> None:
        for owner in (self.node, *self.node.columns.values()):
            constraints = getattr(owner, "constraints", [])
            constraints[:] = [each for each in constraints if each.type != "foreign_key"]

    def create(self, table: Any, sql: str, is_unlogged: bool) -> int:
        """Make a table of a query's rows, as the node's contract has it, and count them."""
        writing, stated = self._get("get_create_table_as_sql"), self.node.config
        self.node.config = copy.deepcopy(stated)
        self.node.config["unlogged"] = is_unlogged
        try:
            create = writing(not table[0], self._relation(table), sql)
        finally:
            self.node.config = stated
        return int(self._adapter.execute(create)[0].rows_affected)

    def create_seed(self, table: Any) -> int:
        rows, model, this = self._get("load_agate_table")(), self._get("model"), self._get("this")
        self._get("store_result")("agate_table", response="OK", agate_table=rows)
        self._context["this"] = self._relation(table)
        self._get("create_csv_table")(model, rows)
        if len(rows):
            self._get("load_csv_rows")(model, rows)
        self._context["this"] = this
        return len(rows)

    def create_indexes(self, table: Any) -> None:
        self._get("create_indexes")(self._relation(table))

    def adapt_columns(self, new_rows: Any, table: Any) -> None:
        """Widen a table's columns for the new rows, and apply `on_schema_change`."""
        source, target, config = self._relation(new_rows), self._relation(table), self.node.config
        if not config.contract.enforced:
            self._adapter.expand_target_column_types(source, target)
        rule = self._get("incremental_validate_on_schema_change")(config.on_schema_change)
        self._columns = self._get("process_schema_changes")(rule, source, target)
        self._columns = self._columns or self._adapter.get_columns_in_relation(target)

    def merge(self, new_rows: Any, table: Any) -> None:
        """Write the new rows into a table by the model's strategy, after `adapt_columns`."""
        config = self._get("config")
        strategy = config.get("incremental_strategy") or "default"
        arguments = {
            "target_relation": self._relation(table),
            "temp_relation": self._relation(new_rows),
            "unique_key": config.get("unique_key"),
            "dest_columns": self._columns,
            "incremental_predicates": config.get("predicates")
            or config.get("incremental_predicates"),
        }
        macro = self._adapter.get_incremental_strategy_macro(self._context, strategy)
        self._adapter.execute(macro(arguments))

    def snapshot_query(self, sql: str, table: Any) -> str:
        """Give the query for a snapshot's changes to this table, or with none its first rows."""
        config, model = self._get("config"), self._get("model")
        macro = self._get("strategy_dispatch")(config.get("strategy"))
        strategy = macro(model, "snapshotted_data", "source_data", model["config"], bool(table))
        if not table:
            return str(self._get("build_snapshot_table")(strategy, sql))
        names = config.get("snapshot_table_column_names")
        names, target = (
            names or self._get("get_snapshot_table_column_names")(),
            self._relation(table),
        )
        self._adapter.assert_valid_snapshot_target_given_strategy(target, names, strategy)
        return str(self._get("snapshot_staging_table")(strategy, sql, target))

    def adapt_snapshot(self, changes: Any, table: Any) -> None:
        """Widen a snapshot's columns for its changes, and add those that it lacks."""
        source, target, key = self._relation(changes), self._relation(table), "dbt_unique_key"
        self._adapter.expand_target_column_types(source, target)
        self._columns = [
            column
            for column in self._adapter.get_columns_in_relation(source)
            if column.name != "dbt_change_type" and column.name.rstrip("_0123456789") != key
        ]
        present = {column.name for column in self._adapter.get_columns_in_relation(target)}
        self._get("create_columns")(target, [c for c in self._columns if c.name not in present])

    def merge_snapshot(self, changes: Any, table: Any) -> None:
        """Write a snapshot's changes into a table, after `adapt_snapshot`."""
        names = [self._adapter.quote(column.name) for column in self._columns]
        merging = self._get("snapshot_merge_sql")
        self._adapter.execute(merging(self._relation(table), self._relation(changes), names))

    def stand_in_for_this(self, table: Any) -> None:
        """Have macros that ask about the node's own table hear about this one."""
        self.stand_in = self._relation(table)

    def grant_and_comment(self, kind: str, exists: bool) -> None:
        this = self._get("this").incorporate(type=kind)
        self._get("apply_grants")(this, self._get("config").get("grants"), exists)
        self._get("persist_docs")(this, self._get("model"))

    def test(self) -> tuple[str, int, str]:
        """Run a compiled test, and give dbt's status, its number of failures and its message."""
        result = self._runner().execute(self.node, self._manifest)
        return str(result.status), int(result.failures or 0), str(result.message or "")

    def unit_test(self) -> Any:
        """Run a unit test. If it fails, give the rows that it got and those that it expected."""
        diff = self._runner().execute_unit_test(self.node, self._manifest)[1].diff
        return diff and (diff.actual, diff.expected)

    def materialize(self) -> None:
        """Build the node as dbt does, in its published place."""
        runner = self._runner()
        runner.execute(runner.compile(self._manifest), self._manifest)

    def materialize_directly(self, extensions: list[str]) -> bool:
        """Build the node over dbt's own connection to DuckDB. False if the file is in use."""
        connections, self.has_own_connection = self._adapter.connections, True
        connection = connections.get_thread_connection()
        connection.credentials = own = copy.copy(self._config.credentials)
        own.extensions, own.keep_open = None, False  # dbt would download its extensions.
        own.config_options = {"autoinstall_known_extensions": False}
        connections.close(connection)
        try:
            try:
                connections.open(connection)
            except Exception as error:
                if "Could not set lock" in str(error):
                    return False
                raise
            for name in extensions:
                connection.handle.cursor().load_extension(name)
            self.materialize()
            return True
        finally:
            connections.close(connection)
            connections.close_all_connections()

    def _runner(self) -> Any:
        runner = self._task.get_runner_type(self.node)
        return runner(self._config, self._adapter, self.node, 1, 1)

    def run_project_hooks(self, tag: str, outcomes: dict[str, Any]) -> None:
        """Run `on-run-start` or `on-run-end`. `outcomes` has each node's status and its rows."""
        from dbt.artifacts.schemas.results import RunStatus, TestStatus
        from dbt.artifacts.schemas.run import RunResult

        results, schemas = [], set()
        for id, (status, rows) in outcomes.items():
            node = self._manifest.nodes[id]
            is_test = node.resource_type == "test"
            response = {} if is_test or rows is None else {"rows_affected": rows}
            state, failures = (TestStatus(status), rows) if is_test else (RunStatus(status), None)
            results.append(RunResult(state, [], "Thread-1", 0, response, status, failures, node))
            if node.is_relational:
                schemas.add((node.database, node.schema))
        context = dict(self._overrides)
        if tag == "on-run-end":
            names = sorted({schema for _, schema in schemas})
            context.update(results=results, schemas=names, database_schemas=sorted(schemas))
        for hook in self._task.get_hooks_by_type(tag):
            self.node = copy.deepcopy(hook)
            sql = self._task.get_hook_sql(self._adapter, self.node, hook.index, 1, context)
            if sql.strip():
                self._adapter.execute(sql)

    def serve(self, link: Connection) -> None:
        """Answer requests until the caller hangs up."""
        with self._adapter.connection_named("etl-assets"):
            while True:
                request, arguments = pickle.loads(link.recv_bytes())
                try:
                    answer = "done", getattr(self, request)(*arguments)
                except Exception as error:
                    answer = "error", _worded(error, self.node)
                _send(link, *answer)


def _worded(error: BaseException, node: Any = None) -> str:
    """Word an error as dbt does, with the node's file."""
    if node is not None and hasattr(error, "add_node") and getattr(error, "node", None) is None:
        error.add_node(node)
    text, file = str(error).strip() or type(error).__name__, getattr(node, "original_file_path", "")
    return text if file in text else f"{text} (in {file})"


def _detach(adapter: Any) -> None:
    """Lead the adapter's statements over the link, and have it cache no table, since we publish."""
    from dbt.contracts.graph.nodes import ParsedNode

    open_own, columns_of = adapter.connections.open, adapter.get_columns_in_relation
    render_own = adapter.Relation.render

    def open_linked(connection: Any) -> Any:
        if _current.job.has_own_connection:
            return open_own(connection)
        connection.handle, connection.state = Cursor(_current.job.link), "open"
        return connection

    def is_stood_in_for(schema: str | None, name: str) -> bool:
        job = _current.job
        return bool(job.stand_in) and (schema, name) == (job.node.schema, job.node.identifier)

    def rows_of(relation: Any) -> Any:
        unpublished = _current.job.unpublished if hasattr(_current, "job") else {}
        return unpublished.get((relation.schema, relation.identifier), [relation])[0]

    def render(relation: Any) -> str:
        return str(render_own(rows_of(relation) if relation.include_policy.schema else relation))

    def looked_up(macro: Any, relation: Any) -> list[Any]:
        _current.job.is_looking_up = True
        try:
            return list(macro(relation))
        finally:
            _current.job.is_looking_up = False

    def get_columns_in_relation(relation: Any) -> Any:
        is_own = is_stood_in_for(relation.schema, relation.identifier)
        return looked_up(columns_of, _current.job.stand_in if is_own else rows_of(relation))

    def list_relations(database: str | None, schema: str) -> list[Any]:
        place = adapter.Relation.create(database, schema, quote_policy=adapter.config.quoting)
        found, node = looked_up(adapter.list_relations_without_caching, place), _current.job.node
        for (its_schema, name), (_, kind) in _current.job.unpublished.items():
            if its_schema == schema:
                found = [each for each in found if each.identifier != name]
                found.append(place.incorporate(path={"identifier": name}, type=kind))
        if node is None or not is_stood_in_for(schema, node.identifier):
            return found
        # As in dbt, is_incremental() is false in the hooks of a model's first build.
        is_unseen = node.get_materialization() == "incremental" and not node.batch
        if is_unseen or any(each.identifier == node.identifier for each in found):
            return found
        return [*found, place.incorporate(path={"identifier": node.identifier}, type="table")]

    adapter.connections.open, adapter.connections.query_header = open_linked, None
    adapter.get_columns_in_relation, adapter.list_relations = (
        get_columns_in_relation,
        list_relations,
    )
    adapter.Relation.render = render
    adapter.cache_added = adapter.cache_dropped = adapter.cache_renamed = lambda *_: ""
    if adapter.type() == "duckdb":  # It would ask its own connection.
        adapter.get_binding_char = lambda: "?"
    ParsedNode.write_node = lambda *_: None


def _pass_on(event: Any) -> None:
    """Send the caller what a macro has logged or warned of."""
    job = getattr(_current, "job", None)
    if job and event.info.level in ("info", "warn"):
        _send(job.link, "log", str(event.info.msg))


def _listen(listener: socket.socket, owner: int, answer: Any) -> None:
    """Answer each caller on a thread, until its owner has gone or nobody has called for long."""
    threads: list[threading.Thread] = []
    last_busy, is_dismissed = time.monotonic(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: is_dismissed.set())
    listener.settimeout(0.2)

    def attend(link: Connection) -> None:
        with suppress(EOFError, OSError), link:
            answer(link)

    while True:
        with suppress(socket.timeout):
            link = Connection(listener.accept()[0].detach())
            threads.append(
                threading.Thread(target=contextvars.copy_context().run, args=(attend, link))
            )
            threads[-1].start()
        if threads := [thread for thread in threads if thread.is_alive()]:
            last_busy = time.monotonic()
        elif is_dismissed.is_set() or time.monotonic() - last_busy > _IDLE_SECONDS:
            break
        try:
            os.kill(owner, 0)
        except OSError:
            break
    inode = Path(sys.argv[2]).stat().st_ino if Path(sys.argv[2]).exists() else None
    for name in Path(sys.argv[2]).parent.iterdir():  # The caller gives the socket further names.
        with suppress(OSError):
            if name.stat().st_ino == inode:
                name.unlink()
    os._exit(0)


def _start(arguments: list[str], listen: Any) -> str:
    """Have dbt prepare for a build, and `listen` in its place. Returns only why it could not."""
    try:
        from dbt.adapters.factory import get_adapter
        from dbt.cli.main import dbtRunner
        from dbt.selected_resources import set_selected_resources
        from dbt.task.build import BuildTask
        from dbt.version import __version__
    except ImportError as error:
        return f"{sys.executable} has no dbt ({error}). Set `python` to an interpreter that has."
    if ".".join(__version__.split(".")[:2]) not in VERSIONS:
        return f"dbt {__version__} is not supported. Install {' or '.join(VERSIONS)}."

    def answer(task: Any, link: Connection) -> None:
        _current.job = Job(task, link)
        _current.job.serve(link)

    def serve(task: Any) -> None:
        task.graph = task.compiler.compile(task.manifest, write=False)
        task.selected = task.get_node_selector().get_selected(task.get_selection_spec())
        set_selected_resources(task.selected)
        _detach(get_adapter(task.config))
        gc.freeze()
        listen(lambda link: answer(task, link))

    BuildTask.run = serve
    ended = dbtRunner(callbacks=[_pass_on]).invoke(["build", *arguments])
    return _worded(ended.exception or RuntimeError("dbt ended without a reason."))


def main() -> None:
    """Serve on the socket with this descriptor and path. dbt's arguments come on standard input."""
    listener, owner = socket.socket(fileno=int(sys.argv[1])), int(sys.argv[3])
    gc.set_threshold(100_000)
    failure = _start(json.load(sys.stdin), lambda answer: _listen(listener, owner, answer))

    def refuse(link: Connection) -> None:
        link.recv_bytes()
        _send(link, "error", failure)

    _listen(listener, owner, refuse)


if __name__ == "__main__":
    main()
